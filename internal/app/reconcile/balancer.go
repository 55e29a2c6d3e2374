package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"canarysync/internal/app/record"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// balancer is one load balancer's part in a pass. They are read and written side by side.
type balancer struct {
	config  route.LoadBalancer
	session lb.Session
	request lb.Request
	memory  observe.Memory
	// view is nil when the last read failed, with readErr.
	view    *lb.View
	readErr error
	// readAt is when the pass first read it. Later reads ask only for what was written to.
	readAt time.Time

	// dropped is true for one that has left the route's definition, and gone once the route has let go of it.
	dropped, gone bool
	leave         plan.Leave
	keepingSince  time.Time

	// tried holds the outcome of every write attempted in this pass, so that none is made twice.
	tried    map[attempt]error
	applied  []Applied
	failures []failedOp
	// unclaimed holds the resources that could not be created or tagged as the route's.
	unclaimed map[string]bool
	throttled int
}

type failedOp struct {
	op  lb.Op
	err error
}

// open opens the route's load balancers, and those that it had before, to let go of them.
func (p *pass) open(aborted bool) {
	open := func(config route.LoadBalancer, leave plan.Leave, dropped bool) {
		stored := p.state.Balancers[config.Key()]
		b := &balancer{
			config: config, leave: leave, dropped: dropped, memory: stored.Memory, tried: map[attempt]error{}, unclaimed: map[string]bool{},
			session: p.Clouds.Open(p.route, config, p.owner(), stored.Memo),
			request: lb.Request{Full: p.job.Sweep && !aborted || leave != plan.Stay, Leaving: leave != plan.Stay, Preview: p.state.Rollout.PreviewSide(p.route)},
		}
		if leave == plan.Keep {
			if b.keepingSince = stored.KeepingSince; b.keepingSince.IsZero() {
				b.keepingSince = p.Clock.Now()
			}
		}
		p.balancers = append(p.balancers, b)
	}
	for _, config := range p.route.LoadBalancers {
		open(config, p.leave, false)
	}
	for _, key := range slices.Sorted(maps.Keys(p.state.Balancers)) {
		if !slices.ContainsFunc(p.route.LoadBalancers, func(b route.LoadBalancer) bool { return b.Key() == key }) {
			open(p.state.Balancers[key].Config, plan.Keep, true)
		}
	}
}

// gather brings the state up to what is known of each load balancer.
func (p *pass) gather() {
	p.state.Balancers = make(map[string]record.Balancer, len(p.balancers))
	for _, b := range p.balancers {
		if !b.dropped || !b.gone {
			p.state.Balancers[b.config.Key()] = record.Balancer{Config: b.config, Memo: b.session.Memo(), Memory: b.memory, KeepingSince: b.keepingSince}
		}
	}
}

func (b *balancer) read(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	view, err := b.session.Read(ctx, b.request)
	b.view, b.readErr = &view, err
	if err != nil {
		b.view = nil
		b.count(err)
	}
}

// fellShort reports whether a read or a write failed, other than for a target that the load balancer will not take.
func (b *balancer) fellShort() bool {
	return b.view == nil || slices.ContainsFunc(b.failures, func(f failedOp) bool { return !errors.As(f.err, new(lb.Rejected)) })
}

func (b *balancer) count(err error) {
	if errors.Is(err, lb.ErrThrottled) {
		b.throttled++
	}
}
