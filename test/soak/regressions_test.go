package soak

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
	"canarysync/test/soak/oracle"
)

// scene runs a test on a route that has just been applied, with the oracle watching.
func scene(t *testing.T, s shape, test func(*testing.T, *service)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(2, s)
		defer w.finish()
		require.NoError(t, w.Apply(w.file()))
		test(t, w)
		if assert.Empty(t, w.found()); t.Failed() {
			t.Log(w.report())
		}
	})
}

// settleDown converges, and waits until nothing is recent.
func (w *service) settleDown() {
	w.converge()
	w.run(w.nextSweep.Sub(w.now()) + 5*time.Second)
}

// step handles what is due now.
func (w *service) step() { w.run(time.Second) }

func (w *service) expect(next weather) { w.forecast = func(int) weather { return next } }

func (w *service) look() oracle.Picture { return w.sites[0].Look() }

func (w *service) greenShare() int { return w.look().Weight(green) }

// group returns a side's group on the first load balancer.
func (w *service) group(side oracle.Side) elbsim.Group {
	return w.AWS.API().Group(w.look().GroupsOf(side)[0])
}

func (w *service) setWeights(groups ...elbsim.Weighted) {
	rule, _ := w.sites[0].aws.Rules()
	w.byHand(w.sites[0], func() error { return w.AWS.SetWeights(rule.ARN, groups...) })
}

func (w *service) sendAllByHand(side oracle.Side) {
	w.setWeights(elbsim.Weighted{ARN: w.group(side).ARN, Weight: 100}, elbsim.Weighted{ARN: w.group(side.Other()).ARN})
}

func TestAnAbortJustAfterARaiseLandsThoughReadsLag(t *testing.T) {
	scene(t, shape{kind: unfedBlue}, func(t *testing.T, w *service) {
		w.settleDown()
		require.NoError(t, w.do(rollout.SetWeight, 50))
		w.step()
		require.Equal(t, 50, w.greenShare())
		w.expect(weather{lag: 5 * time.Second})
		require.NoError(t, w.do(rollout.Abort))
		w.step()
		assert.Zero(t, w.greenShare())
	})
}

func TestAnAbortUndoesARaiseThatAKilledPassMadeThoughReadsLag(t *testing.T) {
	scene(t, shape{kind: unfedBlue}, func(t *testing.T, w *service) {
		w.settleDown()
		w.expect(weather{killAfter: "ModifyRule"})
		require.NoError(t, w.do(rollout.SetWeight, 50))
		w.step()
		require.Equal(t, 50, w.greenShare())
		w.expect(weather{lag: 5 * time.Second})
		require.NoError(t, w.do(rollout.Abort))
		w.step()
		assert.Zero(t, w.greenShare())
	})
}

func TestALaggingReadOfOurOwnWriteIsNotAHandEdit(t *testing.T) {
	scene(t, shape{kind: unfedBlue}, func(t *testing.T, w *service) {
		w.settleDown()
		require.NoError(t, w.do(rollout.SetWeight, 50))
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
	scene(t, shape{kind: unfedBlue, weight: 50}, func(t *testing.T, w *service) {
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
	scene(t, shape{kind: unfedBlue, weight: 50, stickiness: true}, func(t *testing.T, w *service) {
		w.settleDown()
		old := w.group(green).Name
		w.http2 = true
		require.NoError(t, w.Apply(w.file()))
		require.NoError(t, w.do(rollout.Abort))
		w.step()
		assert.NotContains(t, w.look().Rule.Weights, old)
	})
}

func TestAHandEditToASideWithoutAVersionTakesNoInstanceFromTheOther(t *testing.T) {
	scene(t, shape{kind: versioned, rollout: true}, func(t *testing.T, w *service) {
		w.settleDown()
		w.sendAllByHand(green)
		w.run(3 * time.Minute)
		assert.Zero(t, w.greenShare())
		assert.ElementsMatch(t, rig.Targets(w.fleet), w.group(blue).Addrs())
		assert.Empty(t, w.group(green).Addrs())
	})
}

func TestAnAbortBeforeAReleaseBeginsIsNotUndoneByAuto(t *testing.T) {
	scene(t, shape{kind: versioned, rollout: true, autoStarts: true}, func(t *testing.T, w *service) {
		w.settleDown()
		w.start("v2", 3)
		require.NoError(t, w.do(rollout.Start))
		require.NoError(t, w.do(rollout.Abort))
		w.run(3 * time.Minute)
		assert.Empty(t, w.History(event.Started))
		w.start("v3", 3)
		w.run(4 * time.Minute)
		assert.Len(t, w.History(event.Promoted), 1)
	})
}

func TestDeletingARouteJustAfterItsCreationLeavesNothingThoughReadsLag(t *testing.T) {
	scene(t, shape{kind: greenOnly}, func(t *testing.T, w *service) {
		w.step()
		require.NotEmpty(t, w.look().Groups)
		w.expect(weather{lag: maxStale})
		w.remove()
		w.checkGone()
	})
}

func TestALaggingReadJustAfterASideTurnedHealthyCausesNoFailover(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50, existingRule: true}, func(t *testing.T, w *service) {
		w.converge()
		w.expect(weather{lag: 8 * time.Second, lagging: "DescribeTargetHealth"})
		w.Hook("web")
		w.step()
		assert.Equal(t, 50, w.greenShare())
	})
}

func TestAFailoverThatIsNotReadBackYetIsNotUndone(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50}, func(t *testing.T, w *service) {
		w.settleDown()
		w.expect(weather{lag: 5 * time.Second})
		w.mark(oracle.Critical, w.pool(green)...)
		w.step()
		require.Zero(t, w.greenShare())
		w.mark(oracle.Passing, w.pool(green)...)
		w.run(w.terms().Settle - 5*time.Second)
		assert.Zero(t, w.greenShare())
	})
}

func TestAFailoverByAKilledPassDoesNotSwallowALaterCommand(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50}, func(t *testing.T, w *service) {
		w.settleDown()
		w.expect(weather{killAfter: "ModifyRule"})
		w.mark(oracle.Critical, w.pool(green)...)
		w.step()
		require.Zero(t, w.greenShare())
		w.expect(weather{})
		w.mark(oracle.Passing, w.pool(green)...)
		require.NoError(t, w.do(rollout.SetWeight, 25))
		w.run(time.Minute)
		assert.Equal(t, 25, w.greenShare())
	})
}

func TestAnAbortDoesNotWaitForAGroupThatCannotBeCreated(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50}, func(t *testing.T, w *service) {
		w.settleDown()
		w.expect(weather{deny: "CreateTargetGroup"})
		w.http2 = true
		require.NoError(t, w.Apply(w.file()))
		require.NoError(t, w.do(rollout.Abort))
		w.step()
		assert.Zero(t, w.greenShare())
	})
}

func TestAnAbortWithNothingToGoBackToGivesANewVersionNoTraffic(t *testing.T) {
	scene(t, shape{kind: versioned, rollout: true}, func(t *testing.T, w *service) {
		require.NoError(t, w.do(rollout.SetWeight, 100))
		w.settleDown()
		require.NoError(t, w.do(rollout.Abort))
		w.step()
		w.start("v2", 3)
		w.run(3 * time.Minute)
		assert.Equal(t, 100, w.greenShare())
	})
}

func TestAReleaseDoesNotTakeItsDirectionFromAHandEdit(t *testing.T) {
	scene(t, shape{kind: unfedBlue, rollout: true}, func(t *testing.T, w *service) {
		w.settleDown()
		w.sendAllByHand(green)
		require.NoError(t, w.do(rollout.Start))
		w.run(15 * time.Second)
		assert.Equal(t, 20, w.greenShare())
	})
}

func TestADeleteFillsAnEmptyBlueThatItMustGoBackTo(t *testing.T) {
	scene(t, shape{kind: byTags, weight: 100, existingRule: true}, func(t *testing.T, w *service) {
		w.settleDown()
		w.drop(w.pool(blue)...)
		w.run(2 * time.Minute)
		w.remove()
		w.start(blue, 2)
		w.checkGone()
	})
}

func TestAnAbortUnpinsClientsOfAWeightThatWasNeverReadBack(t *testing.T) {
	scene(t, shape{kind: unfedBlue, stickiness: true}, func(t *testing.T, w *service) {
		require.NoError(t, w.do(rollout.SetWeight, 0))
		w.settleDown()
		w.expect(weather{killAfter: "ModifyRule"})
		require.NoError(t, w.do(rollout.SetWeight, 50))
		w.step()
		w.expect(weather{})
		w.sendAllByHand(blue)
		w.run(20 * time.Second)
		require.NoError(t, w.do(rollout.Abort))
		w.step()
		assert.False(t, w.look().Forwards(green))
	})
}

func TestSteadyChurnDoesNotKeepAFailedRemovalFromBeingRepeated(t *testing.T) {
	scene(t, shape{kind: greenOnly}, func(t *testing.T, w *service) {
		leaving := w.start(green, 5)
		w.settleDown()
		w.expect(weather{deny: "DeregisterTargets"})
		for _, instance := range leaving {
			w.drop(instance)
			w.run(10 * time.Second)
			w.expect(weather{})
		}
		assert.NotContains(t, w.group(green).Addrs(), leaving[0].Target())
	})
}

func TestARaiseWaitsForALoadBalancerWhoseSideHasTheWeightButIsDead(t *testing.T) {
	scene(t, shape{kind: unfedBlue, twoBalancers: true}, func(t *testing.T, w *service) {
		w.settleDown()
		for _, instance := range w.pool(green) {
			w.AWS.SetUp(instance.Target(), false)
		}
		w.run(15 * time.Second)
		w.sendAllByHand(green)
		require.NoError(t, w.do(rollout.SetWeight, 10))
		w.step()
		assert.Zero(t, w.sites[1].Look().Weight(green))
	})
}

func TestAnAbortOnASuspendedRouteMarksTheRuleBeforeItWritesToIt(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50, existingRule: true}, func(t *testing.T, w *service) {
		// The first pass ends before it has marked the rule.
		w.expect(weather{killAfter: "CreateTargetGroup"})
		w.step()
		w.sendAllByHand(green)
		w.AWS.ResetCalls()
		w.expect(weather{consul: consulsim.Down})
		require.NoError(t, w.do(rollout.Suspend))
		require.NoError(t, w.do(rollout.Abort))
		w.step()
		assert.Equal(t, []string{"AddTags", "ModifyRule"}, elbsim.Actions(w.AWS.Writes()))
	})
}

func TestASideSplitByHandGoesToTheGroupThatWorks(t *testing.T) {
	for _, deserted := range []bool{false, true} {
		scene(t, shape{kind: greenOnly}, func(t *testing.T, w *service) {
			w.settleDown()
			for _, instance := range w.pool(green) {
				w.AWS.SetInitial(instance.Target(), 45*time.Second)
			}
			w.http2 = true
			require.NoError(t, w.Apply(w.file()))
			// Until then, a hand edit is taken for a lagging read.
			w.run(20 * time.Second)
			rule, _ := w.sites[0].aws.Rules()
			var edit []elbsim.Weighted
			var working string
			for arn, weight := range rule.Weights() {
				if weight > 0 {
					working = arn
				}
				edit = append(edit, elbsim.Weighted{ARN: arn, Weight: 65 - 30*min(weight, 1)})
			}
			w.setWeights(edit...)
			if deserted {
				w.drop(w.pool(green)...)
			}
			w.Hook("web")
			w.step()
			assert.Equal(t, 100, w.look().Rule.Share(oracle.Name(working)))
		})
	}
}

func TestASmallCanaryIsNeverGivenMoreRequestsThanItCanAnswer(t *testing.T) {
	scene(t, shape{kind: versioned, rollout: true, maxLoad: 2}, func(t *testing.T, w *service) {
		// Each of ten old instances gets 5 requests a second, and a new one can answer a little over twice that.
		w.start("v1", 7)
		w.settleDown()
		w.Capacity = 11
		w.start("v2", 1)
		require.NoError(t, w.do(rollout.Start))
		var traffic app.Result
		w.eachSecond = func() { traffic.Add(w.Client.Send(50)) }
		w.run(100 * time.Second)
		assert.Equal(t, 20, w.greenShare())
		assert.Positive(t, traffic.Versions["v2"])
		assert.Zero(t, traffic.Failed)
	})
}

func TestASlowCallDoesNotTurnAnOldReadIntoAHandEdit(t *testing.T) {
	scene(t, shape{kind: unfedBlue, rollout: true, gates: 2}, func(t *testing.T, w *service) {
		w.settleDown()
		require.NoError(t, w.do(rollout.Start))
		w.run(6 * time.Second)
		// The read is from before the first step. By the time the registration fails, that step is over 15 s old.
		w.expect(weather{lag: 9 * time.Second, hang: "RegisterTargets"})
		w.start(green, 1)
		w.step()
		assert.False(t, w.Web().State.Rollout.Release.Paused)
		assert.Equal(t, 20, w.greenShare())
	})
}

// firesWithTraffic is an alarm that fires the moment green has traffic.
type firesWithTraffic struct {
	checks.CloudWatch
	w *service
}

func (f firesWithTraffic) Alarms(ctx context.Context, place checks.Place, names []string) ([]checks.Alarm, error) {
	f.w.setAlarm(f.w.greenShare() > 0)
	return f.CloudWatch.Alarms(ctx, place, names)
}

func TestAnAbortIsWrittenThoughThePassBeganWithTheSameWrite(t *testing.T) {
	scene(t, shape{kind: unfedBlue, rollout: true}, func(t *testing.T, w *service) {
		w.settleDown()
		w.sendAllByHand(green)
		w.Checker.CloudWatch = firesWithTraffic{w.Checker.CloudWatch, w}
		require.NoError(t, w.do(rollout.Start))
		w.step()
		assert.NotEmpty(t, w.History(event.Aborted))
		assert.Zero(t, w.greenShare())
	})
}

func TestAShiftThatWasNeverSentLeavesNothingUnconfirmed(t *testing.T) {
	scene(t, shape{kind: unfedBlue}, func(t *testing.T, w *service) {
		w.settleDown()
		// The second read of the rule is the one just before the write.
		w.expect(weather{deny: "DescribeRules", denyFrom: 2})
		require.NoError(t, w.do(rollout.SetWeight, 10))
		w.step()
		require.Zero(t, w.greenShare())
		w.expect(weather{})
		w.run(6 * time.Second)
		assert.Equal(t, 10, w.greenShare())
	})
}

func TestAnAbortThatCannotBeStoredAfterARaiseThatWasNeverReadBack(t *testing.T) {
	for name, raise := range map[string]weather{
		"is not undone": {lag: 5 * time.Second},
		"nor if the raise left no trace, while the alarm fires": {killAfter: "ModifyRule"},
	} {
		t.Run(name, func(t *testing.T) {
			scene(t, shape{kind: unfedBlue, rollout: true}, func(t *testing.T, w *service) {
				w.settleDown()
				w.expect(raise)
				require.NoError(t, w.do(rollout.Start))
				w.step()
				require.Equal(t, 20, w.greenShare())
				w.expect(weather{deny: "DescribeTargetHealth"})
				w.run(20 * time.Second)
				w.setAlarm(true)
				w.AWS.ResetCalls()
				// Both passes are ahead of the abort's copy in the inbox.
				for _, next := range []weather{{deny: "Put state"}, {}} {
					w.expect(next)
					w.Hook("web")
					require.True(t, rig.Deliver(t.Context(), w.Work, w.invoke))
				}
				w.run(time.Minute)
				assert.Len(t, w.AWS.Writes(), 1)
				assert.Zero(t, w.greenShare())
			})
		})
	}
}
