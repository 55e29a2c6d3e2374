package scenario

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/control"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// sync runs a routes file's first route to the end with no stored state, as the CLI does.
func (w *world) sync(text, stack string, leave plan.Leave) reconcile.Result {
	w.t.Helper()
	file, err := route.Parse("routes.yaml", []byte(text))
	require.NoError(w.t, err)
	job := reconcile.Job{Intent: record.Intent{Route: file.Routes[0], Leave: leave}, Stack: stack}
	return w.Reconciler.Sync(context.Background(), job, 5*time.Minute, func(reconcile.Result) {})
}

func (w *world) remove(keep bool) {
	w.t.Helper()
	require.NoError(w.t, w.Control.Delete(context.Background(), "web", keep, rig.Author))
	w.Run(settled)
	_, err := w.Control.Route(context.Background(), "web")
	if err == nil {
		w.t.Fatal(w.notices())
	}
	require.ErrorIs(w.t, err, control.ErrUnknownRoute)
}

func TestLongNamesAndUnderscoresWork(t *testing.T) {
	w := newWorld(t)
	w.Start("v2", 2)
	text := strings.Replace(w.Routes("", ""), "name: web", "name: "+strings.Repeat("my_long.", 7)+"name_end", 1)
	require.True(t, w.sync(text, "", plan.Stay).State.Report.Converged)
	w.Run(w.AWS.Delay())
	require.InDelta(t, 100, w.split("v2"), 0)
}

func TestASecondSyncWritesNothing(t *testing.T) {
	w := newWorld(t)
	blue, _ := w.AddBlue(2)
	w.Start("v2", 2)
	text := w.Routes("green_weight: 10", "blue_target_group_arn: "+blue)
	require.True(t, w.sync(text, "", plan.Stay).State.Report.Converged)
	w.AWS.ResetCalls()
	began := w.Clock.Now()
	require.True(t, w.sync(text, "", plan.Stay).State.Report.Converged)
	require.Empty(t, w.AWS.Writes())
	require.Equal(t, began, w.Clock.Now())
}

func TestAPriorityInUseIsRefusedBeforeAnyWrite(t *testing.T) {
	w := newWorld(t)
	holder := w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts("other.example.com")}, Actions: []elbsim.Action{elbsim.FixedResponse(200)}})
	w.Start("v2", 2)
	w.apply("")
	w.Run(time.Minute)
	require.Empty(t, w.AWS.Writes())
	require.Contains(t, w.notices(), holder)
}

func TestWhatOneStackOwnsIsRefusedToAnotherAndToSync(t *testing.T) {
	w := canary(t, "green_weight: 10")
	w.AWS.ResetCalls()
	same := w.Routes("green_weight: 90", "blue_target_group_arn: "+w.blueARN)
	other := strings.Replace(w.Routes("", "listener_rule_priority: 2\nblue_target_group_arn: "+w.blueARN), "name: web", "name: api", 1)
	for _, c := range []struct {
		text, stack string
		leave       plan.Leave
		refusal     string
	}{
		{same, "second", plan.Stay, `belongs to stack "canarysync"`},
		{same, "", plan.Stay, `belongs to stack "canarysync"`},
		{same, "", plan.Remove, `belongs to stack "canarysync"`},
		{other, "", plan.Stay, `belongs to route "web"`},
	} {
		report := w.sync(c.text, c.stack, c.leave).State.Report
		require.True(t, report.Failed())
		require.Contains(t, report.AllNotices()[0].Message, c.refusal)
	}
	require.Empty(t, w.AWS.Writes())
}

func TestARuleThatForwardsToAStrangerIsRefused(t *testing.T) {
	w := newWorld(t)
	w.blueARN, _ = w.AddBlue(1)
	stranger, _ := w.AddBlue(1)
	rule := w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 5, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(stranger)}})
	w.Start("v2", 2)
	w.apply("", "listener_rule_arn: "+rule)
	require.Empty(t, w.AWS.Writes())
	require.Contains(t, w.notices(), "forwards to "+w.AWS.API().Group(stranger).Name)
}

func TestExistingAndDefaultRulesAreWeightedAndGoBackToBlueOnDelete(t *testing.T) {
	for _, kind := range []string{"existing", "default"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			w.blueARN, _ = w.AddBlue(2)
			named, rule := "default", w.Listener
			if kind == "existing" {
				named = w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 5, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(w.blueARN)}, Tags: map[string]string{"team": "a"}})
				rule = named
			} else {
				require.NoError(t, w.AWS.EditRule(rule, func(r *elbsim.Rule) { r.Actions = []elbsim.Action{elbsim.ForwardTo(w.blueARN)} }))
				w.AWS.AddTags(rule, map[string]string{"team": "a"})
				w.Run(time.Minute)
			}
			w.Rate = 10
			w.Start("v2", 2)
			w.apply("green_weight: 40", "listener_rule_arn: "+named)
			w.Run(2 * time.Minute)
			require.InDelta(t, 40, w.split("v2"), 1)
			w.quiet()

			w.remove(false)
			require.InDelta(t, 100, w.split("v1"), 0)
			require.Len(t, w.AWS.API().Groups(), 1)
			require.Empty(t, w.AWS.API().Tags(w.blueARN))
			require.Equal(t, map[string]string{"team": "a"}, w.AWS.API().Tags(rule))
			w.lossless()
		})
	}
}

func TestDeleteDoesNotHandAnExistingRuleToAnAbortedVersion(t *testing.T) {
	w := newWorld(t)
	blue, _ := w.AddBlue(0)
	w.shareWithDefaultAction(blue)
	w.Start("v1", 2)
	keys := "consul: {service: web, version_meta: version}\nrollout: {auto: true, steps: [{weight: 50, hold: 1m}]}"
	require.NoError(t, w.Apply(w.Routes(keys, "listener_rule_arn: default\nblue_target_group_arn: "+blue)))
	w.Run(time.Minute)
	w.Start("v2", 2)
	w.reach(1, rollout.Promoted)
	w.Start("v3", 2)
	w.reach(2, rollout.Holding)
	w.do(rollout.Abort)
	w.reach(2, rollout.RolledBack)
	require.ErrorContains(t, w.Control.Delete(t.Context(), "web", false, rig.Author), "would send all traffic to v3 (blue), whose role is aborted")
	w.remove(true)
	w.Run(time.Minute)
	require.InDelta(t, 100, w.split("v2"), 0)
}

func TestDeleteWaitsForBlueToBeFit(t *testing.T) {
	w := newWorld(t)
	w.blueARN, w.blue = w.AddBlue(2)
	rule := w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 5, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(w.blueARN)}})
	w.Start("v2", 2)
	w.apply("green_weight: 100", "listener_rule_arn: "+rule)
	w.warm().Kill(w.blue...)
	w.Run(time.Minute)
	require.NoError(t, w.Control.Delete(context.Background(), "web", false, rig.Author))
	w.Run(settled)
	require.Contains(t, w.notices(), "cannot go back to blue yet")
	w.lossless()
}

func TestDeleteRemovesOnlyWhatTheRouteCreated(t *testing.T) {
	w := canary(t, "green_weight: 50", "lb_tags: {team: a}", "preview: {header: X-Canary, value: 'yes', listener_rule_priority: 1}", "listener_rule_priority: 2")
	w.remove(false)
	require.Len(t, w.AWS.API().Rules(w.Listener), 1, "the default rule")
	require.Len(t, w.AWS.API().Groups(), 1)
	require.ElementsMatch(t, rig.Targets(w.blue), w.AWS.API().Group(w.blueARN).Addrs())
	require.Empty(t, w.AWS.API().Tags(w.blueARN))
	states, err := w.Control.Records.States(context.Background())
	require.NoError(t, err)
	require.Empty(t, states)
}

func TestDeleteWithKeepLeavesTrafficFlowingAndLetsSyncTakeOver(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.remove(true)
	require.InDelta(t, 50, w.lossless().Percent("v2"), 1)
	text := w.Routes("green_weight: 50", "blue_target_group_arn: "+w.blueARN)
	w.AWS.ResetCalls()
	require.True(t, w.sync(text, "", plan.Stay).State.Report.Converged)
	require.Empty(t, w.AWS.Writes())
	require.True(t, w.sync(text, "", plan.Remove).Gone)
	require.Len(t, w.AWS.API().Groups(), 1)
}

func TestChangingAnImmutableSettingReplacesTheGroupWithoutFailingARequest(t *testing.T) {
	for name, keys := range map[string]string{"plain": "", "sticky": "enable_stickiness: true"} {
		t.Run(name, func(t *testing.T) {
			w := canary(t, "green_weight: 50", keys)
			old := w.greenGroup().ARN
			w.apply("green_weight: 50", keys, "protocol: HTTPS")
			require.Equal(t, 50, w.rule().Weight(old), "the new group is not healthy yet")
			w.Run(settled)
			require.Equal(t, "HTTPS", w.greenGroup().Protocol)
			require.Empty(t, w.AWS.API().Group(old).ARN)
			require.InDelta(t, 50, w.lossless().Percent("v2"), 1)
			w.quiet()
		})
	}
}

func TestAPreviewHeaderReachesTheNewSideAtZeroPercent(t *testing.T) {
	w := canary(t, "", "listener_rule_priority: 2", "preview: {header: X-Canary, value: 'yes', listener_rule_priority: 1}")
	require.InDelta(t, 0, w.split("v2"), 0)
	w.Client.Header = map[string][]string{"X-Canary": {"yes"}}
	require.InDelta(t, 100, w.split("v2"), 0)
	w.quiet()

	// Authentication that cannot be copied must not be bypassed, nor hold up the route.
	require.NoError(t, w.AWS.InsertAction(w.rule().ARN, elbsim.OIDC()))
	w.do(rollout.SetWeight, 20)
	w.Run(time.Minute)
	require.Equal(t, map[int]int{302: 10}, w.Client.Send(10).Statuses)
	require.Equal(t, 20, w.weight())
	require.Contains(t, w.notices(), "OIDC")
}

func TestAPreviewBehindTheBroaderRuleIsRefusedAtValidation(t *testing.T) {
	w := newWorld(t)
	blue, _ := w.AddBlue(1)
	err := w.Apply(w.Routes("", "blue_target_group_arn: "+blue+"\npreview: {header: X-Canary, value: 'yes', listener_rule_priority: 9}"))
	require.ErrorContains(t, err, "preview.listener_rule_priority")
}
