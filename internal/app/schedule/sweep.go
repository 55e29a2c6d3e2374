// Package schedule plans each minute: the passes that fit in the budget, and surveys of the routes that get none.
package schedule

import (
	"context"
	"errors"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/app/message"
	"canarysync/internal/app/pacing"
	"canarysync/internal/app/record"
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
	m, budgetErr := book(ctx, pacing.Ledger{Records: c.Records, Clock: c.Clock, Rate: rate}, queuesOf(routes, c.Clock.Now()))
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

// A sweep that keeps losing the race for the budget tries again this often, this far apart. The race ends once the
// near seconds are full.
const (
	maxRaces  = 20
	racePause = 250 * time.Millisecond
)

// book returns a plan in any case. With an error, its calls are not in the budget.
func book(ctx context.Context, ledger pacing.Ledger, waiting queues) (m minute, err error) {
	plan := func(calendar budget.Calendar) (budget.Calendar, bool) {
		m = planMinute(waiting, calendar, ledger.Rate, ledger.Clock.Now())
		return m.calendar, len(m.turns)+len(m.surveys) > 0
	}
	for range maxRaces {
		if err = ledger.Update(ctx, plan); !errors.Is(err, record.ErrConflict) || ledger.Clock.Sleep(ctx, racePause) != nil {
			break
		}
	}
	if m.now.IsZero() {
		plan(budget.Calendar{})
	}
	return m, err
}

// turn is a message, and how long after the sweep it is due.
type turn struct {
	work message.Work
	wait time.Duration
}
