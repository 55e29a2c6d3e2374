package elb_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/provider/elb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
)

func TestCallsOfEachKindOfPass(t *testing.T) {
	w := newALB(t)
	w.route.Consul.Blue = &route.Selector{}
	w.entry.Preview = &route.Preview{Header: "X-Preview", Value: "1", ListenerRulePriority: 5}
	w.entry.LBTags = map[string]string{"team": "edge"}
	w.converge()

	view := w.wake()
	assert.Equal(t, []string{"DescribeRules", "DescribeTargetHealth", "DescribeTargetHealth"}, w.calls())
	assert.False(t, view.Full)
	assert.Equal(t, w.owner, view.Rule.Owner)
	assert.Empty(t, outstanding(view))

	w.do(lb.Register, greenOf(view).Key, target("10.0.1.5"))
	view = w.read()
	assert.Len(t, greenOf(view).Members, 1)
	assert.Len(t, w.calls(), 5)

	w.sim.ResetCalls()
	w.shift(split(view, 50))
	assert.Equal(t, split(view, 50), w.read().Rule.Forward)
	assert.Equal(t, []string{"DescribeRules", "DescribeRules", "ModifyRule"}, w.calls())

	swept := w.sweep()
	assert.True(t, swept.Full)
	assert.Len(t, w.calls(), 10)
	assert.Equal(t, swept, w.cold())
	assert.Len(t, w.calls(), 13)
}

func TestCallsLeaveOutAnUnfedGroupsAttributesAndAnUntaggedLoadBalancer(t *testing.T) {
	w := newALB(t)
	w.converge()
	w.sweep()
	assert.Len(t, w.calls(), 8)
}

func TestDriftKeepsReadsFullUntilItIsRepaired(t *testing.T) {
	w := newALB(t)
	green := greenOf(w.converge())
	require.NoError(t, w.sim.EditHealthCheck(green.ID, func(h *elbsim.HealthCheck) { h.Path = "/other" }))
	drift := []lb.Change{{Key: "health_check_path", From: "/other", To: "/health"}}
	assert.Equal(t, drift, greenOf(w.sweep()).Settings)
	assert.Equal(t, drift, greenOf(w.wake()).Settings)
	w.do(lb.Configure, green.Key)
	w.read()
	assert.False(t, w.wake().Full)
}

func TestAWakeSeesEditedConditionsForFree(t *testing.T) {
	w := newALB(t)
	rule := w.converge().Rule.ID
	require.NoError(t, w.sim.EditRule(rule, func(r *elbsim.Rule) { r.Conditions = []elbsim.Condition{elbsim.Paths("/x")} }))
	assert.Equal(t, []lb.Change{{Key: "conditions", From: "path /x", To: "host web.example.com"}}, w.wake().Rule.Settings)
	assert.Len(t, w.calls(), 3)
	w.do(lb.Configure, "rule")
	assert.Empty(t, w.read().Rule.Settings)
}

func TestAWakeGoesFullOnASurprise(t *testing.T) {
	w := newALB(t)
	before := w.converge()
	require.NoError(t, w.sim.SetWeights(before.Rule.ID, elbsim.Weighted{ARN: w.blue, Weight: 1}, elbsim.Weighted{ARN: w.sim.AddGroup(elbsim.Group{Name: "theirs"}), Weight: 1}))
	view := w.wake()
	assert.True(t, view.Full)
	assert.Equal(t, []string{"theirs"}, view.Rule.Foreign)

	require.NoError(t, w.sim.DeleteRule(before.Rule.ID))
	assert.False(t, w.wake().Rule.Exists())
	w.converge()
	require.NoError(t, w.sim.SetWeights(w.wake().Rule.ID, elbsim.Weighted{ARN: w.blue, Weight: 1}))
	w.clock.Advance(w.sim.Delay())
	require.NoError(t, w.sim.DeleteGroup(greenOf(before).ID))
	gone := greenOf(w.wake())
	assert.False(t, gone.Exists())
	assert.Equal(t, greenOf(before).Key, gone.Key)
}

func TestABrokenMemoIsNoMemo(t *testing.T) {
	w := newALB(t)
	want := w.converge()
	for _, memo := range []string{"", "null", "[]", `{"groups":[null]}`, `{"config":`} {
		w.memo = lb.Memo(memo)
		assert.Equal(t, want, w.wake(), memo)
	}
}

func TestASearchFollowsEveryPage(t *testing.T) {
	w := newWorld(t, elbsim.Options{PageSize: 4}).withALB()
	w.entry.ListenerRulePriority = new(route.Priority(100))
	for i := range 25 {
		group := w.sim.AddGroup(elbsim.Group{Name: fmt.Sprint("other", i)})
		w.sim.AddRule(w.listener, elbsim.Rule{Priority: i + 1, Conditions: []elbsim.Condition{elbsim.Paths("/x")}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
	}
	assert.Equal(t, w.converge(), w.cold())
}

func TestAChangedShapeRetiresTheGroupEvenOutsideTheRule(t *testing.T) {
	w := newALB(t)
	old := greenOf(w.converge())
	w.entry.Protocol = "HTTPS"
	w.do(lb.Create, greenOf(w.wake()).Key)
	w.shift(split(w.read(), 10))

	view := w.cold()
	require.Len(t, view.Groups, 3)
	retired := view.Groups[2]
	assert.Equal(t, lb.Resource{Key: old.Key, Label: old.Label, ID: old.ID, Created: true, Retired: true, Owner: w.owner}, retired.Resource)
	assert.Equal(t, lb.Green, retired.Side)
	assert.Equal(t, "HTTPS", w.sim.API().Group(view.Outputs["target_group_arn"]).HealthCheck.Protocol)

	require.ErrorIs(t, w.try(lb.Op{Verb: lb.Delete, Resource: old.Key}), lb.ErrNotYet)
	w.clock.Advance(w.sim.Delay())
	w.do(lb.Delete, old.Key)
	w.do(lb.Delete, old.Key)
	assert.Len(t, w.read().Groups, 2)
	assert.Empty(t, w.sim.API().Group(old.ID).ARN)
}

func TestAFormerlyNamedGroupIsRetiredAndOnlyLosesItsMarks(t *testing.T) {
	w := newALB(t)
	w.entry.BlueTags = map[string]string{"tier": "old"}
	w.converge()
	w.entry.BlueTargetGroupARN = w.sim.AddGroup(elbsim.Group{Name: "successor"})
	w.shift(split(w.wake(), 10))

	retired := w.wake().Groups[2]
	assert.Equal(t, lb.Resource{Key: "legacy", Label: "target group legacy", ID: w.blue, Retired: true, Owner: w.owner}, retired.Resource)
	assert.Equal(t, lb.Blue, retired.Side)
	require.ErrorContains(t, w.try(lb.Op{Verb: lb.Delete, Resource: "legacy"}), "did not create")
	w.do(lb.Disown, "legacy")
	assert.Equal(t, map[string]string{"tier": "old"}, w.sim.API().Tags(w.blue))
	assert.Len(t, w.wake().Groups, 2)
}

func TestRefusals(t *testing.T) {
	rule := func(w *world, action elbsim.Action) string {
		return w.sim.AddRule(w.listener, elbsim.Rule{
			Priority: 10, Conditions: []elbsim.Condition{elbsim.Hosts("shop.example.com")}, Actions: []elbsim.Action{action},
			Tags: map[string]string{"canarysync:route": "shop"},
		})
	}
	for want, arrange := range map[string]func(*world){
		"listener .* does not exist":                                                       func(w *world) { w.entry.ListenerARN = w.listener[:len(w.listener)-4] + "ffff" },
		"of type alb, not nlb":                                                             func(w *world) { w.entry.Type = route.TypeNLB },
		"has no rule .*; correct listener_rule_arn":                                        func(w *world) { require.NoError(w, w.sim.DeleteRule(w.useRule())) },
		"does not exist; correct blue_target_group_arn":                                    func(w *world) { require.NoError(w, w.sim.DeleteGroup(w.blue)) },
		`priority 10 is held by rule arn:.*\(host shop.example.com; owned by route shop\)`: func(w *world) { rule(w, elbsim.FixedResponse(404)) },
		"rule arn:.* does not forward":                                                     func(w *world) { w.entry.ListenerRuleARN = rule(w, elbsim.FixedResponse(404)) },
		"default action does not forward":                                                  func(w *world) { w.entry.ListenerRuleARN = route.DefaultRule },
		"takes lambda targets": func(w *world) {
			w.entry.GreenTargetGroupARN = w.sim.AddGroup(elbsim.Group{Name: "fn", TargetType: "lambda"})
		},
		"attached to load balancer second": func(w *world) {
			w.sim.AddListener(w.sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "second"}), "HTTP", 80, elbsim.ForwardTo(w.blue))
		},
		"is already this route's rule": func(w *world) {
			w.entry.ListenerRulePriority = new(route.Priority(20))
			w.converge()
			w.useRule()
		},
		"GRPC, which needs an HTTPS listener": func(w *world) {
			w.entry.ListenerARN, w.entry.ProtocolVersion = w.sim.AddListener(w.balancer, "HTTP", 80), "GRPC"
		},
		"need a dualstack":          func(w *world) { w.entry.IPAddressType = "ipv6" },
		"has the VPC vpc-1234abcd,": func(w *world) { w.entry.VPCID = "vpc-1234abcd" },
	} {
		t.Run(want, func(t *testing.T) {
			w := newALB(t)
			arrange(w)
			for range 2 {
				refusals := w.wake().Refusals
				require.Len(t, refusals, 1)
				assert.Regexp(t, want, refusals[0])
			}
		})
	}
}

func TestNothingMissingStopsARouteFromLeaving(t *testing.T) {
	w := newALB(t)
	rule := w.useRule()
	green := greenOf(w.converge())
	require.NoError(t, w.sim.DeleteRule(rule))
	w.clock.Advance(w.sim.Delay())
	require.NoError(t, w.sim.DeleteGroup(w.blue))
	w.req.Leaving = true
	assert.Empty(t, w.wake().Refusals)
	w.do(lb.Delete, green.Key)
	assert.Empty(t, w.sim.API().Groups())
}

func TestAnotherStacksResourcesShowTheirOwner(t *testing.T) {
	w := newALB(t)
	w.converge()
	first := w.owner
	w.owner.Stack = "staging"
	for range 2 {
		view := w.wake()
		assert.Empty(t, view.Refusals)
		assert.Equal(t, first, view.Rule.Owner)
		assert.Equal(t, first, greenOf(view).Owner)
	}
	require.ErrorContains(t, w.try(lb.Op{Verb: lb.Tag, Resource: "rule"}), "owned by route web of stack prod")
	assert.Empty(t, w.sim.Writes())
}

func TestErrorsAreShortAndNameTheAction(t *testing.T) {
	w := newALB(t)
	read := func() error {
		_, err := w.cloud.Open(w.route, w.listed(), w.owner, nil).Read(t.Context(), lb.Request{})
		return err
	}
	w.fail("DescribeRules", elbsim.Fault{Code: "Throttling"})
	require.ErrorIs(t, read(), lb.ErrThrottled)
	require.EqualError(t, read(), "elasticloadbalancing:DescribeRules was throttled by AWS; a later pass tries again")
	w.fail("DescribeTags", elbsim.Fault{Code: "AccessDenied", Status: 403})
	assert.Regexp(t, `^access denied to elasticloadbalancing:DescribeTags \([^:]*\); allow that action in IAM$`, read())
	w.fail("DescribeListeners", elbsim.Fault{Drop: true})
	assert.NotContains(t, read().Error(), "operation error")
	w.entry.RoleARN = "arn:aws:iam::123456789012:role/edge"
	w.fail("AssumeRole", elbsim.Fault{Code: "AccessDenied", Status: 403})
	require.ErrorContains(t, read(), "access denied to sts:AssumeRole")
}

func TestARoleReachesAnotherAccountAndRegion(t *testing.T) {
	w := newWorld(t, elbsim.Options{Region: "eu-west-1", Account: "210987654321"}).withALB()
	home := elbsim.New(w.clock, elbsim.Options{})
	w.cloud = elb.New(config(elbsim.Mux{home, w.sim}.Transport()))
	w.entry.RoleARN = "arn:aws:iam::210987654321:role/edge"
	green := greenOf(w.converge())
	w.do(lb.Register, green.Key, target("10.0.1.5"))
	assert.Equal(t, []string{"10.0.1.5:8080"}, w.sim.API().Group(green.ID).Addrs())
	assert.Equal(t, []string{"AssumeRole"}, elbsim.Actions(home.Calls()))
}

func TestQuotasCountWhatIsInUse(t *testing.T) {
	w := newALB(t)
	w.sim.AddTargets(w.blue, "10.0.1.5:80", "10.0.1.6:80")
	w.sim.AddGroup(elbsim.Group{Name: "idle"})
	w.converge()
	quotas, err := w.cloud.Quotas(t.Context(), w.listed())
	require.NoError(t, err)
	assert.Equal(t, []lb.Quota{
		{Name: "target-groups", Used: 3, Limit: 3000},
		{Name: "rules-per-application-load-balancer", Used: 1, Limit: 100},
		{Name: "target-groups-per-application-load-balancer", Used: 2, Limit: 100},
		{Name: "targets-per-application-load-balancer", Used: 2, Limit: 1000},
	}, quotas)
}

func TestARouteLeavesTheRuleThatItHas(t *testing.T) {
	w := newALB(t)
	w.entry.ListenerRulePriority = new(route.Priority(20))
	created := w.converge().Rule.ID
	named := w.useRule()
	w.req.Leaving = true
	view := w.wake()
	assert.Empty(t, view.Refusals)
	assert.Equal(t, created, view.Rule.ID)
	w.do(lb.Delete, "rule")
	assert.Equal(t, named, w.wake().Rule.ID)
}

func TestAGroupThatALaggingSearchMissedIsFoundOnceReadsHaveCaughtUp(t *testing.T) {
	w := newALB(t)
	w.entry.BlueTargetGroupARN = ""
	w.converge()
	w.clock.Advance(time.Minute)
	w.entry.ProtocolVersion = "HTTP2"
	w.do(lb.Create, greenOf(w.wake()).Key)
	w.read()

	w.entry.ProtocolVersion = ""
	w.fail("DescribeTargetGroups", elbsim.Fault{Stale: 9 * time.Second})
	isRetired := func(g lb.Group) bool { return g.Retired }
	require.False(t, slices.ContainsFunc(w.wake().Groups, isRetired))

	w.clock.Advance(15 * time.Second)
	assert.True(t, slices.ContainsFunc(w.wake().Groups, isRetired))
	w.sweep()
	w.wake()
	assert.NotContains(t, w.calls(), "DescribeTargetGroups")
}

func TestAGroupThatOnlyTheRuleShowsYetIsNotCalledSomeoneElses(t *testing.T) {
	w := newALB(t)
	w.useRule()
	w.clock.Advance(time.Minute)
	w.converge()
	w.shift(split(w.wake(), 10))

	w.fail("DescribeTargetGroups", elbsim.Fault{Stale: 9 * time.Second})
	_, err := w.cloud.Open(w.route, w.listed(), w.owner, nil).Read(t.Context(), w.req)
	assert.ErrorIs(t, err, lb.ErrNotYet)
}
