package cli

import (
	"context"

	"canarysync/internal/app/control"
	"canarysync/internal/app/message"
	"canarysync/internal/app/status"
	"canarysync/internal/core/rollout"
)

// commandResult is what became of weight, suspend, unsuspend or a rollout command.
type commandResult struct {
	status.Result
	Action string `json:"action"`
	// StoredWeight is green's as the command left it.
	StoredWeight *int `json:"stored_weight"`
	Suspended    bool `json:"suspended"`
	// Release is the number of the release that the command was about.
	Release int `json:"release,omitempty"`
	// Ignored says why a repeat changed nothing.
	Ignored string `json:"ignored,omitempty"`
	// Warning names an aborted version that the weight gives traffic to.
	Warning string `json:"warning,omitempty"`
}

// order is a command for one route.
type order struct {
	route string
	rollout.Command
	waitFlags
	// said is what to tell the operator once the command is stored.
	said func(after taken) string
	// until returns what --wait waits for.
	until func(after taken) status.Check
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
	var before control.Route
	setsWeight := o.Action == rollout.SetWeight || o.Action == rollout.Clear
	if setsWeight {
		if before, err = s.Control.Route(ctx, o.route); err != nil {
			return err
		}
	}
	author := a.author(ctx, s)
	o.By, o.Reason = author.By, author.Reason
	since := a.Clock.Now()
	receipt, err := a.control(s).Command(ctx, o.route, "", o.Command)
	if err != nil {
		return err
	}
	state := receipt.Rollout
	r := commandResult{
		Result: status.Result{Route: o.route, Outcome: status.Accepted}, Action: string(o.Action), Suspended: state.Suspended,
		Release: status.ReleaseActedOn(o.Action, state, since), Ignored: receipt.Ignored,
	}
	if state.Stored != nil {
		r.StoredWeight = &state.Stored.Percent
	}
	if setsWeight {
		r.Warning = status.AbortedInUse(before, state)
	}
	after := taken{State: state, stack: s, release: r.Release}
	if !a.json {
		a.printTaken(o, after, r)
	}
	if o.wait {
		r.Result = a.waiter(s, o.route, receipt.Rev, since, o.timeout).Await(ctx, o.until(after))
	}
	a.emit(r, func() { a.printResult(r.Result) })
	return exitOf(r.Outcome)
}

func (a *app) printTaken(o order, after taken, r commandResult) {
	if r.Ignored != "" {
		a.out.say(yellow, "%s: %s changed nothing: %s", o.route, o.Action, r.Ignored)
		return
	}
	a.out.say(plain, "%s: %s", o.route, o.said(after))
	if r.Warning != "" {
		a.err.say(yellow, "warning: %s", r.Warning)
	}
	switch {
	case !after.Suspended, o.Action == rollout.Suspend:
	case o.Action == rollout.Abort:
		a.out.say(yellow, "  the route is suspended: the abort acts all the same, and nothing else will until `canarysync unsuspend %s`", o.route)
	default:
		a.printSuspended(o.route)
	}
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

func untilSettled(taken) status.Check { return status.When(status.Settled) }
