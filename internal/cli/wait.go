package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/core/plan"
)

const (
	// Polls start fast, for what one pass settles, and slow down for a long wait.
	firstPoll   = 250 * time.Millisecond
	slowestPoll = 2 * time.Second
	// maxMisses is how many reads in a row may fail before a wait does.
	maxMisses = 5
)

// wait follows one route of a stack.
type wait struct {
	stack *Stack
	route string
	// rev is the intent's revision that a pass must have read before check is asked.
	rev int64
	// since is when the command began to wait, and limit for how long it may.
	since time.Time
	limit time.Duration
	check check
}

// check returns a wait's outcome, or else what is being waited for. Without an outcome, detail is
// what to say if time runs out.
type check func(control.Route) (end outcome, detail string, waiting []step)

// await polls until check has an outcome, the route is gone or time is up.
func (a *app) await(ctx context.Context, w wait) result {
	p, last := a.progress(w.route), result{Route: w.route}
	for pause, misses := firstPoll, 0; ; pause = min(2*pause, slowestPoll) {
		r, err := w.stack.Control.Route(ctx, w.route)
		if misses++; err == nil {
			misses = 0
		}
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, control.ErrUnknownRoute):
			return result{Route: w.route, Outcome: deleted}
		case misses == maxMisses:
			return result{Route: w.route, Outcome: failed, Detail: fmt.Sprintf("the stack carries on, but cannot be followed: %v", err)}
		case err != nil:
			p.show(step{text: fmt.Sprintf("trying again: %v", err)})
		case r.State.IntentRev < w.rev:
			p.show(step{text: "waiting for the stack's next pass"})
		default:
			var waiting []step
			last.Report = &r.State.Report
			if last.Outcome, last.Detail, waiting = w.check(r); last.Outcome != "" {
				return last
			}
			p.show(waiting...)
		}
		left := w.since.Add(w.limit).Sub(a.Clock.Now())
		if left <= 0 {
			return w.expired(last)
		}
		if a.Clock.Sleep(ctx, min(pause, left)) != nil {
			return result{Route: w.route, Outcome: interrupted, Detail: w.carriesOn()}
		}
	}
}

func (w wait) carriesOn() string {
	return fmt.Sprintf("the stack carries on; follow it with `canarysync status %s --watch`", w.route)
}

func (w wait) expired(last result) result {
	last.Outcome = timedOut
	switch {
	case last.Report == nil:
		last.Detail = fmt.Sprintf("no pass has taken the change in after %s; it is stored, and `canarysync doctor` can say why none runs", span(w.limit))
	case last.Detail != "":
		last.Detail = fmt.Sprintf("after %s, %s; %s", span(w.limit), last.Detail, w.carriesOn())
	default:
		last.Detail = fmt.Sprintf("still waiting after %s; %s", span(w.limit), w.carriesOn())
	}
	return last
}

// awaitKept is await for a command whose route is meant to stay.
func (a *app) awaitKept(ctx context.Context, w wait) result {
	r := a.await(ctx, w)
	if r.Outcome == deleted {
		r.Outcome, r.Detail = failed, fmt.Sprintf("the route was deleted meanwhile; `canarysync history %s` says by whom", w.route)
	}
	return r
}

// settled is the check that waits until a route has converged, or waiting cannot help.
func settled(r control.Route) (outcome, string, []step) {
	if report := r.State.Report; mayClear(report) || r.Intent.Leave != plan.Stay && report.Converged {
		return "", "", holds(report.AllNotices())
	}
	return verdict(r.State.Report), "", nil
}
