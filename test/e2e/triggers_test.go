package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
)

// job is the main job: one route, whose weight is in Consul's KV store, on a stack with no trigger.
type job struct {
	site
	group     string
	instances []*sandbox.Instance
}

const weightKey = "canarysync/shop/weight"

func (s stack) setKey(percent int) {
	s.t.Helper()
	_, err := s.Consul.Client.KV().Put(&api.KVPair{Key: weightKey, Value: fmt.Appendf(nil, "%d\n", percent)}, nil)
	require.NoError(s.t, err)
}

func (j *job) routes() string {
	return routesFile(j.name, `consul: {service: shop, filter: 'Service.Meta.stage == "live"'}`, "weight_from: {kv: "+weightKey+"}", j.alb())
}

func (j *job) grow(s stack) {
	j.instances = append(j.instances, s.add(1, sandbox.InstanceSpec{Service: j.name, Meta: map[string]string{"stage": "live"}})...)
}

// by has one trigger carry a new instance and then a new weight. Before each change the queues are
// empty, so no follow-up of an earlier pass can do the trigger's work.
func (j *job) by(s stack, trigger string, percent int, fire func(), idle ...string) {
	s.t.Helper()
	s.rest()
	s.ResetCalls()
	before := len(s.writeTriggers())

	j.grow(s)
	fire()
	s.serves(j.group, j.instances...)
	s.rest()
	s.setKey(percent)
	fire()
	splits(s.t, j.Send, "v2", float64(percent))

	s.rest()
	assert.Equal(s.t, []string{trigger, trigger}, s.writeTriggers()[before:], "one write adds the target, and one sets the weight")
	assert.Empty(s.t, s.actions(idle...))
}

// writeTriggers returns the trigger of each write in the reconcile function's log.
func (s stack) writeTriggers() []string {
	var triggers []string
	for line := range strings.Lines(s.Function(sandbox.Reconcile).Output()) {
		var entry struct{ Msg, Trigger string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "wrote" {
			triggers = append(triggers, entry.Trigger)
		}
	}
	return triggers
}

// hooked waits for the call that a watch or a relay makes when it starts.
func (s stack) hooked(start func()) {
	s.t.Helper()
	webhook := s.Function(sandbox.Webhook)
	before := len(webhook.Invocations())
	start()
	until(s.t, "the webhook is called", func() bool { return len(webhook.Invocations()) > before })
}

func TestEachTriggerAloneDoesTheMainJob(t *testing.T) {
	t.Parallel()
	s := deploy(t, sandbox.Options{Sim: brisk})
	j := &job{site: s.site("shop")}
	j.grow(s)
	s.add(1, sandbox.InstanceSpec{Service: j.name, Version: "filtered", Meta: map[string]string{"stage": "test"}})
	s.setKey(10)
	applied := s.apply(j.routes())
	j.group = applied.group()
	assert.Equal(t, "created", applied.Change)
	assert.Equal(t, "ip", s.Sim.API().Group(j.group).TargetType)
	assert.Equal(t, targets(j.instances...), s.members(j.group), "Consul's filter leaves one instance out")
	splits(t, j.Send, "v2", 10)

	s.step("a Consul watch", func(_ *testing.T, s stack) {
		s.cli.save("routes.yaml", j.routes())
		s.hooked(s.watch)
		j.by(s, "webhook", 30, func() {}, sandbox.Schedule)
	})
	s.step("the schedule", func(_ *testing.T, s stack) {
		j.by(s, "schedule", 50, s.sweep, sandbox.Webhook)
	})
	s.step("the relay", func(t *testing.T, s stack) {
		var relay *process
		s.hooked(func() { relay = s.cli.start("relay") })
		j.by(s, "webhook", 70, func() {}, sandbox.Schedule)
		require.NoError(t, relay.cmd.Process.Signal(os.Interrupt))
		relay.exits(0)
	})
	s.step("an inbox message", func(t *testing.T, s stack) {
		j.by(s, "inbox", 90, func() { s.send(`{"route": "shop", "action": "sync"}`) }, sandbox.Schedule, sandbox.Webhook)
		s.send(`{"route": "shop", "action": "weight", "green_weight": 20}`)
		splits(t, j.Send, "v2", 20)
	})
	s.step("a second pass makes no write", func(t *testing.T, s stack) {
		s.rest()
		s.Sim.ResetCalls()
		s.sweep()
		require.NoError(t, s.Function(sandbox.Reconcile).Restart(t.Context()))
		assert.Equal(t, "unchanged", s.apply(j.routes()).Change)
		s.rest()
		assert.NotEmpty(t, s.Sim.Calls())
		assert.Empty(t, s.Sim.Writes())

		planned := s.cli.route(0, "plan", "-f", "routes.yaml", "--stack", sandbox.StackName)
		assert.Equal(t, "converged", planned.Outcome)
		status := s.cli.route(0, "status", j.name)
		assert.Equal(t, "converged", status.State)
		assert.Equal(t, new(20), status.LoadBalancers[0].GreenWeight)
		assert.Equal(t, applied.rule(), status.LoadBalancers[0].Outputs["listener_rule_arn"])
		assert.Equal(t, targets(j.instances...), s.members(j.group))
	})
}
