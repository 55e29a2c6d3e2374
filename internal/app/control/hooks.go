package control

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"canarysync/internal/app/message"
	"canarysync/internal/core/budget"
)

const (
	// Past hookBurst wakes at once and then hookRate a second, a route's wakes are merged into one
	// that is delayed by hookDelay. That bounds the work queue, and loses no change.
	hookRate  = 2
	hookBurst = 20
	hookDelay = 2 * time.Second
	// hookMemory is how long a route is taken to exist, and how often its last wake is stored.
	hookMemory = time.Minute
)

// Hooks wakes routes for the webhook. What it remembers only saves calls.
type Hooks struct {
	Control *Control

	mu     sync.Mutex
	routes map[string]*hook
}

type hook struct {
	limiter *rate.Limiter
	// checked is when the route was last found, and due when its delayed wake arrives.
	checked, due time.Time
}

// Wake sees to it that a pass of the route begins after this call. If it reports true with an error,
// only the time of the call could not be stored.
func (h *Hooks) Wake(ctx context.Context, name string) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c, known := h.Control, h.routes[name]
	now := c.Clock.Now()
	stale := known == nil || now.Sub(known.checked) >= hookMemory
	if stale {
		if _, err := c.intent(ctx, name); err != nil {
			return false, err
		}
		if known == nil {
			known = &hook{limiter: rate.NewLimiter(hookRate, hookBurst)}
		}
		if h.routes == nil {
			h.routes = map[string]*hook{}
		}
		known.checked, h.routes[name] = now, known
	}

	wake := message.Work{Route: name, Priority: budget.Targets, Cause: "webhook"}
	switch {
	case known.due.After(now):
	case known.limiter.AllowN(now, 1):
		if err := c.Wake(ctx, wake); err != nil {
			return false, err
		}
	default:
		if err := c.Inbox.Send(ctx, wake.Later(hookDelay)); err != nil {
			return false, err
		}
		known.due = now.Add(hookDelay)
	}
	if stale {
		return true, c.Records.SetSeen(ctx, name, now)
	}
	return true, nil
}
