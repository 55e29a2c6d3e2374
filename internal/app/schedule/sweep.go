// Package schedule plans each minute: the passes that fit in the budget, and surveys of the routes that get none.
package schedule

import (
	"context"
	"errors"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/app/message"
	"canarysync/internal/app/pacing"
	"canarysync/internal/core/budget"
)

// Sweep is what one minute's sweep found and did.
type Sweep struct {
	Routes, Split, Stuck, Woken int
	// Overdue counts the routes that needed more than a check of their settings, and did not fit in the budget.
	Overdue int
}

// Run plans the coming minute, at up to rate load balancer calls a second. A record that cannot be read stops only
// its own route, and a budget that cannot be kept stops none.
func Run(ctx context.Context, c *control.Control, rate float64) (Sweep, error) {
	routes, readErr := c.Routes(ctx)
	now := c.Clock.Now()
	waiting := queuesOf(routes, now)
	var m minute
	planned := false
	budgetErr := pacing.Ledger{Records: c.Records, Clock: c.Clock, Rate: rate}.Update(ctx, func(calendar budget.Calendar) (budget.Calendar, bool) {
		m, planned = planMinute(waiting, calendar, rate, c.Clock.Now()), true
		return m.calendar, len(m.turns) > 0
	})
	if !planned {
		m = planMinute(waiting, budget.Calendar{}, rate, now)
	}

	sweep := Sweep{Routes: len(routes), Woken: len(m.turns), Overdue: m.overdue}
	for _, r := range routes {
		if r.State.Split() {
			sweep.Split++
		}
		if r.State.Stuck() {
			sweep.Stuck++
		}
	}
	var atOnce, later []message.Outgoing
	for _, t := range append(m.turns, m.surveys...) {
		if t.wait > 0 {
			later = append(later, t.work.Later(t.wait))
		} else {
			atOnce = append(atOnce, t.work.Message())
		}
	}
	atOnce = append(atOnce, consulSurveys(routes, m)...)
	return sweep, errors.Join(readErr, budgetErr, c.Work.Send(ctx, atOnce...), c.Inbox.Send(ctx, later...))
}

// turn is a message, and how long after the sweep it is due.
type turn struct {
	work message.Work
	wait time.Duration
}
