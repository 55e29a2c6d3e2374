package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/message"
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
		measure: "1,000 wakes already queued for one route", figure: fmt.Sprintf("passes: %d; %s", b.passes, ending),
		target: "at most 2 passes, ending right", met: right && b.passes <= 2,
	}}, nil
}

// drainBacklog queues a wake a millisecond while Consul changes, and then lets the function at them.
// The first pass begins in the last wake's millisecond, so it cannot be known to cover that one.
func drainBacklog(ctx context.Context) (backlog, error) {
	f, err := newFleet(ctx, 1, rig.Options{})
	if err != nil {
		return backlog{}, err
	}
	name, previous := f.names[0], ""
	for n := range queuedWakes {
		f.Clock.Advance(time.Millisecond)
		// Every other instance is gone again before the first pass.
		switch n % 10 {
		case 4:
			previous = f.boot(name, "green").ID
		case 9:
			f.Consul.Deregister(previous)
			f.boot(name, "green")
		}
		if err := f.Control.Wake(ctx, message.Work{Route: name, Cause: "bench"}); err != nil {
			return backlog{}, err
		}
	}
	for rig.Deliver(ctx, f.Work, f.WorkFunc.Handle) {
		f.Clock.Advance(time.Millisecond)
	}
	outputs, err := f.outputs(ctx, name)
	b := backlog{passes: len(f.passes[name]), got: f.AWS.API().Group(outputs["target_group_arn"]).Addrs()}
	for _, i := range f.Consul.Instances(name) {
		if slices.Contains(i.Tags, "green") {
			b.want = append(b.want, target(i))
		}
	}
	slices.Sort(b.want)
	slices.Sort(b.got)
	return b, err
}
