package elb_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
)

const crossZone = "load_balancing.cross_zone.enabled"

// onNLB moves the route to a listener of a new load balancer, with a new blue group.
func (w *world) onNLB(spec elbsim.LoadBalancer, protocol string) {
	spec.Name, spec.Type = "second", elbsim.NLB
	w.balancer, w.blue = w.sim.AddLoadBalancer(spec), w.sim.AddGroup(elbsim.Group{Name: "second", Protocol: protocol})
	w.listener = w.sim.AddListener(w.balancer, protocol, 443, elbsim.ForwardTo(w.blue))
	*w.entry = entryOn(route.TypeNLB, w.listener, w.blue)
}

func (w *world) addIPv6Rule() string {
	return w.sim.AddRule(w.listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.FromFamily("ipv6")}, Actions: []elbsim.Action{elbsim.ForwardTo(w.blue)}})
}

func TestAOneInstanceCanaryTakesNoZoneOutOfDNS(t *testing.T) {
	for name, c := range map[string]struct {
		attributes map[string]string
		zones      []string
		reached    int
	}{
		"in a created group":   {nil, []string{"us-east-1a", "us-east-1b"}, 3},
		"unless the file says": {map[string]string{crossZone: "false"}, []string{"us-east-1a"}, 2},
	} {
		w := newNLB(t, "TCP", "TCP")
		w.entry.Attributes = c.attributes
		w.sim.AddTargets(w.blue, "10.0.1.5:8080", "10.0.5.5:8080")
		w.do(lb.Register, greenOf(w.converge()).Key, target("10.0.1.6"))
		for _, addr := range []string{"10.0.1.5:8080", "10.0.5.5:8080", "10.0.1.6:8080"} {
			w.sim.SetUp(addr, true)
		}
		w.clock.Advance(time.Minute)
		assert.Equal(t, c.zones, w.sim.ZonesInDNS(w.balancer), name)
		reached := map[string]bool{}
		for port := range uint16(20) {
			reached[w.sim.PickFlow(w.listener, elbsim.Flow{Source: netip.AddrPortFrom(netip.MustParseAddr("10.9.0.1"), port)}).Target] = true
		}
		assert.Len(t, reached, c.reached, name)
	}
}

func TestAGroupInUseWithCrossZoneOffGetsAWarningAndNoWrite(t *testing.T) {
	w := newNLB(t, "TCP", "TCP")
	green := greenOf(w.converge())
	require.NoError(t, w.sim.SetAttributes(green.ID, map[string]string{crossZone: "use_load_balancer_configuration"}))
	view := w.sweep()
	assert.Empty(t, outstanding(view))
	require.Len(t, view.Warnings, 2)
	assert.Regexp(t, "^target group legacy has cross-zone load balancing off.*to true on the group", view.Warnings[0])
	assert.Contains(t, view.Warnings[1], "attributes: {"+crossZone+": true}")
	assert.Equal(t, view.Warnings, w.wake().Warnings)
	assert.Len(t, w.calls(), 3)

	w.entry.Attributes = map[string]string{crossZone: "true"}
	require.NoError(t, w.sim.SetAttributes(w.blue, w.entry.Attributes))
	assert.Empty(t, w.converge().Warnings, "the remedies work")
}

func TestCrossZoneIsNoConcernWhereTheLoadBalancerSettlesIt(t *testing.T) {
	for _, spec := range []elbsim.LoadBalancer{{CrossZone: true}, {Zones: []string{"us-east-1a"}}} {
		w := newWorld(t, elbsim.Options{})
		w.onNLB(spec, "TCP")
		assert.Empty(t, w.converge().Warnings)
	}
}

func TestARoleThatMayNotReadTheLoadBalancersAttributesStillWorks(t *testing.T) {
	w := newNLB(t, "TCP", "TCP")
	w.fail("DescribeLoadBalancerAttributes", elbsim.Fault{Code: "AccessDenied", Status: 403})
	warnings := w.converge().Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "allow elasticloadbalancing:DescribeLoadBalancerAttributes")
}

func TestWhatAnNLBCannotWeightIsRefused(t *testing.T) {
	for want, arrange := range map[string]func(*world){
		`the listener has rule .* \(priority 1, source-ip ipv6\)`: func(w *world) {
			w.onNLB(elbsim.LoadBalancer{Dualstack: true}, "TCP")
			w.addIPv6Rule()
		},
		"no stickiness on a TLS listener": func(w *world) {
			w.onNLB(elbsim.LoadBalancer{}, "TLS")
			w.entry.EnableStickiness = new(true)
		},
		"speaks QUIC":     func(w *world) { w.onNLB(elbsim.LoadBalancer{}, "QUIC") },
		"speaks TCP_QUIC": func(w *world) { w.onNLB(elbsim.LoadBalancer{}, "TCP_QUIC") },
		"each need a server ID": func(w *world) {
			*w.entry = entryOn(route.TypeTargetGroup, "", "")
			w.entry.GreenTargetGroupARN = w.sim.AddGroup(elbsim.Group{Name: "quic", Protocol: "QUIC"})
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, elbsim.Options{})
			arrange(w)
			for range 2 {
				refusals := w.wake().Refusals
				require.Len(t, refusals, 1)
				assert.Regexp(t, want, refusals[0])
			}
		})
	}
}

func TestARuleAddedToALiveNLBIsReportedAndStopsNoAbort(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	w.onNLB(elbsim.LoadBalancer{Dualstack: true}, "TCP")
	require.Empty(t, w.converge().Problems)
	rule := w.addIPv6Rule()
	for _, view := range []lb.View{w.sweep(), w.wake()} {
		assert.Empty(t, view.Refusals)
		require.Len(t, view.Problems, 1)
		assert.Contains(t, view.Problems[0], rule)
		assert.Len(t, view.Groups[0].UsedBy, 1)
	}
	w.shift(split(w.read(), 100))
	w.clock.Advance(time.Minute)
	assert.Equal(t, w.blue, w.sim.PickFlow(w.listener, elbsim.Flow{Source: netip.MustParseAddrPort("[2001:db8::1]:1")}).Group)
	assert.NotEqual(t, w.blue, w.sim.PickFlow(w.listener, elbsim.Flow{Source: netip.MustParseAddrPort("10.9.0.1:1")}).Group)
}
