package cli

import (
	"context"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/app/message"
	"canarysync/internal/core/rollout"
)

// commandResult is what became of weight, suspend, unsuspend or a rollout command.
type commandResult struct {
	result
	Action string `json:"action"`
	// StoredWeight is green's as the command left it.
	StoredWeight *int `json:"stored_weight"`
	Suspended    bool `json:"suspended"`
	// Release is the number of the release that the command was about.
	Release int `json:"release,omitempty"`
}

// order is a command for one route.
type order struct {
	route string
	rollout.Command
	waitFlags
	// said is what to tell the operator once the command is stored.
	said func(after taken) string
	// until returns what --wait waits for.
	until func(after taken) check
}

// taken is a route as an order has left it.
type taken struct {
	rollout.State
	stack *Stack
	// release is the number of the release that the order acted on, or 0.
	release int
}

// command stores an order, waits if asked to, and prints the result.
func (a *app) command(ctx context.Context, o order) error {
	s, err := a.stack(ctx)
	if err != nil {
		return err
	}
	o.By = s.Caller(ctx)
	since := a.Clock.Now()
	receipt, err := a.control(s).Command(ctx, o.route, "", o.Command)
	if err != nil {
		return err
	}
	state := receipt.Rollout
	r := commandResult{result: result{Route: o.route, Outcome: accepted}, Action: string(o.Action), Suspended: state.Suspended, Release: releaseOf(o.Action, state, since)}
	after := taken{State: state, stack: s, release: r.Release}
	if state.Stored != nil {
		r.StoredWeight = &state.Stored.Percent
	}
	if !a.json {
		a.out.say(plain, "%s: %s", o.route, o.said(after))
		switch {
		case !state.Suspended, o.Action == rollout.Suspend:
		case o.Action == rollout.Abort:
			a.out.say(yellow, "  the route is suspended: the abort acts all the same, and nothing else will until `canarysync unsuspend %s`", o.route)
		default:
			a.printSuspended(o.route)
		}
	}
	if o.wait {
		r.result = a.awaitKept(ctx, wait{stack: s, route: o.route, rev: receipt.Rev, since: since, limit: o.timeout, check: o.until(after)})
	}
	a.emit(r, func() { a.printResult(r.result) })
	return r.Outcome.exit()
}

// releaseOf returns the number of the release that a command, given at since, has acted on. It is 0
// for an abort that took back a weight.
func releaseOf(action rollout.Action, after rollout.State, since time.Time) int {
	switch r := after.Release; {
	case r == nil:
	case r.Active(), action == rollout.Abort && (r.Phase == rollout.RollingBack || r.To == "" && !r.Clock.Before(since)):
		return r.Number
	}
	return 0
}

// control is the stack's, for storing a change. A wake that then fails is a warning: the change will
// take effect, so it must not be reported as having failed.
func (a *app) control(s *Stack) *control.Control {
	c := *s.Control
	c.Work = hints{c.Work, a.err}
	return &c
}

type hints struct {
	control.Queue
	warn *screen
}

func (h hints) Send(ctx context.Context, messages ...message.Outgoing) error {
	if err := h.Queue.Send(ctx, messages...); err != nil {
		h.warn.say(yellow, "warning: the change is stored, but the route could not be woken, so it waits for the schedule: %v", err)
	}
	return nil
}

func (a *app) printSuspended(name string) {
	a.out.say(yellow, "  the route is suspended, so nothing changes until `canarysync unsuspend %s`", name)
}

func untilSettled(taken) check { return settled }
