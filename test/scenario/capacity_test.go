package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
)

const twoGates = "steps: [{weight: 5, hold: 1m, approve: true}, {weight: 50, hold: 1m, approve: true}, {weight: 100, hold: 1m}]"

// fleet returns a world under traffic in which n instances of v1 serve, by version.
func fleet(t *testing.T, n int, keys string) *world {
	w := newWorld(t)
	w.blue = w.Start("v1", n)
	w.apply(byVersion + keys)
	return w.warm()
}

func TestABlipInConsulGivesACanaryNothing(t *testing.T) {
	for name, paused := range map[string]bool{"waiting for approval": false, "paused": true} {
		t.Run(name, func(t *testing.T) {
			w := fleet(t, 50, "rollout: {auto: true, "+twoGates+"}")
			w.Start("v2", 1)
			w.reach(1, rollout.Approval)
			if paused {
				w.do(rollout.Pause)
			}
			w.AWS.ResetCalls()
			w.Mark(catalog.Critical, w.blue...)
			w.Run(5 * time.Second)
			w.Mark(catalog.Passing, w.blue...)
			w.Run(10 * time.Minute)
			require.Empty(t, w.AWS.Writes())
			require.Equal(t, rollout.Approval, w.release().Phase)
			w.lossless()
		})
	}
}

func TestAStepsWeightReturnsOnceTheOldSideHasBeenFitForSettle(t *testing.T) {
	w := fleet(t, 4, "rollout: {auto: true, "+twoGates+"}")
	w.Start("v2", 4)
	w.reach(1, rollout.Approval)
	w.Kill(w.blue...)
	w.reachWeight(100)
	for _, target := range rig.Targets(w.blue) {
		w.AWS.SetUp(target, true)
	}
	w.Run(2 * time.Minute)
	require.Equal(t, 100, w.weight())
	w.Run(time.Minute)
	require.Equal(t, 5, w.weight())
	require.Equal(t, rollout.Approval, w.release().Phase)
	require.Zero(t, w.release().Step)
}

func TestACandidateThatCanCarryItAllTakesOverFromInstancesThatHaveDeregistered(t *testing.T) {
	for name, c := range map[string]struct{ canaries, weight int }{"enough": {4, 100}, "too few": {1, 5}} {
		t.Run(name, func(t *testing.T) {
			w := fleet(t, 8, "rollout: {auto: true, "+twoGates+"}")
			w.Start("v2", c.canaries)
			w.reach(1, rollout.Approval)
			w.Drop(w.blue...)
			w.Drain()
			require.Equal(t, c.weight, w.weight())
			require.Equal(t, rollout.Approval, w.release().Phase)
		})
	}
}

func TestWeightStopsAtWhatTheNewSideCanCarry(t *testing.T) {
	for name, c := range map[string]struct {
		old, passing, crashing, weight int
		notice                         string
	}{
		"one against fifty":         {50, 1, 0, 8, "can carry 8% and not 25%"},
		"nine of ten crash-loop":    {10, 1, 9, 0, "only 1 of the 10 instances of v2 (green) are healthy targets"},
		"enough for the first step": {20, 2, 0, 40, "can carry 40% and not 50%"},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleet(t, c.old, "rollout: {auto: true, "+threeSteps+"}")
			w.Start("v2", c.crashing, func(i *catalog.Instance) { i.Status = catalog.Critical })
			w.Start("v2", c.passing)
			w.Run(8 * time.Minute)
			require.Equal(t, c.weight, w.weight())
			require.Equal(t, rollout.Shifting, w.release().Phase)
			require.Contains(t, w.notices(), c.notice)
			w.reach(1, rollout.RolledBack)
			require.Contains(t, w.release().Reason, c.notice)
			w.lossless()
		})
	}
}

func TestWeightStopsWhereAQuotaKeepsMostOfTheNewSideOut(t *testing.T) {
	opts := rig.Options{}
	opts.Sim.Quotas.TargetsPerALB = 100
	w := newWorld(t, opts)
	w.Start("v1", 80)
	w.apply(byVersion + "rollout: {auto: true, " + threeSteps + "}")
	w.warm().Start("v2", 80)
	w.Run(8 * time.Minute)
	require.Zero(t, w.weight())
	require.Contains(t, w.notices(), "only 20 of the 80 instances")
}

func TestAnAutoscalerThatSeesLoadLetsTheReleaseGoOn(t *testing.T) {
	w := fleet(t, 20, "rollout: {auto: true, "+threeSteps+"}")
	w.Start("v2", 1)
	w.reachWeight(20)
	w.Start("v2", 9)
	w.reach(1, rollout.Promoted)
	w.lossless()
}

func TestWeightFallsWithTheTargetsThatCarryIt(t *testing.T) {
	w := fleet(t, 20, "rollout: {auto: true, steps: [{weight: 50, hold: 10m}]}")
	w.green = w.Start("v2", 4)
	w.reach(1, rollout.Holding)
	w.Drop(w.green[:3]...)
	w.Run(30 * time.Second)
	require.Equal(t, 20, w.weight())
	require.Equal(t, rollout.Shifting, w.release().Phase)
}

func TestOnlyForcePromotesASideThatCannotCarryTheTraffic(t *testing.T) {
	w := fleet(t, 20, "rollout: {auto: true, "+threeSteps+"}")
	w.Start("v2", 1)
	w.reachWeight(20)
	w.do(rollout.Promote)
	w.Run(settled)
	require.Equal(t, 20, w.weight())
	w.order(rollout.Command{Action: rollout.Promote, Force: true})
	require.Equal(t, 100, w.weight())
	require.Contains(t, summaries(w.Notified), "degraded: v2 (green) has 100% of the traffic on 1 healthy target, each at")
}

func TestAWeightSetByHandGoesAheadWithAWarning(t *testing.T) {
	w := fleet(t, 12, "")
	w.Start("v2", 2)
	w.Run(time.Minute)
	w.do(rollout.SetWeight, 50)
	require.Equal(t, 50, w.weight())
	require.Contains(t, w.notices(), "warning: alb/edge: v2 (green) has 50% of the traffic on 2 healthy targets, each at 3.0 times")
}

func TestInstancesThatChangeVersionInPlaceDegradeTheRoute(t *testing.T) {
	w := fleet(t, 20, "")
	for i := range w.blue[:19] {
		w.blue[i].Meta = map[string]string{"version": "v2"}
		w.Register(w.blue[i])
		w.Run(20 * time.Second)
		require.Equal(t, i >= 15, len(w.History(event.Degraded)) > 0, "after %d instances", i+1)
	}
	w.do(rollout.SetWeight, 100)
	require.Equal(t, []event.Kind{event.Degraded, event.Recovered}, kinds(w.Notified))
}

func TestScalingInIsNotDegradation(t *testing.T) {
	w := fleet(t, 20, "rollout: {auto: true, "+threeSteps+"}")
	w.retire(settled, w.blue[2:]...)
	require.Empty(t, w.Notified)
	w.quiet()
}

func TestTheOnlyInstanceCrashingDegradesEvenASuspendedRoute(t *testing.T) {
	for name, suspended := range map[string]bool{"running": false, "suspended": true} {
		t.Run(name, func(t *testing.T) {
			w := fleet(t, 1, "")
			if suspended {
				w.do(rollout.Suspend)
			}
			w.Kill(w.blue...)
			w.Mark(catalog.Critical, w.blue...)
			w.Run(20 * time.Second)
			require.Equal(t, []event.Kind{event.Degraded}, kinds(w.Notified))
			w.AWS.SetUp(w.blue[0].Target(), true)
			w.Mark(catalog.Passing, w.blue...)
			w.Run(time.Minute)
			require.Equal(t, []event.Kind{event.Degraded, event.Recovered}, kinds(w.Notified))
		})
	}
}
