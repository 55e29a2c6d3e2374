package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/memory"
	"canarysync/internal/testkit/rig"
)

const (
	otherStack = "payments"
	shopHost   = "shop.example.com"
	autoRule   = "listener_rule_priority: auto\npreview: {header: X-Preview, value: 1, listener_rule_priority: auto}\n"
	shortSteps = "rollout: {steps: [{weight: 50, hold: 30s}]}\n"
)

// twoStacks shares a listener, Consul and the clock, and nothing else. Each second it checks that a
// stack has written to nothing that the other had marked.
type twoStacks struct {
	*world
	other *rig.Rig
}

func besideAnotherStack(w *world) twoStacks {
	other := *w.Rig
	other.Work, other.Inbox, other.DeadLetters = memory.NewQueue(w.Clock), memory.NewQueue(w.Clock), memory.NewQueue(w.Clock)
	other.Wire(memory.NewTable(), rig.Options{Clock: w.Clock})
	other.Worker.Stack = otherStack
	return twoStacks{w, &other}
}

func (s twoStacks) run(d time.Duration) {
	s.t.Helper()
	for range d / time.Second {
		s.asStack(rig.Stack, func() { s.Run(time.Second) })
		s.asStack(otherStack, func() {
			if s.Clock.Now().Second() == 0 {
				require.NoError(s.t, s.other.Schedule.Handle(s.t.Context()))
			}
			s.other.Drain()
		})
	}
}

func (s twoStacks) asStack(name string, work func()) {
	s.t.Helper()
	owners := s.owners()
	s.AWS.ResetCalls()
	work()
	for _, call := range s.AWS.Writes() {
		for _, arn := range call.Resources {
			require.Contains(s.t, []string{"", name}, owners[arn], "stack %s called %s on %s", name, call.Action, arn)
		}
	}
}

// owners gives the stack that has marked each rule and group.
func (s twoStacks) owners() map[string]string {
	owners := map[string]string{}
	for _, r := range s.AWS.API().Rules(s.Listener) {
		owners[r.ARN] = r.Tags["canarysync:stack"]
	}
	for _, g := range s.AWS.API().Groups() {
		owners[g.ARN] = g.Tags["canarysync:stack"]
	}
	return owners
}

func (s twoStacks) count(stack string) (n int) {
	for _, owner := range s.owners() {
		if owner == stack {
			n++
		}
	}
	return n
}

// applyOther gives the other stack a route for the shop's host, with a blue group of its own.
func (s twoStacks) applyOther(name string) {
	blue, _ := s.AddBlue(2)
	text := s.Routes(shortSteps, autoRule+"hosts: ["+shopHost+"]\nblue_target_group_arn: "+blue)
	require.NoError(s.t, s.other.Apply(strings.Replace(text, "name: web", "name: "+name, 1)))
}

func (s twoStacks) deleteFrom(stack *rig.Rig, name string) {
	s.t.Helper()
	require.NoError(s.t, stack.Control.Delete(s.t.Context(), name, false, rig.Author))
	s.run(2 * settled)
	_, err := stack.Control.Route(s.t.Context(), name)
	require.Error(s.t, err, "the route is gone")
}

func (s twoStacks) shop() app.Result {
	return (&app.Driver{Handler: s.AWS.Handler(s.Listener), Host: shopHost}).Send(20)
}

func (s twoStacks) release() {
	s.t.Helper()
	require.NoError(s.t, s.Do(rollout.Start))
	s.run(2 * settled)
	require.Len(s.t, s.History(event.Promoted), 1, s.notices())
	require.True(s.t, s.Web().State.Report.Converged, s.notices())
}

func TestTwoStacksShareAListener(t *testing.T) {
	s := besideAnotherStack(canary(t, shortSteps, autoRule))
	s.applyOther("shop")
	s.run(2 * time.Minute)
	require.Equal(t, []int{4, 4}, []int{s.count(rig.Stack), s.count(otherStack)}, "a rule, a preview and two groups each")

	s.release()
	assert.InDelta(t, 100, s.split("v2"), 0)
	assert.InDelta(t, 100, s.shop().Percent("v1"), 0)
	_, err := s.other.Control.Command(t.Context(), "shop", "", rollout.Command{Action: rollout.Start, By: rig.Operator})
	require.NoError(t, err)
	s.run(2 * settled)
	s.lossless()

	s.Rate = 0
	s.deleteFrom(s.Rig, "web")
	assert.Equal(t, []int{0, 4}, []int{s.count(rig.Stack), s.count(otherStack)})
	assert.InDelta(t, 100, s.shop().Percent("v2"), 0)
}

func TestARouteNameThatAnotherStackHasOnTheListenerIsRefused(t *testing.T) {
	s := besideAnotherStack(canary(t, shortSteps, autoRule))
	s.applyOther("web")
	s.run(time.Minute)
	assert.Contains(t, noticesOf(s.other), `belongs to stack "canarysync"`)
	s.release()
	s.deleteFrom(s.other, "web")
	assert.Equal(t, []int{4, 0}, []int{s.count(rig.Stack), s.count(otherStack)})
	s.lossless()
	s.quiet()
}

// The first route names its rule and groups, so the second finds nothing in its way.
func TestARouteIsNotStoppedByALaterOneOfItsNameInAnotherStack(t *testing.T) {
	w := newWorld(t)
	w.blueARN, w.blue = w.AddBlue(4)
	w.Start("v2", 4)
	rule := w.AWS.AddRule(w.Listener, elbsim.Rule{
		Priority: 10, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(w.blueARN)},
	})
	w.apply(shortSteps, "listener_rule_arn: "+rule, "green_target_group_arn: "+w.AWS.AddGroup(elbsim.Group{Name: "next"}))
	s := besideAnotherStack(w.warm())
	s.applyOther("web")
	s.run(2 * time.Minute)
	require.True(t, s.other.Web().State.Report.Converged, noticesOf(s.other))

	require.NoError(t, s.Control.Records.DeleteState(t.Context(), s.Web().State)) // so that it looks for its resources again
	s.run(2 * time.Minute)
	s.release()
	s.lossless()
	s.deleteFrom(s.Rig, "web")
	assert.Equal(t, []int{0, 4}, []int{s.count(rig.Stack), s.count(otherStack)})
	assert.InDelta(t, 100, s.shop().Percent("v1"), 0)
}

func TestManyAutoRoutesAreAppliedAtOnceAndKeepTheirPlaces(t *testing.T) {
	w := newWorld(t)
	w.Start("v2", 2)
	w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 100, Conditions: []elbsim.Condition{elbsim.Paths("/*")}, Actions: []elbsim.Action{elbsim.FixedResponse(404)}})
	hosts := []string{"*.example.com"}
	for i := range 12 {
		hosts = append(hosts, fmt.Sprintf("r%d.example.com", i))
	}
	for i, host := range hosts {
		text := w.Routes("", "listener_rule_priority: auto\nhosts: ['"+host+"']")
		require.NoError(t, w.Apply(strings.Replace(text, "name: web", fmt.Sprint("name: r", i), 1)))
	}
	w.Run(settled)
	routes, err := w.Control.Routes(t.Context())
	require.NoError(t, err)
	for _, r := range routes {
		require.True(t, r.State.Report.Converged, r.State.Report.AllNotices())
		require.NoError(t, w.Control.Records.DeleteState(t.Context(), r.State))
	}
	rules := w.AWS.API().Rules(w.Listener)
	require.Len(t, rules, len(hosts)+2)
	assert.Equal(t, []string{"*.example.com"}, rules[len(hosts)-1].Conditions[0].Values)

	w.AWS.ResetCalls()
	w.Run(settled)
	assert.NotEmpty(t, w.AWS.Calls(elbsim.ELB))
	assert.Empty(t, elbsim.Actions(w.AWS.Writes()))
}
