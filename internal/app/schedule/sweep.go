// Package schedule chooses the routes that each minute's sweep wakes.
package schedule

import (
	"context"
	"errors"
	"slices"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/app/message"
	"canarysync/internal/core/rollout"
)

// The describe calls that a pass makes for one load balancer. A full pass makes one more for lb_tags,
// and for each further listener of an ALB.
const (
	lightCost = 3
	fullCost  = 9
)

const (
	// headStart is the describe calls that may go at once: half of AWS's burst.
	headStart = 20
	// lastTurn leaves the last pass of a minute time to finish before the next sweep.
	lastTurn = 55 * time.Second
	// maxShift is the describe calls by which full passes may push back the routes that are checked
	// every minute, so that each keeps its place in the minute to within a few seconds.
	maxShift = 20
)

// Sweep is what one minute's sweep found and did.
type Sweep struct {
	Routes, Split, Stuck, Woken int
}

// turn is one route's wake in a sweep.
type turn struct {
	route string
	full  bool
	cost  int
}

// Run wakes the routes whose turn it is, spread over the minute so as to make no more than rate
// describe calls a second. A record that cannot be read stops only its own route.
func Run(ctx context.Context, c *control.Control, rate float64) (Sweep, error) {
	routes, readErr := c.Routes(ctx)
	sweep := Sweep{Routes: len(routes)}
	for _, r := range routes {
		if r.State.Split() {
			sweep.Split++
		}
		if r.State.Stuck() {
			sweep.Stuck++
		}
	}
	var now, later []message.Outgoing
	chosen, spent, total := turns(routes, int(rate*60)), 0, 0
	for _, t := range chosen {
		total += t.cost
	}
	// Routes with traffic at stake can overrun the budget. Their calls then go faster, not all at the end.
	rate = max(rate, float64(total-headStart)/(lastTurn+time.Second).Seconds())
	for _, t := range chosen {
		wake := message.Work{Route: t.route, Sweep: t.full, Cause: "schedule"}
		spent += t.cost
		if delay := min(time.Duration(float64(spent-headStart)/rate)*time.Second, lastTurn); delay > 0 {
			later = append(later, wake.Later(delay))
		} else {
			now = append(now, wake.Message())
		}
		sweep.Woken++
	}
	return sweep, errors.Join(readErr, c.Work.Send(ctx, now...), c.Inbox.Send(ctx, later...))
}

// turns shares out a minute's describe calls. Routes with traffic at stake are checked whatever the
// budget. Up to half of what is left goes to those that have not converged, and the rest to full
// passes, longest unswept first.
func turns(routes []control.Route, budget int) []turn {
	routes = slices.Clone(routes)
	needed := 0
	for _, r := range routes {
		needed += cost(r, true)
	}
	scarce := needed > budget
	chosen := map[string]*turn{}
	var order []*turn
	take := func(r control.Route, full bool) {
		t := chosen[r.Intent.Route.Name]
		if t == nil {
			t = &turn{route: r.Intent.Route.Name}
			chosen[t.route], order = t, append(order, t)
		}
		budget += t.cost - cost(r, full)
		t.full, t.cost = full, cost(r, full)
	}
	for _, r := range routes {
		if atStake(r) {
			take(r, false)
		}
	}
	slices.SortStableFunc(routes, func(a, b control.Route) int { return a.State.PassedAt.Compare(b.State.PassedAt) })
	reserve := budget / 2
	for _, r := range routes {
		// Such a route is usually read in full, whatever its wake asks for.
		unsettled := r.Pending() || !r.State.Report.Converged && !r.State.Rollout.Suspended || len(r.State.Outbox) > 0
		if unsettled && chosen[r.Intent.Route.Name] == nil && budget-cost(r, true) >= reserve {
			take(r, true)
		}
	}
	slices.SortStableFunc(routes, func(a, b control.Route) int { return a.State.SweptAt.Compare(b.State.SweptAt) })
	shift := 0
	for i, r := range routes {
		extra := cost(r, true)
		if t := chosen[r.Intent.Route.Name]; t != nil {
			if extra -= t.cost; scarce && shift >= maxShift {
				continue
			}
			shift += extra
		}
		// The first always has its turn, so that every route's comes however small the budget.
		if i > 0 && extra > budget {
			break
		}
		take(r, true)
	}
	result := make([]turn, len(order))
	for i, t := range order {
		result[i] = *t
	}
	return result
}

func cost(r control.Route, full bool) int {
	if full {
		return fullCost * len(r.Intent.Route.LoadBalancers)
	}
	return lightCost * len(r.Intent.Route.LoadBalancers)
}

// atStake reports whether a route has to be looked at every minute, whatever the budget.
func atStake(r control.Route) bool {
	s := r.State.Rollout
	commanded, aborting := r.Intent.Seq > r.State.Consumed, s.Abort != nil && s.Abort.Progress != rollout.Landed
	return commanded || aborting || s.GoingBack() || s.Degraded() || r.State.Split() || s.Release.Active()
}
