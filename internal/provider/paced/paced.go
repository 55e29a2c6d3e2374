// Package paced keeps the command line's calls to AWS's load balancer API under a rate. AWS throttles an
// account as a whole, so a flood from one machine would hold up a stack's aborts.
package paced

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"

	"canarysync/internal/clock"
	"canarysync/internal/core/lb"
	"canarysync/internal/provider/clouds"
	"canarysync/internal/route"
)

// Burst calls go at once, and then Rate a second.
const (
	Burst = 10
	Rate  = 4
)

// readsAtOnce share the rate. With more, each would be slow enough to run out of time.
const readsAtOnce = 2

// Takes is how long some calls take at the least.
func Takes(calls int) time.Duration { return time.Duration(max(calls-Burst, 0)) * time.Second / Rate }

// Pacer is one limit, for all that it is put on.
type Pacer struct {
	clock   clock.Clock
	limiter *rate.Limiter
	// next is held by the call that waits for the limiter, and reads by those that are under way.
	next, reads chan struct{}
}

// New returns a Pacer with its whole burst.
func New(clk clock.Clock) *Pacer {
	return &Pacer{clock: clk, limiter: rate.NewLimiter(Rate, Burst), next: make(chan struct{}, 1), reads: make(chan struct{}, readsAtOnce)}
}

// Config returns a configuration whose load balancer clients wait their turn before each attempt at a call.
func (p *Pacer) Config(cfg aws.Config) aws.Config {
	pace := middleware.FinalizeMiddlewareFunc("Pace", func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if awsmiddleware.GetServiceID(ctx) == elbv2.ServiceID {
			if err := p.wait(ctx); err != nil {
				return middleware.FinalizeOutput{}, middleware.Metadata{}, err
			}
		}
		return next.HandleFinalize(ctx, in)
	})
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), func(stack *middleware.Stack) error { return stack.Finalize.Add(pace, middleware.After) })
	return cfg
}

func (p *Pacer) wait(ctx context.Context) error {
	if err := take(ctx, p.next); err != nil {
		return err
	}
	defer func() { <-p.next }()
	now := p.clock.Now()
	if delay := p.limiter.ReserveN(now, 1).DelayFrom(now); delay > 0 {
		return p.clock.Sleep(ctx, delay)
	}
	return nil
}

func take(ctx context.Context, slots chan struct{}) error {
	select {
	case slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Clouds makes the reads of AWS load balancers queue, and starts a read's timeout only when its turn comes.
// Reads end early only with command.
func (p *Pacer) Clouds(command context.Context, all clouds.Adapter) clouds.Adapter {
	return queued{all, command, p.reads}
}

type queued struct {
	clouds  clouds.Adapter
	command context.Context
	reads   chan struct{}
}

func (q queued) Open(r route.Route, b route.LoadBalancer, owner lb.Owner, memo lb.Memo) lb.Session {
	opened := q.clouds.Open(r, b, owner, memo)
	if !b.OnAWS() {
		return opened
	}
	return session{opened, q}
}

type session struct {
	lb.Session
	queue queued
}

func (s session) Read(ctx context.Context, req lb.Request) (lb.View, error) {
	deadline, limited := ctx.Deadline()
	patience := time.Until(deadline)
	if err := take(s.queue.command, s.queue.reads); err != nil {
		return lb.View{}, err
	}
	defer func() { <-s.queue.reads }()
	if limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		defer context.AfterFunc(s.queue.command, cancel)()
	}
	return s.Session.Read(ctx, req)
}
