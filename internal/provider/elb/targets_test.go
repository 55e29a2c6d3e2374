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
	assert.Equal(t, []lb.Target{target("203.0.113.5"), target("10.0.1.17")}, []lb.Target{rejected[0].Target, rejected[1].Target})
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

func TestSubnetsAreReadOnceAndAgainWhenAWSDisagrees(t *testing.T) {
	w := newALB(t)
	green := greenOf(w.converge())
	w.do(lb.Register, green.Key, target("10.0.1.5"))
	w.wake()
	w.do(lb.Register, green.Key, target("10.0.1.6"))
	assert.Empty(t, w.sim.Calls(elbsim.EC2))
	w.sim.AddSubnet(elbsim.Subnet{IPv4: netip.MustParsePrefix("10.0.200.0/24")})
	w.do(lb.Register, green.Key, target("10.0.200.5"))
	assert.Len(t, w.sim.Calls(elbsim.EC2), 1)
}

func TestReadingSubnetsRetriesAndExplains(t *testing.T) {
	w := newALB(t)
	w.converge()
	op := lb.Op{Verb: lb.Register, Resource: greenOf(w.wake()).Key, Targets: fleet(1)}
	w.fail("DescribeSubnets", elbsim.Fault{Code: "RequestLimitExceeded", Status: 503})
	require.ErrorIs(t, w.try(op), lb.ErrThrottled)
	assert.Len(t, w.sim.Calls(elbsim.EC2), 3)
	w.fail("DescribeSubnets", elbsim.Fault{Code: "UnauthorizedOperation", Status: 403})
	require.ErrorContains(t, w.try(op), "access denied to ec2:DescribeSubnets")
	assert.Len(t, w.sim.Calls(elbsim.EC2), 4)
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
	*w.entry = route.LoadBalancer{Type: route.TypeTargetGroup, GreenTargetGroupARN: w.blue}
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
