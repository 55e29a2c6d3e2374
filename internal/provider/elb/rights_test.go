package elb_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/testkit/elbsim"
)

const stackMark = "canarysync:stack"

// underStackRole denies writes as the template's conditions do: a stack changes what carries its
// mark, and may put that mark on what it creates and on what carries no stack's.
func (w *world) underStackRole() {
	w.sim.Before(func(c elbsim.Call) elbsim.Fault {
		if !c.Write {
			return elbsim.Fault{}
		}
		marks := slices.Contains(c.TagKeys, stackMark)
		if strings.HasPrefix(c.Action, "Create") && marks {
			return elbsim.Fault{}
		}
		switch holder := w.sim.API().Tags(c.Resources[0])[stackMark]; {
		case holder == w.owner.Stack:
		case holder == "" && c.Action == "AddTags" && marks:
		default:
			return elbsim.Fault{Code: "AccessDenied", Status: 403}
		}
		return elbsim.Fault{}
	})
}

func TestAStackTakesOverFromSyncWhileATagIsDropped(t *testing.T) {
	w := newALB(t)
	w.owner.Stack, w.route.Tags = "", map[string]string{"team": "edge", "cost": "42"}
	w.converge()

	w.owner.Stack, w.route.Tags = "prod", map[string]string{"team": "edge"}
	w.underStackRole()
	view := w.converge()
	for _, arn := range []string{view.Rule.ID, greenOf(view).ID} {
		assert.Equal(t, "prod", w.sim.API().Tags(arn)[stackMark])
		assert.NotContains(t, w.sim.API().Tags(arn), "cost")
	}
	assert.False(t, slices.ContainsFunc(w.sim.Writes(), func(c elbsim.Call) bool { return c.Error != "" }), "no write is denied")
}

func TestAStrippedStackMarkIsRestoredAndTheWriteLands(t *testing.T) {
	for name, w := range map[string]*world{"rule": newALB(t), "listener": newNLB(t, "TCP", "TCP")} {
		w.underStackRole()
		before := w.converge()
		green := greenOf(before)
		require.NoError(t, w.sim.RemoveTags(before.Rule.ID, stackMark))
		require.NoError(t, w.sim.RemoveTags(green.ID, stackMark))

		view := w.wake()
		require.False(t, view.Full, name)
		w.shift(split(view, 0))
		w.do(lb.Register, green.Key, target("10.0.1.5"))
		view = w.read()
		assert.Equal(t, split(view, 0), view.Rule.Forward, name)
		assert.Len(t, greenOf(view).Members, 1, name)
		assert.Empty(t, outstanding(w.sweep()), name)
	}
}

func TestADeniedWriteRestoresNoMarkOnWhatIsNoLongerTheRoutes(t *testing.T) {
	for name, marks := range map[string]map[string]string{
		"another stack's": {"canarysync:route": "web", stackMark: "staging"},
		"another route's": {"canarysync:route": "shop"},
		"nobody's":        {},
	} {
		t.Run(name, func(t *testing.T) {
			w := newALB(t)
			rule := w.useRule()
			w.underStackRole()
			w.converge()
			require.NoError(t, w.sim.RemoveTags(rule, stackMark, "canarysync:route"))
			w.sim.AddTags(rule, marks)

			require.ErrorContains(t, w.try(shiftOp(split(w.wake(), 0))), "access denied to elasticloadbalancing:ModifyRule")
			assert.Equal(t, []string{"ModifyRule"}, elbsim.Actions(w.sim.Writes()))
			assert.Equal(t, lb.Owner{Route: marks["canarysync:route"], Stack: marks[stackMark]}, w.wake().Rule.Owner, "the next wake sees the owner")
		})
	}
}

func TestAWriteThatIsDeniedDespiteTheMarkIsNotRepeated(t *testing.T) {
	w := newALB(t)
	w.converge()
	w.fail("ModifyRule", elbsim.Fault{Code: "AccessDenied", Status: 403})
	require.ErrorContains(t, w.try(shiftOp(split(w.wake(), 0))), "allow that action in IAM")
	assert.Len(t, w.sim.Writes(), 1)
}

// IAM sees a tag a while after it is written.
func TestADenialJustAfterMarkingIsNotBlamedOnThePolicy(t *testing.T) {
	denied := elbsim.Fault{Code: "AccessDenied", Status: 403}
	for name, markAndWrite := range map[string]func(w *world) (action string, write lb.Op){
		"a new group": func(w *world) (string, lb.Op) {
			green := greenOf(w.sweep())
			w.do(lb.Create, green.Key)
			return "RegisterTargets", lb.Op{Verb: lb.Register, Resource: green.Key, Targets: fleet(1)}
		},
		"a new rule": func(w *world) (string, lb.Op) {
			require.NoError(w, w.sim.DeleteRule(w.converge().Rule.ID))
			view := w.sweep()
			w.shift(split(view, 10))
			return "ModifyRule", shiftOp(split(view, 0))
		},
		"a mark that a sweep puts back": func(w *world) (string, lb.Op) {
			require.NoError(w, w.sim.RemoveTags(w.converge().Rule.ID, stackMark))
			view := w.sweep()
			w.do(lb.Tag, view.Rule.Key)
			return "ModifyRule", shiftOp(split(view, 0))
		},
		"a mark that the write puts back": func(w *world) (string, lb.Op) {
			require.NoError(w, w.sim.RemoveTags(w.converge().Rule.ID, stackMark))
			return "ModifyRule", shiftOp(split(w.wake(), 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newALB(t)
			action, write := markAndWrite(w)
			w.fail(action, denied)
			err := w.try(write)
			require.ErrorIs(t, err, lb.ErrNotYet)
			assert.ErrorContains(t, err, "may not see")

			w.wake()
			assert.ErrorContains(t, w.try(write), "allow that action in IAM", "a later pass")
		})
	}
}

func TestTagsAreReadOneTypeOfResourceAtATime(t *testing.T) {
	w := newALB(t)
	w.entry.LBTags = map[string]string{"team": "edge"}
	reads := 0
	w.sim.Before(func(c elbsim.Call) elbsim.Fault {
		if c.Action == "DescribeTags" {
			reads++
			kind, _, _ := strings.Cut(c.Resources[0], "/")
			for _, arn := range c.Resources {
				assert.True(t, strings.HasPrefix(arn, kind+"/"), "%v", c.Resources)
			}
		}
		return elbsim.Fault{}
	})
	w.converge()
	w.sweep()
	assert.NotZero(t, reads)
}
