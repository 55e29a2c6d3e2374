// Package budget shares out a stack's load balancer API calls, by due time and priority. It is pure.
//
// A Calendar has the calls that are booked for each second. A pass books its calls in the first seconds with room,
// and begins at the first of them. Each priority may fill a second only so far, so a higher one always finds room
// beside the lower ones, however many of those are waiting.
package budget

import (
	"math"
	"slices"
	"time"
)

// Priority is how much it matters that a pass runs soon.
type Priority int

// The priorities, lowest first. Messages hold their numbers.
const (
	Sweep    Priority = iota + 1 // checking the settings and tags of a route that is in order
	Converge                     // a new definition, a deletion, or what an earlier pass left undone
	Watch                        // checking the health of a route whose traffic is at stake
	Release                      // a command, or a release's next move
	Targets                      // a change in Consul
	Urgent                       // an abort or a failover
)

// ceilings are how far each priority may fill a second, as a part of the rate.
var ceilings = map[Priority]float64{Sweep: 0.5, Converge: 0.7, Watch: 0.75, Release: 0.8, Targets: 1, Urgent: 1}

// Share is the part of the rate that a priority has while nothing else asks for any.
func (p Priority) Share() float64 { return ceilings[p] }

const (
	// credit is how long room that went unused can still be booked. It lets a few passes run at once.
	credit = 4 * time.Second
	// maxSeconds bounds a calendar. What is spent beyond it is forgotten.
	maxSeconds = 600
	// crumb is room too small to count, as rounding leaves it.
	crumb = 0.01
)

// Calendar has the calls booked for each second since From. The zero value has none.
type Calendar struct {
	From  time.Time
	Calls []float64
}

// Booking asks for room.
type Booking struct {
	Priority Priority
	Calls    int
	// Latest is the last time at which it may begin.
	Latest time.Time
}

// Book returns the calendar with a booking in it, and when that begins. It reports false if there is no room in time.
func (c Calendar) Book(b Booking, rate float64, now time.Time) (Calendar, time.Time, bool) {
	next := c.at(now)
	ceiling := rate * ceilings[b.Priority]
	first := slices.IndexFunc(next.Calls, func(booked float64) bool { return ceiling-booked > crumb })
	if first < 0 {
		first = len(next.Calls)
	}
	begins := next.From.Add(time.Duration(first) * time.Second)
	if begins.Before(now) {
		begins = now
	}
	if begins.After(b.Latest) {
		return c, begins, false
	}
	next.fill(float64(b.Calls), ceiling)
	return next, begins, true
}

// Settle books the calls that a pass made beyond its booking, or frees those that it did not make.
func (c Calendar) Settle(priority Priority, extra int, rate float64, now time.Time) Calendar {
	next := c.at(now)
	next.fill(float64(extra), rate*ceilings[priority])
	// The priority's own share comes back first, since no lower one could have taken that.
	left := next.free(float64(-extra), rate*ceilings[priority-1], rate*ceilings[priority])
	next.free(left, 0, rate*ceilings[priority])
	return next
}

// BookedAhead reports whether a second after the next is booked, which means that passes are queueing.
func (c Calendar) BookedAhead(now time.Time) bool {
	calls := c.at(now).Calls
	return slices.ContainsFunc(calls[min(int(credit/time.Second)+2, len(calls)):], func(booked float64) bool { return booked > crumb })
}

// Crowded reports whether the calendar is recent, and has most of a minute booked, so that some passes go without.
func (c Calendar) Crowded(now time.Time) bool {
	const mostOfAMinute = 45
	booked := slices.DeleteFunc(slices.Clone(c.Calls), func(calls float64) bool { return calls <= crumb })
	return now.Sub(c.From) < 2*time.Minute && len(booked) >= mostOfAMinute
}

// at returns a copy that begins where the credit does.
func (c Calendar) at(now time.Time) Calendar {
	from := now.Truncate(time.Second).Add(-credit)
	past := from.Sub(c.From) / time.Second
	switch {
	case past >= time.Duration(len(c.Calls)) || past < -credit/time.Second:
		return Calendar{From: from} // it is over, or was written by a clock that is wrong
	case past < 0:
		return Calendar{From: c.From, Calls: slices.Clone(c.Calls)}
	}
	return Calendar{From: from, Calls: slices.Clone(c.Calls[past:])}
}

func (c *Calendar) fill(calls, ceiling float64) {
	for i := 0; calls > crumb && i < maxSeconds; i++ {
		if i == len(c.Calls) {
			c.Calls = append(c.Calls, 0)
		}
		taken := min(max(ceiling-c.Calls[i], 0), calls)
		c.Calls[i], calls = round(c.Calls[i]+taken), calls-taken
	}
}

// free undoes fill, from the last second back and down to a floor. It returns the calls that it did not find.
func (c *Calendar) free(calls, floor, ceiling float64) float64 {
	for i := len(c.Calls) - 1; i >= 0 && calls > crumb; i-- {
		if c.Calls[i] <= ceiling+crumb {
			freed := min(max(c.Calls[i]-floor, 0), calls)
			c.Calls[i], calls = round(c.Calls[i]-freed), calls-freed
		}
	}
	return calls
}

// round keeps the stored numbers short.
func round(calls float64) float64 { return math.Round(calls*100) / 100 }
