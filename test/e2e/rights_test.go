package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
)

const stackMark = "canarysync:stack"

// The stack has no schedule, so only a command's own wake and its follow-ups make passes.
func TestUnderTheStacksOwnRoles(t *testing.T) {
	t.Parallel()
	s := deploy(t, sandbox.Options{Sim: brisk})
	s.step("the README's path fails no request", readmePath)
	s.step("an abort restores a stripped mark, and lands in that pass", strippedMark)
	s.step("a missing grant stops the write, and status names it", missingGrant)
	s.step("the read-only policy reads, and changes nothing", readOnly)
}

func readmePath(t *testing.T, s stack) {
	w, api := s.site("web"), s.Sim.API()
	file := func(tags string) string {
		return routesFile(w.name, "consul: {service: web}", "green_weight: 10", "tags: "+tags, w.alb())
	}
	instances := s.add(2, sandbox.InstanceSpec{Service: w.name})
	lossless(t, w.Driver)

	synced := s.as(sandbox.Developer).route(0, "sync", "-f", s.cli.save("routes.yaml", file("{team: shop, tier: one}")))
	rule, green := synced.rule(), synced.group()
	splits(t, w.Send, "v2", 10)
	require.Equal(t, "one", api.Tags(rule)["tier"])

	s.apply(file("{team: shop}"))
	for _, resource := range []string{rule, green} {
		assert.Subset(t, api.Tags(resource), map[string]string{"team": "shop", stackMark: sandbox.StackName})
		assert.NotContains(t, api.Tags(resource), "tier")
	}

	s.hooked(s.watch)
	instances = append(instances, s.add(1, sandbox.InstanceSpec{Service: w.name})...)
	s.serves(green, instances...)

	s.weight(w.name, 50)
	splits(t, w.Send, "v2", 50)
	s.abort(w.name)
	splits(t, w.Send, "v1", 100)

	assert.Equal(t, "deleted", s.cli.run(0, "delete", w.name, "--keep", "--yes").Outcome)
	assert.Zero(t, api.Rule(rule).Weight(green))
	assert.Equal(t, targets(instances...), s.members(green))
	for _, resource := range []string{rule, green, w.blue} {
		assert.NotContains(t, api.Tags(resource), stackMark)
	}
	splits(t, w.Send, "v1", 100)
	assert.NoError(t, s.CheckRights())
}

func strippedMark(t *testing.T, s stack) {
	w, api := s.site("stripped"), s.Sim.API()
	s.add(1, sandbox.InstanceSpec{Service: w.name})
	lossless(t, w.Driver)
	applied := s.apply(w.routes(50))
	s.rest()
	s.Pause()
	defer s.Resume()
	_, err := elbv2.NewFromConfig(s.ConfigOf(sandbox.Admin)).RemoveTags(t.Context(), &elbv2.RemoveTagsInput{ResourceArns: []string{applied.rule()}, TagKeys: []string{stackMark}})
	require.NoError(t, err)

	before := s.passes(w.name)
	s.cli.run(0, "rollout", "abort", w.name)
	require.NoError(t, s.Drain(t.Context()))
	assert.Equal(t, before+1, s.passes(w.name))
	assert.Zero(t, api.Rule(applied.rule()).Weight(applied.group()))
	assert.Equal(t, sandbox.StackName, api.Tags(applied.rule())[stackMark])
	// A pass that does not read tags learns of the missing mark from one denial.
	assert.Subset(t, []string{"elasticloadbalancing:ModifyRule"}, s.TakeDenials(sandbox.Reconcile))
	splits(t, w.Send, "v1", 100)
}

// passes counts a route's passes in the reconcile function's log.
func (s stack) passes(route string) int {
	n := 0
	for line := range strings.Lines(s.Function(sandbox.Reconcile).Output()) {
		var entry struct{ Msg, Route string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "pass finished" && entry.Route == route {
			n++
		}
	}
	return n
}

func missingGrant(t *testing.T, s stack) {
	const action = "elasticloadbalancing:ModifyRule"
	w := s.site("denied")
	s.add(1, sandbox.InstanceSpec{Service: w.name})
	lossless(t, w.Driver)
	applied := s.apply(w.routes(10))

	restore := s.Revoke(sandbox.Reconcile, action)
	s.cli.run(0, "weight", w.name, "50")
	assert.Regexp(t, `role/ReconcileRole is not authorized .*; allow`, s.reports(w.name, "access denied to "+action))
	assert.Equal(t, 10, s.Sim.API().Rule(applied.rule()).Weight(applied.group()))
	assert.ErrorContains(t, s.CheckRights(), "reconcile: "+action+" on "+applied.rule(), "any other test would fail with this")

	restore()
	s.weight(w.name, 60)
	splits(t, w.Send, "v2", 60)
	assert.Equal(t, []string{action}, s.TakeDenials(sandbox.Reconcile))
}

func readOnly(t *testing.T, s stack) {
	w := s.site("watched")
	s.add(1, sandbox.InstanceSpec{Service: w.name})
	s.apply(w.routes(10))
	s.weight(w.name, 20)
	s.rest()
	reader, changed := s.as(sandbox.Reader), s.cli.save("changed.yaml", routesFile(w.name, "consul: {service: watched}", "green_weight: 90", "tags: {team: shop}", w.alb()))

	assert.Equal(t, new(20), reader.route(0, "status", w.name).LoadBalancers[0].GreenWeight)
	assert.NotEmpty(t, reader.run(0, "history", w.name).Events)
	assert.Equal(t, "pending", reader.route(0, "plan", "-f", changed, "--stack", sandbox.StackName).Outcome)
	require.NoError(t, s.CheckRights(sandbox.Reader))

	s.Sim.ResetCalls()
	for _, args := range [][]string{
		{"apply", "-f", changed}, {"weight", w.name, "50"}, {"rollout", "abort", w.name}, {"suspend", w.name}, {"delete", w.name, "--yes"}, {"watches"},
	} {
		said := reader.start(append(args, "--json")...).exits(1)
		assert.Regexp(t, "user/reader is not authorized to perform.*OperatorPolicyArn", said, args)
		assert.NotContains(t, said, s.WebhookSecret)
	}
	assert.Equal(t, []string{"dynamodb:PutItem", "secretsmanager:GetSecretValue"}, s.TakeDenials(sandbox.Reader))
	s.rest()
	assert.Empty(t, s.Sim.Writes())
	assert.Equal(t, "unchanged", s.apply(w.routes(10)).Change)
	splits(t, w.Send, "v2", 20)
}
