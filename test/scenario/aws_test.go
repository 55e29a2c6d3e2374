package scenario

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// onAWS is what all of AWS's types share. target names an instance as the simulator does.
func onAWS(r *rig.Rig, entry, listener string, target func(rig.Instance) string) subject {
	ips := map[string]string{}
	return subject{
		entry: entry,
		serve: func(i rig.Instance, up bool) {
			if up {
				r.AWS.SetHandler(target(i), i.App)
			}
			r.AWS.SetUp(target(i), up)
			ips[target(i)] = i.Address
		},
		send: func(n int) app.Result { return app.Driver{Handler: r.AWS.Handler(listener), Host: rig.Host}.Send(n) },
		members: func() (all []string) {
			for _, g := range r.AWS.API().Groups() {
				for _, addr := range g.Addrs() {
					all = append(all, ips[addr])
				}
			}
			return all
		},
		writes: func() int { return len(r.AWS.Writes()) },
		leftovers: func() (found []string) {
			api := r.AWS.API()
			arns := []string{listener}
			for _, g := range api.Groups() {
				arns = append(arns, g.ARN)
			}
			for _, rule := range api.Rules(listener) {
				arns = append(arns, rule.ARN)
			}
			for _, arn := range arns {
				for key := range api.Tags(arn) {
					found = append(found, arn+" "+key)
				}
			}
			return found
		},
	}
}

// byFlow replaces HTTP requests with new flows, for a type that forwards packets.
func byFlow(s subject, r *rig.Rig, listener string, target func(rig.Instance) string) subject {
	versions, serve, flows := map[string]string{}, s.serve, 0
	s.serve = func(i rig.Instance, up bool) {
		versions[target(i)] = i.Meta["version"]
		serve(i, up)
	}
	s.send = func(n int) app.Result {
		got := app.Result{Sent: n, Versions: map[string]int{}}
		for range n {
			flows++
			source := netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), uint16(1024+flows))
			pick := r.AWS.PickFlow(listener, elbsim.Flow{Source: source, Destination: netip.MustParseAddrPort("198.51.100.1:80"), Protocol: "tcp"})
			if pick.Target == "" || !r.AWS.IsUp(pick.Target) {
				got.Failed++
			} else {
				got.Versions[versions[pick.Target]]++
			}
		}
		return got
	}
	return s
}

func alb(r *rig.Rig, listener, keys string, target func(rig.Instance) string) subject {
	s := onAWS(r, fmt.Sprintf("{type: alb, listener_arn: %s, hosts: [%s]%s}", listener, rig.Host, keys), listener, target)
	s.weighted = true
	return s
}

func TestContractOnALB(t *testing.T) {
	runContract(t, func(_ *testing.T, r *rig.Rig) subject { return alb(r, r.Listener, "", rig.Instance.Target) })
}

func TestContractOnALBWithGRPCInstances(t *testing.T) {
	runContract(t, func(_ *testing.T, r *rig.Rig) subject {
		s := alb(r, r.Listener, ", target_type: instance, protocol: HTTPS, protocol_version: GRPC", func(i rig.Instance) string { return i.Node + ":8080" })
		count := 0
		s.edit = func(i *catalog.Instance) { count++; i.Node = fmt.Sprintf("i-%017x", count) }
		return s
	})
}

func TestContractOnALBWithIPv6(t *testing.T) {
	runContract(t, func(_ *testing.T, r *rig.Rig) subject {
		listener := r.AWS.AddListener(r.AWS.AddLoadBalancer(elbsim.LoadBalancer{Name: "six", Dualstack: true}), "HTTP", 80)
		s := alb(r, listener, ", ip_address_type: ipv6", rig.Instance.Target)
		count := 0
		s.edit = func(i *catalog.Instance) { count++; i.Address = fmt.Sprintf("2001:db8:0:1::%x", count) }
		return s
	})
}

func TestContractOnNLB(t *testing.T) {
	for _, protocol := range []string{"TCP", "UDP"} {
		t.Run(protocol, func(t *testing.T) {
			runContract(t, func(_ *testing.T, r *rig.Rig) subject {
				blue := r.AWS.AddGroup(elbsim.Group{Name: "first", Protocol: protocol})
				listener := r.AWS.AddListener(r.AWS.AddLoadBalancer(elbsim.LoadBalancer{Name: "net", Type: elbsim.NLB}), protocol, 80, elbsim.ForwardTo(blue))
				entry := fmt.Sprintf("{type: nlb, listener_arn: %s, blue_target_group_arn: %s}", listener, blue)
				s := byFlow(onAWS(r, entry, listener, rig.Instance.Target), r, listener, rig.Instance.Target)
				s.weighted = true
				return s
			})
		})
	}
}

func TestContractOnGWLB(t *testing.T) {
	for _, key := range []string{"green_target_group_arn", "blue_target_group_arn"} {
		t.Run(key, func(t *testing.T) {
			runContract(t, func(_ *testing.T, r *rig.Rig) subject {
				group := r.AWS.AddGroup(elbsim.Group{Name: "first", Protocol: "GENEVE"})
				listener := r.AWS.AddListener(r.AWS.AddLoadBalancer(elbsim.LoadBalancer{Name: "gw", Type: elbsim.GWLB}), "", 0, elbsim.ForwardTo(group))
				target := func(i rig.Instance) string { return i.Address + ":6081" }
				return byFlow(onAWS(r, fmt.Sprintf("{type: gwlb, listener_arn: %s, %s: %s}", listener, key, group), listener, target), r, listener, target)
			})
		})
	}
}

func TestContractOnATargetGroup(t *testing.T) {
	runContract(t, func(_ *testing.T, r *rig.Rig) subject {
		group := r.AWS.AddGroup(elbsim.Group{Name: "first"})
		r.AWS.AddRule(r.Listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
		return onAWS(r, "{type: target_group, green_target_group_arn: "+group+"}", r.Listener, rig.Instance.Target)
	})
}

func TestALambdaGroupCanBeTheExistingBlue(t *testing.T) {
	w := newWorld(t)
	const function = "arn:aws:lambda:us-east-1:123456789012:function:old"
	w.blueARN = w.AWS.AddGroup(elbsim.Group{Name: "function", TargetType: "lambda"})
	w.AWS.AddTargets(w.blueARN, function)
	w.AWS.SetHandler(function, app.New("web", "v1"))
	green := w.Start("v2", 2)
	w.apply("green_weight: 30")
	require.InDelta(t, 30, w.warm().split("v2"), 1)
	w.Drop(green...)
	w.Run(settled)
	require.InDelta(t, 100, w.split("v1"), 0)
	w.lossless()
}

// twoRegions returns a route over the rig's ALB and one in another region and account.
func twoRegions(t *testing.T, routeKeys string) (w *world, far *elbsim.Sim, farWeight func() int) {
	w = newWorld(t, rig.Options{Others: []elbsim.Options{{Region: "eu-west-1", Account: "210987654321"}}})
	far = w.Regions[1]
	listener := far.AddListener(far.AddLoadBalancer(elbsim.LoadBalancer{Name: "far"}), "HTTP", 80)
	w.blue, w.green = w.Start("v1", 2), w.Start("v2", 2, rig.Tagged("green"))
	text := w.Routes("consul: {service: web, green: {tags: [green]}, blue: {}}\n"+routeKeys, "") +
		fmt.Sprintf("      - {type: alb, listener_arn: %s, hosts: [%s], role_arn: 'arn:aws:iam::210987654321:role/canarysync'}\n", listener, rig.Host)
	require.NoError(t, w.Apply(text))
	w.warm()
	outputs := w.Web().State.Report.Balancers[1].Outputs
	return w, far, func() int { return far.API().Rule(outputs["listener_rule_arn"]).Weight(outputs["target_group_arn"]) }
}

func outage(elbsim.Call) elbsim.Fault { return elbsim.Fault{Status: 503} }

func TestALoadBalancerThatIsDownHoldsARaiseButNotTargetsOrAnAbort(t *testing.T) {
	w, far, farWeight := twoRegions(t, "rollout: {"+threeSteps+"}")
	w.do(rollout.Start)
	require.Equal(t, []int{25, 25}, []int{w.weight(), farWeight()})
	far.Before(outage)
	added := w.Start("v2", 1, rig.Tagged("green"))
	w.Run(settled)
	require.Equal(t, 25, w.weight())
	require.Contains(t, w.greenGroup().Addrs(), added[0].Target())

	w.do(rollout.Abort)
	require.Equal(t, []int{0, 25}, []int{w.weight(), farWeight()})
	require.Equal(t, rollout.RollingBack, w.release().Phase)
	far.Before(nil)
	w.reach(1, rollout.RolledBack)
	require.Equal(t, 0, farWeight())
	w.lossless()
}

func TestAHoldStartsOnceEveryLoadBalancerHasTheWeight(t *testing.T) {
	w, far, _ := twoRegions(t, "rollout: {"+threeSteps+"}")
	far.Before(func(c elbsim.Call) elbsim.Fault {
		if c.Write {
			return outage(c)
		}
		return elbsim.Fault{}
	})
	w.do(rollout.Start)
	w.Run(settled)
	require.Equal(t, rollout.Shifting, w.release().Phase)
	far.Before(nil)
	w.reach(1, rollout.Holding)
	w.Run(110 * time.Second)
	require.Equal(t, 0, w.release().Step)
	w.reach(1, rollout.Promoted)
}

func TestAFailoverActsOnEachLoadBalancerAlone(t *testing.T) {
	w, far, farWeight := twoRegions(t, "green_weight: 10")
	for _, target := range rig.Targets(w.blue) {
		far.SetUp(target, false)
	}
	w.Run(2 * time.Minute)
	require.Equal(t, []int{10, 100}, []int{w.weight(), farWeight()})
}

func TestALoadBalancerDroppedFromTheFileKeepsServing(t *testing.T) {
	w, far, farWeight := twoRegions(t, "green_weight: 10")
	w.apply("consul: {service: web, green: {tags: [green]}, blue: {}}\ngreen_weight: 40")
	w.Run(time.Minute)
	require.Equal(t, []int{40, 10}, []int{w.weight(), farWeight()})
	for _, g := range far.API().Groups() {
		require.NotContains(t, g.Tags, "canarysync:stack")
	}
	require.Len(t, w.Web().State.Balancers, 1)
	w.quiet()
}

func TestTheMoreSpecificTagWinsAndOnlyOursAreRemoved(t *testing.T) {
	w := canary(t, "tags: {team: a, tier: all}", "target_group_tags: {tier: groups}", "green_tags: {tier: green}", "lb_tags: {edge: 'yes'}")
	w.AWS.AddTags(w.greenGroup().ARN, map[string]string{"cost": "theirs"})
	theirs := func(arn string) map[string]string {
		tags := w.AWS.API().Tags(arn)
		for key := range tags {
			if strings.HasPrefix(key, "canarysync:") || key == "Name" {
				delete(tags, key)
			}
		}
		return tags
	}
	require.Equal(t, map[string]string{"team": "a", "tier": "green", "cost": "theirs"}, theirs(w.greenGroup().ARN))
	require.Equal(t, map[string]string{"tier": "groups"}, theirs(w.blueARN))
	require.Equal(t, map[string]string{"team": "a", "tier": "all"}, theirs(w.rule().ARN))
	require.Equal(t, map[string]string{"edge": "yes"}, theirs(w.Balancer))

	w.apply("")
	require.Equal(t, map[string]string{"cost": "theirs"}, theirs(w.greenGroup().ARN))
	require.Empty(t, theirs(w.Balancer))
	w.quiet()
}
