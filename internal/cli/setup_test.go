package cli

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/doctor"
	"canarysync/internal/app/record"
	"canarysync/internal/app/relay"
	"canarysync/internal/clock"
	"canarysync/internal/route"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

func TestWatchesWarnOfTheSecretOrLeaveItOut(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("weight_from: {kv: canary/web}")
	w.run(0, "apply", "-f", file)
	o := w.run(0, "watches")
	watches := decode[relay.AgentConfig](t, o).Watches
	require.Len(t, watches, 2)
	assert.Equal(t, "https://webhook.invalid/v1/routes/web/sync", watches[0].Handler.Path)
	assert.Equal(t, "Bearer "+rig.Token, watches[1].Handler.Header.Get("Authorization"))
	assert.Contains(t, o.err, "holds the webhook's secret")

	w.vars["CANARYSYNC_STACK"] = "out-of-reach"
	o = w.run(0, "watches", "-f", file, "--url", "https://other.invalid/", "--placeholder")
	assert.Contains(t, o.out, "Bearer ${CANARYSYNC_WEBHOOK_TOKEN}")
	assert.Contains(t, o.out, "https://other.invalid/v1/routes/web/sync")
	assert.Empty(t, o.err)

	peered := w.edit(file, "{service: web}", "{service: web, peer: east}")
	assert.Contains(t, w.run(3, "watches", "-f", peered, "--url", "https://other.invalid", "--placeholder").err, "canarysync relay")
}

func TestRelayRunsWithoutAWS(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("")
	w.run(0, "apply", "-f", file)
	w.vars["CANARYSYNC_STACK"], w.vars[tokenVariable] = "out-of-reach", rig.Token+"\n"
	var log strings.Builder
	env := w.env(&log, &log)
	env.Clock = clock.Real{}
	ctx, cancel := context.WithCancel(t.Context())
	code := make(chan int)
	go func() { code <- Run(ctx, []string{"relay", "-f", file, "--url", "https://webhook.invalid"}, env) }()
	assert.Eventually(t, func() bool {
		_, err := w.Control.Records.Seen(ctx, "web")
		return !errors.Is(err, record.ErrNotFound)
	}, 30*time.Second, 10*time.Millisecond)
	cancel()
	assert.Zero(t, <-code)
	assert.Contains(t, log.String(), "route=web")
	assert.NotContains(t, log.String(), rig.Token)
}

func findings(t *testing.T, o output, level doctor.Level) string {
	var lines []string
	for _, f := range decode[doctorJSON](t, o).Findings {
		if f.Level == level {
			lines = append(lines, f.Check+": "+f.Detail)
		}
	}
	return strings.Join(lines, "\n")
}

func TestDoctorPassesAHealthyStackAndWakesNoRoute(t *testing.T) {
	w, _, _ := released(t, "green_weight: 10")
	w.AWS.ResetCalls()
	o := w.run(0, "doctor")
	for _, check := range []string{"stack", "secret", "webhook", "inbox dead letters", "consul node:read", "route web, last pass"} {
		assert.Contains(t, o.out, "ok    "+check+": ")
	}
	assert.Contains(t, o.out, "rules-per-application-load-balancer is at 1 of 100")
	assert.NotContains(t, o.out, rig.Token)
	assert.Empty(t, w.AWS.Writes())
	assert.Contains(t, findings(t, w.run(0, "doctor", "--json"), doctor.Warn), "canarysync watches")
	require.Equal(t, http.StatusAccepted, w.Hook("web"))
	assert.Empty(t, findings(t, w.run(0, "doctor", "--json"), doctor.Warn))
}

func TestDoctorTriesEachCheckOnTheServingSide(t *testing.T) {
	w, _, _ := released(t, "green_weight: 10")
	w.redefine("rollout: {steps: [{weight: 50}], checks: [{type: http}, {type: http, name: cart, body_contains: cart}, " +
		"{type: alarm, names: [nope], mode: observe}, {type: cloudwatch, namespace: Shop, metric: Errors, statistic: Sum, max: 5}]}")
	o := w.run(0, "doctor", "--json")
	assert.Contains(t, findings(t, o, doctor.OK), "check http: the function reaches the serving side")
	assert.Regexp(t, `check cart: the function reaches the serving side, but .*without "cart"`, findings(t, o, doctor.Warn))
	assert.Contains(t, findings(t, o, doctor.Warn), "check alarm: it would not pass now, and as its mode is observe")
	assert.Contains(t, findings(t, o, doctor.Warn), "check cloudwatch: it can be read, but has no value")
}

func TestDoctorGivesEachFailureItsRemedy(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*world)
		want  string
	}{
		"failed deployment": {func(w *world) { w.stack.Status = "UPDATE_ROLLBACK_FAILED" }, `^stack: .*deploy again$`},
		"other secret": {func(w *world) {
			w.stack.Secret = func(context.Context, bool) (string, error) { return "other", nil }
		}, `^webhook: it refuses the stack's secret`},
		"unreadable secret": {func(w *world) {
			w.stack.Secret = func(context.Context, bool) (string, error) { return "", errors.New("access denied") }
		}, `^secret: access denied$`},
		"dead letter":     {func(w *world) { w.Send("not JSON"); w.Drain() }, `^inbox dead letters: inbox-dead holds 1; .*redrive`},
		"Consul down":     {func(w *world) { w.Consul.SetFault(consulsim.Down) }, `^consul reachable: `},
		"silent function": {func(w *world) { w.halted = true }, `^reconcile function: no answer .*trigger`},
		"silent schedule": {func(w *world) { w.Scheduled = false; w.Run(10 * time.Minute) }, `^last pass: .*schedule is enabled`},
		"missing group": {func(w *world) {
			missing := "arn:aws:elasticloadbalancing:" + w.AWS.Region() + ":" + w.AWS.Account() + ":targetgroup/gone/0123456789abcdef"
			require.NoError(w.t, w.Apply(w.Routes("", "blue_target_group_arn: "+missing)))
		}, `^alb/edge: .*gone.*correct blue_target_group_arn`},
		"missing secret": {func(w *world) { w.redefine("notify: [{type: slack, url_secret: canarysync/nope}]") }, `^secret canarysync/nope: there is no secret`},
		"missing alarm": {func(w *world) {
			w.redefine("rollout: {steps: [{weight: 50}], checks: [{type: alarm, names: [nope]}]}")
		}, `^check alarm: .*nope`},
		"targets out of reach": {func(w *world) {
			w.ProbeThrough(elbsim.Network{Sim: elbsim.New(w.Clock, elbsim.Options{})})
			w.redefine("rollout: {steps: [{weight: 50}], checks: [{type: http}]}")
		}, `^check http: no release would pass it now: .*2 of 2 targets failed.*security group`},
		"unknown datacenter": {func(w *world) { w.redefine("consul: {service: web, datacenters: [dc9]}") }, `^last pass: .*dc9`},
		"no room for a rule": {func(w *world) { w.fillRules(99) }, `^quotas .*100 of 100.*Service Quotas$`},
	} {
		t.Run(name, func(t *testing.T) {
			w, _, _ := released(t, "green_weight: 10")
			c.fault(w)
			assert.Regexp(t, c.want, findings(t, w.run(1, "doctor", "--json"), doctor.Fail))
		})
	}
}

// redefine applies the route web again with other keys, and lets it run for long enough to be stuck.
func (w *world) redefine(keys string) {
	require.NoError(w.t, w.Apply(w.Routes(keys, "blue_target_group_arn: "+w.Web().Intent.Route.LoadBalancers[0].AWS().BlueTargetGroupARN)))
	w.Run(17 * time.Minute)
}

func (w *world) fillRules(n int) {
	for i := range n {
		w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 10 + i, Conditions: []elbsim.Condition{elbsim.Paths("/other")}, Actions: []elbsim.Action{elbsim.FixedResponse(404)}})
	}
}

func TestApplyRefusesWhatAStoredRouteHas(t *testing.T) {
	w, _, _ := released(t, "green_weight: 10")
	twin := w.Web().Intent.Route
	twin.Name = "twin"
	o := w.run(1, "apply", "-f", w.file(string(route.Marshal(route.File{Version: 1, Routes: []route.Route{twin}}))))
	assert.Contains(t, o.err, `route "twin": in the stack, route web already uses`)
	w.run(1, "status", "twin")
}

func TestRollbackPointsAtAbort(t *testing.T) {
	w, _, _ := released(t, "green_weight: 10")
	assert.Contains(t, w.run(2, "rollback", "web").err, "canarysync rollout abort ROUTE")
}
