package pacing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/core/budget"
)

const (
	// urgentFactor is how many times the rate aborts and failovers may have for a while. What they make is
	// settled in the common calendar too, so the other passes pay it back.
	urgentFactor = 2
	// maxTries bounds the races for a calendar that one booking runs.
	maxTries = 8
	// ledgerTimeout is the longest that a failing table can delay a pass here.
	ledgerTimeout = 500 * time.Millisecond
)

// Ledger is a stack's budget, which all its functions share through the table.
type Ledger struct {
	Records record.Records
	Clock   clock.Clock
	// Rate is the stack's DescribeRate, in calls a second.
	Rate float64
}

// Update changes the common calendar, and stores it unless change reports false. It is record.ErrConflict if others
// kept getting in between.
func (l Ledger) Update(ctx context.Context, change func(budget.Calendar) (budget.Calendar, bool)) error {
	return l.update(ctx, record.AllCalls, change)
}

func (l Ledger) update(ctx context.Context, name record.BudgetName, change func(budget.Calendar) (budget.Calendar, bool)) error {
	err := record.ErrConflict
	for try := 0; try < maxTries && errors.Is(err, record.ErrConflict); try++ {
		var stored record.Budget
		if stored, err = l.Records.Budget(ctx, name); err != nil {
			break
		}
		var changed bool
		if stored.Calendar, changed = change(stored.Calendar); !changed {
			return nil
		}
		err = l.Records.SaveBudget(ctx, &stored)
	}
	if err != nil {
		return fmt.Errorf("the stack's budget of load balancer calls could not be kept: %w", err)
	}
	return nil
}

// Book returns when a pass may begin, and reports false if there is no room in time.
func (l Ledger) Book(ctx context.Context, b budget.Booking) (begins time.Time, booked bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	name, rate, patience := record.AllCalls, l.Rate, b.Latest.Sub(l.Clock.Now())
	if b.Priority == budget.Urgent {
		name, rate = record.UrgentCalls, urgentFactor*l.Rate
	}
	err = l.update(ctx, name, func(c budget.Calendar) (budget.Calendar, bool) {
		now := l.Clock.Now()
		b.Latest = now.Add(max(patience, 0))
		c, begins, booked = c.Book(b, rate, now)
		return c, booked
	})
	return begins, booked && err == nil, err
}

// Settle brings the calendar into line with the calls that a pass has made.
func (l Ledger) Settle(ctx context.Context, priority budget.Priority, booked, made int) error {
	if priority == budget.Urgent {
		priority, booked = budget.Sweep, 0 // those at the back of the queue pay for it
	}
	if made == booked {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*ledgerTimeout)
	defer cancel()
	return l.Update(ctx, func(c budget.Calendar) (budget.Calendar, bool) {
		return c.Settle(priority, made-booked, l.Rate, l.Clock.Now()), true
	})
}

// AbortsQueue reports whether aborts and failovers are waiting for each other. If that is not known, they are not.
func (l Ledger) AbortsQueue(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	urgent, err := l.Records.Budget(ctx, record.UrgentCalls)
	return err == nil && urgent.BookedAhead(l.Clock.Now())
}
