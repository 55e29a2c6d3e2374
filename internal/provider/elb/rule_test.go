package elb_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
)

func TestAParkedRuleGetsItsConditionsAndWeightsInOneWrite(t *testing.T) {
	w := newALB(t)
	view := w.wake()
	assert.Equal(t, []lb.Change{{Key: "conditions", To: "host web.example.com"}, {Key: "priority", To: "10"}}, view.Rule.Settings)
	w.do(lb.Create, greenOf(view).Key)
	parked := split(view, 0)
	parked.Parked = true
	w.shift(parked)

	rule := w.read().Rule
	assert.Equal(t, parked, rule.Forward)
	assert.Empty(t, rule.Settings)
	assert.Regexp(t, `\.invalid$`, w.sim.API().Rule(rule.ID).Conditions[0].Values[0])

	w.wake()
	w.shift(split(view, 30))
	w.shift(parked) // a stale plan must not take the traffic away again
	assert.Equal(t, []string{"ModifyRule", "ModifyRule"}, elbsim.Actions(w.sim.Writes()))
	assert.Equal(t, []elbsim.Condition{elbsim.Hosts("web.example.com")}, w.sim.API().Rule(rule.ID).Conditions)
}

func TestAShiftKeepsAuthenticationAddedSinceTheRead(t *testing.T) {
	for _, named := range []string{"rule", "default", "default by ARN"} {
		t.Run(named, func(t *testing.T) {
			w := newALB(t)
			arn := w.useRule()
			if named != "rule" {
				require.NoError(t, w.sim.DeleteRule(arn))
				w.entry.ListenerARN = w.sim.AddListener(w.balancer, "HTTPS", 8443, elbsim.ForwardTo(w.blue))
				arn, w.entry.ListenerRuleARN = w.sim.API().Rule(w.entry.ListenerARN).ARN, route.DefaultRule
			}
			if named == "default by ARN" {
				w.entry.ListenerRuleARN = arn
			}
			w.converge()
			view := w.wake()
			assert.Len(t, w.calls(), 3)
			assert.Equal(t, arn, view.Outputs["listener_rule_arn"])
			require.NoError(t, w.sim.InsertAction(arn, elbsim.OIDC()))
			before := w.sim.API().Rule(arn)
			w.shift(split(view, 40))
			after := w.sim.API().Rule(arn)
			assert.Equal(t, 40, after.Weight(greenOf(view).ID))
			assert.Equal(t, before.Actions[0], after.Actions[0])
			assert.Equal(t, before.Transforms, after.Transforms)
			assert.Equal(t, before.Conditions, after.Conditions)
		})
	}
}

func TestAShiftRefusesZeroWeightsAndAGroupAddedSinceTheRead(t *testing.T) {
	w := newALB(t)
	w.converge()
	view := w.wake()
	require.ErrorContains(t, w.try(shiftOp(lb.Forward{Shares: []lb.Share{{Group: "legacy"}, {Group: greenOf(view).Key}}})), "every weight is 0")
	require.NoError(t, w.sim.SetWeights(view.Rule.ID, elbsim.Weighted{ARN: w.sim.AddGroup(elbsim.Group{Name: "theirs"}), Weight: 1}))
	require.ErrorContains(t, w.try(shiftOp(split(view, 50))), "now forwards to theirs")
	assert.Empty(t, w.sim.Writes())
}

func TestStickinessGoesOnAndOffAgain(t *testing.T) {
	w := newALB(t)
	w.entry.EnableStickiness, w.entry.StickinessDuration = new(true), seconds(90)
	assert.Equal(t, 90*time.Second, w.converge().Rule.Forward.Sticky)
	w.entry.EnableStickiness = nil
	w.shift(split(w.wake(), 10))
	assert.Zero(t, w.read().Rule.Forward.Sticky)
}

func TestALoneGroupReadsAsAllTheTraffic(t *testing.T) {
	w := newALB(t)
	green := greenOf(w.converge())
	w.do(lb.Register, green.Key, target("10.0.1.5"))
	w.read()
	w.shift(lb.Forward{Shares: []lb.Share{{Group: "legacy", Weight: 7}}})
	w.clock.Advance(w.sim.Delay())
	view := w.read()
	assert.Equal(t, []lb.Share{{Group: "legacy", Weight: 100}}, view.Rule.Forward.Shares)
	assert.Equal(t, lb.Unused, greenOf(view).Members[0].Health)
}

func TestCreatingARuleSurvivesALostAnswer(t *testing.T) {
	w := newALB(t)
	lost := false
	w.sim.Before(func(c elbsim.Call) elbsim.Fault {
		if c.Action != "CreateRule" || lost {
			return elbsim.Fault{}
		}
		lost = true
		return elbsim.Fault{Status: 500, Apply: true}
	})
	assert.True(t, w.converge().Rule.Created)
	assert.Len(t, w.sim.API().Rules(w.listener), 2)
}

func (w *world) occupy(priority int) string {
	return w.sim.AddRule(w.listener, elbsim.Rule{Priority: priority, Conditions: []elbsim.Condition{elbsim.Paths("/x")}, Actions: []elbsim.Action{elbsim.FixedResponse(404)}})
}

func TestARuleThatTookThePrioritySinceTheReadIsNotAdopted(t *testing.T) {
	w := newALB(t)
	view := w.wake()
	w.do(lb.Create, greenOf(view).Key)
	holder := w.occupy(10)
	require.ErrorContains(t, w.try(shiftOp(split(view, 10))), "priority 10 is held by rule "+holder)
	assert.Len(t, w.read().Refusals, 1)
}

func TestAClashingPriorityChangeBlocksNothingElse(t *testing.T) {
	w := newALB(t)
	w.converge()
	holder := w.occupy(20)
	w.entry.ListenerRulePriority = new(route.Priority(20))
	w.converge()
	view := w.wake()
	assert.Len(t, w.calls(), 3)
	require.Len(t, view.Problems, 1)
	assert.Contains(t, view.Problems[0], holder)
	w.shift(split(view, 0))

	require.NoError(t, w.sim.DeleteRule(holder))
	assert.Empty(t, w.converge().Problems)
	assert.Equal(t, 20, w.sim.API().Rule(view.Rule.ID).Priority)
}

func (w *world) addPreview(priority int) {
	w.entry.Preview = &route.Preview{Header: "X-Preview", Value: "yes", ListenerRulePriority: route.Priority(priority)}
}

func TestThePreviewCopiesTheMainRuleAndFollowsTheNewSide(t *testing.T) {
	w := newALB(t)
	main := w.useRule(elbsim.Cognito())
	w.addPreview(5)
	view := w.converge()
	arn := view.Outputs["preview_rule_arn"]
	original, preview := w.sim.API().Rule(main), w.sim.API().Rule(arn)
	assert.Equal(t, append(original.Conditions, elbsim.Header("X-Preview", "yes")), preview.Conditions)
	assert.Equal(t, original.Actions[0], preview.Actions[0])
	assert.Equal(t, original.Transforms, preview.Transforms)
	assert.Equal(t, greenOf(view).ID, preview.Forward().Groups[0].ARN)

	w.req.Preview = lb.Blue
	require.NoError(t, w.sim.EditRule(main, func(r *elbsim.Rule) { r.Transforms = nil }))
	assert.Len(t, w.wake().Extras[0].Settings, 2)
	assert.Len(t, w.calls(), 3)
	w.do(lb.Configure, "preview")
	assert.Empty(t, w.read().Extras[0].Settings)
	assert.Equal(t, w.blue, w.sim.API().Rule(arn).Forward().Groups[0].ARN)
	assert.Empty(t, w.sim.API().Rule(arn).Transforms)
}

func TestAPreviewIsRetiredOnceItWouldBypassTheMainRuleOrIsDropped(t *testing.T) {
	for name, change := range map[string]func(*world){
		"OIDC":    func(w *world) { require.NoError(w, w.sim.InsertAction(w.wake().Rule.ID, elbsim.OIDC())) },
		"dropped": func(w *world) { w.entry.Preview = nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := newALB(t)
			w.addPreview(5)
			w.converge()
			change(w)
			assert.True(t, w.wake().Extras[0].Retired)
			w.do(lb.Delete, "preview")
			assert.Empty(t, w.read().Extras)
			assert.Len(t, w.sim.API().Rules(w.listener), 2)
		})
	}
}

func TestOIDCAddedToThePreviewSurvives(t *testing.T) {
	w := newALB(t)
	w.addPreview(5)
	arn := w.converge().Extras[0].ID
	require.NoError(t, w.sim.InsertAction(arn, elbsim.OIDC()))
	w.req.Preview = lb.Blue
	w.converge()
	assert.NotNil(t, w.sim.API().Rule(arn).Actions[0].OIDC)
}

func TestAPreviewThatCannotBeMadeIsOnlyAProblem(t *testing.T) {
	for want, arrange := range map[string]func(*world){
		"OIDC": func(w *world) { w.useRule(elbsim.OIDC()) },
		"6 condition values": func(w *world) {
			w.entry.Paths, w.entry.Hosts = []string{"/a", "/b", "/c"}, []string{"a.example.com", "b.example.com"}
		},
		"5 is held by": func(w *world) { w.occupy(5) },
		"is not ahead": func(w *world) { w.useRule(); w.addPreview(11) },
	} {
		t.Run(want, func(t *testing.T) {
			w := newALB(t)
			w.addPreview(5)
			arrange(w)
			w.converge()
			view := w.wake()
			assert.False(t, view.Full)
			assert.Empty(t, view.Extras)
			require.Len(t, view.Problems, 1)
			assert.Contains(t, view.Problems[0], want)
		})
	}
}

func TestNLBWeightsAndStickiness(t *testing.T) {
	w := newNLB(t, "TCP", "TCP")
	w.entry.ProxyProtocol = new(true)
	green := greenOf(w.converge())
	view := w.wake()
	assert.Equal(t, []string{"DescribeListeners", "DescribeTargetHealth", "DescribeTargetHealth"}, w.calls())
	assert.Equal(t, lb.Capabilities{Weights: true, ZeroCloses: true, ReadLag: 15 * time.Second}, view.Capabilities)
	assert.Equal(t, 10, w.sim.API().Rule(w.listener).Weight(green.ID))
	assert.Equal(t, "rule", w.sim.API().Tags(w.listener)["canarysync:role"])

	w.entry.EnableStickiness = new(true)
	w.shift(split(w.wake(), 10))
	assert.Equal(t, 600*time.Second, w.converge().Rule.Forward.Sticky)
	assert.Subset(t, w.sim.API().Group(green.ID).Attributes, map[string]string{"stickiness.enabled": "true", "proxy_protocol_v2.enabled": "true"})

	w.entry.EnableStickiness = nil
	w.shift(split(w.converge(), 10))
	assert.Zero(t, w.read().Rule.Forward.Sticky)
}

func TestAnNLBGroupFollowsItsListenersProtocol(t *testing.T) {
	for listener, group := range map[string]string{"TCP": "TCP", "TLS": "TCP", "UDP": "UDP", "TCP_UDP": "TCP_UDP"} {
		w := newNLB(t, listener, group)
		assert.Equal(t, group, w.sim.API().Group(greenOf(w.converge()).ID).Protocol)
	}
	assert.Contains(t, newNLB(t, "TLS", "TLS").wake().Refusals[0], "give them the same protocol")
	w := newNLB(t, "TCP", "TCP")
	w.entry.Protocol = "UDP"
	assert.Contains(t, w.wake().Refusals[0], "cannot forward to")
}

func TestAGWLBLeavesItsPlaceholderAndGoesBack(t *testing.T) {
	w := newGWLB(t, elbsim.Options{})
	view := w.wake()
	assert.False(t, view.Rule.Exists())
	assert.Empty(t, view.Rule.Foreign)
	require.Len(t, view.Groups, 1)
	assert.Equal(t, lb.Accepts{Addressing: lb.IPv4, FixedPort: 6081}, view.Groups[0].Accepts)

	view = w.converge()
	assert.True(t, view.Rule.Created)
	assert.Equal(t, greenOf(view).ID, w.sim.API().Rule(w.listener).Forward().Groups[0].ARN)

	w.req.Leaving = true
	w.wake()
	w.fail("RemoveTags", elbsim.Fault{Code: "AccessDenied"})
	require.Error(t, w.try(lb.Op{Verb: lb.Delete, Resource: "rule"}))
	w.sim.Before(nil)
	w.clock.Advance(w.sim.Delay())
	assert.False(t, w.cold().Rule.Exists())
	w.do(lb.Delete, greenOf(view).Key)
	assert.Equal(t, w.blue, w.sim.API().Rule(w.listener).Forward().Groups[0].ARN)
	assert.Empty(t, w.sim.API().Tags(w.listener))
	assert.Len(t, w.sim.API().Groups(), 1)
}

func TestAGWLBPlaceholderWithTargetsIsRefused(t *testing.T) {
	w := newGWLB(t, elbsim.Options{})
	w.sim.AddTargets(w.blue, "10.0.1.5:6081")
	assert.Contains(t, w.wake().Refusals[0], "has targets")
}

func TestAGWLBKeepsItsGroupWhenTheShapeChanges(t *testing.T) {
	w := newGWLB(t, elbsim.Options{})
	before := w.converge()
	w.entry.TargetType = "instance"
	for range 2 {
		view := w.wake()
		assert.Equal(t, before.Groups, view.Groups)
		require.Len(t, view.Problems, 1)
		assert.Contains(t, view.Problems[0], "stays in use")
	}
}

func TestAStickyGroupWithoutRuleStickinessIsExplained(t *testing.T) {
	w := newALB(t)
	require.NoError(t, w.sim.SetAttributes(w.blue, map[string]string{"stickiness.enabled": "true"}))
	view := w.wake()
	w.do(lb.Create, greenOf(view).Key)
	require.ErrorContains(t, w.try(shiftOp(split(view, 10))), "only with enable_stickiness: true")
}
