package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/status"
	"canarysync/internal/core/budget"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
)

// shop applies routes that serve v1, each given as its name and its rollout's keys.
func shop(t *testing.T, rollouts ...string) *world {
	t.Parallel()
	w, text := newWorld(t), "version: 1\nowner: shop\nroutes:\n"
	for i := 0; i < len(rollouts); i += 2 {
		text += fmt.Sprintf("- {name: %s, consul: {service: %[1]s, version_meta: version}, safety: {settle: 30s}, rollout: {deadline: 10m, %s},\n"+
			"   load_balancers: [{type: alb, listener_arn: %q, hosts: %[1]s.example.com, listener_rule_priority: %[4]d}]}\n", rollouts[i], rollouts[i+1], w.Listener, i+1)
		w.deploy("v1", rollouts[i])
	}
	w.run(0, "apply", "-f", w.file(text), "--wait")
	return w
}

func (w *world) deploy(version string, names ...string) (instances []rig.Instance) {
	for _, name := range names {
		for _, instance := range w.Boot(version, 2) {
			w.Consul.Register(name, instance.Instance)
			instances = append(instances, instance)
		}
		w.Hook(name)
	}
	return instances
}

// shareOf measures the percentage of a route's requests that a version answers, once the data plane has followed.
func (w *world) shareOf(version, name string) int {
	w.Run(w.AWS.Delay() + time.Second)
	client := w.Client
	client.Host = name + ".example.com"
	return int(client.Send(200).Percent(version) + 0.5)
}

func (w *world) statusOf(name string) status.Route {
	return decode[routesJSON[status.Route]](w.t, w.run(0, "status", name, "--json")).Routes[0]
}

func (w *world) outcomes(code int, args ...string) map[string]status.Outcome {
	outcomes := map[string]status.Outcome{}
	for _, r := range decode[routesJSON[commandResult]](w.t, w.run(code, append(args, "--json")...)).Routes {
		outcomes[r.Route] = r.Outcome
	}
	return outcomes
}

const (
	quick = "steps: [{weight: 25, hold: 1m}, {weight: 100, hold: 1m}]"
	gated = "steps: [{weight: 25, approve: true}, {weight: 100}]"
)

func TestAGroupWaitsForItsSlowestAndIsPromotedTogether(t *testing.T) {
	w := shop(t, "api", "group: g, "+gated, "web", "group: g, "+quick)
	w.deploy("v2", "api", "web")
	assert.Equal(t, map[string]status.Outcome{"api": status.Accepted, "web": status.Accepted}, w.outcomes(0, "rollout", "start", "--group", "g"))
	w.Run(8 * time.Minute)
	assert.InDelta(t, 25, w.shareOf("v2", "web"), 10)
	assert.Contains(t, w.run(0, "status", "web").out, "held up, because in group g, api waits for approval at 25%")

	w.run(0, "rollout", "approve", "api")
	assert.Equal(t, map[string]status.Outcome{"api": status.Promoted, "web": status.Promoted}, w.outcomes(0, "rollout", "wait", "--group", "g"))
	assert.Equal(t, 100, w.shareOf("v2", "api"))

	w.run(4, "rollout", "abort", "api", "--wait", "--reason", "orders are lost")
	assert.Equal(t, 100, w.shareOf("v1", "web"), "an abort undoes the whole group's promotion")
	assert.Contains(t, w.run(0, "history", "web").out, "release 1 of api, in group g, was aborted: aborted by "+operator+" (orders are lost)")
	assert.Equal(t, map[string]status.Outcome{"api": status.RolledBack, "web": status.RolledBack}, w.outcomes(4, "rollout", "wait", "--group", "g"))

	w.Run(3 * time.Minute)
	w.once(func() bool {
		return w.Web().State.Rollout.Release.Holdup != "" && w.Web().State.Rollout.Release.Phase == rollout.Holding
	}, func() {
		_, err := w.Control.Command(t.Context(), "api", "", rollout.Command{Action: rollout.Approve})
		require.NoError(t, err)
	})
	w.run(0, "rollout", "start", "--group", "g", "--version", "v2", "--wait")
}

func TestAMemberThatFailsTakesItsGroupBack(t *testing.T) {
	w := shop(t, "api", "group: g, "+quick, "web", "group: g, "+quick)
	w.deploy("v2", "web")
	broken := w.deploy("v2", "api")
	w.once(func() bool { return w.Web().State.Rollout.Release.Phase == rollout.Holding }, func() { w.Kill(broken...) })
	assert.Equal(t, map[string]status.Outcome{"api": status.RolledBack, "web": status.RolledBack}, w.outcomes(4, "rollout", "start", "--group", "g", "--wait"))
	assert.Equal(t, 100, w.shareOf("v1", "web"))
}

func TestAMemberThatCannotFollowAnAbortIsNamed(t *testing.T) {
	w := shop(t, "api", "group: g, "+gated, "web", "group: g, "+gated)
	w.deploy("v2", "api", "web")
	w.run(0, "rollout", "start", "--group", "g")
	w.Run(2 * time.Minute)
	w.run(0, "suspend", "web")
	w.run(0, "rollout", "abort", "api")
	w.Run(17 * time.Minute)
	assert.Contains(t, w.statusOf("api").NeedsPerson, "group g is split: release 1 (v2) is aborted here, and web is not rolled back yet")
	assert.Contains(t, w.Notified[len(w.Notified)-1].Summary, "group g is split")
	w.run(0, "unsuspend", "web")
	w.Run(time.Minute)
	assert.Equal(t, 100, w.shareOf("v1", "web"))
	assert.Empty(t, w.statusOf("api").NeedsPerson)
}

func TestAGroupStartsWhollyOrNotAtAll(t *testing.T) {
	w := shop(t, "api", "group: g, "+quick, "web", "group: g, "+quick)
	w.run(0, "freeze", "web")
	assert.Contains(t, w.run(1, "rollout", "start", "--group", "g").err, "no route was changed")
	assert.Nil(t, w.statusOf("api").Release)
	assert.Contains(t, w.run(1, "rollout", "start", "--group", "h").err, "its groups are: g")
	w.run(2, "rollout", "start", "web", "--group", "g")
	assert.Contains(t, w.run(0, "__complete", "rollout", "wait", "--group", "").out, "g\n")
}

func TestAWaveWaitsForItsSoakAndFallsWithItsLeader(t *testing.T) {
	w := shop(t, "us", quick, "web", "auto: true, after: {routes: us, soak: 30m}, "+quick)
	w.deploy("v2", "us", "web")
	w.Run(20 * time.Minute)
	assert.Contains(t, w.statusOf("web").Release.Holdup, "us has yet to serve v2")
	w.run(0, "rollout", "start", "us", "--wait")
	promoted := w.Clock.Now()
	w.run(0, "rollout", "wait", "web", "--version", "v2")
	assert.WithinDuration(t, promoted.Add(30*time.Minute), w.History("started")[0].At, 10*time.Second)

	w.run(4, "rollout", "abort", "us", "--wait")
	assert.Equal(t, 100, w.shareOf("v1", "web"))
	assert.Contains(t, w.run(4, "rollout", "wait", "web").out, "v2 was aborted in us, which comes before it")
}

func TestAbortAllEndsWhatRunsAndUndoesNothingElse(t *testing.T) {
	w := shop(t, "api", gated, "done", quick, "idle", quick, "web", gated)
	assert.Contains(t, w.run(0, "rollout", "abort", "--all").out, "No release is running")
	w.deploy("v2", "api", "done", "web")
	w.run(0, "rollout", "start", "done", "--wait")
	w.run(0, "rollout", "start", "api")
	w.run(0, "rollout", "start", "web")
	w.Run(2 * time.Minute)
	assert.Equal(t, map[string]status.Outcome{"api": status.RolledBack, "web": status.RolledBack}, w.outcomes(4, "rollout", "abort", "--all", "--wait", "--reason", "outage"))
	assert.Equal(t, 100, w.shareOf("v1", "web"))
	assert.Equal(t, 100, w.shareOf("v2", "done"))

	w.run(0, "delete", "idle", "--keep", "--reason", "unused")
	w.run(0, "freeze", "--all", "--reason", "outage")
	var seen []string
	for _, e := range decode[historyJSON](t, w.run(0, "history", "--all", "--since", "90s", "--json")).Events {
		if e.Reason != "" {
			seen = append(seen, fmt.Sprint(e.Route, " ", e.Kind, " ", e.Reason))
		}
	}
	assert.ElementsMatch(t, []string{"api aborted outage", "web aborted outage", "idle deleted unused", "* command outage"}, seen)
	assert.NotContains(t, w.run(0, "history", "--all", "--since", "90s").out, "applied")
	assert.Equal(t, 4, strings.Count(w.run(0, "history", "--all", "--since", "2026-01-05").out, "the route was created"))
	w.run(2, "history", "--all", "--since", "2030-01-01")
	w.run(2, "history", "web", "--all")
}

func TestStatusSaysWhatIsClosedByWhomAndUntilWhen(t *testing.T) {
	w := shop(t, "api", quick+`, windows: [{days: tue, from: "09:00", to: "16:00", timezone: Europe/Berlin}]`, "web", quick)
	assert.Contains(t, w.run(0, "status").out, "api is closed to releases: it is outside its rollout.windows, and the next opens on Tue 2026-01-06 09:00 CET")
	assert.Contains(t, w.run(0, "rollout", "start", "api").err, "no release of api starts or rises for now")

	w.run(1, "freeze", "web", "wbe")
	assert.Nil(t, w.statusOf("web").Closed, "one unknown route stores nothing")
	for _, until := range []string{"2020-01-01", "2027", "soon", "2027-01-04T09:00"} {
		w.run(2, "freeze", "web", "--until", until)
	}
	w.run(0, "freeze", "web", "--until", "2026-01-05T12:00+01:00", "--reason", "migration")
	closed := w.statusOf("web").Closed
	assert.Equal(t, []any{rollout.RouteFreeze, operator, "migration", "11:00"}, []any{closed.Cause, closed.By, closed.Reason, closed.Opens.UTC().Format("15:04")})

	assert.Contains(t, w.run(0, "freeze", "--all").out, "Releases under way")
	assert.Contains(t, w.run(0, "status").out, "No release starts or rises: the whole stack is frozen by "+operator+" until it is unfrozen.")
	assert.Contains(t, w.run(0, "freeze", "--all", "--until", "1h").err, "replaces a longer freeze of the stack")
	assert.Contains(t, w.run(0, "unfreeze", "api").err, "the whole stack is frozen")
	assert.Equal(t, []string{"web"}, decode[stackFreezeJSON](t, w.run(0, "unfreeze", "--all", "--json")).FrozenRoutes)
	assert.Contains(t, w.run(0, "unfreeze", "--all").out, "The stack was not frozen")
	w.run(0, "unfreeze", "web")
	assert.Nil(t, w.statusOf("web").Closed)
}

func TestTheFleetsStatusPutsWhatNeedsAPersonFirst(t *testing.T) {
	w := shop(t, "calm", quick, "gate", gated, "moving", "steps: [{weight: 25, hold: 1h}]", "web", quick)
	w.deploy("v2", "gate", "moving")
	w.run(0, "rollout", "start", "gate")
	w.run(0, "rollout", "start", "moving")
	for _, addr := range w.AWS.API().Group(w.Web().State.Report.Balancers[0].Outputs["blue_target_group_arn"]).Addrs() {
		w.AWS.SetUp(addr, false)
	}
	w.Run(4 * time.Minute)
	var order []string
	lines := strings.Split(w.run(0, "status").out, "\n")
	for _, line := range lines[:7] {
		order = append(order, strings.Fields(line)[0])
	}
	assert.Equal(t, []string{"web", "gate", "ROUTE", "web", "gate", "moving", "calm"}, order)
	assert.Contains(t, lines[1], "gate needs a person: release 1 (v2) is at step 1 of 2")
	assert.Regexp(t, `v1 75% +v2 25%.*shop$`, lines[5])

	names := func(args ...string) (names []string) {
		for _, r := range decode[routesJSON[status.Route]](t, w.run(0, append([]string{"status", "--json"}, args...)...)).Routes {
			names = append(names, r.Route)
		}
		return names
	}
	assert.Equal(t, []string{"gate", "web"}, names("--state", "Needs-Person", "--owner", "shop"))
	assert.Equal(t, []string{"calm", "gate", "moving"}, names("--state", "releasing,converged"))
	assert.Empty(t, names("--owner", "other"))
	assert.Contains(t, w.run(2, "status", "--state", "broken").err, "give one of needs_person")
}

func TestDoctorTellsAFullBudgetFromAScheduleThatDoesNotRun(t *testing.T) {
	w := shop(t, "web", quick)
	w.halted = true
	w.run(0, "weight", "web", "0")
	w.Clock.Advance(4 * time.Minute)
	assert.Contains(t, w.run(1, "doctor").out, "check that the stack's schedule is enabled")
	require.NoError(t, w.Worker.Budget.Settle(t.Context(), budget.Release, 0, 1000))
	assert.Contains(t, w.run(1, "doctor").out, "budget of load balancer calls is used up")
}
