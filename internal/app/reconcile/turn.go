package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/app/pacing"
	"canarysync/internal/app/record"
	"canarysync/internal/core/budget"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
)

const (
	// patience is how far ahead a wake may book its turn. It is less than the schedule's period, which leaves the
	// schedule room for the routes that have waited longest.
	patience = 30 * time.Second
	// raceDelay is when a wake that has lost every race for the budget comes again.
	raceDelay = 2 * time.Second
	// maxChain ends a chain of wakes that the table knows nothing of, since others may start beside it.
	maxChain = 6
)

// covered reports whether a finished pass began after a wake was due, and so saw all that the wake could be about.
func covered(state record.State, wake message.Work, sent time.Time) bool {
	if wake.Sweep {
		return state.SweptAt.After(cmp.Or(wake.Due, sent))
	}
	return state.PassedAt.After(cmp.Or(wake.Due, sent))
}

// turn is a wake's request for a pass.
type turn struct {
	*Worker
	intent record.Intent
	state  record.State
	wake   message.Work
	// credit is the calls that were booked for it before.
	credit int
}

// take says why the wake does not run now, or is empty. A budget that cannot be read or written stops no pass.
func (t *turn) take(ctx context.Context) (skipped string, err error) {
	t.weigh(ctx)
	// A check of health may be what finds the next failover.
	if t.wake.Priority < budget.Targets && t.wake.Priority != budget.Watch && t.Budget.AbortsQueue(ctx) {
		return "aborts and failovers are queueing, so it is left to the schedule", nil
	}
	if t.wake.Booked > 0 {
		return "", nil
	}
	now := t.Reconciler.Clock.Now()
	if t.wake.Priority == budget.Targets {
		if _, booked, err := t.book(ctx, now); booked || err != nil && !errors.Is(err, record.ErrConflict) {
			return "", err
		}
		if t.glance(ctx); t.wake.Priority == budget.Sweep {
			return "the budget has no room now, and nothing has changed in Consul", nil
		}
	}
	return t.queue(ctx, now)
}

// weigh gives the wake the priority and the depth that the route's records call for.
func (t *turn) weigh(ctx context.Context) {
	def, now := t.intent.Route, t.Reconciler.Clock.Now()
	need := pacing.NeedOf(t.intent, t.state, now)
	if need.Priority != budget.Urgent && (def.Group() != "" || len(def.Leaders()) > 0) {
		ctx, cancel := context.WithTimeout(ctx, fleetTimeout)
		defer cancel()
		if t.state.Rollout.MustFollow(def, t.Records.Fleet(ctx, def, now)) {
			need.Priority = budget.Urgent
		}
	}
	t.wake.Sweep = t.wake.Sweep || need.Full && t.state.IntentRev != t.intent.Rev
	switch {
	case need.Priority == budget.Urgent && t.wake.Priority != budget.Urgent:
		t.wake.Booked = 0
	case t.wake.Booked < t.calls():
		// Its turn, if it has one, was booked before the route got a command or an apply, and is too small now.
		t.credit, t.wake.Booked = t.wake.Booked, 0
	}
	if t.wake.Booked == 0 {
		t.wake.Priority = min(max(t.wake.Priority, need.Priority, budget.Converge), budget.Urgent)
	}
}

func (t *turn) calls() int {
	return pacing.Need{Priority: t.wake.Priority, Full: t.wake.Sweep}.Calls(t.intent, t.state)
}

// glance reads Consul alone, to tell a wake for nothing, and one for a side that has died, from the rest.
func (t *turn) glance(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, consulTimeout)
	defer cancel()
	def, s := t.intent.Route, t.state
	answers, key := askConsul(ctx, t.Reconciler.Consul, catalog.ReadsOf(def))
	if catalog.Digest(answers, key) == s.ConsulDigest {
		t.wake.Priority = pacing.NeedOf(t.intent, s, t.Reconciler.Clock.Now()).Priority
		return
	}
	sides := catalog.Resolve(def, catalog.AllDatacenters(def), answers, s.Rollout.Lineup(def).Versions)
	for _, side := range lb.Sides {
		pool := sides.Of(side)
		died := pool.Fed && pool.WhyUnknown == "" && !slices.ContainsFunc(pool.Candidates, func(c catalog.Candidate) bool { return c.Standing == catalog.Eligible })
		if died && def.HasBlue() && s.Report.Serves(side) {
			t.wake.Priority = budget.Urgent
		}
	}
}

func (t *turn) book(ctx context.Context, latest time.Time) (time.Time, bool, error) {
	calls := t.calls()
	begins, booked, err := t.Budget.Book(ctx, budget.Booking{Priority: t.wake.Priority, Calls: calls - t.credit, Latest: latest})
	if booked {
		t.wake.Booked = calls
	}
	return begins, booked, err
}

// queue books the first turn that there is, and has the wake come again then.
func (t *turn) queue(ctx context.Context, now time.Time) (skipped string, err error) {
	latest := now.Add(patience)
	if t.wake.Priority >= budget.Targets {
		latest = now.Add(pacing.Period)
	}
	if t.state.TurnAt.After(now.Add(time.Second)) && t.state.TurnAt.Before(latest) {
		latest = t.state.TurnAt.Add(-time.Second)
	}
	begins, booked, err := t.book(ctx, latest)
	switch wait := begins.Sub(t.Reconciler.Clock.Now()); {
	case errors.Is(err, record.ErrConflict) && t.wake.Priority >= budget.Release && t.wake.Chain < maxChain:
		t.wake.Chain++
		return "others are booking their turns, so it comes again", t.Inbox.Send(ctx, t.wake.Later(raceDelay))
	case err != nil && (!errors.Is(err, record.ErrConflict) || t.wake.Priority == budget.Urgent):
		return "", err
	case !booked:
		return "the budget has no room soon, so it is left to its earlier turn or to the schedule", nil
	case wait <= 0:
		return "", nil
	default:
		return t.postpone(ctx, now, wait)
	}
}

func (t *turn) postpone(ctx context.Context, due time.Time, wait time.Duration) (skipped string, err error) {
	t.wake.Due, wait = due, pacing.WholeSeconds(wait)
	if err := t.Inbox.Send(ctx, t.wake.Later(wait)); err != nil {
		return "", fmt.Errorf("it could not wait for its turn in the budget, so it runs now: %w", err)
	}
	t.state.TurnAt = t.Reconciler.Clock.Now().Add(wait)
	return "it waits for its turn in the budget", t.Records.SaveState(ctx, &t.state)
}
