package soak

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// mutation switches off a safety rule, or a part of one, by replacing text in a source file. Rule 0 is
// a gate of the release machine.
type mutation struct {
	rule           int
	name           string
	file, from, to string
}

var mutations = []mutation{
	{1, "removes targets while Consul is in doubt", "core/plan/guard_consul_unknown.go", "case w.Verb == lb.Deregister &&", "case false && w.Verb == lb.Deregister &&"},
	{1, "raises while Consul is in doubt", "core/plan/guard_consul_unknown.go", "case w.Verb == weigh &&", "case false &&"},
	{2, "removes before the replacements are healthy", "core/plan/guard_replacement.go", "if !w.removesHealthy() {", "if true {"},
	{2, "keeps a target in for a sick instance", "core/plan/guard_replacement.go", "if 2*c.Sick > c.Eligible && s.strategy()", "if s.strategy()"},
	{2, "gives a new rule traffic at once", "core/plan/weighted.go", "Parked: s.granted == nil && s.Weight == nil}", "Parked: false}"},
	{2, "lets an untried version join a group in use", "core/plan/guard_untried.go", "case w.Verb == lb.Register &&", "case false && w.Verb == lb.Register &&"},
	{3, "gives weight to an unfit side", "core/plan/guard_not_fit.go", "if w.Verb != weigh {", "if true {"},
	{3, "gives a version its first traffic unscreened", "core/judge/probe.go", "r.Bars = r.Verdict != Pass &&", "r.Bars = false &&"},
	{4, "never fails over", "core/rollout/failover.go", "case !m.facts.Limits.Failover:", "case true:"},
	{4, "fails over to an untried side", "core/rollout/failover.go", "case !other.Sent && !m.trusted(to):", "case false:"},
	{4, "fails over to a candidate on Consul's word", "core/rollout/failover.go", "case m.Role(to) == Serving:", "case true:"},
	{4, "goes back at once after a failover", "core/rollout/failover.go", "!m.now.Before(since.Add(b.Settle))", "true"},
	{5, "keeps no floor", "core/plan/guard_min_healthy.go", "if w.Verb != lb.Deregister ||", "if true || w.Verb != lb.Deregister ||"},
	{5, "does not wait for settle", "core/plan/guard.go", "return s.facts.Now.Before(until), until", "return false, until"},
	{6, "believes a mass failure", "core/plan/guard_mass_failure.go", "if abandoned ||", "if true || abandoned ||"},
	{7, "drops a rule's other actions", "provider/elb/apply_rule.go", "r, r.actions.routedBy(", "r, actions{}.routedBy("},
	{7, "feeds a group without marking it", "core/plan/resources.go", "if len(r.Tags) > 0 {", "if false {"},
	{8, "raises without the other load balancer", "core/plan/guard_other_load_balancer.go", "if w.Verb != weigh || actsAlone {", "if true || actsAlone {"},
	{8, "makes an abort wait for the other load balancer", "core/plan/guard_other_load_balancer.go", "if w.Verb != weigh || actsAlone {", "if w.Verb != weigh || actsAlone && !s.aim.Urgent() {"},
	{9, "rewrites a rule that is right", "core/plan/weighted.go", "if s.granted == nil && rule.Exists() &&", "if !s.View.Full && s.granted == nil && rule.Exists() &&"},
	{10, "needs Consul for an abort", "core/plan/guard_consul_unknown.go", "s.WhyUnknown != \"\" && !s.aim.Urgent()", "s.WhyUnknown != \"\" && s.aim.Cause != rollout.ByFailover"},
	{10, "leaves sticky clients on an aborted side", "core/plan/weighted.go", "case s.aim.Evict == g.Side:", "case false:"},
	{10, "drops an abort that is late", "core/rollout/command.go", "case cmd.Action == Abort:", "case cmd.Action == Abort && (m.Release == nil || !cmd.At.Before(m.Release.StartedAt)):"},
	{10, "repairs a weight that moved back in a release", "core/rollout/readback.go", "case m.movedBack(b):", "case false:"},
	{11, "takes a step that the side cannot carry", "core/rollout/capacity.go", "if baseline == 0 || maxLoad == 0 {", "if true {"},
	{11, "takes a step with most instances down", "core/rollout/capacity.go", "return 2*side.Capacity >= size(side.Group)", "return true"},
	{12, "keeps the evidence of swapped instances", "core/rollout/transitions.go", "return consul.Known() && !consul.Promoting && len(r.Judged) > 0", "return false && consul.Known() && len(r.Judged) > 0"},
	{13, "says promoted while the old side drains", "core/rollout/transitions.go", "return m.quiet(m.Release.From()) && m.passes()", "return m.passes()"},
	{13, "says rolled_back before the traffic is back", "core/rollout/abort.go", "case m.facts.All(m.landedOn):", "case true:"},
	{13, "never says degraded", "core/rollout/degraded.go", "if why != \"\" && (worse", "if false && (worse"},
	{0, "skips a hold", "core/rollout/transitions.go", "return m.Release.Skipping || !m.now.Before(holdEnds)", "return !holdEnds.IsZero()"},
	{0, "skips an approval", "core/rollout/transitions.go", "return r.Steps[r.Step].Approve &&", "return false &&"},
	{10, "raises while paused", "core/rollout/desired.go", "ByRelease && (r.Paused || ", "ByRelease && (false || "},
	{10, "ignores a failing check", "core/rollout/transitions.go", "return m.firstCheck(judge.Result.Aborts) != nil", "return false"},
	{10, "releases an aborted version again", "core/rollout/auto.go", "m.Role(idle) != Candidate || !m.facts.Consul.Known() || m.facts.Consul.Promoting {\n\t\treturn false\n\t}\n\tif version := m.Sides.Of(idle).Version; !m.goesByInstances(version) && !m.isNew(version) {", "!m.facts.Consul.Known() {\n\t\treturn false\n\t}\n\tif m.Role(idle) != Aborted && m.Role(idle) != Candidate {"},
}

// fleetMutations are for the simulation in the folder fleet, by the promise that each breaks.
var fleetMutations = map[string][]mutation{
	"the freeze": {
		{0, "ignores a freeze", "core/rollout/fleet.go", "closed != nil && !r.Hotfix &&", "closed != nil && false &&"},
		{0, "takes an unreadable freeze for none", "core/rollout/fleet.go", "if m.fleet.WhyUnknown != \"\" {", "if false {"},
	},
	"the group": {
		{0, "rises while a member is behind", "core/rollout/group.go", "p.Release.Active() && p.readyFor() <", "false && p.readyFor() <"},
		{0, "is promoted alone", "core/rollout/group.go", "p.Release.Active() && p.readyFor() <", "p.Release.Active() && m.Release.goal() != promotion && p.readyFor() <"},
		{0, "keeps a promotion that a member aborts", "core/rollout/group.go", "return s.standsPromoted() &&", "return false &&"},
	},
	"the wave": {
		{0, "does not soak", "core/rollout/wave.go", "case at.After(m.now) &&", "case false &&"},
		{0, "keeps what a leader has aborted", "core/rollout/wave.go", "!s.Promotion.Waved) {", "true) {"},
	},
}

// apply returns the file's path and its mutated text.
func (m mutation) apply(t *testing.T) (path, text string) {
	path, err := filepath.Abs(filepath.Join("..", "..", "internal", m.file))
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), m.from), "the mutation %q no longer fits %s; make it switch off rule %d again", m.name, m.file, m.rule)
	return path, strings.Replace(string(source), m.from, m.to, 1)
}

func TestEveryRuleHasAMutationThatFitsTheSource(t *testing.T) {
	rules := map[int]bool{}
	for _, m := range mutations {
		m.apply(t)
		rules[m.rule] = true
	}
	require.Len(t, rules, 14)
	for _, m := range slices.Concat(slices.Collect(maps.Values(fleetMutations))...) {
		m.apply(t)
	}
}
