package soak

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
)

// scene runs a test on a route that has just been applied, with the oracle watching.
func scene(t *testing.T, s shape, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(2, s)
		defer w.finish()
		require.NoError(t, w.Apply(w.file()))
		test(t, w)
		if assert.Empty(t, w.found); t.Failed() {
			t.Log(w.report())
		}
	})
}

// settleDown converges, and waits until nothing is recent.
func (w *world) settleDown() {
	w.converge()
	w.run(w.nextSweep.Sub(w.now()) + 5*time.Second)
}

// step handles what is due now.
func (w *world) step() { w.run(time.Second) }

func (w *world) expect(next weather) { w.forecast = func(int) weather { return next } }

func (w *world) greenShare() int { return w.lanes[0].share(w.lanes[0].rule(), green) }

func (w *world) sendAllByHand(side string) {
	l := w.lanes[0]
	var edit []elbsim.Weighted
	for arn := range l.groups() {
		edit = append(edit, elbsim.Weighted{ARN: arn, Weight: shareOf(l.side(arn), shareOf(side, 100))})
	}
	w.setWeights(l, edit...)
}

func TestAnAbortJustAfterARaiseLandsThoughReadsLag(t *testing.T) {
	scene(t, shape{kind: unfedBlue}, func(t *testing.T, w *world) {
		w.settleDown()
		require.NoError(t, w.Do(rollout.SetWeight, 50))
		w.step()
		require.Equal(t, 50, w.greenShare())
		w.expect(weather{lag: 5 * time.Second})
		require.NoError(t, w.Do(rollout.Abort))
		w.step()
		assert.Zero(t, w.greenShare())
	})
}

func TestAnAbortUndoesARaiseThatAKilledPassMadeThoughReadsLag(t *testing.T) {
	scene(t, shape{kind: unfedBlue}, func(t *testing.T, w *world) {
		w.settleDown()
		w.expect(weather{killAfter: "ModifyRule"})
		require.NoError(t, w.Do(rollout.SetWeight, 50))
		w.step()
		require.Equal(t, 50, w.greenShare())
		w.expect(weather{lag: 5 * time.Second})
		require.NoError(t, w.Do(rollout.Abort))
		w.step()
		assert.Zero(t, w.greenShare())
	})
}

func TestALaggingReadOfOurOwnWriteIsNotAHandEdit(t *testing.T) {
	scene(t, shape{kind: unfedBlue}, func(t *testing.T, w *world) {
		w.settleDown()
		require.NoError(t, w.Do(rollout.SetWeight, 50))
		w.start(green, 1)
		w.step()
		w.AWS.ResetCalls()
		w.expect(weather{lag: 5 * time.Second})
		w.Hook("web")
		w.run(time.Minute)
		assert.NotContains(t, elbsim.Actions(w.AWS.Writes()), "ModifyRule")
		assert.Empty(t, w.History(event.Repair))
	})
}

func TestALaggingReadAfterAllInstancesWereReplacedCausesNoFailover(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50}, func(t *testing.T, w *world) {
		w.settleDown()
		old := w.pool(green)
		w.start(green, 3)
		w.drop(old...)
		require.True(t, w.runUntil(time.Minute, func() bool { return slices.Contains(elbsim.Actions(w.AWS.Writes()), "DeregisterTargets") }))
		w.expect(weather{lag: 8 * time.Second})
		w.Hook("web")
		w.step()
		assert.Equal(t, 50, w.greenShare())
	})
}

func TestAnAbortTakesAGroupThatIsBeingReplacedOutOfAStickyRule(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50, stickiness: true}, func(t *testing.T, w *world) {
		w.settleDown()
		w.http2 = true
		require.NoError(t, w.Apply(w.file()))
		require.NoError(t, w.Do(rollout.Abort))
		w.step()
		assert.False(t, w.lanes[0].pins(w.lanes[0].rule(), green))
	})
}

func TestAHandEditToASideWithoutAVersionTakesNoInstanceFromTheOther(t *testing.T) {
	scene(t, shape{kind: versioned, rollout: true}, func(t *testing.T, w *world) {
		w.settleDown()
		w.sendAllByHand(green)
		w.run(3 * time.Minute)
		assert.Zero(t, w.greenShare())
		assert.Equal(t, map[string]string{blue: "v1"}, w.papers.state.Rollout.Versions)
	})
}

func TestAnAbortBeforeAReleaseBeginsIsNotUndoneByAuto(t *testing.T) {
	scene(t, shape{kind: versioned, rollout: true, autoStarts: true}, func(t *testing.T, w *world) {
		w.settleDown()
		w.start("v2", 3)
		require.NoError(t, w.Do(rollout.Start))
		require.NoError(t, w.Do(rollout.Abort))
		w.run(3 * time.Minute)
		assert.Empty(t, w.History(event.Started))
		w.start("v3", 3)
		w.run(4 * time.Minute)
		assert.Len(t, w.History(event.Promoted), 1)
	})
}

func TestDeletingARouteJustAfterItsCreationLeavesNothingThoughReadsLag(t *testing.T) {
	scene(t, shape{kind: greenOnly}, func(t *testing.T, w *world) {
		w.step()
		require.NotEmpty(t, w.lanes[0].groups())
		w.expect(weather{lag: maxStale})
		w.remove()
		w.checkGone()
	})
}

func TestALaggingReadJustAfterASideTurnedHealthyCausesNoFailover(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50, existingRule: true}, func(t *testing.T, w *world) {
		w.converge()
		w.expect(weather{lag: 8 * time.Second, lagging: "DescribeTargetHealth"})
		w.Hook("web")
		w.step()
		assert.Equal(t, 50, w.greenShare())
	})
}

func TestAFailoverThatIsNotReadBackYetIsNotUndone(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50}, func(t *testing.T, w *world) {
		w.settleDown()
		w.expect(weather{lag: 5 * time.Second})
		w.mark(critical, w.pool(green)...)
		w.step()
		require.Zero(t, w.greenShare())
		w.mark(passing, w.pool(green)...)
		w.run(w.settle - 5*time.Second)
		assert.Zero(t, w.greenShare())
	})
}

func TestAFailoverByAKilledPassDoesNotSwallowALaterCommand(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50}, func(t *testing.T, w *world) {
		w.settleDown()
		w.expect(weather{killAfter: "ModifyRule"})
		w.mark(critical, w.pool(green)...)
		w.step()
		require.Zero(t, w.greenShare())
		w.expect(weather{})
		w.mark(passing, w.pool(green)...)
		require.NoError(t, w.Do(rollout.SetWeight, 25))
		w.run(time.Minute)
		assert.Equal(t, 25, w.greenShare())
	})
}

func TestAnAbortDoesNotWaitForAGroupThatCannotBeCreated(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50}, func(t *testing.T, w *world) {
		w.settleDown()
		w.expect(weather{deny: "CreateTargetGroup"})
		w.http2 = true
		require.NoError(t, w.Apply(w.file()))
		require.NoError(t, w.Do(rollout.Abort))
		w.step()
		assert.Zero(t, w.greenShare())
	})
}

func TestAnAbortWithNothingToGoBackToGivesANewVersionNoTraffic(t *testing.T) {
	scene(t, shape{kind: versioned, rollout: true}, func(t *testing.T, w *world) {
		require.NoError(t, w.Do(rollout.SetWeight, 100))
		w.settleDown()
		require.NoError(t, w.Do(rollout.Abort))
		w.step()
		w.start("v2", 3)
		w.run(3 * time.Minute)
		assert.Equal(t, 100, w.greenShare())
	})
}

func TestAReleaseDoesNotTakeItsDirectionFromAHandEdit(t *testing.T) {
	scene(t, shape{kind: unfedBlue, rollout: true}, func(t *testing.T, w *world) {
		w.settleDown()
		w.sendAllByHand(green)
		require.NoError(t, w.Do(rollout.Start))
		w.step()
		assert.Equal(t, blue, w.papers.state.Rollout.Release.From)
	})
}

func TestADeleteFillsAnEmptyBlueThatItMustGoBackTo(t *testing.T) {
	scene(t, shape{kind: byTags, weight: 100, existingRule: true}, func(t *testing.T, w *world) {
		w.settleDown()
		w.drop(w.pool(blue)...)
		w.run(2 * time.Minute)
		w.remove()
		w.start(blue, 2)
		w.checkGone()
	})
}

func TestAnAbortUnpinsClientsOfAWeightThatWasNeverReadBack(t *testing.T) {
	scene(t, shape{kind: unfedBlue, stickiness: true}, func(t *testing.T, w *world) {
		require.NoError(t, w.Do(rollout.SetWeight, 0))
		w.settleDown()
		w.expect(weather{killAfter: "ModifyRule"})
		require.NoError(t, w.Do(rollout.SetWeight, 50))
		w.step()
		w.expect(weather{})
		w.sendAllByHand(blue)
		w.run(20 * time.Second)
		require.NoError(t, w.Do(rollout.Abort))
		w.step()
		assert.False(t, w.lanes[0].names(w.lanes[0].rule(), green))
	})
}

func TestSteadyChurnDoesNotKeepAFailedRemovalFromBeingRepeated(t *testing.T) {
	scene(t, shape{kind: greenOnly}, func(t *testing.T, w *world) {
		leaving := w.start(green, 5)
		w.settleDown()
		w.expect(weather{deny: "DeregisterTargets"})
		for _, instance := range leaving {
			w.drop(instance)
			w.run(10 * time.Second)
			w.expect(weather{})
		}
		for _, group := range w.lanes[0].groups() {
			assert.NotContains(t, group, leaving[0].Target())
		}
	})
}

func TestARaiseWaitsForALoadBalancerWhoseSideHasTheWeightButIsDead(t *testing.T) {
	scene(t, shape{kind: unfedBlue, twoBalancers: true}, func(t *testing.T, w *world) {
		w.settleDown()
		for _, instance := range w.pool(green) {
			w.AWS.SetUp(instance.Target(), false)
		}
		w.run(15 * time.Second)
		w.sendAllByHand(green)
		require.NoError(t, w.Do(rollout.SetWeight, 10))
		w.step()
		assert.Zero(t, w.lanes[1].share(w.lanes[1].rule(), green))
	})
}

func TestAnAbortOnASuspendedRouteMarksTheRuleBeforeItWritesToIt(t *testing.T) {
	scene(t, shape{kind: unfedBlue, existingRule: true, stickiness: true}, func(t *testing.T, w *world) {
		w.expect(weather{consul: consulsim.Down})
		require.NoError(t, w.Do(rollout.Suspend))
		require.NoError(t, w.Do(rollout.Abort))
		w.step()
		assert.Equal(t, []string{"AddTags", "ModifyRule"}, elbsim.Actions(w.AWS.Writes()))
	})
}

func TestASideSplitByHandGoesToTheGroupThatWorks(t *testing.T) {
	scene(t, shape{kind: greenOnly}, func(t *testing.T, w *world) {
		w.settleDown()
		w.http2 = true
		require.NoError(t, w.Apply(w.file()))
		w.step()
		l := w.lanes[0]
		var edit []elbsim.Weighted
		var working string
		for arn, weight := range l.rule().weights {
			if weight > 0 {
				working = arn
			}
			edit = append(edit, elbsim.Weighted{ARN: arn, Weight: 65 - 30*min(weight, 1)})
		}
		w.setWeights(l, edit...)
		w.Hook("web")
		w.step()
		assert.Equal(t, 100, l.rule().groupShare(working))
	})
}

func TestSeedsThatOnceBrokeARule(t *testing.T) {
	for name, seed := range map[string]uint64{
		"a re-created rule does not clear the serving side":      7948,
		"a lagging hand edit does not hide an unconfirmed shift": 8243,
		"a failover is not taken for the shift just before it":   2826,
	} {
		w := play(t, seed)
		assert.Empty(t, w.found, name)
	}
}

func TestSeedsBeyondTheUsualThatOnceBrokeARule(t *testing.T) {
	for seed, fault := range map[uint64]string{
		3376: "an abort opened a new rule on a decision that was not stored",
		4957: "a hand edit to a dead side passed for a lagging read, after a failover",
		7250: "the same, just after the route went live",
	} {
		assert.Empty(t, play(t, seed).found, fault)
	}
}
