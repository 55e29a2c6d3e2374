package record

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"canarysync/internal/core/budget"
)

// Budget is a calendar of the stack's load balancer calls.
type Budget struct {
	Header
	Name BudgetName
	budget.Calendar
}

// BudgetName tells the stack's two calendars apart.
type BudgetName string

// Aborts and failovers book in a record of their own, so that they never lose a race for it to anything else.
const (
	AllCalls    BudgetName = "calls"
	UrgentCalls BudgetName = "urgent"
)

type storedBudget struct {
	storedHeader
	From  time.Time                     `json:"from"`
	Calls map[budget.Priority][]float64 `json:"calls,omitempty"`
}

// Budget reads a calendar, which is empty until it is first saved.
func (r Records) Budget(ctx context.Context, name BudgetName) (Budget, error) {
	b, err := get(ctx, r.Table, Key{Partition: budgets, Name: string(name)}, func(header Header, body []byte) (Budget, error) {
		var s storedBudget
		err := json.Unmarshal(body, &s)
		return Budget{Header: header, Calendar: budget.Calendar{From: s.From, Calls: s.Calls}}, err
	})
	if b.Name = name; errors.Is(err, ErrNotFound) {
		return b, nil
	}
	return b, err
}

// SaveBudget writes a calendar if nobody else has since it was read.
func (r Records) SaveBudget(ctx context.Context, b *Budget) error {
	return put(ctx, r.Table, Key{Partition: budgets, Name: string(b.Name)}, &b.Header, storedBudget{current, b.From, b.Calls})
}
