package doctor

import (
	"context"
	"fmt"
)

// Concurrency is a stack's parameters that bear on Lambda's limit.
type Concurrency struct {
	// Reconcile caps the reconcile function. 0 is no cap.
	Reconcile int
	// Webhook is reserved for the webhook, and caps it. 0 is neither.
	Webhook int
	// Reserved is set when the other three functions have their concurrency to themselves.
	Reserved bool
}

const (
	// commandAndSchedule is the most invocations at one time that template.yaml allows those two.
	commandAndSchedule = 6
	// leastCap is the lowest cap that Lambda takes for a queue's trigger.
	leastCap = 2
)

func (e exam) concurrency(ctx context.Context, routes int) {
	const check = "Lambda concurrency"
	switch c := e.Stack.Concurrency; {
	case c.Reconcile == 0:
		e.note(check, Warn, "the stack does not cap its reconcile function, so many wakes at once can get it throttled; deploy the current template, which has ReconcileConcurrency")
	case c.Reserved:
		e.note(check, OK, "%d are reserved for the reconcile function", c.Reconcile)
	default:
		unreserved, err := e.Unreserved(ctx)
		if err != nil {
			e.note(check, Warn, "the account's limit could not be read: %v", err)
			return
		}
		level, detail := judgeConcurrency(e.Stack, routes, unreserved)
		e.note(check, level, "%s", detail)
	}
}

// judgeConcurrency compares the most that a stack can run at once with what the account has unreserved.
func judgeConcurrency(s Stack, routes, unreserved int) (Level, string) {
	others := commandAndSchedule
	if s.HasWebhook && s.Concurrency.Webhook == 0 {
		// A Consul agent's reload fires every route's watch at once.
		others += routes
	}
	peak := s.Concurrency.Reconcile + others
	figures := fmt.Sprintf("the stack may run %d invocations at once, and the account has %d unreserved", peak, unreserved)
	if peak <= unreserved {
		return OK, figures
	}
	remedy := "ask for more concurrent executions in Service Quotas"
	if fits := unreserved - others; fits >= leastCap {
		remedy += fmt.Sprintf(", or deploy with ReconcileConcurrency=%d", fits)
	}
	return Warn, fmt.Sprintf("%s; a throttled wake holds up its route for 90 seconds, aborts included, so %s", figures, remedy)
}
