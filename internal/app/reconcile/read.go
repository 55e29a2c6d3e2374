package reconcile

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/plan"
)

// How long a read may take, so that what hangs stops only itself (rule 8). A fresh abort waits less
// for Consul, and for a load balancer once another has answered.
const (
	consulTimeout = 5 * time.Second
	readTimeout   = 15 * time.Second
	abortPatience = time.Second
)

// read reads Consul and every load balancer at once.
func (p *pass) read(ctx context.Context, aborted bool) {
	var wg sync.WaitGroup
	wg.Go(func() { p.readConsul(ctx, aborted) })
	wg.Go(func() { p.readFleet(ctx) })
	readCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, b := range p.balancers {
		b.readAt = p.Clock.Now()
		wg.Go(func() {
			b.read(readCtx)
			if b.view == nil && b.request.Full && b.leave == plan.Stay && len(p.state.Balancers[b.config.Key()].Memo) > 0 {
				// Traffic can be looked after even if settings and tags cannot be read.
				b.request.Full = false
				b.read(readCtx)
			}
			if aborted && b.view != nil {
				time.AfterFunc(abortPatience, cancel)
			}
		})
	}
	wg.Wait()
}

// swept reports whether the pass has had its turn at checking settings and tags. One that tried and
// failed has too, or a broken route would take every turn.
func (p *pass) swept() bool {
	return p.job.Sweep || !slices.ContainsFunc(p.balancers, func(b *balancer) bool { return b.view == nil || !b.view.Full })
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
		wg.Go(func() { p.keyWeight = p.readWeight(ctx, from.KV) })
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
