package elb_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
)

func fleet(n int) []lb.Target {
	var targets []lb.Target
	for i := range n {
		targets = append(targets, target(fmt.Sprintf("10.0.%d.%d", i/200+1, i%200+10)))
	}
	return targets
}

func TestTargetsGoAHundredToACall(t *testing.T) {
	w := newALB(t)
	green := greenOf(w.converge())
	w.sim.ResetCalls()
	w.do(lb.Register, green.Key, fleet(250)...)
	w.read()
	w.do(lb.Deregister, green.Key, fleet(250)...)
	var sizes []int
	for _, call := range w.sim.Writes() {
		sizes = append(sizes, call.Targets)
	}
	assert.Equal(t, []int{100, 100, 50, 100, 100, 50}, sizes)
	assert.Empty(t, w.sim.API().Group(green.ID).Addrs())
}

func TestBadTargetsHoldUpNoOthers(t *testing.T) {
	w := newALB(t)
	green := greenOf(w.converge())
	w.sim.RefuseTarget("10.0.1.17", true)
	err := w.try(lb.Op{Verb: lb.Register, Resource: green.Key, Targets: append(fleet(20), target("203.0.113.5"))})
	var rejected lb.Rejected
	require.ErrorAs(t, err, &rejected)
	require.Len(t, rejected, 2)
	assert.Equal(t, []lb.Target{target("10.0.1.17"), target("203.0.113.5")}, []lb.Target{rejected[0].Target, rejected[1].Target})
	assert.Contains(t, rejected[1].Why, "set consul.address")
	assert.Len(t, w.sim.API().Group(green.ID).Addrs(), 19)
}

func TestAThrottledBatchIsNotSplit(t *testing.T) {
	w := newALB(t)
	w.converge()
	green := greenOf(w.wake())
	w.fail("RegisterTargets", elbsim.Fault{Code: "Throttling"})
	require.ErrorIs(t, w.try(lb.Op{Verb: lb.Register, Resource: green.Key, Targets: fleet(8)}), lb.ErrThrottled)
	assert.Len(t, w.sim.Writes(), 3, "the SDK's attempts, and no more")
}

func TestTargetsOutsideTheSubnetsComeAndGo(t *testing.T) {
	w := newALB(t)
	green := greenOf(w.converge())
	targets := []lb.Target{target("10.0.1.5"), {ID: "10.0.1.5", Port: 9090}, target("10.0.200.5"), target("172.16.0.5")}
	w.do(lb.Register, green.Key, targets...)
	var outside []string
	for _, registered := range w.sim.API().Group(green.ID).Targets {
		if registered.Zone == "all" {
			outside = append(outside, registered.ID)
		}
	}
	assert.Equal(t, []string{"10.0.200.5", "172.16.0.5"}, outside)
	w.wake()
	w.do(lb.Deregister, green.Key, targets[1:]...)
	assert.Equal(t, []string{"10.0.1.5:8080"}, w.sim.API().Group(green.ID).Addrs())
}

func TestANeighboursPlaceSavesCallsAndMayBeWrong(t *testing.T) {
	w := newALB(t)
	green := greenOf(w.converge())
	w.do(lb.Register, green.Key, target("10.0.1.5"), target("10.0.200.5"))
	w.wake()
	w.do(lb.Register, green.Key, target("10.0.1.6"), target("10.0.200.6"))
	assert.Equal(t, []string{"RegisterTargets", "RegisterTargets"}, elbsim.Actions(w.sim.Writes()))

	w.sim.AddSubnet(elbsim.Subnet{IPv4: netip.MustParsePrefix("10.0.200.128/25")})
	w.do(lb.Register, green.Key, target("10.0.200.7"), target("10.0.200.200"))
	assert.Len(t, w.sim.API().Group(green.ID).Addrs(), 6)
	assert.Empty(t, w.sim.Calls(elbsim.EC2))
}

func TestAPublicAddressInsideTheVPCIsATarget(t *testing.T) {
	w := newALB(t)
	w.sim.AddSubnet(elbsim.Subnet{IPv4: netip.MustParsePrefix("203.0.113.0/24")})
	green := greenOf(w.converge())
	w.do(lb.Register, green.Key, target("203.0.113.5"))
	assert.Equal(t, []string{"203.0.113.5:8080"}, w.sim.API().Group(green.ID).Addrs())
}

func TestAnAddressThatFitsNoPlaceGetsTheRealReason(t *testing.T) {
	w := newALB(t)
	w.entry.Attributes = map[string]string{"load_balancing.cross_zone.enabled": "false"}
	rejected := w.register(greenOf(w.converge()).Key, target("10.0.1.5"), target("172.16.0.5"), target("172.16.0.6"))
	require.Len(t, rejected, 2)
	for _, r := range rejected {
		assert.Contains(t, r.Why, "Cross-zone load balancing is off")
	}
}

func TestIPv6AndInstanceTargets(t *testing.T) {
	for id, addressing := range map[string]lb.Addressing{"2001:db8:0:1::5": lb.IPv6, "i-0123456789abcdef0": lb.InstanceID} {
		w := newALB(t)
		w.entry.ListenerARN = w.sim.AddListener(w.sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "dual", Dualstack: true}), "HTTP", 80)
		if addressing == lb.IPv6 {
			w.entry.IPAddressType = "ipv6"
		} else {
			w.entry.TargetType = "instance"
		}
		w.converge()
		green := greenOf(w.wake())
		assert.Equal(t, addressing, green.Accepts.Addressing)
		w.do(lb.Register, green.Key, target(id))
		assert.Equal(t, []lb.Member{{Target: target(id), Health: lb.Initial}}, greenOf(w.read()).Members)
		w.do(lb.Deregister, green.Key, target(id))
		assert.Equal(t, lb.Draining, greenOf(w.read()).Members[0].Health)
	}
}

func TestABareGroupIsUncheckedUntilALoadBalancerUsesIt(t *testing.T) {
	w := newALB(t)
	*w.entry = route.NewLoadBalancer(route.TargetGroup{AWSCommon: route.AWSCommon{GreenTargetGroupARN: w.blue}}).AWS()
	assert.Nil(t, w.converge().Rule)
	w.do(lb.Register, "legacy", target("10.0.1.5"))
	assert.Equal(t, lb.Unchecked, greenOf(w.wake()).Members[0].Health)
	assert.Equal(t, []string{"DescribeTargetHealth"}, w.calls())

	w.sim.SetUp("10.0.1.5:8080", true)
	rule := w.sim.AddRule(w.listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Paths("/")}, Actions: []elbsim.Action{elbsim.ForwardTo(w.blue)}})
	w.clock.Advance(time.Minute)
	view := w.wake()
	assert.Equal(t, lb.Healthy, greenOf(view).Members[0].Health)
	assert.Equal(t, w.balancer, view.Outputs["load_balancer_arn"])

	require.NoError(t, w.sim.DeleteRule(rule))
	w.clock.Advance(time.Minute)
	assert.Equal(t, lb.Unchecked, greenOf(w.wake()).Members[0].Health)
}

func (w *world) register(key string, targets ...lb.Target) (rejected lb.Rejected) {
	w.Helper()
	require.ErrorAs(w, w.try(lb.Op{Verb: lb.Register, Resource: key, Targets: targets}), &rejected)
	return rejected
}

func TestRefusedTargetsAreRememberedAndTriedAgainLater(t *testing.T) {
	w := newALB(t)
	green, bad := greenOf(w.converge()), fleet(200)
	for _, target := range bad {
		w.sim.RefuseTarget(target.ID, true)
	}
	rejected := w.register(green.Key, bad...)
	require.Len(t, rejected, 200)
	assert.ElementsMatch(t, rejected, greenOf(w.read()).Refused, "in the same session")

	w.clock.Advance(59 * time.Second)
	require.NoError(t, w.sim.DeleteRule(w.wake().Rule.ID))
	assert.ElementsMatch(t, rejected, greenOf(w.wake()).Refused, "after a search")
	assert.ElementsMatch(t, rejected, w.register(green.Key, bad...))
	assert.Empty(t, w.sim.Writes())
	assert.Len(t, w.register(green.Key, append(bad, target("10.0.2.5"))...), 200)
	assert.Len(t, w.sim.Writes(), 1, "a sound target costs its one call")

	w.clock.Advance(time.Second)
	for _, target := range bad {
		w.sim.RefuseTarget(target.ID, false)
	}
	assert.Empty(t, greenOf(w.wake()).Refused)
	w.do(lb.Register, green.Key, bad...)
	w.read()
	assert.NotContains(t, string(w.memo), "refused")
}

func TestAChangedSettingEndsTheWaitOfWhatTheGroupRefused(t *testing.T) {
	w := newALB(t)
	w.entry.Attributes = map[string]string{"load_balancing.cross_zone.enabled": "false"}
	green, peered := greenOf(w.converge()), target("172.16.0.5")
	require.Len(t, w.register(green.Key, peered), 1)

	w.entry.Attributes = nil
	w.sweep()
	w.do(lb.Configure, green.Key)
	assert.Empty(t, greenOf(w.read()).Refused)
	w.do(lb.Register, green.Key, peered)
}

func TestAPublicAddressInsideTheVPCIsNotBlamedForAnotherRefusal(t *testing.T) {
	w := newALB(t)
	w.sim.AddSubnet(elbsim.Subnet{IPv4: netip.MustParsePrefix("203.0.113.0/24")})
	w.sim.RefuseTarget("203.0.113.5", true)
	rejected := w.register(greenOf(w.converge()).Key, target("203.0.113.5"))
	assert.NotContains(t, rejected[0].Why, "consul.address")
}

func TestAThrottledPassKeepsTheRefusalsThatItMet(t *testing.T) {
	w := newALB(t)
	green, bad := greenOf(w.converge()), fleet(100)
	for _, target := range bad {
		w.sim.RefuseTarget(target.ID, true)
	}
	w.sim.Throttle(true)
	require.ErrorIs(t, w.try(lb.Op{Verb: lb.Register, Resource: green.Key, Targets: bad}), lb.ErrThrottled)
	assert.Len(t, greenOf(w.wake()).Refused, 20, "one for each call of AWS's burst")
}

func TestAtAQuotaWhatFitsIsAddedAndTheRestWaitsForRoom(t *testing.T) {
	for name, quotas := range map[string]elbsim.Quotas{"group": {TargetsPerGroup: 6}, "load balancer": {TargetsPerALB: 6}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, elbsim.Options{Quotas: quotas}).withALB()
			green, all := greenOf(w.converge()), fleet(8)
			w.do(lb.Register, green.Key, all[:4]...)
			w.wake()
			rejected := w.register(green.Key, all[4:]...)
			require.Len(t, rejected, 2)
			assert.True(t, rejected[0].NoRoom && rejected[1].NoRoom)
			assert.Contains(t, rejected[0].Why, "raise the quota")
			assert.Len(t, w.sim.API().Group(green.ID).Addrs(), 6)
			assert.EqualValues(t, rejected, greenOf(w.wake()).Refused)

			w.do(lb.Deregister, green.Key, all[0])
			assert.Empty(t, greenOf(w.read()).Refused, "room that the route made")
			assert.Len(t, w.register(green.Key, all[6:]...), 1)

			require.NoError(t, w.sim.Deregister(green.ID, all[1].String()))
			assert.Empty(t, greenOf(w.wake()).Refused, "room that someone else made")
			w.do(lb.Register, green.Key, all[7])
		})
	}
}
