package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/reconcile"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// command sends an inbox message with an ID, written some time ago.
func (w *world) command(id string, ago time.Duration, fields string) {
	w.Send(fmt.Sprintf(`{"route": "web", "id": %q, "at": %q, %s}`, id, w.Clock.Now().Add(-ago).Format(time.RFC3339), fields))
	w.Run(time.Second)
}

func TestCallsDoNotGrowWithInstances(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Scheduled = false
	w.AWS.ResetCalls()
	w.Start("v2", 250)
	w.Run(time.Minute)
	var batches []int
	for _, call := range w.AWS.Writes() {
		batches = append(batches, call.Targets)
	}
	require.Equal(t, []int{100, 100, 50}, batches)

	w.AWS.ResetCalls()
	w.Hook("web")
	w.Drain()
	require.Len(t, w.AWS.Calls(elbsim.ELB), 3)
	w.AWS.ResetCalls()
	w.Start("v2", 1)
	w.Drain()
	require.Len(t, w.AWS.Calls(elbsim.ELB), 5)
	require.Len(t, w.greenGroup().Addrs(), 255)
}

func TestTheScheduleAloneDoesTheJob(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Watching = false
	added := w.Start("v2", 1)
	w.Run(time.Minute)
	require.Contains(t, w.greenGroup().Addrs(), added[0].Target())
}

func TestFollowUpsAloneFinishAWaitAndDoNotMultiply(t *testing.T) {
	w := newWorld(t)
	w.Scheduled = false
	w.blueARN, _ = w.AddBlue(2)
	w.Start("v2", 2)
	w.apply("green_weight: 50")
	w.Run(16 * time.Second)
	require.Equal(t, 50, w.weight())

	w.AWS.SetInitial(w.Start("v2", 1)[0].Target(), time.Hour)
	w.Drain()
	w.Hook("web")
	w.Drain()
	require.Equal(t, 1, w.Inbox.Len(), "one follow-up is pending, however many passes wait")
	w.AWS.ResetCalls()
	w.Run(10 * time.Minute)
	require.InDelta(t, 3*60, len(w.AWS.Calls(elbsim.ELB)), 3, "a light pass every ten seconds")
}

func TestARepeatedMessageActsOnceAndAnOlderOneUndoesNothing(t *testing.T) {
	w := canary(t, "")
	w.command("a", 0, `"action": "weight", "green_weight": 25`)
	require.Equal(t, 25, w.weight())
	w.command("b", 0, `"action": "weight", "green_weight": 60`)
	w.command("a", 0, `"action": "weight", "green_weight": 25`)
	w.command("c", time.Minute, `"action": "weight", "green_weight": 5`)
	require.Equal(t, 60, w.weight())
	w.command("d", -24*time.Hour, `"action": "weight", "green_weight": 70`)
	w.command("e", 0, `"action": "weight", "green_weight": 80`)
	require.Equal(t, 80, w.weight(), "a time in the future outranks nothing")
	require.Zero(t, w.DeadLetters.Len())
	require.Equal(t, "inbox message e", w.History(event.Command)[3].By)
}

func TestALateMessageReachesNoLaterReleaseOrStep(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	w.apply(byVersion + "rollout: {auto: true, steps: [{weight: 10, approve: true}, {weight: 50, approve: true}]}")
	w.warm().Start("v2", 2)
	w.reach(1, rollout.Approval)
	w.command("old-promote", time.Minute, `"action": "promote"`)
	w.Run(10 * time.Second)
	require.Equal(t, 10, w.weight())
	w.command("first", 0, `"action": "approve"`)
	w.command("second", 5*time.Second, `"action": "approve"`)
	w.Run(time.Minute)
	require.Equal(t, 50, w.weight())
}

func TestBadMessagesAreKeptAndHoldUpNoOther(t *testing.T) {
	var log bytes.Buffer
	w := newWorld(t, rig.Options{Log: &log})
	w.blueARN, _ = w.AddBlue(2)
	w.Start("v2", 2)
	w.apply("")
	w.warm()
	bad := []string{`not json`, `{"route": "nothing", "action": "sync"}`, `{"route": "web", "action": "weight", "green_weight": 101}`, `{"route": "web", "action": "approve"}`}
	for _, body := range bad {
		w.Send(body)
	}
	w.Send(`{"route": "web", "action": "weight", "green_weight": 25}`)
	w.Drain()
	require.Equal(t, 25, w.weight())
	for _, body := range bad {
		kept, _ := w.DeadLetters.Receive()
		require.Equal(t, body, string(kept.Body))
	}
	require.Equal(t, len(bad), strings.Count(log.String(), `"level":"ERROR"`), "each is logged once")
	require.Contains(t, log.String(), "the stack has no such route")
}

// hooked runs a function before each read of a load balancer.
type hooked struct {
	reconcile.Clouds
	lb.Session
	beforeRead func()
}

func (h hooked) Open(r route.Route, b route.LoadBalancer, owner lb.Owner, memo lb.Memo) lb.Session {
	h.Session = h.Clouds.Open(r, b, owner, memo)
	return h
}

func (h hooked) Read(ctx context.Context, req lb.Request) (lb.View, error) {
	h.beforeRead()
	return h.Session.Read(ctx, req)
}

func TestAnAbortThatArrivesDuringAPassStopsItsRaise(t *testing.T) {
	w := canary(t, "")
	aborted := false
	w.Reconciler.Clouds = hooked{Clouds: w.Reconciler.Clouds, beforeRead: func() {
		if !aborted {
			aborted = true
			require.NoError(t, w.Do(rollout.Abort))
		}
	}}
	w.AWS.ResetCalls()
	w.do(rollout.SetWeight, 100)
	require.Empty(t, w.AWS.Writes())
}

func TestAPassThatStallsEndsBeforeItsFunctionDoes(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Consul.SetFault(consulsim.Stall)
	w.Drop(w.green...)
	w.Start("v2", 4)
	w.AWS.ResetCalls()
	// The pass gets all but ten seconds of the function's time, which here is next to none.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second+50*time.Millisecond)
	defer cancel()
	require.True(t, rig.Deliver(ctx, w.Work, w.WorkFunc.Handle))
	require.NoError(t, ctx.Err())
	require.Empty(t, w.AWS.Writes())
	require.False(t, w.Web().State.Report.Converged, "the pass was recorded")

	w.Consul.SetFault(consulsim.None)
	w.Run(settled)
	require.NotContains(t, w.greenGroup().Addrs(), w.green[0].Target())
	w.lossless()
}

// flaky fails its first deliveries.
type flaky struct {
	failures  int
	delivered []event.Kind
}

func (f *flaky) Send(_ context.Context, _ []route.Notify, _ string, e event.Event) error {
	if f.failures--; f.failures >= 0 {
		return errors.New("no answer")
	}
	f.delivered = append(f.delivered, e.Kind)
	return nil
}

func TestAFailingNotificationDelaysNoTrafficAndIsRetriedInOrder(t *testing.T) {
	w := canary(t, "rollout: {"+threeSteps+"}")
	sender := &flaky{failures: 3}
	w.WorkFunc.Sender = sender
	w.do(rollout.Start)
	require.Equal(t, 25, w.weight())
	w.do(rollout.Abort)
	require.Equal(t, 0, w.weight())
	require.Empty(t, sender.delivered)
	w.Run(6 * time.Minute)
	require.Equal(t, []event.Kind{event.Started, event.Stepped, event.Rollback}, sender.delivered)
}

func TestAFloodOfWakesIsMergedAndLosesNoChange(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Scheduled = false
	w.AWS.ResetCalls()
	for range 120 {
		for range 50 {
			require.Equal(t, 202, w.Hook("web"))
			require.Less(t, w.Work.Len(), 25)
		}
		w.Run(time.Second)
	}
	require.Less(t, len(w.AWS.Calls(elbsim.ELB)), 5*130, "the budget, and its credit")
	added := w.Start("v2", 1)
	w.Run(10 * time.Second)
	require.Contains(t, w.greenGroup().Addrs(), added[0].Target())
	for range 50 {
		w.Hook("web")
	}
	w.do(rollout.Abort)
	require.Equal(t, 0, w.weight(), "a command is never put off")
}
