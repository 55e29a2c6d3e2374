package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

const (
	// settled is longer than health checks, the data plane's delay and the routes' settle together.
	settled = 90 * time.Second
	// patience is longer than any release takes.
	patience = 15 * time.Minute
)

// shape is a kind of route.
type shape struct{ byVersion, weighted, sticky bool }

var shapes = map[string]shape{
	"by version, weighted": {byVersion: true, weighted: true},
	"by version, sticky":   {byVersion: true, weighted: true, sticky: true},
	"by version, cut-over": {byVersion: true},
	"by tag, weighted":     {weighted: true},
	"by tag, cut-over":     {},
}

// world is a route under traffic, which the previous release runs until upgrade is called.
type world struct {
	*rig.Rig
	shape
	t *testing.T
	// old is nil once the stack is upgraded.
	old    *previous
	v1, v2 []rig.Instance

	// What there was at the upgrade.
	events    int
	resources []string
}

// eachShape runs a test on a world of every shape, with four instances of v1 serving.
func eachShape(t *testing.T, test func(*world)) {
	t.Parallel()
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) { test(newWorld(t, s, 4)) })
	}
}

func newWorld(t *testing.T, s shape, instances int) *world {
	t.Parallel()
	w := &world{Rig: rig.New(rig.Options{}), shape: s, t: t}
	w.old, w.Watching = startPrevious(t, w.Rig), false
	w.v1 = w.Start("v1", instances, rig.Tagged("blue"))
	w.tell(call{What: "apply", Routes: w.routes()})
	w.run(settled)
	w.Rate = 2
	return w
}

func (w *world) routes() string {
	keys := "safety: {settle: 30s}\nconsul: {service: web, blue: {tags: [blue]}, green: {tags: [green]}}\n"
	if w.byVersion {
		keys = "safety: {settle: 30s}\nconsul: {service: web, version_meta: version}\n"
	}
	if w.weighted {
		keys += "rollout: {auto: true, steps: [{weight: 50, hold: 3m, approve: true}, {weight: 100, hold: 30s}]}"
		return w.Routes(keys, fmt.Sprint("enable_stickiness: ", w.sticky))
	}
	group := w.AWS.AddGroup(elbsim.Group{Name: "only"})
	w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
	keys += "rollout: {auto: true, steps: [{weight: 100, hold: 3m, approve: true}]}\nload_balancers: [{type: target_group, green_target_group_arn: " + group + "}]"
	return "version: 1\nroutes:\n  - name: web\n    " + strings.ReplaceAll(keys, "\n", "\n    ")
}

// tell has the previous release carry out a call. Its wake stays in the queue.
func (w *world) tell(c call) {
	w.t.Helper()
	_, err := w.old.do(c)
	require.NoError(w.t, err)
}

// do gives a command to whichever build is running.
func (w *world) do(action rollout.Action) {
	w.t.Helper()
	if w.old != nil {
		w.tell(call{What: string(action)})
	} else {
		require.NoError(w.t, w.Do(action))
	}
	w.run(0)
}

// wake does what a Consul watch would.
func (w *world) wake() {
	if w.old != nil {
		w.tell(call{What: "wake"})
	}
	w.run(0)
}

// deploy starts v2, which rollout.auto then releases.
func (w *world) deploy(instances int) {
	w.v2 = w.Start("v2", instances, rig.Tagged("green"))
	w.wake()
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	if w.old == nil {
		return w.RunUntil(limit, done)
	}
	w.old.drain()
	for end := w.Clock.Now().Add(limit); w.Clock.Now().Before(end) && !done(); w.old.drain() {
		if w.Clock.Advance(time.Second); w.Clock.Now().Second() == 0 {
			w.tell(call{What: "schedule"})
		}
		w.Client.Send(w.Rate) // only what comes after the upgrade is judged
	}
	return done()
}

func (w *world) state() rollout.State { return w.Web().State.Rollout }

func (w *world) in(phase rollout.Phase) bool {
	r := w.state().Release
	return r != nil && r.Phase == phase
}

func (w *world) reach(phase rollout.Phase) {
	w.t.Helper()
	require.True(w.t, w.runUntil(patience, func() bool { return w.in(phase) }), "the release is not %s\n%s", phase, w.story())
}

// upgrade stops the previous release, and leaves its table and queues to this build.
func (w *world) upgrade() {
	w.t.Helper()
	r := w.Web()
	require.Equal(w.t, []int{1, 1}, []int{r.Intent.Format, r.State.Format})
	w.old, w.Watching, w.events, w.resources = nil, true, int(r.State.Events), w.arns()
}

func (w *world) arns() (arns []string) {
	for _, g := range w.AWS.API().Groups() {
		arns = append(arns, g.ARN)
	}
	for _, rule := range w.AWS.API().Rules(w.Listener) {
		arns = append(arns, rule.ARN)
	}
	return arns
}

// traffic says where the load balancer is told to send requests: each group with a share, and its targets.
func (w *world) traffic() string {
	var text []string
	weights, total := w.AWS.API().Rules(w.Listener)[0].Weights(), 0
	for _, weight := range weights {
		total += weight
	}
	for _, arn := range slices.Sorted(maps.Keys(weights)) {
		if g := w.AWS.API().Group(arn); weights[arn] > 0 {
			text = append(text, fmt.Sprint(g.Name, " ", 100*weights[arn]/total, g.Addrs(elbsim.Initial, elbsim.Healthy)))
		}
	}
	return strings.Join(text, "; ")
}

// staysPut requires that no traffic moves for longer than settle, in which the state is stored in the new format.
func (w *world) staysPut() {
	w.t.Helper()
	before := w.traffic()
	w.RunUntil(settled, func() bool { return w.traffic() != before })
	require.Equal(w.t, before, w.traffic(), w.story())
	require.Equal(w.t, record.Format, w.Web().State.Format)
}

// finishes requires that the first release gets through its gate, and is promoted.
func (w *world) finishes() {
	w.t.Helper()
	w.reach(rollout.Approval)
	w.do(rollout.Approve)
	w.reach(rollout.Promoted)
	require.Equal(w.t, 1, w.state().Release.Number)
	w.endsOn("v2")
}

// endsOn requires that a version alone serves, and that the upgrade has left no trace: no request has failed, no
// resource is new, and nothing has been told that did not happen.
func (w *world) endsOn(version string) {
	w.t.Helper()
	w.run(settled)
	require.Equal(w.t, 100.0, w.Client.Send(50).Percent(version), w.story())
	got := w.Take()
	require.NotZero(w.t, got.Sent)
	require.Zero(w.t, got.Failed, w.story())
	require.Equal(w.t, w.resources, w.arns())
	require.Zero(w.t, w.told(event.Repair, event.Degraded, event.Failover, event.Ignored), w.story())
}

// told counts the events of some kinds since the upgrade.
func (w *world) told(kinds ...event.Kind) int {
	return len(slices.DeleteFunc(w.History()[w.events:], func(e event.Event) bool { return !slices.Contains(kinds, e.Kind) }))
}

func (w *world) story() string {
	var lines []string
	for i, e := range w.History() {
		if w.old == nil && i == w.events {
			lines = append(lines, "the stack is upgraded")
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s", e.At.Format(time.TimeOnly), e.Kind, e.Summary))
	}
	for _, n := range w.Web().State.Report.AllNotices() {
		lines = append(lines, fmt.Sprintf("%s: %s", n.Level, n.Message))
	}
	return strings.Join(lines, "\n")
}
