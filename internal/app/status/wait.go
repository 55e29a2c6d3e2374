package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/clock"
	"canarysync/internal/core/words"
)

const (
	// Polls start fast, for what one pass settles, and slow down for a long wait.
	firstPoll   = 250 * time.Millisecond
	slowestPoll = 2 * time.Second
	// refreshEvery is the least time between two passes that one wait asks for.
	refreshEvery = 5 * time.Second
	// lateAfter is how long past its time a follow-up is taken to be waiting for the budget.
	lateAfter = 10 * time.Second
	// MaxMisses is how many reads in a row may fail before a wait does.
	MaxMisses = 5
)

// Check answers from a route's records.
type Check func(context.Context, control.Route) Answer

// When makes a Check of a function that needs nothing but the records.
func When(answer func(control.Route) Answer) Check {
	return func(_ context.Context, r control.Route) Answer { return answer(r) }
}

// Waiter follows one route of a stack.
type Waiter struct {
	Control *control.Control
	Clock   clock.Clock
	Route   string
	// Rev is the intent's revision that a pass must have read before the check is asked.
	Rev int64
	// passAfter stands in for Rev where no pass could be asked for: one must have begun after it.
	passAfter time.Time
	// Since is when the command began to wait, and Limit for how long it may.
	Since time.Time
	Limit time.Duration
	// Progress is told after each poll what is being waited for.
	Progress func(...Step)
}

// Refresh makes the waiter answer only from a pass that begins after this call. r is the route as just read.
// An error says that no pass could be asked for, as with read-only rights. It then waits for the schedule's.
func (w *Waiter) Refresh(ctx context.Context, r control.Route) error {
	rev, err := w.Control.Refresh(ctx, w.Route)
	// With a revision, only the wake failed.
	if w.Rev = max(rev, r.Intent.Rev); rev == 0 {
		w.passAfter = slices.MaxFunc([]time.Time{w.Clock.Now(), r.State.PassedAt}, time.Time.Compare)
	}
	return err
}

// Await polls until the check has an outcome or time is up. The route is meant to stay.
func (w Waiter) Await(ctx context.Context, check Check) Result {
	r := w.poll(ctx, check)
	if r.Outcome == Deleted {
		r.Outcome, r.Detail = Failed, fmt.Sprintf("the route was deleted meanwhile; `canarysync history %s` says by whom", w.Route)
	}
	return r
}

// AwaitGone polls until the route is gone, it cannot go, or time is up.
func (w Waiter) AwaitGone(ctx context.Context) Result { return w.poll(ctx, When(Leaving)) }

func (w Waiter) poll(ctx context.Context, check Check) Result {
	last, refreshed := Result{Route: w.Route}, w.Clock.Now()
	for pause, misses := firstPoll, 0; ; pause = min(2*pause, slowestPoll) {
		r, err := w.Control.Route(ctx, w.Route)
		if misses++; err == nil {
			misses = 0
		}
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, control.ErrUnknownRoute):
			return Result{Route: w.Route, Outcome: Deleted}
		case misses == MaxMisses:
			return Result{Route: w.Route, Outcome: Failed, Detail: fmt.Sprintf("the stack carries on, but cannot be followed: %v", err)}
		case err != nil:
			w.Progress(Step{Text: fmt.Sprintf("trying again: %v", err)})
		case r.State.IntentRev < w.Rev, !r.State.PassedAt.After(w.passAfter), r.Commanded():
			w.Progress(Step{Text: "waiting for the stack's next pass"})
		default:
			a := check(ctx, r)
			if last.Outcome, last.Detail, last.Report = a.Outcome, a.Detail, new(ReportOf(r.Intent.Route, r.State)); a.Outcome != "" {
				return last
			}
			if due := r.State.FollowUpAt; due.After(r.State.PassedAt) && w.Clock.Now().Sub(due) > lateAfter {
				a.Waiting = append(a.Waiting, Step{Text: "its next pass is late; routes take turns within the stack's DescribeRate"})
			}
			w.Progress(a.Waiting...)
			if now := w.Clock.Now(); !a.RefreshAt.IsZero() && !now.Before(a.RefreshAt) && now.Sub(refreshed) >= refreshEvery {
				_, _ = w.Control.Refresh(ctx, w.Route) // it is asked for again, and the schedule comes in any case
				refreshed = now
			}
		}
		left := w.Since.Add(w.Limit).Sub(w.Clock.Now())
		if left <= 0 {
			return w.expired(last)
		}
		if w.Clock.Sleep(ctx, min(pause, left)) != nil {
			return Result{Route: w.Route, Outcome: Interrupted, Detail: w.carriesOn()}
		}
	}
}

func (w Waiter) carriesOn() string {
	return fmt.Sprintf("the stack carries on; follow it with `canarysync status %s --watch`", w.Route)
}

func (w Waiter) expired(last Result) Result {
	last.Outcome = TimedOut
	switch {
	case last.Report == nil:
		last.Detail = fmt.Sprintf("no pass has run in %s; any change is stored. Many changes at once wait their turns within DescribeRate, and otherwise `canarysync doctor` can say why none runs", words.Span(w.Limit))
	case last.Detail != "":
		last.Detail = fmt.Sprintf("after %s, %s; %s", words.Span(w.Limit), last.Detail, w.carriesOn())
	default:
		last.Detail = fmt.Sprintf("still waiting after %s; %s", words.Span(w.Limit), w.carriesOn())
	}
	return last
}
