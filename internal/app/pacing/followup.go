package pacing

import (
	"time"

	"canarysync/internal/app/record"
	"canarysync/internal/core/rollout"
)

const (
	// Period is the schedule's. What is due later than this is left to the schedule.
	Period = time.Minute
	// What a pass has to wait for is looked at again after firstRetry, and then every nextRetry.
	firstRetry = 5 * time.Second
	nextRetry  = 10 * time.Second
)

// FollowUp says how long after a pass the route is due another, and reports false if the schedule will do, or a
// follow-up that is pending. again is true where the pass was itself a follow-up that changed nothing.
func FollowUp(intent record.Intent, state record.State, again bool, now time.Time) (time.Duration, bool) {
	wait, retry := Period, firstRetry
	if again {
		retry = nextRetry
	}
	soonest := func(t time.Time) {
		if t.After(now) {
			wait = min(wait, t.Sub(now))
		}
	}
	eager := state.Rollout.GoingBack() || !inTroubleFor(eagerFor, state, now)
	for _, n := range state.Report.AllNotices() {
		if soonest(n.Until); n.Until.IsZero() && eager && n.WorthAnotherLook() {
			soonest(now.Add(retry))
		}
	}
	if r := state.Rollout.Release; r.Active() && r.StoppedAt.IsZero() && intent.Route.Rollout != nil {
		holdEnds, deadline := r.Timers(*intent.Route.Rollout, now)
		soonest(holdEnds)
		soonest(deadline)
		if r.Phase == rollout.Holding && !holdEnds.After(now) && now.Sub(holdEnds) < Period {
			soonest(now.Add(retry)) // its evidence is due
		}
	}
	if r := state.Rollout.Release; r.UnderJudgement() && !state.Rollout.Suspended && !r.Ledger.Next().IsZero() {
		// A check that could not be read at its time is tried less and less often.
		soonest(now.Add(max(r.Ledger.Next().Sub(now).Abs(), time.Second)))
	}
	// A follow-up may come a moment early, and is then itself the pending one.
	pendingIn := state.FollowUpAt.Sub(now)
	pending := pendingIn > time.Second && pendingIn <= wait+time.Second
	return WholeSeconds(wait), wait < Period && !pending
}

// WholeSeconds rounds up, since SQS counts those, and a wake just before its time would be wasted.
func WholeSeconds(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }
