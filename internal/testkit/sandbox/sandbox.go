// Package sandbox runs the whole stack on loopback, for people and for end-to-end tests.
//
// Real: Consul, the four function binaries under the Lambda Runtime Interface Emulator, and the
// environment and roles of the translated template.yaml. Emulated by moto: the table, the queues,
// the secrets, EventBridge and SNS. Simulated: the load balancers, CloudWatch and IAM, which denies
// each call that its caller's policy does not allow. Stand-ins: the function URL, the schedule and
// the queue pollers. Unlike on Lambda, each function runs one invocation at a time.
package sandbox

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/errgroup"

	"canarysync/internal/clock"
	"canarysync/internal/provider/aws/stack"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/tools"
)

// StackName is the CLI's default. ConsulTokenSecret names the secret that holds ConsulToken.
const (
	StackName         = "canarysync"
	ConsulTokenSecret = "consul-token"
)

// Quick gives the simulator delays that are short enough for a test on the real clock.
var Quick = elbsim.Options{Delay: 200 * time.Millisecond, Initial: 200 * time.Millisecond, HealthLag: 200 * time.Millisecond, MetricLag: time.Second}

// Options are a sandbox's settings. The zero value has AWS's delays and no schedule.
type Options struct {
	// Schedule is the time between sweeps. With 0 only Tick sweeps.
	Schedule time.Duration
	// Sim sets up the load balancer simulator; see Quick. OtherSims adds regions and accounts.
	Sim       elbsim.Options
	OtherSims []elbsim.Options
	// Clock is the simulators'. The default is the real one.
	Clock clock.Clock
	// Lead is for Binaries whose clock runs ahead of the machine's, and says by how much. The pollers
	// add it to the time at which moto took a message.
	Lead   func() time.Duration
	Consul tools.ConsulOptions
	// Parameters override the template's.
	Parameters map[string]string
	// LambdaConcurrency is the limit that Lambda reports for the account. The default is AWS's 1000.
	LambdaConcurrency int
	// RetryAfter, when set, replaces the visibility timeout of a message whose handling failed.
	RetryAfter time.Duration
	// Binaries is a folder that Build has filled. Without it, Start builds the functions.
	Binaries string
	// Log also receives what the functions print. It must be safe for concurrent use.
	Log io.Writer
}

// Sandbox is a running stack with a load balancer in front of two blue instances.
type Sandbox struct {
	Consul *tools.Consul
	Moto   *tools.Moto
	// Sim is the stack's own region and account, and the first of Sims.
	Sim  *elbsim.Sim
	Sims elbsim.Mux

	// Endpoint is the one address for every AWS service.
	Endpoint      string
	Outputs       stack.Outputs
	WebhookSecret string
	// ConsulToken is the functions' token, with ACLs.
	ConsulToken string

	// The Application Load Balancer. Its listener, served at URL, forwards to blue by default.
	LoadBalancerARN, ListenerARN, BlueGroupARN, URL string

	opts Options
	dir  string
	// proxyURL is how the functions reach the apps. It leads nowhere else.
	proxyURL   string
	deployment deployment
	rights     *rights
	functions  map[string]*Function
	pollers    []*poller
	paused     atomic.Bool
	calls      callLog
	instances  instances

	cleanup    sync.Mutex
	cleanups   []func()
	background sync.WaitGroup
}

// Start brings a sandbox up. The context bounds only the start; Close ends it.
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	if opts.Clock == nil {
		opts.Clock = clock.Real{}
	}
	s := &Sandbox{opts: opts, functions: map[string]*Function{}}
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// bookkeeping matches the emulator's own lines and the metrics, which would crowd out a function's log.
var bookkeeping = regexp.MustCompile(`(?m)^((START|END|REPORT) RequestId|.*"CloudWatchMetrics").*\n`)

// Run starts a sandbox for the length of a test. At its end the test fails if a function was denied
// a call that TakeDenials has not returned, and a failed test shows the functions' logs.
func Run(t tools.TB, opts Options) *Sandbox {
	t.Helper()
	for _, program := range []string{"consul", "moto_server", tools.SAMPython, "aws-lambda-rie"} {
		tools.Need(t, program)
	}
	s, err := Start(context.Background(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Close()
		if t.Failed() {
			for name, f := range s.functions {
				out := bookkeeping.ReplaceAllString(f.Output(), "")
				t.Logf("%s ended with:\n%s", name, out[max(0, len(out)-8192):])
			}
		}
		if err := s.CheckRights(); err != nil {
			t.Fatal(err)
		}
	})
	return s
}

func (s *Sandbox) start(ctx context.Context) (err error) {
	if s.dir, err = os.MkdirTemp("", "canarysync-sandbox-"); err != nil {
		return err
	}
	s.onClose(func() { _ = os.RemoveAll(s.dir) })
	// The stack's outputs name the function URL, so its address comes before what serves it.
	webhook, err := s.listen()
	if err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.startServices(groupCtx, "http://"+webhook.Addr().String()) })
	binaries := s.opts.Binaries
	if binaries == "" {
		binaries = filepath.Join(s.dir, "bin")
		group.Go(func() error { return Build(groupCtx, binaries) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := s.startLoadBalancer(); err != nil {
		return err
	}
	for _, m := range s.deployment.Mappings {
		s.pollers = append(s.pollers, newPoller(s, m))
	}
	endpoint, err := s.listen()
	if err != nil {
		return err
	}
	s.Endpoint = s.serve(endpoint, s.awsHandler())
	for name, spec := range s.deployment.Functions {
		if s.functions[name], err = s.startFunction(ctx, name, filepath.Join(binaries, name), spec); err != nil {
			return err
		}
	}
	if s.functions[Webhook] != nil {
		s.serve(webhook, http.HandlerFunc(s.serveFunctionURL))
	}
	s.startTriggers()
	return nil
}

func (s *Sandbox) startServices(ctx context.Context, webhookURL string) error {
	var group errgroup.Group
	group.Go(func() (err error) {
		if s.Consul, err = tools.StartConsul(ctx, filepath.Join(s.dir, "consul"), s.opts.Consul); err == nil {
			s.onClose(func() { s.Consul.Stop() })
		}
		return err
	})
	group.Go(func() (err error) {
		if s.Moto, err = tools.StartMoto(ctx); err == nil {
			s.onClose(s.Moto.Stop)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return s.deploy(ctx, webhookURL)
}

func (s *Sandbox) startTriggers() {
	ctx, cancel := context.WithCancel(context.Background())
	s.onClose(cancel)
	for _, p := range s.pollers {
		s.background.Go(func() { p.run(ctx) })
	}
	if s.opts.Schedule > 0 {
		s.background.Go(func() {
			for (clock.Real{}).Sleep(ctx, s.opts.Schedule) == nil {
				// A failed sweep is in the function's log, and the next one is its retry.
				_ = s.Tick(ctx)
			}
		})
	}
}

func (s *Sandbox) listen() (net.Listener, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		s.onClose(func() { _ = l.Close() })
	}
	return l, err
}

// serve returns the server's URL.
func (s *Sandbox) serve(l net.Listener, handler http.Handler) string {
	server := &http.Server{Handler: handler}
	s.background.Go(func() { _ = server.Serve(l) })
	s.onClose(func() { _ = server.Close() })
	return "http://" + l.Addr().String()
}

func (s *Sandbox) onClose(cleanup func()) {
	s.cleanup.Lock()
	defer s.cleanup.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

// Close ends everything that the sandbox started and removes its files. It may be called again.
func (s *Sandbox) Close() {
	s.cleanup.Lock()
	cleanups := s.cleanups
	s.cleanups = nil
	s.cleanup.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	s.background.Wait()
}

// Dir is a folder for the caller's files too. Close removes it.
func (s *Sandbox) Dir() string { return s.dir }

// Env returns the variables that point the CLI at the sandbox, as Operator. See Environ.
func (s *Sandbox) Env() []string { return s.EnvOf(Operator) }

// EnvOf is Env for any caller.
func (s *Sandbox) EnvOf(caller string) []string {
	return append(tools.AWSEnv(s.Endpoint, caller), "CONSUL_HTTP_ADDR="+s.Consul.URL, "CONSUL_HTTP_TOKEN="+s.ConsulToken)
}

// Config is Env for the SDK in this process.
func (s *Sandbox) Config() aws.Config { return s.ConfigOf(Operator) }

// ConfigOf is Config for any caller.
func (s *Sandbox) ConfigOf(caller string) aws.Config { return tools.AWSConfig(s.Endpoint, caller) }

// Environ returns a whole environment: this process's, with vars in place of anything in it that
// could lead to a real account or cluster.
func Environ(vars []string) []string {
	return append(slices.DeleteFunc(os.Environ(), IsOverridden), vars...)
}

// IsOverridden reports whether Environ drops a NAME=VALUE.
func IsOverridden(variable string) bool {
	return strings.HasPrefix(variable, "AWS_") || strings.HasPrefix(variable, "CONSUL_") || strings.HasPrefix(variable, "CANARYSYNC_")
}
