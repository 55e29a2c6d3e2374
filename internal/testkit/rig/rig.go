// Package rig is a whole stack in one process, on a fake clock: the real handlers, planner and
// adapters, with simulators for AWS and Consul and the table and queues in memory.
//
//	r := rig.New(rig.Options{})
//	blue, _ := r.AddBlue(4)                   // an existing group serving v1
//	r.Start("v2", 4)                          // instances of service web, in Consul
//	_ = r.Apply(r.Routes("green_weight: 50", "blue_target_group_arn: "+blue))
//	r.Run(time.Minute)                        // queues and schedule, second by second
//	r.Rate = 20
//	r.Run(time.Minute)
//	r.Take()                                  // what became of the requests
package rig

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"canarysync/internal/app/checks"
	"canarysync/internal/app/checkup"
	"canarysync/internal/app/control"
	"canarysync/internal/app/pacing"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/core/event"
	"canarysync/internal/lambda/handler"
	"canarysync/internal/lambda/telemetry"
	"canarysync/internal/lambda/work"
	"canarysync/internal/provider/clouds"
	"canarysync/internal/provider/consul"
	"canarysync/internal/provider/metrics"
	"canarysync/internal/provider/nomad"
	"canarysync/internal/provider/probe"
	"canarysync/internal/route"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/memory"
)

// What a Rig is set up with.
const (
	Stack   = "canarysync"
	Token   = "made-up-webhook-token"
	Service = "web"
	Host    = "web.example.com"
)

// Options are a Rig's settings. The zero value is usable.
type Options struct {
	Sim elbsim.Options
	// Regions adds a simulator for each further region.
	Regions []string
	// Others adds a simulator for each further account.
	Others []elbsim.Options
	// Attempts is how often the AWS clients try a call. The default is once.
	Attempts int
	// Log takes the functions' logs and metrics.
	Log io.Writer
	// DescribeRate is the stack's parameter. The default is the template's.
	DescribeRate float64
	// Clock replaces the fake clock. The Rig's Clock is then nil, and the caller drives the functions.
	Clock clock.Clock
}

// Rig is not for concurrent use. Its parts may be replaced or wrapped before it runs.
type Rig struct {
	Clock *clock.Fake
	// AWS is the first of Regions. Balancer is an ALB in it, and Listener its HTTPS listener.
	AWS                *elbsim.Sim
	Regions            elbsim.Mux
	Balancer, Listener string
	AWSConfig          aws.Config
	Consul             *consulsim.Consul
	ConsulClient       *consul.Client
	Secrets            Secrets

	Work, Inbox, DeadLetters *memory.Queue
	Control                  *control.Control
	Reconciler               *reconcile.Reconciler
	Checker                  *checks.Checker
	Worker                   *reconcile.Worker

	Webhook     handler.Webhook
	Schedule    handler.Schedule
	CommandFunc handler.Command
	WorkFunc    work.Handler

	// Notified holds the events that were delivered, once for each destination.
	Notified []event.Event
	// Watching makes Register, Drop and Mark call every route's webhook, as a Consul watch would.
	Watching bool
	// Scheduled runs the schedule each minute. Both it and Watching start out true.
	Scheduled bool
	// Rate is the requests that Client sends in each second of Run.
	Rate   int
	Client app.Driver
	// Capacity is how many requests a second each app that boots from now on can answer. Zero is no limit.
	Capacity int

	traffic   app.Result
	instances int
}

// New returns a stack with no routes.
func New(opts Options) *Rig {
	var fake *clock.Fake
	if opts.Clock == nil {
		fake = clock.NewFake()
		opts.Clock = fake
	}
	clk := opts.Clock
	r := &Rig{Clock: fake, AWS: elbsim.New(clk, opts.Sim), Consul: consulsim.New(), Secrets: Secrets{}, Watching: true, Scheduled: true}
	r.Regions = elbsim.Mux{r.AWS}
	for _, region := range opts.Regions {
		opts.Sim.Region = region
		r.Regions = append(r.Regions, elbsim.New(clk, opts.Sim))
	}
	for _, other := range opts.Others {
		r.Regions = append(r.Regions, elbsim.New(clk, other))
	}
	r.Balancer = r.AWS.AddLoadBalancer(elbsim.LoadBalancer{Name: "edge"})
	r.Listener = r.AWS.AddListener(r.Balancer, "HTTPS", 443)
	r.Client = app.Driver{Handler: r.AWS.Handler(r.Listener), Host: Host}
	r.AWSConfig = awsConfig(r.Regions, max(opts.Attempts, 1))
	r.ConsulClient = must(consul.New(consul.Config{Address: consulsim.Address, HTTPClient: r.Consul.HTTPClient()}))

	r.Work, r.Inbox, r.DeadLetters = memory.NewQueue(clk), memory.NewQueue(clk), memory.NewQueue(clk)
	r.Wire(memory.NewTable(), opts)
	return r
}

// Wire builds the functions on a table and on r's queues and clients. Called on a copy of a Rig, it
// makes another of Lambda's execution environments, which shares no memory with the first.
func (r *Rig) Wire(table record.Table, opts Options) {
	clk, records := opts.Clock, record.Records{Table: table}
	opts.DescribeRate = cmp.Or(opts.DescribeRate, 5)
	r.Control = &control.Control{Records: records, Work: r.Work, Inbox: r.Inbox, Clock: clk}
	deployments := nomad.Client{Secrets: r.Secrets}
	r.Checker = &checks.Checker{Nomad: deployments}
	r.ProbeThrough(elbsim.Network{Sim: r.AWS})
	r.Checker.CloudWatch, r.Checker.Meters = metrics.Readers(r.AWSConfig, nil, r.Secrets)
	balancers := clouds.New(r.AWSConfig).WithClock(clk)
	r.Reconciler = &reconcile.Reconciler{Consul: r.ConsulClient, Clouds: balancers, Clock: clk, Checks: r.Checker, Nomad: deployments}
	r.Worker = &reconcile.Worker{Reconciler: r.Reconciler, Records: records, Work: r.Work, Inbox: r.Inbox, Stack: Stack}
	r.Worker.Budget = pacing.Ledger{Records: records, Clock: clk, Rate: opts.DescribeRate}

	if opts.Log == nil {
		opts.Log = io.Discard
	}
	log := telemetry.Logger(opts.Log)
	accepts := func(_ context.Context, token string) (bool, error) { return token == Token, nil }
	r.Webhook = handler.Webhook{Accepts: accepts, Hooks: &control.Hooks{Control: r.Control}, Log: log}
	r.Schedule = handler.Schedule{Control: r.Control, DescribeRate: opts.DescribeRate, Stack: Stack, Log: log, Metrics: opts.Log}
	r.CommandFunc = handler.Command{Control: r.Control, DeadLetters: r.DeadLetters, Log: log}
	examiner := checkup.Examiner{Records: records, Consul: r.ConsulClient, Secrets: r.Secrets, Reconciler: r.Reconciler, Stack: Stack, Clock: clk}
	r.WorkFunc = work.Handler{Worker: r.Worker, Sender: recorder{r}, Examiner: examiner, Log: log, Metrics: opts.Log}
	r.WorkFunc.Surveyor = reconcile.Surveyor{Consul: r.ConsulClient, Listeners: balancers, Work: r.Work}
}

// ProbeThrough puts a network between the reconcile function and the targets.
func (r *Rig) ProbeThrough(network http.RoundTripper) {
	r.Checker.Prober = probe.Prober{Secrets: r.Secrets, Transport: network}
}

// awsConfig reaches the simulators without a socket, and retries without waiting.
func awsConfig(sims elbsim.Mux, attempts int) aws.Config {
	return aws.Config{
		Region: sims[0].Region(), BaseEndpoint: new("http://aws.invalid"), HTTPClient: &http.Client{Transport: sims.Transport()},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "made-up", SecretAccessKey: "made-up"}, nil
		}),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			})
		},
	}
}

// Secrets stands in for Secrets Manager.
type Secrets map[string]string

// Get returns a secret's value.
func (s Secrets) Get(_ context.Context, id string) (string, error) {
	if value, ok := s[id]; ok {
		return value, nil
	}
	return "", fmt.Errorf("there is no secret %s", id)
}

type recorder struct{ *Rig }

func (r recorder) Send(_ context.Context, _ []route.Notify, _ string, e event.Event) error {
	r.Notified = append(r.Notified, e)
	return nil
}

// must is for set-up that fails only by a mistake in the rig or its test.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
