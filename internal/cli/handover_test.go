package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	testapp "canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
)

func (w *world) at(name, priority, conditions, keys string) string {
	return fmt.Sprintf("  - name: %s\n    consul: {service: web, version_meta: version}\n    load_balancers: [{type: alb, listener_arn: %q, %s, listener_rule_priority: %s}]\n    %s\n", name, w.Listener, conditions, priority, keys)
}

// try runs a command whatever its exit code.
func (w *world) try(args ...string) (int, string) {
	var out strings.Builder
	code := Run(w.ctx, args, w.env(&out, &out))
	w.t.Logf("$ canarysync %s\n%s=> %d", strings.Join(args, " "), &out, code)
	return code, out.String()
}

// underTraffic sends requests for a host during a command and for three minutes after it.
func (w *world) underTraffic(host string, args ...string) (code int, got testapp.Result) {
	client := testapp.Driver{Handler: w.AWS.Handler(w.Listener), Host: host}
	assert.Zero(w.t, client.Send(10).Failed, "before")
	w.meanwhile = func() { got.Add(client.Send(1)) }
	code, _ = w.try(args...)
	for range 180 {
		_ = w.Sleep(w.ctx, time.Second)
	}
	w.meanwhile = func() {}
	w.t.Logf("exit %d; %d of %d failed: %v", code, got.Failed, got.Sent, got.Statuses)
	return code, got
}

func TestMergingAPrunedRoutesHostDropsNoRequest(t *testing.T) {
	for _, priority := range []string{"1", "3"} {
		t.Run(priority, func(t *testing.T) {
			w := newWorld(t)
			w.Start("v1", 2)
			w.run(0, "apply", "--wait", "-f", w.owned("shop", w.at("web", priority, "hosts: [web.example.com]", ""), w.listing("old", 2, "")))
			w.Run(time.Minute)
			_, got := w.underTraffic("old.example.com", "apply", "--prune", "--yes", "--wait", "-f", w.owned("shop", w.at("web", priority, "hosts: [web.example.com, old.example.com]", "")))
			assert.Zero(t, got.Failed)
		})
	}
}

func TestSkipBusyPrunesNoRouteWhoseHeirIsSkipped(t *testing.T) {
	w := busyWorld(t)
	w.run(0, "apply", "--wait", "-f", w.owned("shop", w.listing("old", 2, "")))
	w.Run(time.Minute)
	_, got := w.underTraffic("old.example.com", "apply", "--prune", "--yes", "--skip-busy", "-f", w.owned("shop", w.at("web", "1", "hosts: [web.example.com, old.example.com]", judged)))
	assert.Zero(t, got.Failed)
}

func TestSkipBusyTakesNoHostFromARouteWhoseHeirIsSkipped(t *testing.T) {
	w := busyWorld(t)
	w.run(0, "apply", "--wait", "-f", w.owned("shop", w.at("api", "2", "hosts: [api.example.com, moved.example.com]", "")))
	w.Run(time.Minute)
	_, got := w.underTraffic("moved.example.com", "apply", "--skip-busy", "-f", w.owned("shop", w.at("web", "1", "hosts: [web.example.com, moved.example.com]", judged), w.listing("api", 2, "")))
	assert.Zero(t, got.Failed)
}

func TestASuccessorWithAWildcardDropsNoRequest(t *testing.T) {
	for name, c := range map[string][2]string{
		"wildcard host":  {"hosts: [old.example.com]", "hosts: ['*.example.com']"},
		"host then path": {"hosts: [old.example.com], paths: ['/*']", "hosts: [old.example.com], paths: ['/', '/api/*']"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Start("v1", 2)
			w.run(0, "apply", "--wait", "-f", w.owned("shop", w.at("old", "1", c[0], "")))
			w.Run(time.Minute)
			_, got := w.underTraffic("old.example.com", "apply", "--prune", "--yes", "--wait", "-f", w.owned("shop", w.at("new", "2", c[1], "")))
			assert.Zero(t, got.Failed)
		})
	}
}

func TestARerunDoesNotCallAnUnfinishedPruneDone(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	w.run(0, "apply", "--wait", "-f", w.owned("shop", w.listing("old", 1, "")))
	w.halted = true
	prune := []string{"apply", "--prune", "--yes", "--wait", "--timeout", "1m", "-f", w.owned("shop")}
	first, _ := w.try(prune...)
	assert.NotZero(t, first)
	again, _ := w.try(prune...)
	differs, _ := w.try("diff", "--prune", "--exit-code", "-f", w.owned("shop"))
	assert.Len(t, w.AWS.API().Rules(w.Listener), 2, "the rule still serves")
	assert.NotZero(t, again)
	assert.NotZero(t, differs)
}

func TestDeletingByFileSparesAnotherOwnersRoute(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	w.run(0, "apply", "--wait", "-f", w.owned("pay", w.listing("web", 1, "")))
	mine := w.owned("shop", w.listing("web", 1, ""))
	w.run(1, "apply", "-f", mine)
	w.try("delete", "-f", mine, "--yes", "web")
	w.try("delete", "-f", mine, "--yes", "web", "--stack", "canarysync")
	assert.Len(t, w.AWS.API().Rules(w.Listener), 2)
}

func TestADiffShowsNoCredential(t *testing.T) {
	check := func(h string) string {
		return "rollout: {steps: [{weight: 100}], checks: [{type: http, path: /, headers: {" + h + "}}]}"
	}
	for name, c := range map[string][2]string{
		"plain":   {"hosts: [a.example.com]", check("X-Api-Key: hunter2")},
		"dotted":  {"hosts: [a.example.com]", check("X.Api.Key: hunter2")},
		"invalid": {"hosts: [a.example.com]", check(`Authorization: "Bearer hunter2\n"`)},
		"list":    {"hosts: [a.example.com]", check(`Authorization: [hunter2]`)},
		"rule":    {"headers: {X-Origin-Secret: [hunter2]}", ""},
		"preview": {"hosts: [a.example.com], preview: {header: X-Preview-Token, value: hunter2, listener_rule_priority: 1}", judged},
		"url":     {"hosts: [a.example.com]", "notify: [{type: alertmanager, urls: ['https://u:hunter2@am.example.com']}]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			_, out := w.try("diff", "--format", "markdown", "-f", w.owned("shop", w.at("web", "5", c[0], c[1])))
			assert.False(t, strings.Contains(out, "hunter2"))
		})
	}
	t.Run("refusal", func(t *testing.T) {
		w := newWorld(t)
		w.Start("v1", 2)
		w.run(0, "apply", "--wait", "-f", w.owned("pay", w.at("pay", "5", "hosts: [a.example.com], headers: {X-Origin-Secret: [hunter2]}", "")))
		_, out := w.try("diff", "--format", "markdown", "-f", w.owned("shop", w.at("web", "1", "hosts: ['*.example.com']", "")))
		assert.False(t, strings.Contains(out, "hunter2"))
	})
}

func TestARenameBehindACatchAllDropsNoRequest(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 5, Conditions: []elbsim.Condition{elbsim.Hosts("*.example.com")},
		Actions: []elbsim.Action{elbsim.ForwardTo(w.AWS.AddGroup(elbsim.Group{Name: "other"}))}})
	old, renamed := w.listing("web", 1, ""), w.at("shop", "10", "hosts: [web.example.com]", "")
	w.run(0, "apply", "-f", w.owned("shop", old), "--wait")
	w.run(3, "apply", "-f", w.owned("shop", old, renamed), "--wait")
	w.Run(time.Minute)
	_, got := w.underTraffic("web.example.com", "apply", "-f", w.owned("shop", renamed), "--prune", "--yes", "--wait")
	assert.Zero(t, got.Failed)
}

func TestPruningAnImportedRouteSaysWhereItsTrafficGoes(t *testing.T) {
	for name, action := range map[string]func(*estate) elbsim.Action{
		"one": func(e *estate) elbsim.Action { return elbsim.ForwardTo(e.group("a", "web", "v1")) },
		"empty idle side": func(e *estate) elbsim.Action {
			return weigh(e.group("b", "web", "v1"), 1, e.AWS.AddGroup(elbsim.Group{Name: "spare"}), 0)
		},
		"retired side": func(e *estate) elbsim.Action {
			return weigh(e.group("legacy", "", "v0"), 0, e.group("b", "web", "v2"), 100)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEstate(t)
			e.rule(action(e))
			e.Run(time.Minute)
			e.run(0, "apply", "--wait", "-f", e.file("owner: shop\n"+e.run(0, "import", "alb", e.Listener).out))
			_, page := e.try("diff", "--prune", "-f", e.owned("shop"))
			_, got := e.underTraffic(e.hosts[0], "apply", "--prune", "--yes", "--wait", "-f", e.owned("shop"))
			again, _ := e.try("apply", "--prune", "--yes", "--wait", "-f", e.owned("shop"))
			if name == "empty idle side" {
				assert.NotZero(t, again, "the route is still there, and blocked")
			}
			assert.Zero(t, got.Failed)
			if got.Versions["v0"] > 0 {
				assert.Contains(t, page, "traffic", "the diff must say that the traffic moves")
			}
		})
	}
}

func TestChangesOfSettingsAloneConverge(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	w.run(0, "apply", "--wait", "-f", w.owned("pay", w.at("pay", "45400", "hosts: [pay.example.com]", "")))
	const preview = ", preview: {header: X-P, value: x, listener_rule_priority: auto}"
	for _, keys := range []string{
		"hosts: [a.example.com]", "hosts: [b.example.com], paths: [/x]", "hosts: [b.example.com], enable_stickiness: true, stickiness_duration: 1m",
		"hosts: [b.example.com], health_check_path: /z, health_check_protocol: HTTP, slow_start: 30s", "hosts: [b.example.com], green_tags: {a: b}, deregistration_delay: 5s",
		"headers: {X-A: [b]}", "hosts: [b.example.com]",
	} {
		file := w.owned("shop", w.at("web", "auto", keys+preview, judged))
		w.run(0, "apply", "--wait", "-f", file)
		assert.Contains(t, w.run(0, "plan", "-f", file, "--stack", "canarysync").out, "No changes", keys)
	}
	exported := w.run(0, "export", "--owner", "shop", "--json").out
	w.run(0, "diff", "--exit-code", "-f", w.file(exported))
}

func TestAMemberWhoseAbortIsAwaitedIsSkippedByDiffAndApplyAlike(t *testing.T) {
	w := shop(t, "api", "group: g, "+quick, "web", "group: g, "+quick)
	w.deploy("v2", "api", "web")
	w.run(0, "rollout", "start", "--group", "g")
	w.Run(40 * time.Second)
	text := w.run(0, "export").out
	w.run(0, "rollout", "abort", "api")
	head, rest, _ := strings.Cut(text, "  - name: api")
	_, web, _ := strings.Cut(rest, "  - name: web")
	file := w.file(head + "  - name: web" + web + w.listing("extra", 9, ""))
	diff, _ := w.try("diff", "--prune", "--skip-busy", "--no-check", "-f", file)
	code, _ := w.try("apply", "--prune", "--yes", "--skip-busy", "--no-check", "-f", file)
	assert.Equal(t, []int{0, 3}, []int{diff, code})
}
