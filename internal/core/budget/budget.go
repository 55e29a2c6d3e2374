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

// The priorities, lowest first. Messages and records hold their numbers.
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

// Calendar has the calls that each priority has booked for each second since From. The zero value has none.
type Calendar struct {
	From  time.Time
	Calls map[Priority][]float64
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
	next, first := c.at(now), 0
	for first < maxSeconds && next.room(b.Priority, rate, first) <= crumb {
		first++
	}
	begins := next.From.Add(time.Duration(first) * time.Second)
	if begins.Before(now) {
		begins = now
	}
	if begins.After(b.Latest) {
		return c, begins, false
	}
	next.fill(b.Priority, rate, float64(b.Calls))
	return next, begins, true
}

// Settle books the calls that a pass made beyond its booking, or frees those that it did not make.
func (c Calendar) Settle(priority Priority, extra int, rate float64, now time.Time) Calendar {
	next := c.at(now)
	next.fill(priority, rate, float64(extra))
	own := next.Calls[priority]
	for i, left := len(own)-1, float64(-extra); i >= 0 && left > crumb; i-- {
		freed := min(own[i], left)
		own[i], left = round(own[i]-freed), left-freed
	}
	return next
}

// BookedAhead reports whether a second after the next is booked, which means that passes are queueing.
func (c Calendar) BookedAhead(now time.Time) bool {
	return c.at(now).bookedSeconds(int(credit/time.Second)+2) > 0
}

// Crowded reports whether the calendar is recent, and has most of a minute booked, so that some passes go without.
func (c Calendar) Crowded(now time.Time) bool {
	const mostOfAMinute = 45
	return now.Sub(c.From) < 2*time.Minute && c.bookedSeconds(0) >= mostOfAMinute
}

// bookedSeconds counts those with any calls, from one on.
func (c Calendar) bookedSeconds(from int) (count int) {
	for second := from; second < maxSeconds; second++ {
		if c.booked(second) > crumb {
			count++
		}
	}
	return count
}

func (c Calendar) booked(second int) (calls float64) {
	for _, own := range c.Calls {
		if second < len(own) {
			calls += own[second]
		}
	}
	return round(calls)
}

func (c Calendar) room(priority Priority, rate float64, second int) float64 {
	return max(rate*priority.Share()-c.booked(second), 0)
}

// at returns a copy that begins where the credit does. One that was written by a clock far ahead counts as empty.
func (c Calendar) at(now time.Time) Calendar {
	next := Calendar{From: now.Truncate(time.Second).Add(-credit), Calls: map[Priority][]float64{}}
	if c.From.Sub(next.From) > credit {
		return next
	}
	if c.From.After(next.From) {
		next.From = c.From
	}
	past := int(min(next.From.Sub(c.From)/time.Second, maxSeconds))
	for priority, own := range c.Calls {
		if past < len(own) {
			next.Calls[priority] = slices.Clone(own[past:])
		}
	}
	return next
}

func (c Calendar) fill(priority Priority, rate, calls float64) {
	for second := 0; calls > crumb && second < maxSeconds; second++ {
		if second == len(c.Calls[priority]) {
			c.Calls[priority] = append(c.Calls[priority], 0)
		}
		taken := min(c.room(priority, rate, second), calls)
		c.Calls[priority][second], calls = round(c.Calls[priority][second]+taken), calls-taken
	}
}

// round keeps the stored numbers short.
func round(calls float64) float64 { return math.Round(calls*100) / 100 }
