package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// settled is longer than health checks, the data plane's delay and the default settle together.
const settled = 4 * time.Minute

// world is a rig with the route web on its ALB.
type world struct {
	*rig.Rig
	t           *testing.T
	blueARN     string
	blue, green []rig.Instance
}

func newWorld(t *testing.T, opts ...rig.Options) *world {
	t.Parallel()
	return &world{Rig: rig.New(append(opts, rig.Options{})[0]), t: t}
}

// canary returns a converged world under traffic: an existing blue group of four v1, and four v2 in Consul.
func canary(t *testing.T, routeKeys string, albKeys ...string) *world {
	w := newWorld(t)
	w.blueARN, w.blue = w.AddBlue(4)
	w.green = w.Start("v2", 4)
	w.apply(routeKeys, albKeys...)
	return w.warm()
}

// warm lets the route go live, and starts the traffic.
func (w *world) warm() *world {
	w.Run(time.Minute + 30*time.Second)
	w.Rate = 10
	return w
}

func (w *world) apply(routeKeys string, albKeys ...string) {
	w.t.Helper()
	if w.blueARN != "" {
		albKeys = append(albKeys, "blue_target_group_arn: "+w.blueARN)
	}
	require.NoError(w.t, w.Apply(w.Routes(routeKeys, strings.Join(albKeys, "\n"))))
	w.Drain()
}

func (w *world) do(action rollout.Action, weight ...int) {
	w.t.Helper()
	require.NoError(w.t, w.Do(action, weight...))
	w.Drain()
}

func (w *world) output(name string) string {
	return w.Web().State.Report.Balancers[0].Outputs[name]
}

func (w *world) rule() elbsim.Rule { return w.AWS.API().Rule(w.output("listener_rule_arn")) }

func (w *world) greenGroup() elbsim.Group { return w.AWS.API().Group(w.output("target_group_arn")) }

func (w *world) blueGroup() elbsim.Group { return w.AWS.API().Group(w.output("blue_target_group_arn")) }

// weight is green's percentage, as the simulator has it.
func (w *world) weight() int {
	rule, total := w.rule(), 0
	for _, weight := range rule.Weights() {
		total += weight
	}
	return 100 * rule.Weight(w.output("target_group_arn")) / total
}

func (w *world) notices() string { return noticesOf(w.Rig) }

func noticesOf(r *rig.Rig) string {
	var lines []string
	for _, n := range r.Web().State.Report.AllNotices() {
		lines = append(lines, fmt.Sprintf("%s: %s", n.Level, n.Message))
	}
	return strings.Join(lines, "\n")
}

func (w *world) told(kinds ...event.Kind) string { return summaries(w.History(kinds...)) }

func summaries(events []event.Event) string {
	var lines []string
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%s %s: %s", e.At.Format(time.TimeOnly), e.Kind, e.Summary))
	}
	return strings.Join(lines, "\n")
}

// lossless requires that no request has failed since the last Take, and returns what they reached.
func (w *world) lossless() app.Result {
	w.t.Helper()
	got := w.Take()
	require.NotZero(w.t, got.Sent)
	require.Zero(w.t, got.Failed, "statuses %v\n%s", got.Statuses, w.told())
	return got
}

// split measures the percentage of requests that a version answers now.
func (w *world) split(version string) float64 {
	w.t.Helper()
	got := w.Client.Send(200)
	require.Zero(w.t, got.Dropped(), "statuses %v", got.Statuses)
	return got.Percent(version)
}

// quiet requires a converged route, which two more sweeps leave alone.
func (w *world) quiet() {
	w.t.Helper()
	require.True(w.t, w.Web().State.Report.Converged, w.notices())
	w.AWS.ResetCalls()
	w.Run(2 * time.Minute)
	require.NotEmpty(w.t, w.AWS.Calls(elbsim.ELB))
	require.Empty(w.t, elbsim.Actions(w.AWS.Writes()))
}

// retire deregisters instances and stops each once the load balancer sends it nothing more, as a
// graceful shutdown does.
func (w *world) retire(limit time.Duration, instances ...rig.Instance) {
	w.t.Helper()
	w.Drop(instances...)
	require.True(w.t, w.RunUntil(limit, func() bool {
		for _, g := range w.AWS.Live().Groups() {
			for _, addr := range g.Addrs() {
				if slices.Contains(rig.Targets(instances), addr) {
					return false
				}
			}
		}
		return true
	}), w.notices())
	w.Kill(instances...)
}

func port(n int) func(*catalog.Instance) { return func(i *catalog.Instance) { i.Port = n } }

func meta(key, value string) func(*catalog.Instance) {
	return func(i *catalog.Instance) { i.Meta[key] = value }
}

// shareWithDefaultAction has the listener's default action forward to a group.
func (w *world) shareWithDefaultAction(arn string) {
	require.NoError(w.t, w.AWS.EditRule(w.Listener, func(r *elbsim.Rule) { r.Actions = []elbsim.Action{elbsim.ForwardTo(arn)} }))
}
