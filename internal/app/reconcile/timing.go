package reconcile

import (
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/core/rollout"
)

// followUpDelays has one entry for each link of a chain, which lasts until the schedule's next turn.
var followUpDelays = []time.Duration{5 * time.Second, 10 * time.Second, 10 * time.Second, 10 * time.Second, 15 * time.Second, 20 * time.Second}

const (
	// sweepEvery is the schedule's period. A timer further off than this is left to the schedule.
	sweepEvery = time.Minute
	// eagerFor is how long a route in trouble gets follow-ups. After that they would only spend the
	// account's API rate.
	eagerFor = 5 * time.Minute

	// A route may have paceBurst passes at once, and then one every pace, so that one service's
	// churn cannot use up the describe rate that all routes share.
	pace      = 2 * time.Second
	paceBurst = 30
)

// covered reports whether a finished pass began after a wake was queued, and so saw all that the wake
// could be about.
func covered(state record.State, wake message.Work, sent time.Time) bool {
	if wake.Sweep {
		return state.SweptAt.After(sent)
	}
	return state.PassedAt.After(sent)
}

// flooded reports whether a wake should give way to a follow-up. A follow-up or a full sweep never does.
func flooded(state record.State, wake message.Work, now time.Time) bool {
	return !wake.Sweep && wake.Chain == 0 && state.PacedUntil.Sub(now) > paceBurst*pace
}

func paced(state record.State, now time.Time) time.Time {
	return now.Add(min(max(state.PacedUntil.Sub(now), 0), paceBurst*pace) + pace)
}

// checkFollowUp keeps a check that is read every few seconds going, for as long as its release runs. So each is the
// first of a chain. A check that could not be read at its time is tried less and less often, and then left to the schedule.
func checkFollowUp(state record.State, now time.Time) (time.Duration, bool) {
	r := state.Rollout.Release
	if !r.UnderJudgement() || state.Rollout.Suspended || r.Ledger.Next().IsZero() {
		return 0, false
	}
	until := r.Ledger.Next().Sub(now)
	wait := max(wholeSeconds(until.Abs()), time.Second)
	pending := state.FollowUpAt.Sub(now) > time.Second && state.FollowUpAt.Sub(now) <= wait+time.Second
	return wait, until > -sweepEvery && !pending
}

// wholeSeconds rounds up, since SQS counts those, and a wake just before its timer would be wasted.
func wholeSeconds(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }

// followUp says whether the route should be looked at again before the schedule does, and when.
func followUp(intent record.Intent, state record.State, wake message.Work, now time.Time) (time.Duration, bool) {
	// A follow-up may come a moment early, and is then itself the pending one.
	pending := state.FollowUpAt.After(now) && (wake.Chain == 0 || state.FollowUpAt.Sub(now) > time.Second)
	// An abort or a failover that has yet to land does not wait for a follow-up that is far off.
	goingBack := state.Rollout.GoingBack()
	pending = pending && (!goingBack || state.FollowUpAt.Sub(now) <= followUpDelays[0])
	if pending || wake.Chain < 0 || wake.Chain >= len(followUpDelays) {
		return 0, false
	}
	eager := goingBack || state.TroubleSince.IsZero() || now.Sub(state.TroubleSince) < eagerFor
	next := now.Add(sweepEvery)
	soonest := func(t time.Time) {
		if t.After(now) && t.Before(next) {
			next = t
		}
	}
	delay := followUpDelays[wake.Chain]
	for _, n := range state.Report.AllNotices() {
		switch {
		case !n.Until.IsZero():
			soonest(n.Until)
		case eager && n.WorthAnotherLook():
			soonest(now.Add(delay))
		}
	}
	if r := state.Rollout.Release; r.Active() && r.StoppedAt.IsZero() && intent.Route.Rollout != nil {
		holdEnds, deadline := r.Timers(*intent.Route.Rollout, now)
		soonest(holdEnds)
		soonest(deadline)
		if r.Phase == rollout.Holding && !holdEnds.After(now) && now.Sub(holdEnds) < sweepEvery {
			soonest(now.Add(delay))
		}
	}
	wait := next.Sub(now)
	return min(wholeSeconds(wait), delay), wait < sweepEvery
}
