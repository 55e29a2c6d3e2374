package plan_test

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
)

var digestSeed = maphash.MakeSeed()

// digest changes with anything that can be reached from a value, the unused capacity of slices included.
func digest(v reflect.Value) (sum uint64) {
	mix := func(a, b uint64) uint64 { return maphash.Comparable(digestSeed, [2]uint64{a, b}) }
	switch v.Kind() {
	case reflect.Invalid:
	case reflect.Pointer, reflect.Interface:
		sum = mix(1, digest(v.Elem()))
	case reflect.Struct:
		for i := range v.NumField() {
			sum = mix(sum, digest(v.Field(i)))
		}
	case reflect.Slice:
		for _, element := range v.Slice(0, v.Cap()).Seq2() {
			sum = mix(sum, digest(element))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			sum += mix(digest(key), digest(value))
		}
	case reflect.String:
		sum = maphash.String(digestSeed, v.String())
	case reflect.Int, reflect.Int64:
		sum = uint64(v.Int())
	default:
		sum = maphash.String(digestSeed, fmt.Sprint(v))
	}
	return sum
}

// stage runs one stage of the core, which is given these inputs.
type stage func(name string, run func(), inputs ...any)

// play takes a route of any kind through some rounds, with any commands and reads, and returns its plans.
// The reads follow the plans' shifts often enough for a release to get somewhere.
func play(seed uint64, reorder bool, do stage) (plans []plan.Plan) {
	d := newDice(seed)
	in, state := d.anyInput(), rollout.State{}
	for round := range 12 {
		if round == 0 || d.oneIn(3) {
			reread(d, &in, reorder)
		}
		if cmd := d.command(in.Now); d.oneIn(2) {
			do("Apply", func() {
				cmd, _ = state.Bind(cmd, in.Now)
				state, _, _ = state.Apply(in.Route, cmd, in.Now)
			}, state, in.Route)
		}
		var facts observe.Facts
		var desired rollout.Desired
		var made, left plan.Plan
		in.Lineup, in.Suspended = state.Lineup(in.Route), state.Suspended
		evidence := d.evidence(state.Release)
		do("Observe", func() { facts = observe.Observe(in) }, in)
		do("Depart", func() { left = plan.Depart(facts, oneOf(d, plan.Keep, plan.Remove), state.Suspended) }, facts)
		do("Advance", func() { state, _ = state.Advance(facts, evidence, rollout.Fleet{}) }, state, facts, evidence)
		if !state.Lineup(in.Route).Equal(in.Lineup) {
			continue
		}
		do("Desired", func() { desired = state.Desired(facts, rollout.Evidence{}, rollout.Fleet{}) }, state, facts)
		do("Make", func() { made = plan.Make(facts, desired) }, facts, desired)
		do("Conclude", func() { state, _ = state.Conclude(facts) }, state, facts)
		plans = append(plans, made, left)
		for i := range in.Reads {
			send(d, &in.Reads[i], facts.Balancers[i], made.Balancers[i].Ops, in.Now)
		}
		in.Now = in.Now.Add(oneOf(d, time.Second, time.Minute, 5*time.Minute, time.Hour))
	}
	return plans
}

func reread(d dice, in *observe.Input, reorder bool) {
	in.Answers = d.answers()
	for i := range in.Reads {
		in.Reads[i].View = d.oddView(in.Reads[i].Config.Weighted())
	}
	if !reorder {
		return
	}
	slices.Reverse(in.Answers[catalog.Query{Service: "web"}].Instances)
	for _, read := range in.Reads {
		for i := 0; read.View != nil && i < len(read.View.Groups); i++ {
			slices.Reverse(read.View.Groups[i].Members)
		}
	}
}

// send puts ops among the recent writes. Most are accepted, and then the next read shows a shift.
func send(d dice, read *observe.Read, b *observe.Balancer, ops []lb.Op, now time.Time) {
	read.Memory = b.Memory
	for _, op := range ops {
		var number int
		if read.Memory, number = read.Memory.Sending(op, b.Forward, now); d.oneIn(4) {
			continue
		}
		if read.Memory = read.Memory.Landed(number, op.Targets, now); op.Forward != nil {
			read.View.Rule.Forward = *op.Forward
		}
	}
}

func justRun(_ string, run func(), _ ...any) { run() }

func TestNoReadHoweverOddMakesAStagePanic(t *testing.T) {
	for seed := range uint64(1000) {
		play(seed, false, func(name string, run func(), _ ...any) {
			defer func() {
				if r := recover(); r != nil {
					t.Fatalf("seed %d: %s panics: %v\n%s", seed, name, r, debug.Stack())
				}
			}()
			run()
		})
	}
}

func TestEveryStageLeavesItsInputAlone(t *testing.T) {
	for seed := range uint64(60) {
		play(seed, false, func(name string, run func(), inputs ...any) {
			before := digest(reflect.ValueOf(inputs))
			run()
			require.Equal(t, before, digest(reflect.ValueOf(inputs)), "seed %d: %s changed its input", seed, name)
		})
	}
}

func TestAPlanDependsOnlyOnItsInputInWhateverOrderThatIsListed(t *testing.T) {
	for seed := range uint64(200) {
		plans, again := play(seed, false, justRun), play(seed, true, justRun)
		for i := range plans {
			require.Equal(t, plans[i], again[i], "seed %d, plan %d", seed, i)
		}
	}
}

// firstPlan is the plan for a load balancer of which there is no record.
func firstPlan(in observe.Input, state rollout.State) plan.Outcome {
	for {
		in.Lineup = state.Lineup(in.Route)
		facts := observe.Observe(in)
		if state, _ = state.Advance(facts, rollout.Evidence{}, rollout.Fleet{}); state.Lineup(in.Route).Equal(in.Lineup) {
			return plan.Make(facts, state.Desired(facts, rollout.Evidence{}, rollout.Fleet{})).Balancers[0]
		}
	}
}

func healthyExcept(g lb.Group, removed []lb.Target) (count int) {
	for _, m := range g.Members {
		if m.Health == lb.Healthy && !slices.Contains(removed, m.Target) {
			count++
		}
	}
	return count
}

func gains(group string, from, to lb.Forward) bool {
	before, _ := from.Weight(group)
	after, _ := to.Weight(group)
	return after*from.Total() > before*to.Total()
}

func TestFromAnyStateNoPlanStarvesASideOrRaisesAnUnfitOne(t *testing.T) {
	const seeds = 3000
	removals, raises := 0, 0
	for seed := range uint64(seeds) {
		d := newDice(seed)
		in, state := d.input(), rollout.State{}
		in.Answers, in.Reads[0].View = d.answers(), d.view(true)
		if d.oneIn(5) {
			state, _, _ = state.Apply(in.Route, rollout.Command{Action: rollout.Abort}, in.Now)
		}
		view, least := in.Reads[0].View, *in.Route.Safety.MinHealthy
		for _, op := range firstPlan(in, state).Ops {
			for _, g := range view.Groups {
				switch healthy := healthyExcept(g, nil); {
				case op.Verb == lb.Deregister && op.Resource == g.Key:
					removals++
					require.Empty(t, in.Answers[catalog.Query{Service: "web"}].WhyUnknown, "seed %d", seed)
					// With no record, every side's settle starts now.
					require.GreaterOrEqual(t, healthyExcept(g, op.Targets), min(healthy, least), "seed %d", seed)
				case op.Verb == lb.Shift && gains(g.Key, view.Rule.Forward, *op.Forward):
					raises++
					require.GreaterOrEqual(t, healthy, least, "seed %d", seed)
				case op.Verb == lb.Shift:
					require.Positive(t, op.Forward.Total(), "seed %d", seed)
				}
			}
		}
	}
	require.Greater(t, removals, seeds/10)
	require.Greater(t, raises, seeds/10)
}
