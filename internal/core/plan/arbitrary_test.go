package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

var us = lb.Owner{Route: "web", Stack: "prod"}

// dice makes inputs in any state at all, whether or not the core's own writes could lead there.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func address(side lb.Side, n int) lb.Target {
	return lb.Target{ID: fmt.Sprintf("10.0.%d.%d", slices.Index(lb.Sides[:], side), n+1), Port: 80}
}

// input is a route with two sides on one weighted load balancer, which has not been read yet.
func (d dice) input() observe.Input {
	r := route.Route{
		Name: "web", GreenWeight: new(oneOf(d, 0, 30, 100)), Safety: route.Safety{MinHealthy: new(1 + d.IntN(2))},
		Consul:        route.Consul{Service: "web", Green: &route.Selector{Tags: []string{"green"}}, Blue: &route.Selector{}},
		LoadBalancers: []route.LoadBalancer{route.NewLoadBalancer(route.ALB{})},
	}
	return observe.Input{Route: r, Owner: us, Now: time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC), Reads: []observe.Read{{Config: r.LoadBalancers[0]}}}
}

// anyInput is a route of any kind.
func (d dice) anyInput() observe.Input {
	in := d.input()
	c := &in.Route.Consul
	switch d.IntN(5) {
	case 0:
		c.Blue = nil
	case 1:
		c.VersionMeta = "version"
	case 2, 3:
		c.VersionMeta, c.Green, c.Blue = "version", nil, nil
	}
	if !d.oneIn(4) {
		in.Route.Rollout = &route.Rollout{Auto: d.oneIn(2), Steps: []route.Step{{Weight: oneOf(d, 10, 100), Approve: d.oneIn(3)}}}
	}
	if d.oneIn(3) {
		var second route.TargetGroup
		second.GreenTargetGroupARN = "second"
		in.Reads = append(in.Reads, observe.Read{Config: route.NewLoadBalancer(second)})[d.IntN(2):]
	}
	in.Route.LoadBalancers = nil
	for _, read := range in.Reads {
		in.Route.LoadBalancers = append(in.Route.LoadBalancers, read.Config)
	}
	return in
}

func (d dice) answers() catalog.Answers {
	answer := catalog.Answer{WhyUnknown: oneOf(d, "", "", "", "no leader")}
	for _, side := range lb.Sides {
		tag, version := oneOf(d, side, side, side, side, lb.Blue), oneOf(d, string(side), string(side), "next")
		for n := range d.IntN(7) {
			if !d.oneIn(3) {
				answer.Instances = append(answer.Instances, catalog.Instance{
					ID: address(side, n).ID, Address: address(side, n).ID, Port: 80, Tags: []string{string(tag)}, Meta: map[string]string{"version": version},
					Status: oneOf(d, catalog.Passing, catalog.Passing, catalog.Passing, catalog.Critical, catalog.Maintenance),
				})
			}
		}
	}
	return catalog.Answers{{Service: "web"}: answer}
}

func resource(key string) lb.Resource {
	return lb.Resource{Key: key, Label: key, ID: key, Created: true, Owner: us}
}

func (d dice) group(key string, side lb.Side) lb.Group {
	g := lb.Group{Resource: resource(key), Side: side, Accepts: lb.Accepts{Addressing: lb.IPv4}}
	for n := range d.IntN(7) {
		if !d.oneIn(4) {
			g.Members = append(g.Members, lb.Member{Target: address(side, n), Health: oneOf(d, lb.Healthy, lb.Healthy, lb.Healthy, lb.Unhealthy, lb.Initial, lb.Draining)})
		}
	}
	return g
}

// view has all its resources, and any members and weights.
func (d dice) view(weighted bool) *lb.View {
	view := &lb.View{Capabilities: lb.Capabilities{Weights: weighted, ReadLag: 15 * time.Second}, Full: true}
	blue, green := d.group("blue", lb.Blue), d.group("green", lb.Green)
	if !weighted {
		green.Members = append(green.Members, blue.Members...)
		view.Groups = []lb.Group{green}
		return view
	}
	weights, sticky := oneOf(d, [2]int{100, 0}, [2]int{0, 100}, [2]int{1, 2}, [2]int{50, 50}), oneOf(d, 0, 0, time.Minute)
	view.Groups = []lb.Group{blue, green}
	view.Rule = &lb.Rule{Resource: resource("rule"), WantSticky: sticky, Forward: lb.Forward{
		Sticky: sticky, Shares: []lb.Share{{Group: "blue", Weight: weights[0]}, {Group: "green", Weight: weights[1]}},
	}}
	return view
}

// oddView may be unreadable or refused, and may lack any of its parts.
func (d dice) oddView(weighted bool) *lb.View {
	if d.oneIn(10) {
		return nil
	}
	view := d.view(weighted)
	if d.oneIn(2) {
		return view
	}
	if d.oneIn(3) {
		view.Groups = append(view.Groups, d.group("earlier", oneOf(d, lb.Blue, lb.Green)))
		view.Groups[len(view.Groups)-1].Retired = true
	}
	view.Groups = slices.DeleteFunc(view.Groups, func(lb.Group) bool { return d.oneIn(4) })
	for i := range view.Groups {
		g := &view.Groups[i]
		d.spoil(&g.Resource)
		g.UsedBy = oneOf(d, nil, nil, []string{"rule 7"})
		g.Refused = oneOf(d, nil, []lb.Rejection{{Target: address(g.Side, 0), NoRoom: d.oneIn(2)}})
	}
	if rule := view.Rule; rule != nil {
		d.spoil(&rule.Resource)
		rule.Forward.Parked, rule.ShadowedBy = d.oneIn(6), oneOf(d, "", "", "", "rule 1")
		rule.Forward.Shares = oneOf(d, rule.Forward.Shares, rule.Forward.Shares[:1], nil, []lb.Share{{Group: "green"}}, []lb.Share{{Group: "earlier", Weight: 1}})
	}
	if d.oneIn(4) {
		// An adapter may give up reading at the first thing that it refuses.
		view.Refusals, view.Rule = []string{"refused"}, oneOf(d, view.Rule, nil)
	}
	view.Busy = oneOf(d, nil, nil, nil, []string{"an update"})
	return view
}

func (d dice) spoil(r *lb.Resource) {
	switch d.IntN(10) {
	case 0:
		r.ID = ""
	case 1:
		r.Owner = lb.Owner{Route: "api"}
	case 2:
		r.Created, r.Named, r.Owner, r.Tags = false, true, lb.Owner{}, []lb.Change{{Key: "route", To: "web"}}
	case 3:
		r.Settings = []lb.Change{{Key: "path", To: "/"}}
	}
}

func (d dice) command(now time.Time) rollout.Command {
	return rollout.Command{At: now, Weight: oneOf(d, 0, 30, 100), Force: d.oneIn(2), Version: oneOf(d, "", "", "", "green"), Action: oneOf(d,
		rollout.SetWeight, rollout.Clear, rollout.Start, rollout.Start, rollout.Start, rollout.Pause, rollout.Resume, rollout.Approve,
		rollout.Promote, rollout.Abort, rollout.Abort, rollout.Suspend, rollout.Unsuspend, rollout.Unsuspend)}
}

func (d dice) evidence(r *rollout.Release) rollout.Evidence {
	if !r.UnderJudgement() || d.oneIn(4) {
		return rollout.Evidence{}
	}
	return rollout.Evidence{For: r.Hold(), Results: []judge.Result{{Check: "alarm", Verdict: oneOf(d, judge.Pass, judge.Pass, judge.Pass, judge.Lacking, judge.Fail)}}}
}
