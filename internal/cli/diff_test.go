package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"canarysync/internal/app/dryrun"
	"canarysync/internal/app/status"
	"canarysync/internal/route"
)

func TestDiffAndPlanShowAWeakenedRelease(t *testing.T) {
	manual, err := os.ReadFile("../../docs/fleet.md")
	require.NoError(t, err)
	w := newWorld(t)
	w.Start("v1", 2)
	const careful = "rollout: {steps: [{weight: 5, hold: 5m}, {weight: 100}], checks: [{type: error_rate, max_percent: 1}]}"
	file := w.owned("shop", w.listing("web", 1, careful), w.listing("api", 2, ""))
	w.run(0, "apply", "-f", file, "--wait")
	respelled := w.edit(file, "hold: 5m", "hold: 300s")
	assert.Equal(t, "No differences in 2 routes.\n", w.run(0, "diff", "-f", respelled, "--exit-code").out)
	assert.Contains(t, w.run(0, "plan", "-f", respelled, "--stack", "canarysync").out, "No changes")

	table := w.spyOnTable()
	weak := w.owned("shop", w.listing("web", 1, "rollout: {steps: [{weight: 100}], checks: [{type: error_rate, max_percent: 99}]}"))
	shown := w.run(0, "diff", "-f", weak).out
	assert.Contains(t, string(manual), "```text\n"+strings.ReplaceAll(shown, weak, "routes/shop.yaml")+"```")
	doc := decode[dryrun.Diff](t, w.run(3, "diff", "-f", weak, "--exit-code", "--json"))
	assert.Equal(t, route.Difference{Key: "rollout.checks[0].max_percent", From: "1", To: "99"}, doc.Routes[0].Differences[1])
	assert.Equal(t, []dryrun.OnlyInStack{{Route: "api", Owner: "shop"}}, doc.OnlyInStack)

	planned := w.run(0, "plan", "-f", weak, "--stack", "canarysync").out
	assert.Contains(t, planned, shown)
	assert.NotContains(t, planned, "No changes")
	plan := decode[planJSON](t, w.run(0, "plan", "-f", weak, "--stack", "canarysync", "--json"))
	assert.Equal(t, status.Pending, plan.Routes[0].Outcome)
	assert.Equal(t, doc, *plan.Diff)
	assert.Zero(t, table.writes)
}

func TestDiffGoesByTheFilesOwners(t *testing.T) {
	w := newWorld(t)
	shop, loose := ownedBy("shop", w.listing("web", 1, "")), ownedBy("", w.listing("a", 2, ""), w.listing("b", 3, ""))
	w.run(0, "apply", "-f", w.folder(shop, loose))
	assert.Equal(t, "No differences in 1 route. Not compared: 2 routes of other owners.\n", w.run(0, "diff", "-f", w.file(shop), "--exit-code").out)
	part := w.owned("", w.listing("a", 2, ""))
	assert.Equal(t, []dryrun.OnlyInStack{{Route: "b"}}, decode[dryrun.Diff](t, w.run(3, "diff", "-f", part, "--exit-code", "--json")).OnlyInStack)
	w.run(0, "diff", "-f", part, "a", "--exit-code")
	assert.Contains(t, w.run(0, "diff", "-f", w.owned("shop"), "--prune").out, "- route web (owner shop) is only in the stack: it would be deleted")

	w.run(0, "delete", "web", "--no-wait")
	assert.Contains(t, w.run(3, "diff", "-f", w.file(shop), "--exit-code", "--no-check").out, "it is being deleted, and would stay")
}

func TestDiffSaysWhatTheLoadBalancerWouldRefuse(t *testing.T) {
	w := newWorld(t)
	w.takePriority()
	file := w.owned("shop", w.listing("web", 1, ""))
	assert.Contains(t, w.run(1, "diff", "-f", file, "--exit-code").out, "! refused: "+file+`:6: route "web": alb/edge: `)
	w.run(3, "diff", "-f", file, "--exit-code", "--no-check")
	assert.Empty(t, w.AWS.Writes())
	assert.Contains(t, w.run(2, "diff", "-f", file, "--format", "html").err, "text or markdown")
	assert.Contains(t, w.run(2, "diff", "-f", file, "--format", "markdown", "--json").out, "not both")
}

// outsideCode returns what a page has outside its code blocks, any line that begins with a fence being one.
func outsideCode(t *testing.T, page string) (text string) {
	inside := false
	for line := range strings.Lines(page) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			inside = !inside
		} else if !inside {
			text += line
		}
	}
	require.False(t, inside, "a block is left open")
	return text
}

func TestMarkdownKeepsUsersTextInert(t *testing.T) {
	w := newWorld(t)
	const hostile = "\n```\n@everyone <img src=x> [a](b)\r```\x1b"
	path := filepath.Join(t.TempDir(), "x"+hostile+".yaml")
	keys := fmt.Sprintf("rollout: {steps: [{weight: 100}], checks: [{type: http, path: /, body_contains: %q}]}", "``` @everyone <img src=x>")
	for code, listing := range []string{w.listing("web", 1, keys), w.listing("web", 1, comesAfter("_everyone_")), w.listing("web", 1, "'@everyone': 1")} {
		require.NoError(t, os.WriteFile(path, []byte(ownedBy("shop", listing)), 0o600))
		page := w.run(code, "diff", "-f", path, "--format", "Markdown").out
		assert.Contains(t, page, "@everyone")
		assert.NotContains(t, outsideCode(t, page), "everyone")
		assert.False(t, strings.ContainsAny(page, "\r\x1b"))
	}
}

func TestALongDiffFitsACommentAndStillListsWhatGoes(t *testing.T) {
	w := newWorld(t)
	w.run(0, "apply", "-f", w.owned("shop", w.listing("old", 999, "")))
	var page strings.Builder
	require.Zero(t, Run(w.ctx, []string{"diff", "-f", w.owned("shop", w.manyListings(300, "")...), "--format", "markdown", "--no-check", "--prune"}, w.env(&page, &page)))
	assert.Less(t, page.Len(), 65536)
	assert.Contains(t, page.String(), "- route old (owner shop) is only in the stack: it would be deleted")
	assert.Regexp(t, `\d+ more lines cut`, page.String())
	assert.Contains(t, outsideCode(t, page.String()), "300 new")
}

func TestTheExampleWorkflowsCommandsWork(t *testing.T) {
	text, err := os.ReadFile("../../deploy/github/routes.yaml")
	require.NoError(t, err)
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	require.NoError(t, yaml.Unmarshal(text, &workflow))
	w := newWorld(t)
	w.Start("v1", 2)
	w.run(0, "apply", "-f", w.owned("shop", w.listing("old", 2, "")), "--wait")
	t.Chdir(t.TempDir())
	require.NoError(t, os.Symlink(w.folder(ownedBy("shop", w.listing("web", 1, ""))), "routes"))
	printed := map[string]string{}
	for _, job := range []string{"diff", "apply"} {
		for _, step := range workflow.Jobs[job].Steps {
			assert.NotContains(t, step.Run, "${{", "an expression is pasted into the script")
			for _, args := range commandLines(step.Run) {
				printed[job] += w.run(0, args...).out
			}
		}
	}
	assert.Regexp(t, `(?s)route old .* it would be deleted.*\+ route web`, printed["diff"])
	assert.Regexp(t, `(?s)old: deleted.*web: converged`, printed["apply"])
}
