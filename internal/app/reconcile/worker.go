package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/core/event"
	"canarysync/internal/core/plan"
)

// Queue takes messages.
type Queue interface {
	Send(ctx context.Context, messages ...message.Outgoing) error
}

// Worker answers a stack's wakes with passes, and stores what they return.
type Worker struct {
	Reconciler  *Reconciler
	Records     record.Records
	Work, Inbox Queue
	Stack       string
}

// Outcome is what became of a wake.
type Outcome struct {
	// Skipped says why no pass was run, or is empty.
	Skipped string
	Result
	// Events are those that the pass added.
	Events []event.Event
}

// recordTime is kept back from the caller's deadline, to store what the pass did.
const recordTime = 10 * time.Second

// Wake runs a pass unless an earlier one covers the wake, which was queued at sent. A pass that fails
// or has to wait is no error: it is recorded, and asks for a follow-up. The error is for records or
// messages that could not be read or written, and the schedule makes up for those too.
func (w *Worker) Wake(ctx context.Context, wake message.Work, sent time.Time) (Outcome, error) {
	var outcome Outcome
	err := ErrSuperseded
	for try := 0; try < 3 && errors.Is(err, ErrSuperseded); try++ {
		outcome, err = w.wake(ctx, wake, sent)
	}
	if errors.Is(err, ErrSuperseded) {
		return Outcome{Skipped: "newer commands keep arriving, each with a wake of its own"}, nil
	}
	return outcome, err
}

func (w *Worker) wake(ctx context.Context, wake message.Work, sent time.Time) (Outcome, error) {
	intent, state, err := w.load(ctx, wake.Route)
	if errors.Is(err, record.ErrNotFound) {
		if err = nil; state.Rev != 0 {
			err = w.Records.DeleteState(ctx, state)
		}
		return Outcome{Skipped: "the route has been deleted"}, err
	}
	if err != nil {
		return Outcome{}, err
	}
	now, news := w.Reconciler.Clock.Now(), state.IntentRev != intent.Rev
	switch {
	case news:
	case covered(state, wake, sent):
		return Outcome{Skipped: "an earlier pass covers it"}, nil
	case flooded(state, wake, now):
		return Outcome{Skipped: "the route is woken too often, so a follow-up covers it"}, w.postpone(ctx, state, now)
	}
	state.PacedUntil = paced(state, now)

	passCtx := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		passCtx, cancel = context.WithDeadline(ctx, deadline.Add(-recordTime))
		defer cancel()
	}
	j := &journal{Worker: w, intent: intent, abortKept: state.Rollout.Abort != nil}
	result, err := w.Reconciler.Pass(passCtx, Job{Intent: intent, State: state, Stack: w.Stack, Sweep: wake.Sweep, Journal: j, Peers: w.Records})
	outcome := Outcome{Result: result, Events: result.State.Outbox[max(len(result.State.Outbox)-int(result.State.Events-state.Events), 0):]}
	switch {
	case errors.Is(err, ErrSuperseded):
		return outcome, errors.Join(err, j.Checkpoint(ctx, &result.State))
	case err != nil:
		return outcome, err
	case result.Gone:
		return outcome, w.forget(ctx, intent, result.State)
	}
	return outcome, errors.Join(w.record(ctx, j, result.State, wake), w.wakePeers(ctx, state.Rollout, result))
}

func (w *Worker) load(ctx context.Context, name string) (record.Intent, record.State, error) {
	var state record.State
	stateErr := make(chan error, 1)
	go func() {
		var err error
		state, err = w.Records.State(ctx, name)
		stateErr <- err
	}()
	intent, err := w.Records.Intent(ctx, name)
	if err := <-stateErr; err != nil {
		return intent, record.State{}, err
	}
	if err != nil {
		return intent, state, err
	}
	return intent, state.For(intent), nil
}

// record asks for a follow-up if one is due, stores the state, and then hands over its events.
func (w *Worker) record(ctx context.Context, j *journal, state record.State, wake message.Work) error {
	intent, now := j.intent, w.Reconciler.Clock.Now()
	delay, due := followUp(intent, state, wake, now)
	wait, forCheck := checkFollowUp(state, now)
	var sendErr error
	if forCheck = forCheck && (!due || wait <= delay); forCheck {
		state.FollowUpAt = now.Add(wait)
	} else if due {
		sendErr = w.follow(ctx, &state, wake.Chain+1, now, delay)
	}
	err := j.Checkpoint(ctx, &state)
	// A check's chain has no last link, so it is only continued once the record keeps others from starting beside it.
	switch {
	case forCheck && err == nil:
		sendErr = w.follow(ctx, &state, 1, now, wait)
	case forCheck && due:
		sendErr = w.follow(ctx, &state, wake.Chain+1, now, delay)
	}
	if err != nil || len(state.Outbox) == 0 {
		return errors.Join(sendErr, err)
	}
	if err := w.publish(ctx, intent, state.Outbox); err != nil {
		return errors.Join(sendErr, err)
	}
	state.Outbox = nil
	return errors.Join(sendErr, w.Records.SaveState(ctx, &state))
}

func (w *Worker) follow(ctx context.Context, state *record.State, chain int, now time.Time, delay time.Duration) error {
	if err := w.Inbox.Send(ctx, message.Work{Route: state.Name, Chain: chain, Cause: "follow-up"}.Later(delay)); err != nil {
		return fmt.Errorf("its follow-up could not be queued: %w", err)
	}
	state.FollowUpAt = now.Add(delay)
	return nil
}

// postpone makes sure that a follow-up is pending, in place of a pass now.
func (w *Worker) postpone(ctx context.Context, state record.State, now time.Time) error {
	if state.FollowUpAt.After(now) {
		return nil
	}
	if err := w.follow(ctx, &state, 1, now, followUpDelays[0]); err != nil {
		return err
	}
	return w.Records.SaveState(ctx, &state)
}

// publish writes events to the history and queues their notifications. Both can be repeated.
func (w *Worker) publish(ctx context.Context, intent record.Intent, events []event.Event) error {
	var messages []message.Outgoing
	var historyErr error
	for _, e := range events {
		if historyErr == nil {
			historyErr = w.Records.AddHistory(ctx, e)
		}
		if !e.Kind.Notifies() {
			continue
		}
		for _, destination := range message.Destinations(intent.Route.Notify, e.Kind) {
			messages = append(messages, message.Work{Route: e.Route, Notify: &message.Notification{Destination: destination, Event: e}}.Message())
		}
	}
	if err := errors.Join(historyErr, w.Work.Send(ctx, messages...)); err != nil {
		return fmt.Errorf("its events are kept for the next pass: %w", err)
	}
	return nil
}

// forget removes a deleted route's records. Its history stays until it expires.
func (w *Worker) forget(ctx context.Context, intent record.Intent, state record.State) error {
	p := pass{Reconciler: w.Reconciler, job: Job{Stack: w.Stack}, route: intent.Route, state: state}
	summary := "the route was deleted"
	if intent.Leave == plan.Keep {
		summary += " with --keep, so its load balancers go on serving as they are"
	}
	p.tell(event.Event{Kind: event.Deleted, By: intent.LeaveBy, Reason: intent.LeaveReason, Summary: summary})
	if err := w.publish(ctx, intent, p.state.Outbox); err != nil {
		return err
	}
	// The intent goes last, since the schedule wakes only routes that have one.
	if err := w.Records.DeleteState(ctx, state); err != nil {
		return err
	}
	return w.Records.DeleteIntent(ctx, intent)
}
