package plan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

var (
	now = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	us  = lb.Owner{Route: "web", Stack: "stack"}
)

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// arbitrary returns a load balancer in any state at all, reachable or not by the planner's own doing.
func arbitrary(seed uint64) Input {
	rng := rand.New(rand.NewPCG(seed, 0))
	weights := oneOf(rng, [2]int{100, 0}, [2]int{0, 100}, [2]int{1, 2}, [2]int{50, 50})
	sticky := oneOf(rng, 0, 0, time.Minute)
	view := &lb.View{Capabilities: lb.Capabilities{Weights: true}, Rule: &lb.Rule{
		Resource: lb.Resource{Key: "rule", ID: "rule", Owner: us}, Forward: lb.Forward{Sticky: sticky}, WantSticky: sticky,
	}}
	b := Balancer{Key: "lb", View: view}
	doubt := oneOf(rng, "", "", "", "no leader")
	for i, side := range bothSides {
		g := lb.Group{Resource: lb.Resource{Key: string(side), ID: string(side), Owner: us}, Side: side, Accepts: lb.Accepts{Addressing: lb.IPv4}}
		pool := b.Sides.Of(side)
		pool.Fed, pool.Doubt = true, doubt
		for n := range rng.IntN(7) {
			target := lb.Target{ID: fmt.Sprintf("10.0.%d.%d", i, n+1), Port: 80}
			if rng.IntN(4) > 0 {
				g.Members = append(g.Members, lb.Member{Target: target, Health: oneOf(rng, lb.Healthy, lb.Healthy, lb.Healthy, lb.Unhealthy, lb.Initial, lb.Draining)})
			}
			if rng.IntN(3) > 0 {
				standing := oneOf(rng, catalog.Eligible, catalog.Eligible, catalog.Failing, catalog.InMaintenance)
				pool.Candidates = append(pool.Candidates, catalog.Candidate{Instance: &catalog.Instance{Address: target.ID, Port: 80}, Standing: standing})
			}
		}
		view.Groups = append(view.Groups, g)
		view.Rule.Forward.Shares = append(view.Rule.Forward.Shares, lb.Share{Group: g.Key, Weight: weights[i]})
	}
	r := route.Route{Name: "web", Consul: route.Consul{Blue: &route.Selector{}}, Safety: route.Safety{MinHealthy: new(1 + rng.IntN(2))}}
	return Input{Route: r, Owner: us, Now: now, Want: Want{Percent: oneOf(rng, 0, 30, 100), Abort: rng.IntN(5) == 0}, Balancers: []Balancer{b}}
}

const seeds = 3000

func encoded(t *testing.T, values ...any) string {
	data, err := json.Marshal(values)
	require.NoError(t, err)
	return string(data)
}

func TestAPlanDependsOnlyOnItsInputAndLeavesItAlone(t *testing.T) {
	for seed := range uint64(seeds) {
		in := arbitrary(seed)
		in.Balancers[0].Memory = Make(in).Balancers[0].Memory
		before := encoded(t, in)
		first := Make(in)
		require.Equal(t, before, encoded(t, in), "seed %d", seed)
		for _, g := range in.Balancers[0].View.Groups {
			slices.Reverse(g.Members)
			slices.Reverse(in.Balancers[0].Sides.Of(g.Side).Candidates)
		}
		second := Make(in)
		require.Equal(t, encoded(t, first, first.Balancers[0].Memory), encoded(t, second, second.Balancers[0].Memory), "seed %d", seed)
	}
}

func TestFromAnyStateNoPlanStarvesASideOrRaisesAnUnfitOne(t *testing.T) {
	removals, raises := 0, 0
	for seed := range uint64(seeds) {
		in := arbitrary(seed)
		b, least := in.Balancers[0], *in.Route.Safety.MinHealthy
		for _, op := range Make(in).Balancers[0].Ops {
			for _, g := range b.View.Groups {
				healthy, left := 0, 0
				for _, m := range g.Members {
					if m.Health == lb.Healthy {
						healthy++
						if !slices.Contains(op.Targets, m.Target) {
							left++
						}
					}
				}
				if op.Verb == lb.Deregister && op.Resource == g.Key {
					removals++
					require.Empty(t, b.Sides.Green.Doubt, "seed %d", seed)
					// With no record, every side's settle starts now.
					require.GreaterOrEqual(t, left, min(healthy, least), "seed %d", seed)
				}
				if op.Verb != lb.Shift {
					continue
				}
				from, _ := weightOf(b.View.Rule.Forward, g.Key)
				to, _ := weightOf(*op.Forward, g.Key)
				require.Positive(t, total(*op.Forward), "seed %d", seed)
				if to*total(b.View.Rule.Forward) > from*total(*op.Forward) {
					raises++
					require.GreaterOrEqual(t, healthy, least, "seed %d", seed)
				}
			}
		}
	}
	require.Greater(t, removals, seeds/10)
	require.Greater(t, raises, seeds/10)
}
