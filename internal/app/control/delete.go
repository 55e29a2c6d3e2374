package control

import (
	"cmp"
	"context"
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

// Delete marks a route for deletion and wakes it. Its records go once a pass has finished the job.
// With keep, its load balancers stay as they are.
func (c *Control) Delete(ctx context.Context, name string, keep bool, author Author) error {
	return c.delete(ctx, name, keep, author, func(Route) bool { return true })
}

// Prune deletes a route, unless anything has been stored for it since it was listed.
func (c *Control) Prune(ctx context.Context, listed record.Intent, author Author) error {
	return c.delete(ctx, listed.Route.Name, false, author, func(r Route) bool {
		return r.Intent.Rev == listed.Rev && r.Intent.Born.Equal(listed.Born)
	})
}

func (c *Control) delete(ctx context.Context, name string, keep bool, author Author, asListed func(Route) bool) error {
	_, err := retryConflicts(ctx, func() (Route, error) {
		r, err := c.Route(ctx, name)
		if err != nil {
			return r, err
		}
		if !asListed(r) {
			return r, Refusal{name, errors.New("it was applied or given a command after it was listed, so it is not deleted; see `canarysync diff`, then apply again")}
		}
		if err := r.RefusesDeletion(keep, c.Clock.Now()); err != nil {
			return r, err
		}
		if r.Intent.Leave == plan.Stay {
			if err := cmp.Or(c.refuseIfFollowed(ctx, name), c.RefusesLeavingGroup(ctx, r)); err != nil {
				return r, err
			}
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

// RefusesDeletion returns the Refusal, if any, that the route's own records give.
func (r Route) RefusesDeletion(keep bool, now time.Time) error {
	switch name, state := r.Intent.Route.Name, r.Rollout(now); {
	case state.Suspended && !keep:
		return Refusal{name, busy{fmt.Errorf("it is suspended; `canarysync unsuspend %s` first, or delete it with --keep", name)}}
	case state.Release.Active():
		return Refusal{name, busy{fmt.Errorf("%s is running; wait for it, or `canarysync rollout abort %s`", state.Release.Name(), name)}}
	case !keep && r.Intent.Leave != plan.Remove && leavesUnprovenBlue(r.Intent.Route, state):
		return Refusal{name, fmt.Errorf("its existing rule would send all traffic to %s, whose role is %s; delete it with --keep, or if you mean that, first run `canarysync weight %s 0`",
			state.Name(lb.Blue), state.Role(lb.Blue), name)}
	}
	return nil
}

// refuseIfFollowed keeps a route that another comes after, which could otherwise never release again.
func (c *Control) refuseIfFollowed(ctx context.Context, name string) error {
	index, err := c.Records.Index(ctx, record.Followers(name))
	if err != nil {
		return fmt.Errorf("route %q: %w", name, err)
	}
	for _, follower := range index.Routes {
		switch intent, err := c.intent(ctx, follower); {
		case errors.Is(err, ErrUnknownRoute):
		case err != nil:
			return fmt.Errorf("route %q is not deleted, since a route that may come after it cannot be read: %w", name, err)
		case intent.Leave == plan.Stay && slices.Contains(intent.Route.Leaders(), name):
			return Refusal{name, fmt.Errorf("route %s comes after it; first take it out of that route's rollout.after.routes, or delete that route", follower)}
		}
	}
	return nil
}

// leavesUnprovenBlue reports whether a deletion would hand a rule that stays to something aborted or untried.
func leavesUnprovenBlue(def route.Route, state rollout.State) bool {
	unproven := state.Role(lb.Blue) == rollout.Aborted || state.Role(lb.Blue) == rollout.Candidate
	return unproven && state.Wanted(def, catalog.Weight{}).Percent > 0 && slices.ContainsFunc(def.LoadBalancers, route.LoadBalancer.WeightsExistingRule)
}
