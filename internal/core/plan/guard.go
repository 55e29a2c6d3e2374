package plan

import (
	"slices"
	"time"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
)

// A guard is a safety rule: it takes proposed writes, and returns fewer with the reason for each that it
// withholds. Each is in the file guard_CODE.go, after the code of its notices.
type guard func(s *situation, proposed []write) (kept []write, held []withheld)

// guards run in this order, each on what the ones before it kept.
var guards = []guard{
	notOurs, suspended, recentlyChanged, staleRead,
	shadowed, notFit, consulUnknown, otherLoadBalancer, unscreened,
	sharedGroup, untried,
	massFailure, replacement, capacity, minHealthy,
	recentlyInUse,
}

// reason is why a write is withheld.
type reason struct {
	level notice.Level
	code  notice.Code
	// why is empty where a notice about the whole load balancer says it already.
	why string
	// until is when a timer ends.
	until time.Time
}

func (r reason) notice(format string, args ...any) notice.Notice {
	return notice.New(r.level, r.code, format, args...).Ending(r.until)
}

type withheld struct {
	write
	reason
}

func (s *situation) guard(proposed []write) (kept []write, all []withheld) {
	kept = proposed
	for _, g := range guards {
		var held []withheld
		kept, held = g(s, kept)
		all = append(all, held...)
	}
	return kept, all
}

// withhold goes through the writes in order, and takes out those that it is given a reason for.
func withhold(proposed []write, objection func(write) *reason) (kept []write, held []withheld) {
	for i, w := range proposed {
		switch r := objection(w); {
		case r == nil && held != nil:
			kept = append(kept, w)
		case r == nil:
			kept = proposed[: i+1 : i+1]
		default:
			held = append(held, withheld{w, *r})
		}
	}
	return kept, held
}

// gaining lists the sides that the aim gives more traffic than they are sure to have.
func (s *situation) gaining() []lb.Side {
	return slices.DeleteFunc([]lb.Side{lb.Green, lb.Blue}, func(side lb.Side) bool { return !s.strategy().gains(s, side) })
}

// removesHealthy reports whether a write takes a healthy target out of a group.
func (w write) removesHealthy() bool { return w.Verb == lb.Deregister && w.target.Health.Serves() }

// inUse reports whether requests may still reach a group, and until when if only a timer says so.
func (s *situation) inUse(g *observe.Group) (used bool, until time.Time) {
	sticky := s.Forward.Sticky > 0
	if g.Reachable || len(g.UsedBy) > 0 || s.gets(g) || sticky && g.Attached {
		return true, time.Time{}
	}
	if until = g.QuietAt; sticky && g.OutSince.Add(s.Settle).After(until) {
		until = g.OutSince.Add(s.Settle)
	}
	return s.facts.Now.Before(until), until
}
