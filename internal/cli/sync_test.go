package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/dryrun"
	"canarysync/internal/app/status"
	"canarysync/internal/core/catalog"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
)

func TestPlanReadsLikeADiffAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	file, _, green := w.canary("green_weight: 10")
	o := w.run(0, "plan", "-f", file)
	assert.Contains(t, o.out, "+ create target group web-green-")
	assert.Contains(t, o.out, "+ "+green[0].Target())
	assert.Empty(t, w.AWS.Writes())

	w.run(0, "sync", "-f", file)
	assert.Contains(t, w.run(0, "plan", "-f", file).out, "No changes")

	w.Drop(green[0])
	changed := w.edit(file, "green_weight: 10", "green_weight: 30")
	o = w.run(0, "plan", "-f", changed)
	assert.Regexp(t, `~ .*10.* -> .*30`, o.out)
	assert.Contains(t, o.out, "- "+green[0].Target())
	assert.Contains(t, o.out, "Plan: 0 to add, 1 to change, 1 to remove")
	doc := decode[routesJSON[dryrun.Plan]](t, w.run(0, "plan", "-f", changed, "--json"))
	assert.Equal(t, status.Pending, doc.Routes[0].Outcome)
	assert.Len(t, doc.Routes[0].Balancers[0].Writes, 2)
	assert.Equal(t, 10, w.greenWeight())
}

func TestPlanExitsThreeForASkippedInstanceAndOneForARefusal(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("")
	w.Consul.Register("web", catalog.Instance{ID: "nameless", Address: "app.example.com", NodeAddress: "host.example.com", Port: 80})
	assert.Regexp(t, `! skipped \(safety rule 8\): .*nameless`, w.run(3, "plan", "-f", file).out)

	w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts("other.example.com")}, Actions: []elbsim.Action{elbsim.FixedResponse(404)}})
	assert.Contains(t, w.run(1, "plan", "-f", file).out, "! refused")
}

func TestPlanSaysWhenConsulIsDown(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("")
	w.run(0, "sync", "-f", file)
	w.Consul.SetFault(consulsim.Down)
	o := w.run(3, "plan", "-f", file)
	assert.Contains(t, o.out, "safety rule 1")
	assert.NotContains(t, o.out, "No changes")
}

func TestPlanCountsStoredWeightsOnlyWithAStack(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("green_weight: 10")
	w.run(0, "apply", "-f", file, "--wait")
	w.halted = true
	w.run(0, "weight", "web", "40")
	rev := w.Web().Intent.Rev
	assert.Contains(t, w.run(0, "plan", "-f", file, "--stack", "canarysync").out, "wanted at 40%")
	assert.Contains(t, w.run(0, "plan", "-f", w.edit(file, "green_weight: 10", "green_weight: 20"), "--stack", "canarysync").out, "wanted at 20%")
	assert.Equal(t, rev, w.Web().Intent.Rev)
	assert.Contains(t, w.run(1, "plan", "-f", file).out, "stack")
	assert.Contains(t, w.run(1, "sync", "-f", file).out, "refused")
	assert.Equal(t, 10, w.greenWeight())
}

func TestSyncConvergesTellsEachWaitOnceAndThenWritesNothing(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("green_weight: 10")
	o := w.run(0, "sync", "-f", file)
	assert.Equal(t, 10, w.greenWeight())
	assert.Contains(t, o.err, "+ register 2 targets")
	assert.Contains(t, o.out, "target_group_arn = arn:")
	assert.Contains(t, o.out, "listener_rule_arn = "+w.AWS.API().Rules(w.Listener)[0].ARN)
	for line := range strings.Lines(o.err) {
		if strings.Contains(line, "waiting") {
			assert.Equal(t, 1, strings.Count(o.err, line))
		}
	}
	assert.Contains(t, o.err, "waiting")

	w.AWS.ResetCalls()
	doc := decode[routesJSON[syncResult]](t, w.run(0, "sync", "-f", file, "--json"))
	assert.Equal(t, status.Converged, doc.Routes[0].Outcome)
	assert.Empty(t, doc.Routes[0].Writes)
	assert.Empty(t, w.AWS.Writes())
}

func TestSyncSaysWhyTimeRanOut(t *testing.T) {
	w := newWorld(t)
	file, _, green := w.canary("green_weight: 10")
	w.Kill(green...)
	began := w.Now()
	o := w.run(3, "sync", "-f", file, "--timeout", "90")
	assert.Equal(t, 90*time.Second, w.Now().Sub(began))
	assert.Contains(t, o.out, "timed out")
	assert.Contains(t, o.out, "security groups")
	assert.Zero(t, w.greenWeight())
}

func TestOneBadRouteStopsOnlyItself(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	text := strings.Replace(w.Routes("", ""), w.Listener, w.Listener[:len(w.Listener)-4]+"0000", 1)
	for i := range 2 * dryrun.AtOnce {
		text += w.another(fmt.Sprint("api", i), fmt.Sprint(i+2))
	}
	doc := decode[routesJSON[syncResult]](t, w.run(1, "sync", "-f", w.file(text), "--json"))
	require.Len(t, doc.Routes, 1+2*dryrun.AtOnce)
	assert.Equal(t, status.Failed, doc.Routes[0].Outcome)
	for _, r := range doc.Routes[1:] {
		assert.Equal(t, status.Converged, r.Outcome, r.Route)
	}
}

func TestAnInterruptedSyncIsFinishedByTheNext(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("green_weight: 10")
	w.interrupt(always)
	assert.Contains(t, w.run(3, "sync", "-f", file).out, "interrupted")
	w.run(0, "sync", "-f", file)
	assert.Equal(t, 10, w.greenWeight())
}

func TestDeleteWithoutAStackNeedsYes(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("green_weight: 10")
	w.run(0, "sync", "-f", file)
	w.AWS.ResetCalls()
	o := w.run(2, "delete", "web", "-f", file)
	assert.Contains(t, o.out, "- delete")
	assert.NotContains(t, o.out, "wanted at")
	assert.Contains(t, o.err, "--yes")
	assert.Empty(t, w.AWS.Writes())

	assert.Contains(t, w.run(0, "delete", "web", "-f", file, "--yes").out, "web: deleted")
	assert.Len(t, w.AWS.API().Rules(w.Listener), 1)
	assert.Len(t, w.AWS.API().Groups(), 1)
}

func TestAPlanThatWasThrottledDoesNotPass(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("")
	w.AWS.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Code: "Throttling"} })
	assert.Contains(t, w.run(3, "plan", "-f", file).out, "could not be read")
}
