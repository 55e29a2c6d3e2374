package scenario

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/clock"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

func TestAnAbortUndoesItsReleaseThoughTheNextHasBegunMeanwhile(t *testing.T) {
	draining := func(t *testing.T) *world {
		w := fleet(t, 2, "rollout: {auto: true, steps: [{weight: 100, hold: 1m}]}")
		w.Start("v2", 2)
		w.reach(1, rollout.Draining)
		w.Start("v3", 2)
		return w
	}
	t.Run("given during the pass that promotes", func(t *testing.T) {
		w := draining(t)
		quietAt, aborted := w.Web().State.Report.Balancers[0].Blue.QuietAt, false
		w.Reconciler.Clouds = hooked{Clouds: w.Reconciler.Clouds, beforeRead: func() {
			if !aborted && !w.Clock.Now().Before(quietAt) {
				aborted = true
				require.Equal(t, rollout.Draining, w.release().Phase)
				require.NoError(t, w.Do(rollout.Abort))
			}
		}}
		w.Run(settled)
		require.True(t, aborted)
		require.Zero(t, w.split("v2"), w.told())
	})
	t.Run("held up by an outage of the table", func(t *testing.T) {
		w := draining(t)
		table := w.failingTable()
		table.down = true
		w.command("a", 0, `"action": "abort"`)
		w.Run(3*time.Minute + 5*time.Second)
		table.down = false
		w.Run(settled)
		require.Zero(t, w.split("v2"), w.told())
	})
}

func TestDroppingALoadBalancerWaitsForTheAbortBeforeIt(t *testing.T) {
	const keys = "rollout: {steps: [{weight: 50, hold: 10m}]}"
	w, _, farWeight := twoRegions(t, keys)
	w.do(rollout.Start)
	w.Run(time.Minute)
	require.Equal(t, 50, farWeight())
	require.NoError(t, w.Do(rollout.Abort))
	without := w.Routes("consul: {service: web, green: {tags: [green]}, blue: {}}\n"+keys, "")
	require.ErrorContains(t, w.Apply(without), "cannot be dropped until the abort")
	w.Run(time.Minute)
	require.NoError(t, w.Apply(without))
	w.Run(settled)
	require.Equal(t, rollout.RolledBack, w.release().Phase)
	require.Zero(t, farWeight(), w.told())
}

func TestAnAbortActsOnARouteWhoseDeletionIsStuck(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.AWS.Before(func(c elbsim.Call) elbsim.Fault {
		if c.Action == "DeleteRule" {
			return elbsim.Fault{Code: "AccessDenied"}
		}
		return elbsim.Fault{}
	})
	require.NoError(t, w.Control.Delete(context.Background(), "web", false, rig.Author))
	w.Run(6 * time.Minute)
	require.InDelta(t, 50, w.split("v2"), 1)
	w.do(rollout.Abort)
	w.Run(settled)
	require.Zero(t, w.split("v2"), w.told())
}

func TestAnAbortDoesNotBuildAgainWhatADeletionHasRemoved(t *testing.T) {
	w := canary(t, "green_weight: 50")
	stuck := true
	var created []string
	w.AWS.Before(func(c elbsim.Call) elbsim.Fault {
		if strings.HasPrefix(c.Action, "Create") {
			created = append(created, c.Action)
		}
		if c.Action == "DeleteTargetGroup" && stuck {
			return elbsim.Fault{Code: "AccessDenied"}
		}
		return elbsim.Fault{}
	})
	require.NoError(t, w.Control.Delete(context.Background(), "web", false, rig.Author))
	w.Run(10 * time.Minute)
	require.NoError(t, w.Do(rollout.Abort))
	stuck = false
	w.Run(settled)
	require.Empty(t, created, w.told())
	require.NotEmpty(t, w.History(event.Deleted))
}

func TestAMessageSentBeforeAnAbortDoesNotUndoIt(t *testing.T) {
	late := func(w *world, fields string) {
		body := fmt.Sprintf(`{"route": "web", "id": "late", "at": %q, %s}`, w.Clock.Now().Format(time.RFC3339), fields)
		require.NoError(w.t, w.Inbox.Send(context.Background(), message.Outgoing{Body: []byte(body), Delay: 90 * time.Second}))
		w.Run(10 * time.Second)
	}
	for name, skew := range map[string]time.Duration{"a right clock": 0, "a slow clock": -time.Minute, "a fast clock": 3 * time.Minute} {
		t.Run("an operator's, from "+name, func(t *testing.T) {
			w := canary(t, "green_weight: 10")
			late(w, `"action": "weight", "green_weight": 100`)
			laptop, wrong := *w.Control, clock.NewFake()
			wrong.Advance(w.Clock.Now().Sub(wrong.Now()) + skew)
			laptop.Clock = wrong
			_, err := laptop.Command(context.Background(), "web", "", rollout.Command{Action: rollout.Abort, By: rig.Operator})
			require.NoError(t, err)
			w.Run(settled)
			require.Zero(t, w.weight(), w.told())
		})
	}
	t.Run("a check's", func(t *testing.T) {
		w := canary(t, "rollout: {steps: [{weight: 50, hold: 10m}], checks: [{type: alarm, names: [errors]}]}")
		w.AWS.SetAlarm(elbsim.Alarm{Name: "errors", State: "OK"})
		w.do(rollout.Start)
		w.Run(time.Minute)
		late(w, `"action": "weight", "green_weight": 100`)
		w.AWS.SetAlarm(elbsim.Alarm{Name: "errors", State: "ALARM"})
		w.reach(1, rollout.RolledBack)
		w.Run(settled)
		require.Zero(t, w.weight(), w.told())
	})
	t.Run("nor after an older abort has arrived", func(t *testing.T) {
		w := canary(t, "rollout: {steps: [{weight: 50, hold: 10m}], checks: [{type: alarm, names: [errors]}]}")
		w.AWS.SetAlarm(elbsim.Alarm{Name: "errors", State: "OK"})
		w.do(rollout.Start)
		w.Run(time.Minute)
		late(w, `"action": "abort"`)
		late(w, `"action": "weight", "green_weight": 100`)
		w.AWS.SetAlarm(elbsim.Alarm{Name: "errors", State: "ALARM"})
		w.reach(1, rollout.RolledBack)
		w.Run(settled)
		require.Zero(t, w.weight(), w.told())
	})
}

func TestARepeatedAbortStillEndsTheStuckAlert(t *testing.T) {
	w := fleet(t, 2, "rollout: {auto: true, steps: [{weight: 100}]}")
	w.Start("v2", 2)
	w.reach(1, rollout.Promoted)
	w.Drop(w.blue...)
	w.Run(settled)
	w.do(rollout.Abort)
	require.NotEmpty(t, w.History(event.Stuck))
	w.Start("v1", 2)
	w.do(rollout.Abort)
	w.reach(1, rollout.RolledBack)
	w.Run(settled)
	require.NotEmpty(t, w.History(event.Recovered), w.told())
}

func TestSuspendingAStuckRouteIsNoRecovery(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.AWS.Before(outage)
	w.Run(20 * time.Minute)
	require.NotEmpty(t, w.History(event.Stuck))
	w.do(rollout.Suspend)
	require.NotContains(t, w.told(event.Recovered), "no longer stuck")
}
