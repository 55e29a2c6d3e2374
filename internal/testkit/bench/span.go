package bench

import (
	"slices"
	"time"

	"canarysync/internal/testkit/sandbox"
)

// span is a stretch of time.
type span struct{ from, to time.Time }

func (s span) length() time.Duration { return s.to.Sub(s.from) }

func (s span) holds(t time.Time) bool { return !t.Before(s.from) && !t.After(s.to) }

// calls keeps those that began within the span.
func (s span) calls(all []sandbox.Call) []sandbox.Call {
	return slices.DeleteFunc(all, func(c sandbox.Call) bool { return !s.holds(c.Start) })
}

// covered returns how much of the span lies in any of the parts, so that calls made side by side count once.
func (s span) covered(parts []span) time.Duration {
	var total time.Duration
	for _, part := range slices.SortedFunc(slices.Values(parts), func(a, b span) int { return a.from.Compare(b.from) }) {
		if part.from.After(s.from) {
			s.from = part.from
		}
		if part.to.After(s.to) {
			part.to = s.to
		}
		if part.to.After(s.from) {
			total += part.to.Sub(s.from)
			s.from = part.to
		}
	}
	return total
}
