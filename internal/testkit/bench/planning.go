package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"canarysync/internal/clock"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
)

const (
	planningRounds = 21
	// perBatch is the instances that a timed batch plans in all, whatever the size of one plan, so
	// that both sizes pay for the garbage that they make.
	perBatch = 50_000
	// One instance in replaceEvery is new, and its predecessor is still a target.
	replaceEvery = 10
)

func (s *session) planning(context.Context) ([]row, error) {
	sizes := []int{1000, 10_000}
	times, bytes := make([][]time.Duration, len(sizes)), make([]uint64, len(sizes))
	for range planningRounds {
		for i, size := range sizes {
			took, allocated, err := timePlans(size, perBatch/size)
			if err != nil {
				return nil, err
			}
			times[i], bytes[i] = append(times[i], took), allocated
		}
	}
	for i, size := range sizes {
		s.note("%d instances, %.2f MiB: %s", size, float64(bytes[i])/mib, spread(times[i]))
	}
	slower, larger := ratio(slices.Min(times[1]), slices.Min(times[0])), ratio(bytes[1], bytes[0])
	return []row{{
		Measure: "Planning 10,000 instances against 1,000",
		Figure:  fmt.Sprintf("%.1f times the time (%.1f ms against %.2f ms), %.1f times the memory", slower, ms(slices.Min(times[1])), ms(slices.Min(times[0])), larger),
		Target:  "at most 15 times each", Met: slower <= 15 && larger <= 15,
	}}, nil
}

// timePlans returns the time and the allocated bytes of one round of the core, from Consul's answer to the writes.
func timePlans(size, repeats int) (time.Duration, uint64, error) {
	in, err := planInput(size)
	if err != nil {
		return 0, 0, err
	}
	var before, after runtime.MemStats
	var state rollout.State
	var made plan.Plan
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := time.Now()
	for range repeats {
		facts := observe.Observe(in)
		state, _ = state.Advance(facts, rollout.Evidence{}, rollout.Fleet{})
		made = plan.Make(facts, state.Desired(facts, rollout.Evidence{}, rollout.Fleet{}))
	}
	took := time.Since(began)
	runtime.ReadMemStats(&after)

	moved := map[lb.Verb]int{}
	for _, op := range made.Balancers[0].Ops {
		moved[op.Verb] += len(op.Targets)
	}
	if want := size / replaceEvery; moved[lb.Register] != want || moved[lb.Deregister] != want {
		return 0, 0, fmt.Errorf("the plan should replace %d targets, and has %v", want, moved)
	}
	return took / time.Duration(repeats), (after.TotalAlloc - before.TotalAlloc) / uint64(repeats), nil
}

// planInput is a route at half weight in the middle of a rolling replacement.
func planInput(size int) (observe.Input, error) {
	def, err := parseRoute(routeFile("web", "arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/edge/50dc6c495c0c9188/f2f7dc8efc522ab2", 1, 50))
	if err != nil {
		return observe.Input{}, err
	}
	owner := lb.Owner{Route: def.Name}
	resource := func(key string) lb.Resource {
		return lb.Resource{Key: key, Label: key, ID: key, Created: true, Owner: owner}
	}
	view := &lb.View{Capabilities: lb.Capabilities{Weights: true}, Rule: &lb.Rule{Resource: resource("rule")}}
	for i := range 2 {
		view.Groups = append(view.Groups, lb.Group{Resource: resource(sideOf(i)), Side: lb.Side(sideOf(i)), Accepts: lb.Accepts{Addressing: lb.IPv4}})
		view.Rule.Forward.Shares = append(view.Rule.Forward.Shares, lb.Share{Group: sideOf(i), Weight: 50})
	}
	var listed []catalog.Instance
	for n := range size {
		i := instance(n, sideOf(n))
		listed = append(listed, i)
		member := lb.Member{Target: lb.Target{ID: i.Address, Port: i.Port}, Health: lb.Healthy}
		if n/2%replaceEvery == 0 {
			member.ID, member.Health = instance(size+n, "").Address, lb.Unhealthy
		}
		view.Groups[n%2].Members = append(view.Groups[n%2].Members, member)
	}
	answers := catalog.Answers{}
	for _, q := range catalog.Queries(def) {
		answers[q] = catalog.Answer{Instances: listed, Index: 1}
	}
	return observe.Input{Route: def, Owner: owner, Now: clock.NewFake().Now(), Answers: answers, Reads: []observe.Read{{Config: def.LoadBalancers[0], View: view}}}, nil
}
