package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/rig"
)

const queuedWakes = 1000

// backlog is what became of a queue full of one route's wakes.
type backlog struct {
	passes int
	// want is green's instances in Consul and got its targets, both sorted.
	want, got []string
}

func (s *session) wakes(ctx context.Context) ([]row, error) {
	b, err := drainBacklog(ctx)
	if err != nil {
		return nil, err
	}
	right, ending := slices.Equal(b.want, b.got), "the targets differ from Consul's"
	if right {
		ending = "the targets match Consul's"
	}
	return []row{{
		Measure: "1,000 wakes already queued for one route", Figure: fmt.Sprintf("passes: %d; %s", b.passes, ending),
		Target: "at most 2 passes, ending right", Met: right && b.passes <= 2,
	}}, nil
}

// drainBacklog queues a wake a millisecond while Consul changes, and then lets the function at them.
// The first pass begins in the last wake's millisecond, so it cannot be known to cover that one.
func drainBacklog(ctx context.Context) (backlog, error) {
	const name = "service"
	r, booted := rig.New(rig.Options{}), 0
	boot := func(side string) string {
		i := instance(booted, side)
		booted++
		r.AWS.SetUp(target(i), true)
		r.Consul.Register(name, i)
		return i.ID
	}
	for n := range targetsPerRoute {
		boot(sideOf(n))
	}
	r.Scheduled = false
	if err := r.Apply(routeFile(name, r.Listener, 1, 100)); err != nil {
		return backlog{}, err
	}
	r.Run(3 * time.Minute)
	r.AWS.Throttle(true)
	var b backlog
	r.Reconciler.Clouds = passCounter{r.Reconciler.Clouds, &b.passes}

	previous := ""
	for n := range queuedWakes {
		r.Clock.Advance(time.Millisecond)
		// Every other instance is gone again before the first pass.
		switch n % 10 {
		case 4:
			previous = boot("green")
		case 9:
			r.Consul.Deregister(previous)
			boot("green")
		}
		if err := r.Control.Wake(ctx, message.Work{Route: name, Cause: "bench"}); err != nil {
			return backlog{}, err
		}
	}
	for rig.Deliver(ctx, r.Work, r.WorkFunc.Handle) {
		r.Clock.Advance(time.Millisecond)
	}
	stored, err := r.Control.Route(ctx, name)
	if err != nil {
		return backlog{}, err
	}
	b.got = r.AWS.API().Group(stored.State.Report.Balancers[0].Outputs["target_group_arn"]).Addrs()
	for _, i := range r.Consul.Instances(name) {
		if slices.Contains(i.Tags, "green") {
			b.want = append(b.want, target(i))
		}
	}
	slices.Sort(b.want)
	slices.Sort(b.got)
	return b, nil
}

// passCounter counts passes by the load balancer that each one opens.
type passCounter struct {
	reconcile.Clouds
	passes *int
}

func (p passCounter) Open(r route.Route, b route.LoadBalancer, owner lb.Owner, memo lb.Memo) lb.Session {
	*p.passes++
	return p.Clouds.Open(r, b, owner, memo)
}
