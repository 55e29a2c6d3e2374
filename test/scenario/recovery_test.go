package scenario

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/control"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

const unattended = byVersion + "rollout: {auto: true, " + threeSteps + "}"

// promotedOnce returns a world in which v2 has been released to green, and v1 is idle in blue.
func promotedOnce(t *testing.T) *world {
	w := newWorld(t)
	w.blue = w.Start("v1", 2)
	w.apply(unattended)
	w.green = w.warm().Start("v2", 2)
	w.reach(1, rollout.Promoted)
	w.Run(settled)
	return w
}

// abortedSince also has v3 rolled back, and still healthy in blue.
func abortedSince(t *testing.T) *world {
	w := promotedOnce(t)
	w.Start("v3", 2)
	w.reach(2, rollout.Holding)
	w.do(rollout.Abort)
	w.Run(settled)
	w.Take()
	return w
}

func TestClearingTheWeightGoesBackToTheSideLastReleased(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T) *world{"promoted": promotedOnce, "aborted": abortedSince} {
		t.Run(name, func(t *testing.T) {
			w := prepare(t)
			w.do(rollout.Clear)
			require.Equal(t, 100, w.weight())
			w.do(rollout.SetWeight, 80)
			require.Equal(t, 80, w.weight())
			w.do(rollout.Clear)
			require.Equal(t, 100, w.weight())
		})
	}
}

func TestAReleasedRouteKeepsItsSideWhenItIsHandedOver(t *testing.T) {
	w := abortedSince(t)
	w.remove(true)
	w.apply(unattended)
	w.Run(2 * settled)
	w.do(rollout.Abort)
	w.Run(time.Minute)
	require.InDelta(t, 100, w.lossless().Percent("v2"), 0)
}

func TestAFixCanShipAfterAnAbortWithNoWayBack(t *testing.T) {
	w := promotedOnce(t)
	w.retire(settled, w.blue...)
	w.do(rollout.Abort)
	require.Contains(t, w.told(event.Stuck), "no way back")
	w.Start("v3", 2)
	w.reach(2, rollout.Holding)
	require.Equal(t, 75, w.weight(), "the fix is judged step by step too")
	w.reach(2, rollout.Promoted)
	w.Run(time.Minute)
	require.InDelta(t, 100, w.split("v3"), 0)
	w.lossless()
}

func TestAbortingAReleaseThatHasNotBegunStillEndsASplit(t *testing.T) {
	w := canary(t, "rollout: {"+threeSteps+"}")
	w.do(rollout.SetWeight, 30)
	require.NoError(t, w.Do(rollout.Start))
	w.do(rollout.Abort)
	require.Equal(t, 0, w.weight())
}

func TestAReplacementThatNoInstanceFitsLeavesTheOldGroupServing(t *testing.T) {
	w := canary(t, "green_weight: 30")
	w.apply("green_weight: 30", "target_type: instance")
	w.Run(2 * settled)
	require.InDelta(t, 30, w.lossless().Percent("v2"), 1)
	require.Empty(t, w.told(event.Failover))
	require.Contains(t, w.notices(), "none of its passing instances can be a target")
}

func TestDeleteWithKeepGivesUpOnALoadBalancerThatCannotBeReached(t *testing.T) {
	denied := func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Code: "AccessDenied", Status: 403} }
	gone := func(w *world) func() bool {
		return func() bool {
			_, err := w.Control.Route(context.Background(), "web")
			return errors.Is(err, control.ErrUnknownRoute)
		}
	}
	t.Run("once reached", func(t *testing.T) {
		w := canary(t, "")
		w.AWS.Before(denied)
		require.NoError(t, w.Control.Delete(context.Background(), "web", false, rig.Author))
		require.False(t, w.RunUntil(10*time.Minute, gone(w)))
		require.Contains(t, w.notices(), "delete web --keep")
		require.NoError(t, w.Control.Delete(context.Background(), "web", true, rig.Author))
		require.False(t, w.RunUntil(settled, gone(w)))
		require.True(t, w.RunUntil(2*time.Minute, gone(w)))
		require.Contains(t, w.told(event.Deleted), "may still carry the mark")
	})
	t.Run("never reached", func(t *testing.T) {
		w := newWorld(t)
		w.AWS.Before(denied)
		w.apply("")
		require.NoError(t, w.Control.Delete(context.Background(), "web", true, rig.Author))
		require.True(t, w.RunUntil(time.Second, gone(w)))
	})
}
