package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"canarysync/internal/clock"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/sandbox"
)

const (
	latencyInstances = 100
	// A round is one apply and then some changes, so that both sides meet the same machine. An apply
	// also lets the route's pacing recover.
	latencyRounds   = 3
	changesPerRound = 7
	// changeGap keeps the changes within the webhook's rate.
	changeGap = 500 * time.Millisecond
)

// race times both ways of registering one more instance.
type race struct {
	stack
	baseline *baseline
	// written has the time of the first registration since it was emptied.
	written chan time.Time
	// instances is how many Consul has.
	instances int
}

// lap is one change's time to its write, and where that went.
type lap struct {
	total, consul, moto, poller, lambda, simulator, emulators time.Duration
	calls                                                     int
}

func (s *session) latency(ctx context.Context) ([]row, error) {
	prefix, err := s.installOpenTofu(ctx)
	if err != nil {
		return nil, err
	}
	box, err := s.startStack(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	r, err := newRace(ctx, prefix, box)
	if err != nil {
		return nil, err
	}
	var theirs, ours []lap
	for range latencyRounds {
		l, err := r.timeApply(ctx)
		if err != nil {
			return nil, err
		}
		theirs = append(theirs, l)
		for range changesPerRound {
			if l, err = r.timeChange(ctx); err != nil {
				return nil, err
			}
			ours = append(ours, l)
		}
	}
	if err := box.expect(ctx, r.instances); err != nil {
		return nil, err
	}
	return []row{s.latencyRow(ours, theirs)}, nil
}

func (s *session) latencyRow(ours, theirs []lap) row {
	totals := func(laps []lap) (all []time.Duration) {
		for _, l := range laps {
			all = append(all, l.total)
		}
		return all
	}
	share := func(part func(lap) time.Duration) float64 {
		var all []float64
		for _, l := range ours {
			all = append(all, 100*ratio(part(l), l.total))
		}
		return median(all)
	}
	s.note("OpenTofu, %d AWS calls to the write: %s", theirs[0].calls, spread(totals(theirs)))
	s.note("canarysync, %d AWS calls to the write: %s", ours[len(ours)-1].calls, spread(totals(ours)))
	s.note("of that: moto %.0f%%, the poller on moto %.0f%%, the Lambda emulator %.0f%%, the load balancer simulator %.0f%%; Consul and its watch %.0f%%",
		share(func(l lap) time.Duration { return l.moto }), share(func(l lap) time.Duration { return l.poller }), share(func(l lap) time.Duration { return l.lambda }),
		share(func(l lap) time.Duration { return l.simulator }), share(func(l lap) time.Duration { return l.consul }))
	fast, slow := median(totals(ours)), median(totals(theirs))
	return row{
		Measure: "Consul change to load balancer write, 100 instances",
		Figure: fmt.Sprintf("%.0f times faster than an OpenTofu apply (%.0f ms against %.1f s); %.0f%% of our time is the emulators'",
			ratio(slow, fast), ms(fast), slow.Seconds(), share(func(l lap) time.Duration { return l.emulators })),
		Target: "at least 50 times faster", Met: ratio(slow, fast) >= 50,
	}
}

// newRace gives each side a group of the same instances and a rule on the same listener.
func newRace(ctx context.Context, prefix string, box stack) (*race, error) {
	b, err := newBaseline(ctx, prefix, box)
	if err != nil {
		return nil, err
	}
	r := &race{stack: box, baseline: b, written: make(chan time.Time, 1), instances: latencyInstances}
	var addresses []string
	for n := range r.instances {
		addresses = append(addresses, instance(n, "green").Address)
		if err := box.register(instance(n, "green")); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(box.apply(ctx, box.Routes(10)), box.Watch(sandbox.Service, sandbox.Service), b.apply(ctx, addresses...)); err != nil {
		return nil, err
	}
	box.Sim.AfterWrite(func(c elbsim.Call) {
		if c.Action == "RegisterTargets" && len(r.written) == 0 {
			r.written <- time.Now()
		}
	})
	return r, box.expect(ctx, r.instances)
}

// time runs a change, and returns when it began and when its write landed.
func (r *race) time(ctx context.Context, change func() error) (span, error) {
	if err := errors.Join(r.Drain(ctx), clock.Real{}.Sleep(ctx, changeGap)); err != nil {
		return span{}, err
	}
	if len(r.written) > 0 {
		return span{}, errors.New("a target was registered that no change asked for")
	}
	r.ResetCalls()
	began := time.Now()
	if err := change(); err != nil {
		return span{}, err
	}
	at, err := await(ctx, r.written)
	if err != nil {
		return span{}, fmt.Errorf("the change led to no write: %w", err)
	}
	return span{began, at}, r.Drain(ctx)
}

func (r *race) timeApply(ctx context.Context) (lap, error) {
	next := instance(len(r.baseline.variables.Addresses), "green")
	whole, err := r.time(ctx, func() error { return r.baseline.apply(ctx, next.Address) })
	return lap{total: whole.length(), calls: len(whole.calls(r.Calls(baselineCaller)))}, err
}

func (r *race) timeChange(ctx context.Context) (lap, error) {
	whole, err := r.time(ctx, func() error { return r.register(instance(r.instances, "green")) })
	if err != nil {
		return lap{}, err
	}
	r.instances++
	calls := whole.calls(r.Calls(sandbox.Webhook, sandbox.Reconcile))
	hooked, woken := r.firstInvocation(sandbox.Webhook, whole), r.firstInvocation(sandbox.Reconcile, whole)
	var moto, simulator, poller []span
	for _, c := range calls {
		took := span{c.Start, c.Start.Add(c.Took)}
		if strings.HasPrefix(c.Action, elbsim.ELB) || strings.HasPrefix(c.Action, elbsim.EC2) {
			simulator = append(simulator, took)
		} else {
			moto = append(moto, took)
		}
		if c.Action == "sqs:SendMessage" && c.Caller == sandbox.Webhook {
			poller = append(poller, span{took.to, woken})
		}
	}
	if hooked.IsZero() || woken.IsZero() || poller == nil {
		return lap{}, errors.New("a write did not come by way of the webhook and the queue")
	}
	// The way into the emulator twice is taken to cost as much as an empty invocation there and back.
	began := time.Now()
	err = r.Function(sandbox.Reconcile).Invoke(ctx, events.SQSEvent{}, nil)
	lambda := time.Since(began)
	return lap{
		total: whole.length(), calls: len(calls), consul: hooked.Sub(whole.from), lambda: lambda,
		moto: whole.covered(moto), poller: whole.covered(poller), simulator: whole.covered(simulator),
		emulators: whole.covered(slices.Concat(moto, poller, simulator)) + lambda,
	}, err
}

// firstInvocation returns when a function was first invoked within a span, or the zero time.
func (r *race) firstInvocation(function string, within span) time.Time {
	for _, i := range r.Function(function).Invocations() {
		if within.holds(i.Start) {
			return i.Start
		}
	}
	return time.Time{}
}
