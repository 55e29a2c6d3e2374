package scenario

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

const (
	threeSteps = "steps: [{weight: 25, hold: 2m}, {weight: 50, hold: 2m}, {weight: 100, hold: 2m}], deadline: 10m"
	gated      = "steps: [{weight: 50, hold: 2m, approve: true}, {weight: 100, hold: 1m}], deadline: 10m"
	byVersion  = "consul: {service: web, version_meta: version}\n"
)

func (w *world) release() rollout.Release {
	if r := w.Web().State.Rollout.Release; r != nil {
		return *r
	}
	return rollout.Release{}
}

func (w *world) reach(number int, phase rollout.Phase) {
	w.t.Helper()
	reach(w.t, w.Rig, number, phase)
}

// reach runs until a release of the route web is in a phase.
func reach(t *testing.T, r *rig.Rig, number int, phase rollout.Phase) {
	t.Helper()
	if !r.RunUntil(40*time.Minute, func() bool {
		release := r.Web().State.Rollout.Release
		if release != nil && release.Number > number && phase == rollout.Promoted {
			// The next release may start in the very pass that ends this one.
			return slices.ContainsFunc(r.History(event.Promoted), func(e event.Event) bool { return e.Release == number })
		}
		return release != nil && release.Number == number && release.Phase == phase
	}) {
		t.Fatalf("release %d is not %s\n%s\n%s", number, phase, summaries(r.History()), noticesOf(r))
	}
}

func (w *world) reachWeight(weight int) {
	w.t.Helper()
	require.True(w.t, w.RunUntil(30*time.Minute, func() bool { return w.weight() == weight }), w.told())
}

func kinds(events []event.Event) (all []event.Kind) {
	for _, e := range events {
		all = append(all, e.Kind)
	}
	return all
}

func TestAReleaseStepsToFullTrafficAndTheNextGoesTheOtherWay(t *testing.T) {
	w := canary(t, "rollout: {"+threeSteps+"}")
	began := w.Clock.Now()
	w.do(rollout.Start)
	require.Equal(t, 25, w.weight())
	require.ErrorContains(t, w.Do(rollout.SetWeight, 5), "release 1 sets the weight until it ends")
	require.ErrorContains(t, w.Apply(w.Routes("rollout: {"+threeSteps+"}", "paths: [/a]\nblue_target_group_arn: "+w.blueARN)), "cannot change while release 1 runs")
	w.reach(1, rollout.Promoted)
	require.InDelta(t, 6*60, w.Clock.Now().Sub(began).Seconds(), 15)
	require.Equal(t, []event.Kind{event.Started, event.Stepped, event.Stepped, event.Stepped, event.Promoted}, kinds(w.Notified))
	require.Contains(t, w.told(event.Weight), "green went from 25% to 50%")

	w.do(rollout.Start)
	require.Equal(t, 75, w.weight())
	w.reach(2, rollout.Promoted)
	require.Equal(t, 0, w.weight())
	w.lossless()
	w.quiet()
}

func TestGoodBadGoodByVersionAlone(t *testing.T) {
	w := newWorld(t)
	v1 := w.Start("v1", 4)
	w.apply(byVersion + "rollout: {auto: true, " + threeSteps + ", checks: [{type: error_rate, max_percent: 5}]}")
	w.warm()
	require.InDelta(t, 100, w.split("v1"), 0)

	w.Start("v2", 4)
	w.reach(1, rollout.Promoted)
	w.Run(time.Minute)
	require.InDelta(t, 100, w.split("v2"), 0)
	w.lossless()

	bad := w.Boot("v3", 4)
	for _, i := range bad {
		i.App.SetErrorShare(0.3)
	}
	w.Register(bad...)
	w.reach(2, rollout.RolledBack)
	require.Contains(t, w.release().Reason, "error_rate failed")
	w.Run(20 * time.Minute)
	require.Equal(t, 2, w.release().Number, "neither the aborted version nor the superseded one is tried unasked")
	got := w.Take()
	require.NotZero(t, got.AppFailed)
	require.Zero(t, got.Dropped())

	w.Start("v4", 4)
	w.reach(3, rollout.Promoted)
	got = w.lossless()
	require.Zero(t, got.Versions["v3"]+got.Versions["v1"], "a release reaches the new version only")
	w.retire(settled, slices.Concat(v1, bad)...)
	w.Run(time.Minute)
	require.InDelta(t, 100, w.split("v4"), 0)
	w.quiet()

	// v4 serves from the group in which v3 failed, and those errors must not pass for its bursts.
	began := w.Clock.Now()
	w.Start("v5", 4)
	w.reach(4, rollout.Promoted)
	require.Less(t, w.Clock.Now().Sub(began), 15*time.Minute)
}

func TestAThirdVersionWaitsItsTurn(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 4)
	w.apply(byVersion + "rollout: {auto: true, steps: [{weight: 75, hold: 5m}, {weight: 100, hold: 1m}]}")
	w.warm().Start("v2", 4)
	w.reachWeight(75)
	w.Start("v3", 4)
	w.Run(4 * time.Minute)
	require.Equal(t, 75, w.weight())
	require.Contains(t, w.notices(), "version v3")
	w.reach(1, rollout.Promoted)
	require.Zero(t, w.lossless().Versions["v3"])
	w.reach(2, rollout.Promoted)
	require.Equal(t, "v3", w.release().Version)
	w.lossless()
}

func TestAStartWaitsForTheVersionThatItNames(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	w.apply(byVersion + "rollout: {" + threeSteps + "}")
	w.warm().Start("v2", 2)
	_, err := w.Control.Command(context.Background(), "web", "", rollout.Command{Action: rollout.Start, Version: "v3", By: rig.Operator})
	require.NoError(t, err)
	w.Run(3 * time.Minute)
	require.Equal(t, rollout.Pending, w.release().Phase)
	w.Start("v3", 2)
	w.reach(1, rollout.Promoted)
	require.Zero(t, w.lossless().Versions["v2"])
}

func TestRetaggingIsAPromotionAndTheNextCanaryStartsFromZero(t *testing.T) {
	w := newWorld(t)
	stable := w.Start("v1", 4)
	w.apply("consul: {service: web, green: {tags: [canary]}, blue: {}}\nrollout: {auto: true, " + threeSteps + "}")
	w.warm()
	canaries := w.Start("v2", 4, rig.Tagged("canary"))
	w.reachWeight(50)

	for i := range canaries {
		canaries[i].Tags = nil
	}
	w.Register(canaries...)
	w.Drop(stable...)
	w.Start("v3", 4, rig.Tagged("canary"))
	w.reach(1, rollout.Promoted)
	require.Equal(t, 0, w.weight())
	require.NotContains(t, kinds(w.Notified), event.Failover)
	require.Zero(t, w.lossless().Versions["v3"])

	w.reach(2, rollout.Holding)
	require.Equal(t, 25, w.weight())
	w.Run(time.Minute)
	require.InDelta(t, 75, w.split("v2"), 1)
	require.InDelta(t, 25, w.split("v3"), 1)
	w.lossless()
}

func TestPromoteGivesNoWeightUntilTheSideIsHealthy(t *testing.T) {
	w := newWorld(t)
	w.blueARN, _ = w.AddBlue(4)
	w.apply("rollout: {" + gated + "}")
	w.warm()
	for _, i := range w.Start("v2", 4) {
		w.AWS.SetInitial(i.Target(), 90*time.Second)
	}
	w.do(rollout.Start)
	w.do(rollout.Promote)
	w.Run(85 * time.Second)
	require.Equal(t, 0, w.weight())
	w.reach(1, rollout.Promoted)
	require.Equal(t, 100, w.weight())
	w.lossless()
}

func TestTheOldSideKeepsItsTargetsThroughSettle(t *testing.T) {
	w := newWorld(t)
	old := w.Start("v1", 4)
	w.apply(byVersion + "rollout: {auto: true, steps: [{weight: 100}]}")
	w.warm().Start("v2", 4)
	w.reach(1, rollout.Draining)
	w.Drop(old...)
	w.Run(110 * time.Second)
	require.Len(t, w.blueGroup().Addrs(), 4)
	w.Run(30 * time.Second)
	require.Empty(t, w.blueGroup().Addrs())
	w.lossless()
}

func TestNoStepAdvancesWhileTheRuleIsThrottled(t *testing.T) {
	w := canary(t, "rollout: {"+threeSteps+"}")
	w.do(rollout.Start)
	rule, green := w.rule().ARN, w.greenGroup().ARN
	w.AWS.Before(func(c elbsim.Call) elbsim.Fault {
		if strings.Contains(c.Action, "Rule") {
			return elbsim.Fault{Code: "Throttling"}
		}
		return elbsim.Fault{}
	})
	w.Run(3 * time.Minute)
	require.Equal(t, 0, w.release().Step)
	require.Contains(t, w.notices(), "throttled")

	// Writes land, but reads lag: the hold starts only with a matching read.
	w.AWS.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Stale: 30 * time.Second} })
	require.True(t, w.RunUntil(2*time.Minute, func() bool { return w.AWS.API().Rule(rule).Weight(green) == 50 }))
	w.Run(25 * time.Second)
	require.Equal(t, rollout.Shifting, w.release().Phase)
	w.reach(1, rollout.Promoted)
	w.lossless()
}

func TestWithNoWayBackTrafficStaysAndTheOperatorHears(t *testing.T) {
	w := canary(t, "rollout: {steps: [{weight: 100, hold: 20m}], checks: [{type: alarm, names: [errors]}]}")
	w.AWS.SetAlarm(elbsim.Alarm{Name: "errors", State: "OK"})
	w.do(rollout.Start)
	w.Run(time.Minute)
	w.Kill(w.blue...)
	w.Run(time.Minute)
	w.AWS.SetAlarm(elbsim.Alarm{Name: "errors", State: "ALARM"})
	w.Run(2 * time.Minute)
	require.Equal(t, 100, w.weight())
	require.Equal(t, rollout.RollingBack, w.release().Phase)
	require.Contains(t, summaries(w.Notified), "there is no way back")
	w.lossless()

	for _, target := range rig.Targets(w.blue) {
		w.AWS.SetUp(target, true)
	}
	w.reach(1, rollout.RolledBack)
	require.Equal(t, 0, w.weight())
}

func TestAPausedReleaseStillFailsOver(t *testing.T) {
	w := canary(t, "rollout: {"+gated+"}")
	w.do(rollout.Start)
	w.do(rollout.Pause)
	w.Run(time.Hour)
	require.Equal(t, 50, w.weight(), "a pause stops the hold and the deadline")
	w.Drop(w.green...)
	w.Drain()
	require.Equal(t, 0, w.weight())
	require.Equal(t, rollout.RolledBack, w.release().Phase)
}

func TestOnlyApproveOpensAGate(t *testing.T) {
	w := canary(t, "rollout: {"+gated+"}")
	w.do(rollout.Start)
	w.reach(1, rollout.Approval)
	w.do(rollout.Pause)
	w.do(rollout.Resume)
	w.Run(settled)
	require.Equal(t, 50, w.weight())
	require.Contains(t, kinds(w.Notified), event.Approval)
	w.do(rollout.Approve)
	require.Equal(t, 100, w.weight())
	require.ErrorContains(t, w.Do(rollout.Approve), "needs no approval")
}

func TestTheDeadlineFiresOnTimeThoughAPassIsKilled(t *testing.T) {
	w := canary(t, "rollout: {"+gated+"}")
	w.do(rollout.Start)
	w.reach(1, rollout.Approval)
	asked := w.Clock.Now()
	w.Run(settled)
	killed, kill := context.WithCancel(context.Background())
	w.AWS.Before(func(elbsim.Call) elbsim.Fault { kill(); return elbsim.Fault{Drop: true} })
	w.Hook("web")
	require.True(t, rig.Deliver(killed, w.Work, w.WorkFunc.Handle))
	w.AWS.Before(nil)
	w.reach(1, rollout.RolledBack)
	require.InDelta(t, 10*60, w.Clock.Now().Sub(asked).Seconds(), 2)
	require.Contains(t, w.release().Reason, "no approval came")
}

func TestAnOIDCActionSurvivesEveryStepAndAnAbort(t *testing.T) {
	w := canary(t, "rollout: {"+threeSteps+"}")
	w.do(rollout.Start)
	require.NoError(t, w.AWS.InsertAction(w.rule().ARN, elbsim.OIDC()))
	want := w.rule().Actions[0]
	w.reachWeight(100)
	w.do(rollout.Abort)
	require.Equal(t, 0, w.weight())
	require.Equal(t, want, w.rule().Actions[0])
}

func TestMissingEvidenceNeverAdvancesAndAbortsAtTheDeadline(t *testing.T) {
	for name, c := range map[string]struct{ check, reason string }{
		"query errors":   {"{type: error_rate, max_percent: 5}", "the evidence did not come within the deadline of 10m: error_rate"},
		"missing alarm":  {"{type: alarm, names: [nothing]}", `green did not get 25% within the deadline of 10m: alb/edge: check alarm: there is no alarm "nothing"`},
		"little traffic": {"{type: error_rate, max_percent: 0.1}", "the evidence did not come within the deadline of 10m: error_rate: too little traffic"},
	} {
		t.Run(name, func(t *testing.T) {
			w := canary(t, "rollout: {"+threeSteps+", checks: ["+c.check+"]}")
			w.Rate = 1
			w.AWS.Before(func(call elbsim.Call) elbsim.Fault {
				if name == "query errors" && call.Service == elbsim.CloudWatch {
					return elbsim.Fault{Status: 500}
				}
				return elbsim.Fault{}
			})
			w.do(rollout.Start)
			w.reach(1, rollout.RolledBack)
			require.Equal(t, 0, w.release().Step)
			require.Contains(t, w.release().Reason, c.reason)
		})
	}
}

func TestBurstsOfErrorsAbortThoughBlueHasNoErrorPoints(t *testing.T) {
	w := canary(t, "rollout: {steps: [{weight: 50, hold: 20m}], checks: [{type: error_rate, max_percent: 5}]}")
	w.do(rollout.Start)
	for minute := 0; minute < 20 && w.weight() > 0; minute++ {
		for _, i := range w.green {
			i.App.SetErrorShare(0.08 * float64(minute%2))
		}
		w.Run(time.Minute)
	}
	require.Equal(t, rollout.RolledBack, w.release().Phase)
	rollback := w.History(event.Rollback)[0]
	require.Equal(t, "check error_rate", rollback.By)
	require.NotEmpty(t, rollback.Figures)
}

func TestAbortWorksFromEveryState(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"pending":   func(w *world) { w.do(rollout.Suspend); w.do(rollout.Start) },
		"shifting":  func(w *world) { w.Consul.SetFault(consulsim.Down); w.do(rollout.Start) },
		"holding":   func(w *world) { w.do(rollout.Start) },
		"paused":    func(w *world) { w.do(rollout.Start); w.do(rollout.Pause) },
		"suspended": func(w *world) { w.do(rollout.Start); w.do(rollout.Suspend) },
		"approval":  func(w *world) { w.do(rollout.Start); w.reach(1, rollout.Approval) },
		"promoted":  func(w *world) { w.do(rollout.Start); w.do(rollout.Promote); w.reach(1, rollout.Promoted) },
		"aborted":   func(w *world) { w.do(rollout.Start); w.do(rollout.Abort) },
	} {
		t.Run(name, func(t *testing.T) {
			w := canary(t, "rollout: {"+gated+"}")
			prepare(w)
			w.do(rollout.Abort)
			require.Equal(t, 0, w.weight())
			require.Equal(t, rollout.RolledBack, w.release().Phase)
			w.Run(settled)
			require.Equal(t, 0, w.weight())
			w.lossless()
		})
	}
}

func TestAFailoverToTheNewSideOpensNoGate(t *testing.T) {
	w := canary(t, "rollout: {"+gated+"}")
	w.do(rollout.Start)
	w.Kill(w.blue...)
	w.reach(1, rollout.Approval)
	require.Equal(t, 100, w.weight())
	require.Contains(t, kinds(w.Notified), event.Failover)
	w.do(rollout.Approve)
	w.reach(1, rollout.Promoted)
}

func TestSuspensionStopsTheReleasesClock(t *testing.T) {
	w := canary(t, "rollout: {"+threeSteps+"}")
	w.do(rollout.Start)
	w.Run(time.Minute)
	w.do(rollout.Suspend)
	w.Run(time.Hour)
	w.do(rollout.Unsuspend)
	w.Run(55 * time.Second)
	require.Equal(t, 25, w.weight())
	w.Run(15 * time.Second)
	require.Equal(t, 50, w.weight())
}
