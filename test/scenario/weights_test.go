package scenario

import (
	"net/http/cookiejar"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

func TestGreenWeightFromTheFileIsSet(t *testing.T) {
	w := canary(t, "green_weight: 77")
	require.Equal(t, 77, w.weight())
	require.InDelta(t, 77, w.split("v2"), 1)
	w.quiet()
}

func TestTheLowestMetaWeightCountsWhateverItsHealth(t *testing.T) {
	w := newWorld(t)
	w.blueARN, _ = w.AddBlue(4)
	low := w.Start("v2", 1, meta("weight", "20"))
	w.Start("v2", 2, meta("weight", "50"))
	w.apply("weight_from: {meta: weight}")
	w.warm()
	w.Mark(catalog.Critical, low...)
	w.Run(settled)
	require.Equal(t, 20, w.weight())
	require.Contains(t, w.notices(), `warning: green's instances disagree on meta "weight" [20 50]`)
}

func TestAnUnreadableWeightIsReportedWhileTargetsStillSync(t *testing.T) {
	for _, value := range []string{"abc", "150", "12.5"} {
		t.Run(value, func(t *testing.T) {
			w := newWorld(t)
			w.blueARN, _ = w.AddBlue(4)
			w.Start("v2", 4, meta("weight", "30"))
			w.apply("weight_from: {meta: weight}")
			w.warm()
			added := w.Start("v2", 1, meta("weight", value))
			w.Run(time.Minute)
			require.Equal(t, 30, w.weight())
			require.Contains(t, w.notices(), `is "`+value+`"; set it to a whole number`)
			require.Contains(t, w.greenGroup().Addrs(), added[0].Target())
		})
	}
}

func TestAStoredWeightOutranksConsulWhichOutranksTheFile(t *testing.T) {
	const keys = "weight_from: {kv: canary/web}\n"
	w := canary(t, keys+"green_weight: 10")
	require.Equal(t, 10, w.weight())
	w.Consul.SetKey("canary/web", " 25\n")
	w.Run(time.Minute)
	require.Equal(t, 25, w.weight())
	w.do(rollout.SetWeight, 60)
	w.apply(keys + "green_weight: 10")
	require.Equal(t, 60, w.weight(), "the same file leaves the stored weight")
	w.do(rollout.Clear)
	require.Equal(t, 25, w.weight())
	w.do(rollout.SetWeight, 60)
	w.apply("green_weight: 15")
	w.Run(5 * time.Second)
	require.Equal(t, 15, w.weight(), "a changed green_weight clears it")
}

func TestANewRuleMatchesNothingUntilASideIsFit(t *testing.T) {
	w := newWorld(t)
	fallback, _ := w.AddBlue(2)
	w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 99, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(fallback)}})
	w.AWS.SetInitial(w.Start("v2", 1)[0].Target(), 90*time.Second)
	w.Rate = 10
	w.apply("")
	w.Run(80 * time.Second)
	require.Contains(t, w.rule().Conditions[0].Values[0], ".invalid")
	w.Run(2 * time.Minute)
	require.InDelta(t, 100, w.split("v2"), 0)
	w.lossless()
}

func TestAFailedOverConfiguredWeightReturnsOnceItsSideHasBeenFitForSettle(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Kill(w.green...)
	w.Run(90 * time.Second)
	require.Equal(t, 0, w.weight())
	w.Start("v2", 2)
	w.Run(2 * time.Minute)
	require.Equal(t, 0, w.weight())
	w.Run(time.Minute)
	require.Equal(t, 50, w.weight())
}

func TestAFailedOverStoredWeightStaysMoved(t *testing.T) {
	w := canary(t, "")
	w.do(rollout.SetWeight, 50)
	w.Drop(w.green...)
	w.Run(time.Minute)
	w.Register(w.green...)
	w.Run(2 * settled)
	require.Equal(t, 0, w.weight())
	require.Equal(t, "failover from green", w.Web().State.Report.WeightFrom)
	w.quiet()
}

func TestTrafficNeverFailsOverToAnUntriedSide(t *testing.T) {
	w := canary(t, "")
	w.Kill(w.blue...)
	w.Run(settled)
	require.Equal(t, 0, w.weight())
	require.Contains(t, w.notices(), "green is untried or was aborted (`canarysync weight web 100`")
}

func TestTrafficFailsOverToAnIdleSideOnlyOnceNoTargetIsHealthy(t *testing.T) {
	w := canary(t, "")
	w.do(rollout.SetWeight, 100)
	w.Drop(w.green...)
	w.Run(settled)
	require.Equal(t, 100, w.weight())
	w.lossless()
	w.Kill(w.green...)
	w.Run(90 * time.Second)
	require.Equal(t, 0, w.weight())
}

func TestFailoverCanBeTurnedOff(t *testing.T) {
	w := canary(t, "green_weight: 50\nsafety: {failover: false}")
	w.Drop(w.green...)
	w.Run(settled)
	require.Equal(t, 50, w.weight())
	w.lossless()
}

func TestAnOutsiderResettingTheWeightsToAnEmptyBlueIsUndoneAndReported(t *testing.T) {
	w := canary(t, "")
	w.do(rollout.SetWeight, 100)
	require.NoError(t, w.AWS.Deregister(w.blueARN, rig.Targets(w.blue)...))
	w.Run(settled)
	require.NoError(t, w.AWS.SetWeights(w.rule().ARN, elbsim.Weighted{ARN: w.blueARN, Weight: 100}, elbsim.Weighted{ARN: w.greenGroup().ARN}))
	w.Run(time.Minute)
	require.Equal(t, 100, w.weight())
	require.Contains(t, w.told(event.Repair), "changed to 0% outside canarysync")
}

func TestAnAbortNeedsOnlyTheLoadBalancer(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Consul.SetFault(consulsim.Down)
	w.do(rollout.Abort)
	require.Equal(t, 0, w.weight())
}

func TestAClientPinnedToGreenReachesBluePromptlyAfterAnAbort(t *testing.T) {
	w := canary(t, "green_weight: 100", "enable_stickiness: true", "stickiness_duration: 1h")
	w.Client.Jar, _ = cookiejar.New(nil)
	w.Run(10 * time.Second)
	w.do(rollout.SetWeight, 0)
	w.Run(time.Minute)
	require.InDelta(t, 100, w.split("v2"), 0, "a weight does not move a pinned client")

	w.do(rollout.Abort)
	w.Drop(w.green...)
	w.Run(w.AWS.Delay())
	require.InDelta(t, 100, w.split("v1"), 0)
	w.Run(settled)
	require.Empty(t, w.greenGroup().Addrs())
	w.lossless()

	w.Start("v3", 2)
	w.Run(settled)
	require.NotContains(t, w.rule().Weights(), w.greenGroup().ARN, "it stays out while cookies last")
	w.do(rollout.SetWeight, 30)
	w.Run(time.Minute)
	require.Equal(t, 30, w.weight())
}

func TestAStickySideLeavesTheActionBeforeItIsEmptied(t *testing.T) {
	w := canary(t, "green_weight: 100", "enable_stickiness: true")
	w.Client.Jar, _ = cookiejar.New(nil)
	w.Run(10 * time.Second)
	w.do(rollout.SetWeight, 0)
	w.Run(settled)
	w.retire(settled, w.green...)
	w.Run(time.Minute)
	require.Empty(t, w.greenGroup().Addrs())
	w.lossless()
	w.quiet()
}

func TestRemovingTheStickinessKeyTurnsItOff(t *testing.T) {
	w := canary(t, "green_weight: 50", "enable_stickiness: true", `attributes: {stickiness.enabled: "true"}`)
	require.True(t, w.rule().Forward().Sticky)
	w.AWS.ResetCalls()
	w.apply("green_weight: 50")
	require.False(t, w.rule().Forward().Sticky)
	require.Equal(t, "false", w.greenGroup().Attributes["stickiness.enabled"])
	for _, call := range w.AWS.Writes() {
		require.Empty(t, call.Error, call.Action)
	}
	w.quiet()
}

func TestASuspendedRouteIsLeftAloneExceptByAnAbort(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.do(rollout.Suspend)
	w.AWS.ResetCalls()
	added := w.Start("v2", 1)
	w.do(rollout.SetWeight, 70)
	w.Run(settled)
	require.Empty(t, w.AWS.Writes())

	w.do(rollout.Abort)
	require.Equal(t, []string{"ModifyRule"}, elbsim.Actions(w.AWS.Writes()))
	require.Equal(t, 0, w.weight())
	require.NoError(t, w.AWS.SetWeights(w.rule().ARN, elbsim.Weighted{ARN: w.blueARN, Weight: 90}, elbsim.Weighted{ARN: w.greenGroup().ARN, Weight: 10}))
	w.Hook("web")
	w.Run(settled)
	require.Equal(t, 10, w.weight(), "once the abort has landed, hands are off again")

	w.do(rollout.Unsuspend)
	w.Run(settled)
	require.Equal(t, 0, w.weight())
	require.Contains(t, w.greenGroup().Addrs(), added[0].Target())
}
