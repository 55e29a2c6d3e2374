package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/provider/aws/queue"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/sandbox"
)

const (
	// patience is far beyond what anything takes, so that only a fault runs it out.
	patience = 5 * time.Minute
	// trafficEvery paces background traffic.
	trafficEvery = 10 * time.Millisecond
)

// brisk keeps waits short, yet leaves a write that comes too early the time to fail some requests.
var brisk = elbsim.Options{Delay: 500 * time.Millisecond, Initial: 500 * time.Millisecond, HealthLag: 500 * time.Millisecond}

// stack is a sandbox as one test uses it.
type stack struct {
	*sandbox.Sandbox
	t *testing.T
	// cli acts as the holder of the stack's operator policy.
	cli shell
	// reloading keeps Consul from reading a file of watches that another test is writing.
	reloading *sync.Mutex
}

// deploy starts a sandbox. When the test ends, no AWS call of the functions or of the operator may
// have been denied, and no invocation may have failed.
func deploy(t *testing.T, opts sandbox.Options) stack {
	t.Helper()
	if opts.Binaries == "" {
		opts.Binaries = production(t)
	}
	s := sandbox.Run(t, opts)
	t.Cleanup(func() {
		s.Pause()
		assert.NoError(t, s.CheckRights(sandbox.Operator))
		for _, name := range []string{sandbox.Webhook, sandbox.Schedule, sandbox.Command, sandbox.Reconcile} {
			if s.Function(name) == nil {
				continue
			}
			for _, invocation := range s.Function(name).Invocations() {
				assert.NoError(t, invocation.Err)
			}
			for line := range strings.Lines(s.Function(name).Output()) {
				if strings.Contains(line, `"level":"ERROR"`) {
					t.Logf("%s logged %s", name, line)
				}
			}
		}
	})
	return stack{Sandbox: s, cli: shell{binary: filepath.Join(opts.Binaries, "canarysync"), env: s.Env()}, reloading: new(sync.Mutex)}.in(t)
}

func (s stack) in(t *testing.T) stack {
	s.t, s.cli.t, s.cli.dir = t, t, t.TempDir()
	return s
}

// step runs a subtest.
func (s stack) step(name string, body func(*testing.T, stack)) {
	s.t.Run(name, func(t *testing.T) { body(t, s.in(t)) })
}

// admin is for `sync`, which writes to load balancers with rights of its own.
func (s stack) admin() shell { return s.as(sandbox.Admin) }

func (s stack) as(caller string) shell { return s.cli.with(s.EnvOf(caller)...) }

// until polls on the test's own goroutine, so that a condition may use require.
func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func (s stack) add(n int, spec sandbox.InstanceSpec) []*sandbox.Instance {
	s.t.Helper()
	instances := make([]*sandbox.Instance, n)
	for i := range instances {
		var err error
		instances[i], err = s.AddInstance(spec)
		require.NoError(s.t, err)
	}
	return instances
}

func (s stack) deregister(instances ...*sandbox.Instance) {
	s.t.Helper()
	for _, i := range instances {
		require.NoError(s.t, i.Deregister())
	}
}

func targets(instances ...*sandbox.Instance) []string {
	var all []string
	for _, i := range instances {
		all = append(all, i.Target)
	}
	slices.Sort(all)
	return all
}

// members returns a group's targets that are not draining.
func (s stack) members(groupARN string) []string {
	return slices.Sorted(slices.Values(s.Sim.API().Group(groupARN).Addrs()))
}

// serves waits until the data plane has just these targets in a group, all healthy.
func (s stack) serves(groupARN string, instances ...*sandbox.Instance) {
	s.t.Helper()
	want := targets(instances...)
	until(s.t, fmt.Sprintf("%s holds %v", groupARN, want), func() bool {
		group := s.Sim.Live().Group(groupARN)
		return len(group.Targets) == len(want) && slices.Equal(want, slices.Sorted(slices.Values(group.Addrs(elbsim.Healthy, elbsim.Unused))))
	})
}

// apply stores a file's one route, and waits for it to converge.
func (s stack) apply(text string) routeAnswer {
	s.t.Helper()
	got := s.cli.route(0, "apply", "-f", s.cli.save("routes.yaml", text), "--wait")
	require.Equal(s.t, "converged", got.Outcome)
	return got
}

func (s stack) weight(route string, percent int) {
	s.t.Helper()
	got := s.cli.run(0, "weight", route, fmt.Sprint(percent), "--wait")
	require.Equal(s.t, "converged", got.Outcome)
	require.Equal(s.t, &percent, got.Report.LoadBalancers[0].GreenWeight)
}

func (s stack) abort(route string) {
	s.t.Helper()
	require.Equal(s.t, "rolled_back", s.cli.run(4, "rollout", "abort", route, "--wait").Outcome)
}

// reports waits until a route's status has a notice with this text, and returns all its notices.
func (s stack) reports(route, text string) (said string) {
	s.t.Helper()
	until(s.t, "status says "+text, func() bool {
		said = s.cli.route(0, "status", route).said()
		return strings.Contains(said, text)
	})
	return said
}

// watch loads into Consul what `watches` prints for the last applied file, until the test ends.
func (s stack) watch() {
	s.t.Helper()
	name := filepath.Base(filepath.Dir(s.cli.dir))
	load := func(config string) error {
		s.reloading.Lock()
		defer s.reloading.Unlock()
		return s.Consul.Configure(name, json.RawMessage(config))
	}
	require.NoError(s.t, load(s.cli.start("watches", "-f", "routes.yaml").exits(0)))
	s.t.Cleanup(func() { assert.NoError(s.t, load("{}")) })
}

func (s stack) queue(url string) *queue.SQS {
	return queue.NewSQS(s.ConfigOf(sandbox.Admin), url)
}

func (s stack) send(bodies ...string) {
	s.t.Helper()
	var messages []message.Outgoing
	for _, body := range bodies {
		messages = append(messages, message.Outgoing{Body: []byte(body)})
	}
	require.NoError(s.t, s.queue(s.Outputs.InboxQueueURL).Send(s.t.Context(), messages...))
}

func (s stack) depth(url string) int {
	s.t.Helper()
	n, err := s.queue(url).Depth(s.t.Context())
	require.NoError(s.t, err)
	return n
}

// rest waits until no message is queued, delayed or being handled, so that only a trigger can cause
// another pass.
func (s stack) rest() {
	s.t.Helper()
	until(s.t, "the queues are empty", func() bool {
		s.Pause()
		defer s.Resume()
		// moto counts due and delayed messages one after the other, and misses one that comes due
		// between. A second look finds it.
		return s.depth(s.Outputs.InboxQueueURL)+s.depth(s.Outputs.InboxQueueURL)+s.depth(s.Outputs.WorkQueueURL) == 0
	})
}

// sweep runs the schedule once, and the passes that it starts at once.
func (s stack) sweep() {
	s.t.Helper()
	require.NoError(s.t, s.Tick(s.t.Context()))
	require.NoError(s.t, s.Drain(s.t.Context()))
}

// post calls the webhook, and returns its status and message.
func (s stack) post(route, token string) (int, string) {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.Outputs.WebhookURL+"/v1/routes/"+route+"/sync", strings.NewReader("[]"))
	require.NoError(s.t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(s.t, err)
	defer resp.Body.Close()
	var body struct{ Message string }
	require.NoError(s.t, json.NewDecoder(resp.Body).Decode(&body))
	return resp.StatusCode, body.Message
}

// actions returns the distinct IAM actions that some callers have used.
func (s stack) actions(callers ...string) []string {
	var all []string
	for _, call := range s.Calls(callers...) {
		all = append(all, call.Action)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// site is an Application Load Balancer whose listener forwards to a blue group that serves v1. Its
// name is also its route's and its service's.
type site struct {
	app.Driver
	name, balancer, listener, blue string
}

func (s stack) site(name string) site { return s.siteIn(s.Sim, name) }

func (s stack) siteIn(sim *elbsim.Sim, name string) site {
	s.t.Helper()
	w := site{name: name, balancer: sim.AddLoadBalancer(elbsim.LoadBalancer{Name: name}), blue: sim.AddGroup(elbsim.Group{Name: name + "-blue"})}
	w.listener = sim.AddListener(w.balancer, "HTTP", 80, elbsim.ForwardTo(w.blue))
	blue, err := s.StartApp(sandbox.InstanceSpec{Service: name, Version: "v1"})
	require.NoError(s.t, err)
	sim.AddTargets(w.blue, blue.Target)
	front, err := app.Serve(sim.Handler(w.listener))
	require.NoError(s.t, err)
	s.t.Cleanup(front.Close)
	w.Driver = app.Driver{URL: front.URL(), Host: name + ".example.com"}
	return w
}

// routesFile returns a file of one route. Each of keys is a `key: value` in YAML's flow style.
func routesFile(name string, keys ...string) string {
	return fmt.Sprintf("version: 1\nroutes:\n  - name: %s\n    safety: {settle: 2s}\n    %s\n", name, strings.Join(keys, "\n    "))
}

// alb returns the load_balancers key that gives the site's host a rule, with blue as it is.
func (w site) alb(keys ...string) string {
	keys = append([]string{"type: alb", "listener_arn: " + w.listener, "blue_target_group_arn: " + w.blue, "hosts: [" + w.Host + "]", "deregistration_delay: 1s"}, keys...)
	return "load_balancers:\n      - " + strings.Join(keys, "\n        ")
}

// routes returns the site's plainest file.
func (w site) routes(greenWeight int) string {
	return routesFile(w.name, "consul: {service: "+w.name+"}", fmt.Sprint("green_weight: ", greenWeight), w.alb())
}

func (r routeAnswer) group() string { return r.Report.LoadBalancers[0].Outputs["target_group_arn"] }
func (r routeAnswer) rule() string  { return r.Report.LoadBalancers[0].Outputs["listener_rule_arn"] }

// splits waits until a version answers a share of 100 requests, none of which may fail. The
// simulator takes groups in turn, so only background traffic blurs a share.
func splits(t *testing.T, send func(int) app.Result, version string, percent float64) {
	t.Helper()
	until(t, fmt.Sprintf("%s has %v%% of the traffic", version, percent), func() bool {
		got := send(100)
		require.Zero(t, got.Failed, "%+v", got)
		if percent == 0 || percent == 100 {
			return got.Percent(version) == percent
		}
		return max(got.Percent(version)-percent, percent-got.Percent(version)) <= 3
	})
}

// lossless sends traffic until the test ends, and then requires that all of it was answered.
func lossless(t *testing.T, d app.Driver) {
	stream := d.Start(trafficEvery)
	t.Cleanup(func() {
		got := stream.Stop()
		t.Logf("%d of %d requests failed; answers by version: %v", got.Failed, got.Sent, got.Versions)
		assert.Zero(t, got.Failed, "%+v", got)
		assert.Greater(t, got.Sent, 1)
	})
}
