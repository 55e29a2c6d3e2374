package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

// The binary is the one from `make install`, and both it and its working folder are temporary.
func installed(t *testing.T, s stack) {
	w := s.site("laptop")
	instances := s.add(2, sandbox.InstanceSpec{Service: w.name})
	file, admin := s.cli.save("routes.yaml", w.routes(30)), s.admin()
	lossless(t, w.Driver)

	assert.Equal(t, "pending", admin.route(0, "plan", "-f", file).Outcome)
	assert.Len(t, s.Sim.API().Rules(w.listener), 1, "a plan writes nothing")

	synced := admin.route(0, "sync", "-f", file)
	assert.Equal(t, "converged", synced.Outcome)
	assert.NotEmpty(t, synced.Writes)
	assert.Equal(t, targets(instances...), s.members(synced.group()))
	assert.Equal(t, 30, s.Sim.API().Rule(synced.rule()).Weight(synced.group()))
	splits(t, w.Send, "v2", 30)
	assert.Empty(t, admin.route(0, "sync", "-f", file).Writes)

	assert.Equal(t, "deleted", admin.run(0, "delete", w.name, "-f", file, "--yes").Outcome)
	assert.Empty(t, s.Sim.API().Group(synced.group()).ARN)
	splits(t, w.Send, "v1", 100)
}

// imported sets up the rule, the group and the instance that the sample task's state describes.
func imported(t *testing.T, s stack) {
	w := s.site("web")
	green, err := s.StartApp(sandbox.InstanceSpec{Address: "10.0.14.20", Port: 9090})
	require.NoError(t, err)
	require.NoError(t, s.Consul.Register("web", catalog.Instance{
		Node: "ip-10-0-14-20.ec2.internal", NodeAddress: "10.0.14.99", ID: "web", Port: 9090, Meta: map[string]string{"weight": "25"},
	}))
	group := s.Sim.AddGroup(elbsim.Group{Name: "web-dc1", Port: 9090, HealthCheck: elbsim.HealthCheck{Path: "/ready"}})
	forward := elbsim.Forward(elbsim.Weighted{ARN: w.blue, Weight: 75}, elbsim.Weighted{ARN: group, Weight: 25})
	forward.Sticky, forward.StickySeconds = true, 900
	rule := s.Sim.AddRule(w.listener, elbsim.Rule{Priority: 10, Conditions: []elbsim.Condition{elbsim.Hosts(w.Host)}, Actions: []elbsim.Action{forward}})
	s.Sim.AddTargets(group, green.Target)

	const prefix = "arn:aws:elasticloadbalancing:us-west-2:111122223333:"
	here := strings.NewReplacer(
		prefix+"listener/app/public/50dc6c495c0c9188/f2f7dc8efc522ab2", w.listener,
		prefix+"listener-rule/app/public/50dc6c495c0c9188/f2f7dc8efc522ab2/9683b2d02a6cabee", rule,
		prefix+"targetgroup/web-blue/73e2d6bc24d8a067", w.blue,
		prefix+"targetgroup/web-dc1/0b5e7c1f9a3d2846", group,
		"vpc-0a1b2c3d", elbsim.DefaultVPC, "10.0.1.20", green.Address, "us-west-2", tools.Region)
	for _, name := range []string{"cts.hcl", "web.tfvars", "web.tfstate"} {
		text, err := os.ReadFile(filepath.Join("..", "..", "internal", "route", "cts", "testdata", "current", name))
		require.NoError(t, err)
		s.cli.save(name, here.Replace(string(text)))
	}
	before := s.Sim.API().Rule(rule)
	lossless(t, w.Driver)
	splits(t, w.Send, "v2", 25)

	file := s.cli.save("routes.yaml", s.cli.start("import", "cts", "cts.hcl", "--state", "web.tfstate").exits(0))
	synced := s.admin().route(0, "sync", "-f", file)
	assert.Equal(t, rule, synced.rule())
	assert.Equal(t, group, synced.group())
	assert.Equal(t, "web", s.Sim.API().Tags(rule)["canarysync:route"])
	for _, call := range s.Sim.Writes() {
		if len(call.Resources) > 0 && slices.Contains([]string{rule, group, w.blue, w.listener}, call.Resources[0]) {
			assert.Equal(t, "AddTags", call.Action)
		}
	}
	assert.Equal(t, before.Actions, s.Sim.API().Rule(rule).Actions)
	assert.Equal(t, targets(green), s.members(group))
	splits(t, w.Send, "v2", 25)
}
