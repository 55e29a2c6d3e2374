package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // for rollout.windows, since Lambda's runtime need not have the zones

	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/core/budget"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// Peers reads the rest of a route's stack.
type Peers interface {
	Fleet(ctx context.Context, def route.Route, now time.Time) rollout.Fleet
}

const (
	// fleetTimeout is the longest that a failing table can delay a round.
	fleetTimeout = time.Second
	// fleetLife is how long a release goes by one read of the fleet.
	fleetLife = 500 * time.Millisecond
)

func (p *pass) readFleet(ctx context.Context) {
	if p.job.Peers == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, fleetTimeout)
	defer cancel()
	p.fleet = p.job.Peers.Fleet(ctx, p.route, p.Clock.Now())
	p.fleetAt = p.Clock.Now()
}

// refreshFleet keeps a slow pass from raising a weight after a freeze, or after another member's abort.
func (p *pass) refreshFleet(ctx context.Context) {
	if s := p.state.Rollout; (s.Release.Active() || p.route.StartsUnasked()) && !s.GoingBack() && p.Clock.Now().Sub(p.fleetAt) > fleetLife {
		p.readFleet(ctx)
	}
}

// wakePeers wakes the routes that go by what a pass has just stored. The schedule makes up for a wake that is lost.
func (w *Worker) wakePeers(ctx context.Context, before rollout.State, result Result) error {
	after := result.State.Rollout
	names := after.Laggards(result.Fleet)
	if news := after.GroupNews(); news != before.GroupNews() {
		for _, member := range result.Fleet.Members {
			if member.Release.Active() || news.RolledBack && member.AwaitsGroup() {
				names = append(names, member.Name)
			}
		}
	}
	var err error
	if before.WaveNews() != after.WaveNews() {
		var followers record.Index
		followers, err = w.Records.Index(ctx, record.Followers(result.State.Name))
		names = append(names, followers.Routes...)
	}
	slices.Sort(names)
	var wakes []message.Outgoing
	for _, name := range slices.Compact(names) {
		wakes = append(wakes, message.Work{Route: name, Priority: budget.Release, Cause: "route " + result.State.Name}.Message())
	}
	if len(wakes) > 0 {
		err = errors.Join(err, w.Work.Send(ctx, wakes...))
	}
	if err != nil {
		return fmt.Errorf("the routes that release with it or after it could not be woken, and wait for the schedule: %w", err)
	}
	return nil
}
