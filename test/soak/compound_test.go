package soak

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/rig"
	"canarysync/test/soak/oracle"
)

// Each of these tests needs several faults at once.

func (w *service) reach(t *testing.T, share int) {
	t.Helper()
	require.True(t, w.runUntil(3*time.Minute, func() bool { return w.greenShare() == share }), "green is at %d%%\n%s", w.greenShare(), w.report())
}

func TestAnAbortThatCannotBeStoredRemovesNoTargetForTheNextVersion(t *testing.T) {
	scene(t, shape{kind: versioned, rollout: true}, func(t *testing.T, w *service) {
		w.settleDown()
		first := w.start("v2", 3)
		require.NoError(t, w.do(rollout.Start))
		w.reach(t, 20)
		w.start("v3", 3)
		replacements := w.start("v2", 3)
		w.drop(first...)
		w.step()
		w.expect(weather{deny: "Put state"})
		require.NoError(t, w.do(rollout.Abort))
		w.step()
		assert.Zero(t, w.greenShare())
		assert.Subset(t, w.group(green).Addrs(), rig.Targets(replacements))
	})
}

func TestAnAbortedStickySideThatHadTrafficByAHandEditStillTakesNewInstances(t *testing.T) {
	scene(t, shape{kind: unfedBlue, weight: 50, floor: 2, existingRule: true, stickiness: true}, func(t *testing.T, w *service) {
		w.settleDown()
		old := w.pool(green)
		w.byHand(w.sites[0], func() error { return w.AWS.Deregister(w.group(green).ARN, rig.Targets(old[:2])...) })
		w.drop(old...)
		require.NoError(t, w.do(rollout.Abort))
		w.reach(t, 0)
		w.run(20 * time.Second)
		w.expect(weather{consul: consulsim.ACLFiltered})
		fresh := w.start(green, 2)
		require.NoError(t, w.do(rollout.SetWeight, 75))
		w.run(8 * time.Second)
		w.sendAllByHand(green)
		w.run(4 * time.Second)
		w.Hook(rig.Service)
		w.run(25 * time.Second)
		w.sendAllByHand(blue)
		w.expect(weather{})
		w.run(5 * time.Minute)
		assert.ElementsMatch(t, rig.Targets(fresh), w.group(green).Addrs())
		assert.Equal(t, 75, w.greenShare())
	})
}

func TestAFailoverByAKilledPassStillWaitsForSettleWithACommandPending(t *testing.T) {
	scene(t, shape{kind: byTags, floor: 2}, func(t *testing.T, w *service) {
		w.settleDown()
		w.expect(weather{lag: 4 * time.Second})
		require.NoError(t, w.do(rollout.SetWeight, 50))
		w.step()
		w.expect(weather{killAfter: "ModifyRule"})
		require.NoError(t, w.do(rollout.SetWeight, 10))
		w.mark(oracle.Maintenance, w.pool(green)...)
		w.eachPass = func(p *pass) {
			if p.killed {
				w.expect(weather{})
			}
		}
		w.step()
		require.Zero(t, w.greenShare())
		w.run(20 * time.Second)
		w.mark(oracle.Passing, w.pool(green)...)
		w.run(15 * time.Second)
		assert.Zero(t, w.greenShare())
	})
}

func TestAnAbortedSideThatWasGivenWeightSinceCanTakeOver(t *testing.T) {
	scene(t, shape{kind: byTags, rollout: true}, func(t *testing.T, w *service) {
		w.settleDown()
		require.NoError(t, w.do(rollout.Start))
		w.reach(t, 20)
		require.NoError(t, w.do(rollout.Abort))
		w.run(20 * time.Second)
		// With Consul down the raise is withheld, and somebody makes it by hand.
		w.expect(weather{consul: consulsim.Down})
		require.NoError(t, w.do(rollout.SetWeight, 100))
		w.step()
		w.sendAllByHand(green)
		w.expect(weather{})
		w.run(time.Minute)
		require.NoError(t, w.do(rollout.SetWeight, 0))
		w.reach(t, 0)
		w.power(false, w.pool(blue)...)
		w.run(20 * time.Second)
		w.Hook(rig.Service)
		w.step()
		assert.Equal(t, 100, w.greenShare())
	})
}

func TestAnAbortIsWrittenThoughALaggingReadShowsNothingToUndo(t *testing.T) {
	scene(t, shape{kind: unfedBlue, rollout: true}, func(t *testing.T, w *service) {
		w.settleDown()
		w.expect(weather{killAfter: "ModifyRule"})
		require.NoError(t, w.do(rollout.Start))
		w.step()
		require.Equal(t, 20, w.greenShare())
		// This pass sees the raise, and stores it as confirmed.
		w.expect(weather{})
		w.Hook(rig.Service)
		w.step()
		w.expect(weather{lag: 4 * time.Second})
		require.NoError(t, w.do(rollout.Abort))
		w.step()
		assert.Zero(t, w.greenShare())
	})
}

func TestAnIdleSideThatAHandEditGaveTrafficKeepsATargetUntilItsReplacementIsHealthy(t *testing.T) {
	scene(t, shape{kind: versioned, rollout: true, floor: 2, stickiness: true}, func(t *testing.T, w *service) {
		// The rule goes live in a pass that cannot read it back.
		w.step()
		w.expect(weather{cutOff: w.sites[0].Name})
		w.run(20 * time.Second)
		w.expect(weather{lag: 5 * time.Second})
		canaries := w.start("v2", 3)
		w.step()
		w.expect(weather{cutOff: w.sites[0].Name})
		w.run(10 * time.Second)
		require.NoError(t, w.do(rollout.Start))
		w.start("v2", 1)
		w.drop(canaries[0])
		w.sendAllByHand(green)
		w.expect(weather{killAfter: "DeregisterTargets"})
		w.step()
		assert.True(t, w.greenShare() < 100 || slices.Contains(w.group(green).Addrs(), canaries[0].Target()), "green has all traffic, and lost a target")
	})
}
