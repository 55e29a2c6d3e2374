package cli

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/status"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
)

func (w *world) rolloutOf(name string) rollout.State {
	r, err := w.Control.Route(w.t.Context(), name)
	require.NoError(w.t, err)
	return r.State.Rollout
}

func TestAClosedAutoMemberHoldsItsGroup(t *testing.T) {
	for _, how := range []string{"freeze", "window", "suspend"} {
		t.Run(how, func(t *testing.T) {
			extra := ""
			if how == "window" {
				extra = `, windows: [{days: sun, from: "09:00", to: "16:00"}]`
			}
			w := shop(t, "api", "auto: true, group: g, "+quick+extra, "web", "auto: true, group: g, "+quick)
			if how != "window" {
				w.run(0, how, "api")
			}
			w.deploy("v2", "api", "web")
			w.Run(10 * time.Minute)
			assert.Equal(t, 0, w.shareOf("v2", "api"))
			assert.Equal(t, 0, w.shareOf("v2", "web"), "web went without api")
		})
	}
}

func TestAnAbortThatWaitedInTheInboxTakesALateJoiner(t *testing.T) {
	w := shop(t, "api", "group: g, steps: [{weight: 25, hold: 5m}, {weight: 100}]", "web", "group: g, "+quick)
	w.deploy("v2", "api", "web")
	w.run(0, "rollout", "start", "api")
	w.Run(time.Minute)
	sent := w.Clock.Now()
	w.Run(5 * time.Second)
	w.run(0, "rollout", "start", "web")
	w.Run(85 * time.Second) // one visibility timeout
	require.True(t, w.rolloutOf("web").Release.Begun())
	_, err := w.Control.Command(t.Context(), "api", "m1", rollout.Command{Action: rollout.Abort, By: "inbox message m1", At: sent, Queued: true})
	require.NoError(t, err)
	w.Run(10 * time.Minute)
	assert.Equal(t, 0, w.shareOf("v2", "api"))
	assert.Equal(t, 0, w.shareOf("v2", "web"))
}

func TestAbortAllLeavesAWeightSetByHand(t *testing.T) {
	w := shop(t, "web", quick+`, windows: [{days: sun, from: "09:00", to: "16:00"}]`)
	w.deploy("v2", "web")
	w.Run(time.Minute)
	w.run(0, "weight", "web", "30", "--wait")
	w.run(0, "rollout", "start", "web")
	w.Run(time.Minute)
	w.run(4, "rollout", "abort", "--all", "--wait")
	assert.InDelta(t, 30, w.shareOf("v2", "web"), 10)
}

func TestAbortAllWaitsForAMemberThatFollowedFirst(t *testing.T) {
	w := shop(t, "api", "group: g, "+gated, "web", "group: g, "+gated)
	w.deploy("v2", "api", "web")
	w.run(0, "rollout", "start", "--group", "g")
	w.Run(2 * time.Minute)
	for _, addr := range w.AWS.API().Group(w.Web().State.Report.Balancers[0].Outputs["blue_target_group_arn"]).Addrs() {
		w.AWS.SetUp(addr, false)
	}
	w.Run(3 * time.Minute)
	// The group's abort reaches web between the listing and web's own order.
	var once sync.Once
	w.stack.Caller = func(context.Context) string {
		once.Do(func() {
			_, _ = w.Control.Command(t.Context(), "api", "", rollout.Command{Action: rollout.Abort, By: "x"})
			w.Drain()
		})
		return operator
	}
	w.run(3, "rollout", "abort", "--all", "--wait")
}

func TestAbortOfAReleaseThatAlreadyServedSparesALaterOne(t *testing.T) {
	w := shop(t, "api", "group: g, "+quick, "web", "group: g, "+quick)
	w.deploy("v2", "api")
	w.run(0, "rollout", "start", "api", "--version", "v2", "--wait")
	w.run(0, "rollout", "start", "api", "--version", "v2", "--wait") // the pipeline is run again
	w.Run(20 * time.Minute)
	w.deploy("v7", "web")
	w.run(0, "rollout", "start", "web", "--wait")
	w.Run(20 * time.Minute)
	w.run(4, "rollout", "abort", "api", "--wait")
	w.Run(time.Minute)
	assert.Equal(t, 100, w.shareOf("v7", "web"), "releases that never ran at the same time do not undo each other")
}

func TestARerunPipelineDoesNotUntieAGroup(t *testing.T) {
	w := shop(t, "api", "group: g, "+quick, "web", "group: g, "+quick)
	w.deploy("v2", "api", "web")
	w.run(0, "rollout", "start", "--group", "g", "--version", "v2", "--wait")
	w.run(0, "rollout", "start", "--group", "g", "--version", "v2", "--wait")
	w.Run(time.Minute)
	w.run(4, "rollout", "abort", "api", "--wait")
	w.Run(2 * time.Minute)
	assert.Equal(t, 100, w.shareOf("v1", "web"))
}

func TestAWaveThatItsLeaderHasLeftBehindNeedsAPersonOrANewerVersion(t *testing.T) {
	w := shop(t, "us", "auto: true, "+quick, "web", "auto: true, after: {routes: us, soak: 30m}, "+quick)
	w.deploy("v2", "us", "web")
	w.Run(10 * time.Minute)
	w.deploy("v3", "us")
	w.Run(10 * time.Minute)
	assert.Contains(t, w.statusOf("web").NeedsPerson, "us replaced v2 before it had served it for 30m")
	w.deploy("v3", "web")
	w.run(0, "rollout", "wait", "web", "--version", "v3")
}

func TestASoakNeedsAllOfTheLeadersTraffic(t *testing.T) {
	w := shop(t, "us", quick, "web", "auto: true, after: {routes: us, soak: 30m}, "+quick)
	w.deploy("v2", "us", "web")
	w.run(0, "rollout", "start", "us", "--wait")
	w.run(0, "weight", "us", "1", "--wait")
	w.Run(40 * time.Minute)
	assert.Equal(t, 0, w.shareOf("v2", "web"))
}

func TestASoakDoesNotCountWhileTheLeaderStillServesTheOldVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	text := fmt.Sprintf(`version: 1
routes:
- {name: us, consul: {service: us, version_meta: version, green: {tags: [canary]}, blue: {}}, rollout: {steps: [{weight: 25, hold: 1h}]},
   load_balancers: [{type: alb, listener_arn: %[1]q, hosts: us.example.com, listener_rule_priority: 1}]}
- {name: web, consul: {service: web, version_meta: version}, rollout: {auto: true, after: {routes: us, soak: 10m}, %s},
   load_balancers: [{type: alb, listener_arn: %[1]q, hosts: web.example.com, listener_rule_priority: 2}]}
`, w.Listener, quick)
	w.deploy("v1", "us", "us", "web")
	w.run(0, "apply", "-f", w.file(text), "--wait")
	canary := w.Boot("v2", 1, rig.Tagged("canary"))[0].Instance
	w.Consul.Register("us", canary)
	w.deploy("v2", "web")
	w.run(0, "rollout", "start", "us")
	w.Run(3 * time.Minute)
	canary.Tags = nil
	w.Consul.Register("us", canary) // promoted; the rolling update of the rest then stalls
	w.Hook("us")
	w.Run(20 * time.Minute)
	assert.Equal(t, 0, w.shareOf("v2", "web"))
}

func TestDeletingAnAbortedMemberDoesNotDropTheGroupsAbort(t *testing.T) {
	w := shop(t, "api", "group: g, "+quick, "web", "group: g, "+quick)
	w.deploy("v2", "api", "web")
	w.run(0, "rollout", "start", "--group", "g")
	w.Run(50 * time.Second)
	w.halted = true
	w.run(0, "rollout", "abort", "api")
	assert.Contains(t, w.run(1, "delete", "api", "--keep").err, "until web has followed its abort")
	w.halted = false
	w.Run(10 * time.Minute)
	assert.Equal(t, 0, w.shareOf("v2", "web"))
}

func TestAWaveFallsWithTheWaveBeforeItsLeader(t *testing.T) {
	w := shop(t, "us", "auto: true, "+quick, "eu", "auto: true, after: {routes: us, soak: 1m}, "+quick, "web", "auto: true, after: {routes: eu, soak: 30m}, "+quick)
	w.deploy("v2", "us", "eu", "web")
	w.Run(12 * time.Minute)
	require.Equal(t, 100, w.shareOf("v2", "eu"))
	w.run(0, "suspend", "eu")
	w.run(4, "rollout", "abort", "us", "--wait")
	w.Run(40 * time.Minute)
	assert.Equal(t, 0, w.shareOf("v2", "web"))
}

func TestAbortingEachWaveByHandUndoesNoEarlierRelease(t *testing.T) {
	w := shop(t, "us", "auto: true, "+quick, "web", "auto: true, after: {routes: us, soak: 1m}, "+quick)
	w.deploy("v2", "us", "web")
	w.Run(12 * time.Minute)
	require.Equal(t, 100, w.shareOf("v2", "web"))
	w.deploy("v3", "us", "web")
	w.Run(time.Minute)
	require.True(t, w.rolloutOf("web").Release.Active())
	w.run(0, "rollout", "abort", "us")
	w.Run(2 * time.Second)
	w.run(0, "rollout", "abort", "web") // meant for v3, which status showed as pending
	w.Run(2 * time.Minute)
	assert.Equal(t, 100, w.shareOf("v2", "us"))
	assert.Equal(t, 100, w.shareOf("v2", "web"))
	w.run(4, "rollout", "abort", "web", "--wait")
	assert.Zero(t, w.shareOf("v2", "web"), "a second abort is meant")
}

func TestWaitForAGroupIsNoSuccessWhereAMemberWasRolledBack(t *testing.T) {
	w := shop(t, "api", "auto: true, group: g, "+quick, "web", "auto: true, group: g, "+quick)
	broken := w.deploy("v2", "api")
	w.Run(30 * time.Second)
	w.Kill(broken...)
	require.True(t, w.RunUntil(5*time.Minute, func() bool { return !w.rolloutOf("api").Release.Active() }))
	w.Run(2 * time.Second)
	w.deploy("v2", "web")
	assert.Equal(t, status.RolledBack, w.outcomes(4, "rollout", "wait", "--group", "g")["web"], "what comes too late is not released unasked")
	w.run(0, "rollout", "start", "web", "--version", "v2")
	assert.Equal(t, map[string]status.Outcome{"api": status.RolledBack, "web": status.Promoted}, w.outcomes(4, "rollout", "wait", "--group", "g"))
	assert.Contains(t, w.History("promoted")[0].Summary, "in group g, release 1 (v2) of api was aborted before this one began")
}

func TestCallingOffARerunOfTheServingVersionUndoesNoLaterWave(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	text := fmt.Sprintf(`version: 1
routes:
- {name: us, consul: {service: us, version_meta: version, green: {tags: [canary]}, blue: {}}, rollout: {steps: [{weight: 25, hold: 1h}], windows: [{days: sun, from: "09:00", to: "16:00"}]},
   load_balancers: [{type: alb, listener_arn: %[1]q, hosts: us.example.com, listener_rule_priority: 1}]}
- {name: web, consul: {service: web, version_meta: version}, rollout: {auto: true, after: {routes: us, soak: 1m}, %s},
   load_balancers: [{type: alb, listener_arn: %[1]q, hosts: web.example.com, listener_rule_priority: 2}]}
`, w.Listener, quick)
	w.deploy("v2", "us")
	w.deploy("v1", "web")
	w.run(0, "apply", "-f", w.file(text), "--wait")
	w.deploy("v2", "web")
	w.Run(10 * time.Minute)
	require.Equal(t, 100, w.shareOf("v2", "web"))
	w.Consul.Register("us", w.Boot("v2", 1, rig.Tagged("canary"))[0].Instance) // the same version, with other settings
	w.Hook("us")
	w.run(0, "rollout", "start", "us")
	w.Run(time.Minute)
	w.run(0, "rollout", "abort", "--all")
	w.Run(2 * time.Minute)
	assert.Equal(t, 100, w.shareOf("v2", "us"))
	assert.Equal(t, 100, w.shareOf("v2", "web"))
}

func TestNoMemberGetsTrafficUntilEveryOneIsScreened(t *testing.T) {
	const probed = "group: g, checks: [{type: http}], " + quick
	w := shop(t, "api", probed, "web", probed)
	w.deploy("v2", "web")
	for _, instance := range w.deploy("v2", "api") {
		w.AWS.SetHandler(instance.Target(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/health" {
				w.WriteHeader(http.StatusNotFound)
			}
		}))
	}
	w.run(4, "rollout", "start", "--group", "g", "--wait")
	assert.Len(t, w.History("weight"), 1, "only the weight with which it went live")
	w.Run(5 * time.Second)
	assert.NotContains(t, w.run(0, "status").out, "is split")
}

func TestAGroupOfStickyRoutesReleasesTwice(t *testing.T) {
	w := shop(t, "api", "group: g, "+quick, "web", "group: g, "+quick)
	w.run(0, "apply", "-f", w.file(strings.ReplaceAll(w.run(0, "export").out, "type: alb", "type: alb\n        enable_stickiness: true")), "--wait")
	for _, version := range []string{"v2", "v3"} {
		w.deploy(version, "api", "web")
		w.run(0, "rollout", "start", "--group", "g", "--wait")
	}
}

func TestAMemberWithoutItsVersionSaysSo(t *testing.T) {
	w := shop(t, "api", "group: g, "+quick, "web", "group: g, "+quick)
	w.deploy("v2", "web")
	w.run(0, "rollout", "start", "--group", "g", "--version", "v2")
	w.Run(2 * time.Minute)
	assert.Contains(t, w.run(0, "status", "api").out, "holds up group g, and cannot begin: no instance of a new version is registered")
	assert.Zero(t, w.shareOf("v2", "web"))
}

func TestARouteIsNotPrunedBeforeItsSuccessorCanServe(t *testing.T) {
	w := shop(t, "web", quick)
	w.Run(time.Second)
	successor := fmt.Sprintf("version: 1\nowner: shop\nroutes:\n- {name: next, consul: {service: wbe}, load_balancers: [{type: alb, listener_arn: %q, hosts: web.example.com, listener_rule_priority: 9}]}\n", w.Listener)
	w.run(0, "apply", "-f", w.file(successor))
	assert.Contains(t, w.run(1, "apply", "-f", w.file(successor), "--prune", "--yes").err, "has no healthy target for them yet")
	w.deploy("v1", "wbe")
	w.Run(3 * time.Minute)
	w.run(0, "apply", "-f", w.file(successor), "--prune", "--yes")
}

func TestTheHistorySaysWhenALateCommandWasGiven(t *testing.T) {
	w := shop(t, "web", quick)
	given := w.Clock.Now().UTC().Format(time.RFC3339)
	w.run(0, "freeze", "web")
	w.Clock.Advance(time.Minute)
	w.Run(time.Second)
	assert.Contains(t, w.run(0, "history", "web", "-n", "2").out, "given at "+given)
}

func TestAnAbortReachesAMemberThatRanOnlyWithOneThatFollowsIt(t *testing.T) {
	w := shop(t, "api", "group: g, "+quick, "cart", "group: g, "+quick, "web", "group: g, "+quick)
	w.deploy("v2", "api", "cart", "web")
	w.run(0, "rollout", "start", "cart")
	w.run(0, "rollout", "start", "web")
	// One of the two is promoted a moment before the other, and api joins in between.
	for w.rolloutOf("cart").Release == nil || w.rolloutOf("web").Release == nil || w.rolloutOf("cart").Release.Active() && w.rolloutOf("web").Release.Active() {
		if !rig.Deliver(t.Context(), w.Inbox, w.CommandFunc.Handle) && !rig.Deliver(t.Context(), w.Work, w.WorkFunc.Handle) {
			if w.Clock.Advance(time.Second); w.Clock.Now().Second() == 0 {
				require.NoError(t, w.Schedule.Handle(t.Context()))
			}
		}
		require.Less(t, w.Clock.Now().Minute(), 30)
	}
	w.Clock.Advance(time.Second)
	w.run(0, "rollout", "start", "api")
	w.run(4, "rollout", "abort", "api", "--wait")
	w.Run(time.Minute)
	assert.Zero(t, w.shareOf("v2", "cart"))
	assert.Zero(t, w.shareOf("v2", "web"))
}
