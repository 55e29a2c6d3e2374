package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// Applied is a route as applying a definition leaves it.
type Applied struct {
	Route
	// Created and Changed are both false when the stack already had this definition.
	Created, Changed bool
	// Cleared is true when a changed green_weight has replaced the stored weight.
	Cleared bool
	// Dropped names the load balancers that the route no longer has. They stay as they are.
	Dropped []string
}

// Author is who asks for a change, and why.
type Author struct{ By, Reason string }

// Preview returns what Apply would store, or its refusal, and writes nothing.
func (c *Control) Preview(ctx context.Context, def route.Route, author Author) (Applied, error) {
	now := c.Clock.Now()
	r, err := c.Route(ctx, def.Name)
	if errors.Is(err, ErrUnknownRoute) {
		intent := record.Intent{Born: now, Route: def}
		return Applied{Route: Route{Intent: intent, State: record.State{}.For(intent)}, Created: true}, nil
	}
	if err != nil {
		return Applied{}, err
	}
	return r.redefine(def, author.By, now)
}

// Apply stores a route's definition and wakes it for a full pass.
func (c *Control) Apply(ctx context.Context, def route.Route, author Author) (Applied, error) {
	applied, err := retryConflicts(ctx, func() (Applied, error) {
		applied, err := c.Preview(ctx, def, author)
		if err != nil {
			return applied, err
		}
		if err := c.enrol(ctx, def); err != nil {
			return applied, err
		}
		// It is written even when unchanged, so that a caller can wait for a pass that came after.
		return applied, c.save(ctx, &applied.Intent)
	})
	if err != nil {
		return applied, err
	}
	return applied, errors.Join(c.enrol(ctx, def), c.Wake(ctx, message.Work{Route: def.Name, Sweep: true, Cause: "apply"}))
}

func (r Route) redefine(def route.Route, by string, now time.Time) (Applied, error) {
	old, state := r.Intent.Route, r.Rollout(now)
	a := Applied{Route: r, Changed: !same(old, def) || r.Intent.Leave != plan.Stay}
	if state.Release.Active() && (def.Rollout == nil || old.Group() != def.Group() || !same(old.Consul, def.Consul) || !same(old.LoadBalancers, def.LoadBalancers)) {
		return a, Refusal{def.Name, fmt.Errorf("its consul keys, load balancers, group and having a rollout cannot change while %s runs; wait for it, or `canarysync rollout abort %s`", state.Release.Name(), def.Name)}
	}
	reweighted := def.Rollout == nil && route.Or(old.GreenWeight, 0) != route.Or(def.GreenWeight, 0)
	if !reweighted && state.Stored != nil && state.Stored.Percent%100 != 0 && def.HasBlue() && !def.Weighted() {
		return a, Refusal{def.Name, fmt.Errorf("its stored weight is %d, which a load balancer without weights cannot take; set it to 0 or 100 first", state.Stored.Percent)}
	}
	a.Intent.Route, a.Intent.Leave, a.Intent.LeaveBy, a.Intent.LeaveReason = def, plan.Stay, "", ""
	if reweighted {
		a.Cleared = state.Stored != nil
		if _, err := a.admit("", rollout.Command{Action: rollout.Clear, By: fmt.Sprintf("%s, applying green_weight %d", by, route.Or(def.GreenWeight, 0))}, now); err != nil {
			return a, err
		}
	}
	var err error
	a.Dropped, err = dropped(old, def, state.Abort)
	return a, err
}

// dropped names the load balancers that a new definition lacks. None may go before an abort has landed on it (rule 10).
func dropped(old, def route.Route, abort *rollout.Rollback) (labels []string, err error) {
	for _, b := range old.LoadBalancers {
		if slices.ContainsFunc(def.LoadBalancers, func(n route.LoadBalancer) bool { return n.Key() == b.Key() }) {
			continue
		}
		if abort.UnderWay() && !slices.Contains(abort.LandedOn, b.Key()) {
			return nil, Refusal{def.Name, fmt.Errorf("%s cannot be dropped until the abort of %s has landed on it; apply again in a moment, or if it cannot be reached, first run `canarysync weight %s %d`",
				b.Label(), abort.Name(), def.Name, abort.From.Share(0))}
		}
		labels = append(labels, b.Label())
	}
	return labels, nil
}

// same compares definitions as they are stored, where an empty list and a missing one are alike.
func same[T any](a, b T) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

// Delete marks a route for deletion and wakes it. Its records go once a pass has finished the job.
// With keep, its load balancers stay as they are.
func (c *Control) Delete(ctx context.Context, name string, keep bool, author Author) error {
	_, err := retryConflicts(ctx, func() (Route, error) {
		r, err := c.Route(ctx, name)
		if err != nil {
			return r, err
		}
		switch state := r.Rollout(c.Clock.Now()); {
		case state.Suspended && !keep:
			return r, Refusal{name, fmt.Errorf("it is suspended; `canarysync unsuspend %s` first, or delete it with --keep", name)}
		case state.Release.Active():
			return r, Refusal{name, fmt.Errorf("%s is running; wait for it, or `canarysync rollout abort %s`", state.Release.Name(), name)}
		case !keep && r.Intent.Leave != plan.Remove && leavesUnprovenBlue(r.Intent.Route, state):
			return r, Refusal{name, fmt.Errorf("its existing rule would send all traffic to %s, whose role is %s; delete it with --keep, or if you mean that, first run `canarysync weight %s 0`",
				state.Name(lb.Blue), state.Role(lb.Blue), name)}
		}
		// The state goes first, and with it the count of the commands that were carried out.
		r.dropConsumed()
		r.Intent.Leave, r.Intent.LeaveBy, r.Intent.LeaveReason = plan.Remove, author.By, author.Reason
		if keep {
			r.Intent.Leave = plan.Keep
		}
		return r, c.save(ctx, &r.Intent)
	})
	if err != nil {
		return err
	}
	return c.Wake(ctx, message.Work{Route: name, Sweep: true, Cause: "delete"})
}

// leavesUnprovenBlue reports whether a deletion would hand a rule that stays to something aborted or untried.
func leavesUnprovenBlue(def route.Route, state rollout.State) bool {
	unproven := state.Role(lb.Blue) == rollout.Aborted || state.Role(lb.Blue) == rollout.Candidate
	return unproven && state.Wanted(def, catalog.Weight{}).Percent > 0 && slices.ContainsFunc(def.LoadBalancers, route.LoadBalancer.WeightsExistingRule)
}
