// Package lambdarig runs a rig's functions side by side, as Lambda does: each invocation is a goroutine
// in an execution environment of its own, and every call takes time. Use it inside synctest.Test,
// where that time is virtual and computing takes none.
//
// Nothing may wait for a sync.Mutex whose holder is making a call, or virtual time stands still.
package lambdarig

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/provider/consul"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// Options are a deployment's settings. The zero value is the template's.
type Options struct {
	// DescribeRate and Concurrency replace the parameters DescribeRate and ReconcileConcurrency.
	DescribeRate float64
	Concurrency  int
	// Consul replaces the rig's.
	Consul http.RoundTripper
	// AWS replaces the rig's simulators, so as to wrap them.
	AWS http.RoundTripper
	// Log takes the functions' logs and metrics, from many goroutines.
	Log io.Writer
}

// NewRig returns a rig on the bubble's time, at the date at which a fake clock starts. Its own
// Control and Hook take no time, and are not counted.
func NewRig(sim elbsim.Options) *rig.Rig {
	time.Sleep(time.Until(clock.NewFake().Now()))
	return rig.New(rig.Options{Sim: sim, Clock: clock.Real{}})
}

// Stack is the running functions. It is safe for concurrent use.
type Stack struct {
	Template
	// Operator is wired as the functions are. Its Control stands for the CLI's.
	Operator *rig.Rig
	// Paused keeps the schedule from running.
	Paused atomic.Bool

	t       testing.TB
	rig     *rig.Rig
	opts    Options
	retryer func() aws.Retryer
	stop    context.CancelFunc
	running sync.WaitGroup
	// busy counts the messages that are on their way to a function or being handled.
	busy atomic.Int64

	mu   sync.Mutex
	warm [functions][]*rig.Rig
	used Usage
}

// Start deploys the functions on a rig's table, queues and simulators, until Stop or the test's end.
func Start(t testing.TB, r *rig.Rig, opts Options) *Stack {
	s := &Stack{Template: readTemplate(t), t: t, rig: r, opts: opts, retryer: deployedRetryer(t)}
	if opts.DescribeRate > 0 {
		s.DescribeRate = opts.DescribeRate
	}
	if opts.Concurrency > 0 {
		s.work.concurrency = opts.Concurrency
	}
	if opts.Consul == nil {
		s.opts.Consul = r.Consul
	}
	if opts.AWS == nil {
		s.opts.AWS = r.Regions.Transport()
	}
	s.Operator = s.newEnvironment()
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() { s.poll(ctx, r.Work, Reconcile, s.work) })
	s.running.Go(func() { s.poll(ctx, r.Inbox, Command, s.inbox) })
	s.running.Go(func() { s.schedule(ctx) })
	t.Cleanup(s.Stop)
	return s
}

// Stop lets the running invocations finish, and starts no more.
func (s *Stack) Stop() {
	s.stop()
	s.running.Wait()
}

// Idle reports whether both queues are empty, with no message being handled.
func (s *Stack) Idle() bool { return s.busy.Load() == 0 && s.rig.Work.Len()+s.rig.Inbox.Len() == 0 }

// Hook calls a route's webhook, and returns the status.
func (s *Stack) Hook(name string) (status int) {
	req := events.LambdaFunctionURLRequest{RawPath: "/v1/routes/" + name + "/sync", Headers: map[string]string{"authorization": "Bearer " + rig.Token}}
	req.RequestContext.HTTP.Method = http.MethodPost
	time.Sleep(DeliveryTime)
	s.invoke(Webhook, func(ctx context.Context, env *rig.Rig) error {
		response, err := env.Webhook.Handle(ctx, req)
		status = response.StatusCode
		return err
	})
	return status
}

// schedule invokes its function at each whole minute, whether or not the last invocation has ended.
func (s *Stack) schedule(ctx context.Context) {
	for (clock.Real{}).Sleep(ctx, time.Until(time.Now().Truncate(time.Minute).Add(time.Minute))) == nil {
		if !s.Paused.Load() {
			s.running.Go(func() {
				s.invoke(Schedule, func(ctx context.Context, env *rig.Rig) error { return env.Schedule.Handle(ctx) })
			})
		}
	}
}

// invoke runs a handler in the function's most recently used environment that is free, or in a new
// one. It reports whether the handler succeeded in time.
func (s *Stack) invoke(f Function, handle func(context.Context, *rig.Rig) error) bool {
	var env *rig.Rig
	s.mu.Lock()
	if last := len(s.warm[f]) - 1; last >= 0 {
		env, s.warm[f] = s.warm[f][last], s.warm[f][:last]
	}
	s.mu.Unlock()
	if env == nil {
		env = s.newEnvironment()
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), s.timeouts[f])
	defer cancel()
	err := handle(ctx, env)
	took, timedOut := time.Since(began), ctx.Err() != nil

	s.mu.Lock()
	defer s.mu.Unlock()
	runs := &s.used.Runs[f]
	runs.Count, runs.Time, runs.Longest = runs.Count+1, runs.Time+took, max(runs.Longest, took)
	s.used.Notifications += len(env.Notified)
	env.Notified = nil
	if timedOut {
		runs.TimedOut++
		return false
	}
	s.warm[f] = append(s.warm[f], env)
	return err == nil
}

// newEnvironment wires the functions afresh, so that each has its own SDK retry quota and memory.
func (s *Stack) newEnvironment() *rig.Rig {
	r := s.rig
	env := &rig.Rig{AWS: r.AWS, Regions: r.Regions, Consul: r.Consul, Secrets: r.Secrets, AWSConfig: r.AWSConfig.Copy()}
	env.AWSConfig.Retryer, env.AWSConfig.HTTPClient = s.retryer, &http.Client{Transport: slowTransport{s.opts.AWS, BalancerTime, func() {}}}
	var err error
	counted := func() { s.count(func(u *Usage) { u.ConsulReads++ }) }
	env.ConsulClient, err = consul.New(consul.Config{Address: consulsim.Address, HTTPClient: &http.Client{Transport: slowTransport{s.opts.Consul, ConsulTime, counted}}})
	require.NoError(s.t, err)
	env.Work = r.Work.Through(s.sending(func(u *Usage) *Sent { return &u.Work }))
	env.Inbox = r.Inbox.Through(s.sending(func(u *Usage) *Sent { return &u.Inbox }))
	env.DeadLetters = r.DeadLetters
	var table record.Table = slowTable{r.Control.Records.Table, s}
	env.Wire(table, rig.Options{Clock: clock.Real{}, DescribeRate: s.DescribeRate, Log: s.opts.Log})
	return env
}
