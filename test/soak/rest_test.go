package soak

import (
	"context"
	"errors"
	"slices"
	"time"

	"canarysync/internal/app/record"
	"canarysync/internal/core/rollout"
	"canarysync/test/soak/oracle"
)

// patience is how long a route has to come to rest, once faults have stopped. Five versions may be waiting, and
// on Google Cloud each can take a settle and two deadlines to be rolled back.
const patience = 2 * time.Hour

func (w *service) breach(rule int, text string) {
	w.oracle.Found = append(w.oracle.Found, oracle.Breach{Rule: rule, Text: w.name + " " + text})
}

func (w *service) mayBePaused() bool { return w.oracle.MayBePaused() || w.wroteUnstored }

// converge waits until the route says that it has converged, and the oracle agrees. An operator resumes
// any release that is paused.
func (w *service) converge() {
	passes, nextVisit := w.passes, w.now()
	settled := w.runUntil(patience, func() bool {
		if w.rollout && !w.now().Before(nextVisit) && w.mayBePaused() {
			_ = w.do(rollout.Resume) // it is refused where no release runs
			nextVisit = w.now().Add(time.Minute)
		}
		if passes == w.passes || w.Work.Len() > 0 {
			return false
		}
		passes = w.passes
		r := must(w.direct().Route(context.Background(), w.name))
		return !r.Pending() && !r.Rollout(w.now()).Release.Active() && (r.State.Report.Converged || w.oracle.MayNotConverge()) && len(w.oracle.AtRest()) == 0
	})
	if w.logf("%s converged: %t", w.name, settled); !settled && w.sound() {
		w.oracle.Found = w.oracle.AtRest()
		w.breach(9, "has not converged long after the last fault")
	}
}

// rest checks that the routes converge, and then stay quiet.
func (w *world) rest() {
	// Only a sweep finds some hand edits.
	w.run(w.nextSweep.Sub(w.now()) + time.Second)
	var kept []*service
	for _, s := range w.services {
		if s.deleted {
			s.checkGone()
			continue
		}
		s.converge()
		kept = append(kept, s)
	}
	// A release may start by itself, and under stickiness a side comes back into the forward action.
	quiet := max(2*time.Minute, w.services[0].terms().Settle+time.Minute)
	for end := w.now().Add(patience); w.sound() && !w.quietFor(quiet); {
		if w.now().After(end) {
			kept[0].breach(9, "or its neighbour keeps being written to")
		}
	}
	for _, s := range kept {
		if w.sound() {
			s.checkRested()
		}
	}
}

func (w *world) quietFor(d time.Duration) bool {
	since := w.now()
	w.run(d)
	for _, s := range w.services {
		r, err := w.direct().Route(context.Background(), s.name)
		releasing := err == nil && r.State.Rollout.Release.Active()
		if releasing && s.mayBePaused() {
			_ = s.do(rollout.Resume) // a message that was held back may have paused it
		}
		if releasing || s.lastWrite.After(since) {
			return false
		}
	}
	return true
}

func (w *service) checkRested() {
	unconverged := func(s *service) bool { return !s.deleted && s.oracle.MayNotConverge() }
	if !slices.ContainsFunc(w.services, unconverged) && !w.runUntil(30*time.Second, func() bool { return w.Inbox.Len() == 0 }) {
		w.breach(9, "has converged, and keeps asking for follow-ups")
	}
	for _, l := range w.sites {
		if l.aws == nil {
			continue
		}
		for _, g := range l.aws.Groups() {
			if _, named := l.aws.NamedGroups[g.ARN]; !named && g.HealthCheck.Path == pathByHand {
				w.breach(9, "keeps a health check that was edited by hand")
			}
		}
	}
	w.oracle.Found = append(w.oracle.Found, w.oracle.AtRest()...)
	w.oracle.CheckTraffic()
}

// checkGone waits for a deleted route to leave nothing behind.
func (w *service) checkGone() {
	w.tally.add("routes deleted")
	if !w.runUntil(patience, func() bool { return len(w.leftovers()) == 0 }) && w.sound() {
		w.breach(9, "was deleted, and left behind "+w.leftovers()[0])
	}
}

func (w *service) leftovers() (left []string) {
	for _, partition := range []string{"intent", "state"} {
		if _, err := w.items.Get(context.Background(), record.Key{Partition: partition, Name: w.name}); !errors.Is(err, record.ErrNotFound) {
			return []string{"its " + partition + " record"}
		}
	}
	for _, l := range w.sites {
		left = append(left, l.leftovers()...)
	}
	return left
}
