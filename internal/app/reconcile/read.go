package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// How long a read may take, so that what hangs stops only itself (rule 8). A fresh abort waits less
// for Consul, and for a load balancer once another has answered.
const (
	consulTimeout = 5 * time.Second
	readTimeout   = 15 * time.Second
	abortPatience = time.Second
)

// lane is one load balancer's part in a pass. Lanes run side by side.
type lane struct {
	config  route.LoadBalancer
	leave   plan.Leave
	session lb.Session
	request lb.Request
	// view is nil when the last read failed, with readErr.
	view    *lb.View
	readErr error

	// tried holds the outcome of every write attempted in this pass, so that none is made twice.
	tried   map[attempt]error
	applied []Applied
	// shifted is the round's shift, until the planner's memory has it.
	shifted *shift
	// unclaimed holds the resources that could not be created or marked as the route's.
	unclaimed map[string]bool
	throttled int
}

// read reads Consul and every load balancer at once.
func (p *pass) read(ctx context.Context, aborted bool) {
	p.openLanes(aborted)
	var wg sync.WaitGroup
	wg.Go(func() { p.readConsul(ctx, aborted) })
	laneCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, l := range p.lanes {
		wg.Go(func() {
			l.read(laneCtx)
			if l.view == nil && l.request.Full && l.leave == plan.Stay && len(p.state.Balancers[l.config.Key()].Memo) > 0 {
				// Traffic can be looked after even if settings and tags cannot be read.
				l.request.Full = false
				l.read(laneCtx)
			}
			if aborted && l.view != nil {
				time.AfterFunc(abortPatience, cancel)
			}
		})
	}
	wg.Wait()
}

// openLanes opens the route's load balancers, and those that it had before, to let go of them.
func (p *pass) openLanes(aborted bool) {
	owner := lb.Owner{Route: p.route.Name, Stack: p.job.Stack}
	open := func(config route.LoadBalancer, leave plan.Leave) {
		p.lanes = append(p.lanes, &lane{
			config: config, leave: leave, tried: map[attempt]error{}, unclaimed: map[string]bool{},
			session: p.Clouds.Open(p.route, config, owner, p.state.Balancers[config.Key()].Memo),
			request: lb.Request{Full: p.job.Sweep && !aborted || leave != plan.Stay, Leaving: leave != plan.Stay, Preview: p.previewSide()},
		})
	}
	for _, config := range p.route.LoadBalancers {
		open(config, p.job.Intent.Leave)
	}
	for _, key := range slices.Sorted(maps.Keys(p.state.Balancers)) {
		if !slices.ContainsFunc(p.route.LoadBalancers, func(b route.LoadBalancer) bool { return b.Key() == key }) {
			open(p.state.Balancers[key].Config, plan.Keep)
		}
	}
}

// previewSide is the side that is being released, or that the next release would go to.
func (p *pass) previewSide() lb.Side {
	s := p.state.Rollout
	switch {
	case s.Release.Active() && s.Release.To != "":
		return s.Release.To
	case s.Untried != "":
		return s.Untried
	case p.route.Rollout != nil && s.Want(p.route, catalog.Weight{}).Percent == 100:
		return lb.Blue
	}
	return lb.Green
}

func (l *lane) read(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	view, err := l.session.Read(ctx, l.request)
	l.view, l.readErr = &view, err
	if err != nil {
		l.view = nil
		l.count(err)
	}
}

func (l *lane) count(err error) {
	if errors.Is(err, lb.ErrThrottled) {
		l.throttled++
	}
}

// swept reports whether the pass has had its turn at checking settings and tags. One that tried and
// failed has too, or a broken route would take every turn.
func (p *pass) swept() bool {
	return p.job.Sweep || !slices.ContainsFunc(p.lanes, func(l *lane) bool { return l.view == nil || !l.view.Full })
}

func (p *pass) readConsul(ctx context.Context, aborted bool) {
	timeout := consulTimeout
	if aborted {
		timeout = abortPatience
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var wg sync.WaitGroup
	if from := p.route.WeightFrom; from != nil && from.KV != "" {
		wg.Go(func() { p.kv = p.readWeight(ctx, from.KV) })
	}
	for range 3 {
		if p.answers = p.readInstances(ctx); !p.answers.Torn() {
			break
		}
	}
	p.state.Consul, p.answers = p.state.Consul.Observe(p.answers, p.Clock.Now())
	wg.Wait()
}

func (p *pass) readInstances(ctx context.Context) catalog.Answers {
	queries := catalog.Queries(p.route)
	results := make([]catalog.Answer, len(queries))
	var wg sync.WaitGroup
	for i, q := range queries {
		wg.Go(func() { results[i] = p.Consul.Instances(ctx, q) })
	}
	wg.Wait()
	answers := make(catalog.Answers, len(queries))
	for i, q := range queries {
		answers[q] = results[i]
	}
	return answers
}

func (p *pass) readWeight(ctx context.Context, key string) catalog.Weight {
	c := p.route.Consul
	value, found, err := p.Consul.Key(ctx, catalog.KeyQuery{Key: key, Namespace: c.Namespace, Partition: c.Partition})
	switch {
	case err != nil:
		return catalog.Weight{Problem: err.Error()}
	case !found:
		return catalog.Weight{Warning: fmt.Sprintf("Consul has no key %q, so green_weight counts", key)}
	}
	return catalog.ParseWeight(value, fmt.Sprintf("Consul key %q", key), p.route.Weighted())
}
