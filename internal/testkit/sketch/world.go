package sketch

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// world is one row's Consul, load balancers and stored state.
type world struct {
	t     *testing.T
	now   time.Time
	route route.Route
	owner lb.Owner
	// revision counts the edits to the routes file.
	revision int
	leave    plan.Leave

	instances map[string]catalog.Instance
	// doubts are by datacenter.
	doubts    map[string]string
	keyWeight catalog.Weight
	balancers []*balancer
	// verdict is what the release's checks find.
	verdict judge.Verdict
	// bars is true if that keeps the first traffic away.
	bars bool

	state rollout.State
	// answer is the error of the last command, and unseen the events of commands since the last round.
	answer error
	unseen []event.Event
	last   outcome
}

// balancer is one load balancer, with what the core remembers of it.
type balancer struct {
	config              route.LoadBalancer
	view                lb.View
	memory              observe.Memory
	unreadable, dropped bool
}

// outcome is what the last look or pass came to.
type outcome struct {
	facts   observe.Facts
	desired rollout.Desired
	plan    plan.Plan
	writes  []string
	events  []event.Event
	drift   []string
	errand  rollout.Errand
}

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, now: time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC), owner: lb.Owner{Route: "web", Stack: "prod"}, verdict: judge.Pass,
		instances: map[string]catalog.Instance{}, doubts: map[string]string{},
		route: route.Route{Name: "web", Consul: route.Consul{Service: "web", Green: &route.Selector{Tags: []string{canary}}, Blue: &route.Selector{}}},
	}
	w.addBalancer("first")
	return w
}

func (w *world) addBalancer(name string) {
	var settings route.ALB
	settings.ListenerARN = name
	b := &balancer{config: route.NewLoadBalancer(settings), view: lb.View{
		Capabilities: lb.Capabilities{Weights: true, ReadLag: 15 * time.Second}, Full: true,
		Groups: []lb.Group{w.newGroup("blue", lb.Blue), w.newGroup("green", lb.Green)},
		Rule:   &lb.Rule{Resource: w.newResource("rule"), Forward: split(0)},
	}}
	b.config.Name = name
	w.balancers = append(w.balancers, b)
}

func (w *world) newResource(key string) lb.Resource {
	return lb.Resource{Key: key, Label: key, ID: key, Created: true, Owner: w.owner}
}

func (w *world) newGroup(key string, side lb.Side) lb.Group {
	return lb.Group{Resource: w.newResource(key), Side: side, Accepts: lb.Accepts{Addressing: lb.IPv4}}
}

func split(green int) lb.Forward {
	return lb.Forward{Shares: []lb.Share{{Group: "blue", Weight: 100 - green}, {Group: "green", Weight: green}}}
}

// group finds a group by its key. Without weights, the one group stands for both sides.
func (w *world) group(b *balancer, key string) *lb.Group {
	if !b.view.Capabilities.Weights && (key == "blue" || key == "green") {
		key = "pool"
	}
	i := slices.IndexFunc(b.view.Groups, func(g lb.Group) bool { return g.Key == key })
	require.NotEqual(w.t, -1, i, "there is no group %q", key)
	return &b.view.Groups[i]
}

func (w *world) resource(b *balancer, key string) *lb.Resource {
	if key == "rule" {
		return &b.view.Rule.Resource
	}
	if i := slices.IndexFunc(b.view.Extras, func(r lb.Resource) bool { return r.Key == key }); i >= 0 {
		return &b.view.Extras[i]
	}
	return &w.group(b, key).Resource
}

// read returns a copy of the view, so that later writes do not change the facts that came of it.
func (b *balancer) read() *lb.View {
	if b.unreadable {
		return nil
	}
	view := b.view
	view.Groups, view.Extras = slices.Clone(view.Groups), slices.Clone(view.Extras)
	for i := range view.Groups {
		view.Groups[i].Members = slices.Clone(view.Groups[i].Members)
	}
	if view.Rule != nil {
		view.Rule = new(*view.Rule)
	}
	return &view
}

// answers is what Consul says. A datacenter that is down lists nothing.
func (w *world) answers(r route.Route) catalog.Answers {
	answers := catalog.Answers{}
	for _, q := range catalog.Queries(r) {
		dc := cmp.Or(q.Datacenter, "dc1")
		answer := catalog.Answer{WhyUnknown: w.doubts[dc]}
		for _, name := range slices.Sorted(maps.Keys(w.instances)) {
			if i := w.instances[name]; i.Datacenter == dc && answer.WhyUnknown == "" {
				answer.Instances = append(answer.Instances, i)
			}
		}
		answers[q] = answer
	}
	return answers
}

func (w *world) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(w.t, err)
	return n
}

func (w *world) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	require.NoError(w.t, err)
	return d
}
