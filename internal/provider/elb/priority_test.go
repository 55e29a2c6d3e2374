package elb_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
)

func newAuto(t *testing.T) *world {
	w := newALB(t)
	w.entry.ListenerRulePriority = new(route.AutoPriority)
	return w
}

// auto is another route on the listener, with its groups made and its view read.
func (w *world) auto(name, host string) (*world, lb.View) {
	entry := entryOn(route.TypeALB, w.listener, w.sim.AddGroup(elbsim.Group{Name: name}))
	entry.Hosts, entry.ListenerRulePriority = []string{host}, new(route.AutoPriority)
	o := w.other(name, entry)
	o.do(lb.Create, greenOf(o.sweep()).Key)
	return o, o.read()
}

func (w *world) priorityOf(arn string) int { return w.sim.API().Rule(arn).Priority }

type existing map[int][]elbsim.Condition

func (w *world) add(rules existing) {
	for priority, match := range rules {
		w.theirRule(priority, match...)
	}
}

var (
	everything = []elbsim.Condition{elbsim.Paths("/*")}
	webAPI     = []elbsim.Condition{elbsim.Hosts("web.example.com"), elbsim.Paths("/api/*")}
	anyHealth  = []elbsim.Condition{elbsim.Paths("/health")}
)

func host(names ...string) []elbsim.Condition { return []elbsim.Condition{elbsim.Hosts(names...)} }

func TestAutoFindsAPriorityAtWhichTheRuleMatchesAndStarvesNone(t *testing.T) {
	for name, c := range map[string]struct {
		rules     existing
		low, high int
	}{
		"an empty listener":             {nil, 10000, 45500},
		"before a wildcard":             {existing{20: host("*.EXAMPLE.com")}, 1, 19},
		"after a more specific rule":    {existing{48000: webAPI}, 48001, 50000},
		"in the only gap":               {existing{5: webAPI, 6: host("shop.example.com"), 8: everything}, 7, 7},
		"after a partial overlap":       {existing{90: anyHealth, 100: everything}, 91, 99},
		"before one, for want of room":  {existing{3: webAPI, 5: anyHealth, 6: everything}, 4, 4},
		"whatever an unrelated rule is": {existing{49999: host("*.example.org")}, 10000, 45500},
		"past a rule that is dead":      {existing{2: everything, 3: webAPI}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newAuto(t)
			w.add(c.rules)
			view := w.converge()
			assert.Empty(t, view.Rule.ShadowedBy)
			assert.Empty(t, view.Problems)
			assert.GreaterOrEqual(t, w.priorityOf(view.Rule.ID), c.low)
			assert.LessOrEqual(t, w.priorityOf(view.Rule.ID), c.high)
		})
	}
}

func TestAutoRefusesWhereNoPriorityWouldDo(t *testing.T) {
	for want, rules := range map[string]existing{
		`no room before rule \S+ \(priority 1, path /\*\)`:                       {1: everything},
		`no room after rule \S+ \(priority 4, .* before rule \S+ \(priority 5, `: {4: webAPI, 5: everything},
		`no room after rule \S+ \(priority 50000, `:                              {50000: webAPI},
		`matches the same requests; .* listener_rule_arn`:                        {9: host("www.example.com", "web.example.com")},
		`take all of its requests between them`:                                  {8: host("web.example.com"), 20: host("www.example.com")},
	} {
		w := newAuto(t)
		w.entry.Hosts = []string{"web.example.com", "www.example.com"}
		w.add(rules)
		refusals := w.sweep().Refusals
		require.Len(t, refusals, 1, want)
		assert.Regexp(t, "auto finds no priority: .*"+want, refusals[0])
	}
}

func TestAServingRuleKeepsItsPriorityUnderAuto(t *testing.T) {
	w := newALB(t)
	w.addPreview(5)
	w.converge()
	w.entry.ListenerRulePriority, w.entry.Preview.ListenerRulePriority = new(route.AutoPriority), route.AutoPriority
	assert.Empty(t, outstanding(w.wake()))
	w.theirRule(3, everything...) // as for maintenance
	view := w.cold()
	assert.Empty(t, outstanding(view))
	assert.Contains(t, view.Rule.ShadowedBy, "priority 3")
	w.wake()
	assert.Len(t, w.calls(), 3, "a wake costs no more than with a number")
}

func TestRoutesThatRaceForPrioritiesAreAllPlaced(t *testing.T) {
	const routes = 30
	for name, rules := range map[string]existing{"with room": nil, "with a number each": {routes + 1: everything}} {
		t.Run(name, func(t *testing.T) {
			w := newAuto(t)
			w.add(rules)
			views := map[*world]lb.View{}
			for i := range routes {
				o, view := w.auto(fmt.Sprint("r", i), fmt.Sprintf("r%02d.example.com", i))
				views[o] = view
			}
			// Each has read a listener with none of the others. One that keeps losing waits for its next pass.
			var passes sync.WaitGroup
			for o, view := range views {
				passes.Go(func() {
					err := o.try(shiftOp(split(view, 0)))
					for pass := 0; errors.Is(err, lb.ErrNotYet) && pass < routes; pass++ {
						if _, err = o.session.Read(t.Context(), o.req); err == nil {
							err = o.try(shiftOp(split(view, 0)))
						}
					}
					assert.NoError(t, err)
				})
			}
			passes.Wait()
			assert.Len(t, w.sim.API().Rules(w.listener), routes+len(rules)+1)
			for o := range views {
				view := o.cold()
				assert.True(t, view.Rule.Exists())
				assert.Empty(t, view.Rule.ShadowedBy)
				assert.Empty(t, view.Refusals)
			}
		})
	}
}

func TestTheNarrowerOfTwoRoutesCreatedAtOnceComesFirst(t *testing.T) {
	w := newAuto(t)
	wide, wideView := w.auto("wide", "*.example.com")
	narrow, narrowView := w.auto("narrow", "a.example.com")
	wide.shift(split(wideView, 0))
	narrow.shift(split(narrowView, 0))
	assert.Less(t, w.priorityOf(narrow.read().Rule.ID), w.priorityOf(wide.read().Rule.ID))
}

func TestAParkedRuleMovesIfItsPlaceIsTakenAway(t *testing.T) {
	w, view := newAuto(t).auto("shop", "shop.example.com")
	parked := split(view, 0)
	parked.Parked = true
	w.shift(parked)
	w.theirRule(7, everything...)
	w.shift(split(w.wake(), 0))
	view = w.read()
	assert.Less(t, w.priorityOf(view.Rule.ID), 7)
	assert.False(t, view.Rule.Forward.Parked)
}

func TestAutoMakesNoSecondRuleWhileAWSDoesNotListTheFirst(t *testing.T) {
	w, view := newAuto(t).auto("shop", "shop.example.com")
	w.clock.Advance(time.Minute)
	w.shift(split(view, 0))
	w.fail("DescribeRules", elbsim.Fault{Stale: 10 * time.Second})
	require.False(t, w.cold().Rule.Exists())
	require.ErrorIs(t, w.try(shiftOp(split(view, 0))), lb.ErrNotYet)
	w.clock.Advance(time.Minute)
	assert.True(t, w.wake().Rule.Exists())
	assert.Len(t, w.sim.API().Rules(w.listener), 2, "its own and the default")
}

func TestAPreviewStaysBeforeAnAutoRule(t *testing.T) {
	for name, c := range map[string]struct {
		rules         existing
		given         route.Priority
		preview, main int
	}{
		"auto needs two numbers": {existing{3: webAPI, 5: host("shop.example.com"), 7: everything}, route.AutoPriority, 4, 6},
		"a number":               {existing{10: everything}, 8, 8, 9},
	} {
		t.Run(name, func(t *testing.T) {
			w := newAuto(t)
			w.add(c.rules)
			w.addPreview(int(c.given))
			view := w.converge()
			assert.Empty(t, view.Problems)
			assert.Equal(t, []int{c.preview, c.main}, []int{w.priorityOf(view.Extras[0].ID), w.priorityOf(view.Rule.ID)})
		})
	}
}

func TestAnAutoPreviewIsNoWayAroundAnEarlierRule(t *testing.T) {
	w := newALB(t)
	w.useRule()
	w.addPreview(int(route.AutoPriority))
	guard := w.theirRule(9, elbsim.Paths("/admin/*"))
	view := w.converge()
	assert.Empty(t, view.Extras)
	require.Len(t, view.Problems, 1)
	assert.Contains(t, view.Problems[0], "make room before the main rule")

	require.NoError(t, w.sim.EditRule(guard, func(r *elbsim.Rule) { r.Priority = 5 }))
	assert.Equal(t, 9, w.priorityOf(w.converge().Extras[0].ID))
}

func TestAnAutoPreviewMakesWayForItsMainRule(t *testing.T) {
	w := newALB(t)
	w.addPreview(int(route.AutoPriority))
	require.Equal(t, 9, w.priorityOf(w.converge().Extras[0].ID))
	w.entry.ListenerRulePriority = new(route.Priority(9))
	view := w.converge()
	assert.Equal(t, []int{8, 9}, []int{w.priorityOf(view.Extras[0].ID), w.priorityOf(view.Rule.ID)})
}
