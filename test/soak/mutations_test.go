package soak

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// mutation switches off a safety rule, or a part of one, by replacing text in a source file.
type mutation struct {
	rule           int
	name           string
	file, from, to string
}

var mutations = []mutation{
	{1, "removes targets while Consul is in doubt", "core/plan/targets.go", "if !g.known {", "if false {"},
	{1, "raises while Consul is in doubt", "core/plan/weight.go", "if b.doubt() != \"\" {\n\t\tb.note(Blocked, ruleUnknown", "if false {\n\t\tb.note(Blocked, ruleUnknown"},
	{2, "removes before the replacements are healthy", "core/plan/targets.go", "case !maintenance && r.healthy <= r.wanted():", "case false:"},
	{2, "gives a new rule traffic at once", "core/plan/forward.go", "forward.Parked = true", "forward.Parked = false"},
	{3, "gives weight to an unfit side", "core/plan/weight.go", "b.unready(gaining); why != \"\" {\n\t\tif b.out", "b.unready(gaining); false {\n\t\tif b.out"},
	{4, "never fails over", "core/plan/weight.go", "case !b.limits.Failover:", "case true:"},
	{4, "fails over to an untried side", "core/plan/weight.go", "case !b.mem.side(to).Served:", "case false:"},
	{4, "goes back at once after a failover", "core/plan/weight.go", "case b.in.Now.Before(back):", "case false:"},
	{5, "keeps no floor", "core/plan/targets.go", "case r.guarded && (r.healthy <= limits.MinHealthy", "case false && (r.healthy <= limits.MinHealthy"},
	{5, "does not wait for settle", "core/plan/targets.go", "return b.in.Now.Before(until), until", "return false, until"},
	{6, "believes a mass failure", "core/plan/targets.go", "case g.failing*100 >", "case false && g.failing*100 >"},
	{7, "drops a rule's other actions", "provider/elb/apply_rule.go", "r, r.actions.routedBy(", "r, actions{}.routedBy("},
	{7, "feeds a group without marking it", "core/plan/resources.go", "if len(r.Tags) > 0 {", "if false {"},
	{8, "raises without the other load balancer", "core/plan/weight.go", "other != nil && cause == byWant {", "other != nil && false {"},
	{8, "stops everywhere for one load balancer", "core/plan/plan.go", "case !b.writable:", "case !b.writable || !all[0].writable || !all[len(all)-1].writable:"},
	{9, "rewrites a rule that is right", "core/plan/forward.go", "if rule.Exists() && sameForward(", "if !b.View.Full && rule.Exists() && sameForward("},
	{10, "needs Consul for an abort", "core/plan/weight.go", "if cause == byAbort {\n\t\treturn true", "if cause == byAbort && b.doubt() == \"\" {\n\t\treturn true"},
	{10, "leaves sticky clients on an aborted side", "core/plan/forward.go", "if b.in.Now.Before(g.mem.OutUntil) {", "if false {"},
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
	require.Len(t, rules, 10)
}
