package scenario

import (
	"slices"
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

func TestInstancesThatHaveLongBeenCriticalHoldNoTargetIn(t *testing.T) {
	w := newWorld(t)
	passing := w.Start("v1", 2)
	w.Start("v1", 2, func(i *catalog.Instance) { i.Status = catalog.Critical })
	w.apply("")
	w.warm().retire(time.Minute, passing[0])
	w.Run(time.Minute)
	w.lossless()
}

func TestASickInstanceHoldsNoTargetIn(t *testing.T) {
	w := newWorld(t)
	all := w.Start("v1", 20)
	w.Kill(all[0])
	w.apply("")
	w.warm().retire(time.Minute, all[1])
	w.lossless()
}

func TestAtAQuotaTargetsAreReplacedInTurns(t *testing.T) {
	for name, quota := range map[string]int{"some room": 6, "no room": 4} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rig.Options{Sim: elbsim.Options{Quotas: elbsim.Quotas{TargetsPerGroup: quota}}})
			old := w.Start("v1", 4)
			w.apply("", "deregistration_delay: 30s")
			fresh := w.warm().Start("v2", 4)
			w.retire(10*time.Minute, old...)
			w.Run(2 * time.Minute)
			require.ElementsMatch(t, rig.Targets(fresh), w.greenGroup().Addrs())
			w.lossless()
		})
	}
}

func TestMaintenanceActsWhileAnotherDatacenterIsUnknown(t *testing.T) {
	w := newWorld(t)
	here, there := w.Start("v1", 3), w.Start("v1", 2, func(i *catalog.Instance) { i.Datacenter = "dc2" })
	w.apply("consul: {service: web, datacenters: [dc1, dc2]}")
	w.warm().Consul.SetDatacenterFault("dc2", consulsim.ServerError)
	w.Mark(catalog.Maintenance, here[0])
	w.Run(settled)
	require.ElementsMatch(t, rig.Targets(slices.Concat(here[1:], there)), w.greenGroup().Addrs())
}

func TestAnEmptyIdleGroupLeavesTheForwardActionUntilItHasAnInstance(t *testing.T) {
	w := canary(t, "")
	w.retire(settled, w.green...)
	require.NotContains(t, w.rule().Weights(), w.greenGroup().ARN)
	w.quiet()
	w.Start("v3", 2)
	w.do(rollout.SetWeight, 50)
	w.Run(time.Minute)
	require.Equal(t, 50, w.weight())
	w.lossless()
}

func TestAGroupThatAnotherRuleUsesKeepsItsTargetsAndGetsNoUntriedVersion(t *testing.T) {
	w := fleet(t, 2, "rollout: {auto: true, steps: [{weight: 100}]}")
	blue := w.blueGroup().ARN
	w.shareWithDefaultAction(blue)
	w.Start("v2", 2)
	w.reach(1, rollout.Promoted)
	require.Contains(t, w.release().Reason, "do not stop v1 (blue) yet")
	w.Drop(w.blue...)
	w.Run(2 * settled)
	require.Contains(t, w.notices(), "default action")
	w.Start("v3", 2)
	w.Run(settled)
	require.ElementsMatch(t, rig.Targets(w.blue), w.blueGroup().Addrs())
}

func TestARouteBehindARuleThatTakesAllItsRequestsIsBlocked(t *testing.T) {
	w := newWorld(t)
	w.blueARN, _ = w.AddBlue(2)
	earlier := w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 5, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.FixedResponse(200)}})
	w.Start("v2", 2)
	w.apply("rollout: {"+threeSteps+"}", "listener_rule_priority: 20")
	w.Run(settled)
	require.False(t, w.Web().State.Report.Converged)
	require.Contains(t, w.notices(), "blocked: alb/edge: no request reaches the route's rule")
	require.Contains(t, w.notices(), earlier)
	w.do(rollout.Start)
	w.reach(1, rollout.RolledBack)
	require.Empty(t, w.History(event.Stepped))
}

func TestAnAbortIsNotRolledBackWhileAnEarlierRuleOfTheRouteStillServesGreen(t *testing.T) {
	w := newWorld(t)
	w.blueARN, _ = w.AddBlue(2)
	rule := func(priority int, host string) string {
		return w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: priority, Conditions: []elbsim.Condition{elbsim.Hosts(host)}, Actions: []elbsim.Action{elbsim.ForwardTo(w.blueARN)}})
	}
	first, second := rule(5, rig.Host), rule(6, "other.example.com")
	w.Start("v2", 2)
	w.apply("green_weight: 100", "listener_rule_arn: "+first)
	w.warm().apply("green_weight: 100", "listener_rule_arn: "+second)
	w.Run(time.Minute)
	w.do(rollout.Abort)
	w.Run(time.Minute)
	require.InDelta(t, 100, w.split("v2"), 0)
	require.Empty(t, w.History(event.Rollback))
	require.Contains(t, w.told(event.Stuck), first)
}
