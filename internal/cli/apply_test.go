package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/app/status"
	"canarysync/internal/core/event"
	"canarysync/internal/provider/paced"
	"canarysync/internal/testkit/elbsim"
)

func TestEveryCommandTakesFoldersAndSeveralFiles(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	dir, file := w.folder(ownedBy("shop", w.listing("web", 1, "")), ownedBy("", w.listing("api", 2, ""))), w.owned("pay", w.listing("pay", 3, ""))
	both := func(args ...string) []string { return append(args, "-f", dir, "-f", file) }
	assert.Equal(t, "The 3 files are valid: 3 routes.\n", w.run(0, both("validate")...).out)
	for _, command := range []string{"plan", "diff", "watches", "sync"} {
		out := w.run(0, both(command)...).out
		assert.Regexp(t, `(?s)web.*pay|pay.*web`, out, command)
	}
	assert.Contains(t, w.run(0, both("delete", "pay", "--yes")...).out, "pay: deleted")
	assert.Equal(t, "web\napi\npay\n:4\n", w.run(0, append(both("__complete", "apply"), "")...).out)
	assert.Contains(t, w.run(2, both("apply", "shop")...).err, "is not in the files, which have: web, api, pay")
	w.run(0, both("apply")...)
	assert.Equal(t, map[string]string{"web": "shop", "api": "", "pay": "pay"}, w.staying())
}

func TestValidateWarnsOfALeaderThatTheFilesLack(t *testing.T) {
	w := newWorld(t)
	follower := w.owned("shop", w.listing("eu", 2, comesAfter("us")))
	assert.Contains(t, w.run(0, "validate", "-f", follower).err, "warning: "+follower+":7: route eu: rollout.after.routes[0]: us is not in the files")
	assert.Empty(t, w.run(0, "validate", "-f", follower, "-f", w.owned("shop", w.listing("us", 1, ""))).err)
}

func TestWhatDoesNotFitTheStackIsRefusedWithItsLine(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	w.run(0, "apply", "-f", w.owned("shop", w.listing("us", 1, judged), w.listing("eu", 2, comesAfter("us"))))
	table := w.spyOnTable()
	for want, listing := range map[string]string{
		`:6: route "web": in the stack, route eu already uses priority 2`:                     w.listing("web", 2, ""),
		`:7: route "web": it comes after asia, which is neither in the files nor in the`:      w.listing("web", 3, comesAfter("asia")),
		`:7: route "us": with the stack's routes, rollout.after.routes[0]: makes a cycle`:     w.listing("us", 1, comesAfter("eu")),
		`:4: route "us": it would break the stack's route eu, at its rollout.after.routes[0]`: strings.Replace(w.listing("us", 1, ""), ", version_meta: version", "", 1),
	} {
		file := w.owned("shop", listing, w.listing("sound", 9, ""))
		assert.Contains(t, w.run(1, "apply", "-f", file, "--no-check").err, file+want)
		assert.Contains(t, w.run(1, "diff", "-f", file).out, file+want)
		assert.Contains(t, w.run(1, "plan", "-f", file, "--stack", "canarysync").out, file+want)
	}
	pair := w.owned("shop", w.listing("first", 5, ""), w.listing("second", 6, comesAfter("first")))
	assert.Contains(t, w.run(1, "apply", "-f", pair, "second").err, "first, which is not in the stack yet")
	assert.Zero(t, table.writes)
}

func TestAnotherOwnersRouteNeedsTakeOver(t *testing.T) {
	w := newWorld(t)
	web := w.listing("web", 1, "")
	w.run(0, "apply", "-f", w.owned("", web))
	assert.Equal(t, "web: changed\n", w.run(0, "apply", "-f", w.owned("shop", web)).out)
	for _, owner := range []string{"pay", ""} {
		assert.Regexp(t, `routes.yaml:4: route "web": it belongs to owner shop.*--take-over`, w.run(1, "apply", "-f", w.owned(owner, web)).err)
		assert.Equal(t, "shop", w.staying()["web"])
	}
	w.run(0, "apply", "-f", w.owned("pay", web), "--take-over")
	w.Run(time.Second)
	assert.Equal(t, []string{"~ owner: shop -> pay"}, w.History(event.Applied)[2].Figures)
}

func TestAnOwnerWhoGetsInFirstIsNotOverwritten(t *testing.T) {
	w := newWorld(t)
	web := w.listing("web", 1, "")
	w.spyOnTable().aheadOf("web", func() { require.NoError(t, w.Apply(ownedBy("pay", web))) })
	assert.Contains(t, w.run(1, "apply", "-f", w.owned("shop", web)).out, "it belongs to owner pay")
	assert.Equal(t, "pay", w.staying()["web"])
}

// busyWorld has a release running on web, at priority 1.
func busyWorld(t *testing.T) *world {
	w := newWorld(t)
	w.Start("v1", 2)
	w.run(0, "apply", "-f", w.owned("shop", w.listing("web", 1, judged)), "--wait")
	w.Start("v2", 2)
	w.Run(time.Second)
	w.run(0, "rollout", "start", "web")
	return w
}

func TestSkipBusyAppliesTheRestAndIsNoSuccess(t *testing.T) {
	w := busyWorld(t)
	file := w.owned("shop", w.listing("web", 5, judged), w.listing("api", 2, ""), w.listing("heir", 1, ""), w.listing("late", 3, comesAfter("heir")))
	assert.Contains(t, w.run(1, "apply", "-f", file).err, "--skip-busy")
	assert.Len(t, w.staying(), 1)
	assert.Contains(t, w.run(0, "diff", "-f", file, "--skip-busy").out, "! would be skipped: its consul keys")

	o := w.run(3, "apply", "-f", file, "--skip-busy", "--wait")
	assert.Regexp(t, "web: skipped: .*release 1.*\napi: created\nheir: skipped: it depends on .*route web already uses priority 1.*\nlate: skipped.*\napi: converged", o.out)
	assert.Contains(t, o.err, "apply again later for web, heir, late")
	assert.Equal(t, map[string]string{"web": "shop", "api": "shop"}, w.staying())
	got := decode[routesJSON[applyResult]](t, w.run(3, "apply", "-f", file, "--skip-busy", "--json")).Routes[0]
	assert.Equal(t, []string{"skipped", "not_converged"}, []string{got.Change, string(got.Outcome)})

	w.run(1, "apply", "-f", w.owned("pay", w.listing("web", 5, judged)), "--skip-busy")
	w.run(4, "rollout", "abort", "web", "--wait")
	w.run(0, "apply", "-f", file, "--skip-busy", "--no-check")
	assert.Len(t, w.staying(), 4)
}

func TestAppliesAreInTheHistoryWithWhoWhyAndWhat(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("green_weight: 10")
	w.run(0, "apply", "-f", file, "--wait")
	w.run(0, "apply", "-f", file, "--wait", "--reason", "nothing new")
	w.run(0, "apply", "-f", w.edit(file, "green_weight: 10", "green_weight: 20"), "--wait", "--reason", "more for green")
	w.Run(5 * time.Minute)
	applies := w.History(event.Applied)
	require.Len(t, applies, 2)
	assert.Contains(t, applies[0].Figures, "+ green_weight: 10")
	assert.Regexp(t, `applied +the route was applied with 1 difference \[`+operator+`\] reason: more for green\n +~ green_weight: 10 -> 20\n`, w.run(0, "history", "web").out)
}

func TestAppliesThatWaitForAPassStaySmallAndSayWhatWasCut(t *testing.T) {
	w := newWorld(t)
	for n := range 60 {
		var checks []string
		for i := range 20 {
			checks = append(checks, fmt.Sprintf("{type: http, name: c%d, path: /, body_contains: '%d%s'}", i, n, strings.Repeat("<", 300)))
		}
		keys := "rollout: {steps: [{weight: 100}], checks: [" + strings.Join(checks, ", ") + "]}"
		w.run(0, "apply", "-f", w.owned("shop", w.listing("web", 1, keys)), "--no-check", "--reason", strings.Repeat("<", 300))
	}
	waiting, err := json.Marshal(w.Web().Intent.Applies)
	require.NoError(t, err)
	assert.Less(t, len(waiting), record.MaxBody/4)

	w.Run(time.Second)
	applies := w.History(event.Applied)
	require.Len(t, applies, 30)
	assert.Contains(t, applies[0].Summary, "the earliest of these applies are left out")
	assert.Equal(t, operator, applies[1].By)
	assert.Equal(t, []string{"(cut: too many applies were waiting for a pass)"}, applies[1].Figures)
	assert.Regexp(t, `^~ rollout.checks\[0\].body_contains: "58<+\.\.\. \(cut\) -> "59`, applies[29].Figures[0])
	assert.Equal(t, "(cut: 19 more)", applies[29].Figures[1])
}

func TestWaitingOnAnUnchangedRouteAnswersFromANewPass(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("green_weight: 10")
	w.run(0, "apply", "-f", file, "--wait")
	w.Scheduled = false
	w.Run(10 * time.Minute)
	w.AWS.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Code: "AccessDenied"} })
	require.True(t, w.Web().State.Report.Converged)
	got := decode[routesJSON[applyResult]](t, w.run(1, "apply", "-f", file, "--wait", "--json")).Routes[0]
	assert.Equal(t, "unchanged", got.Change)
	assert.Equal(t, status.Failed, got.Outcome)
}

func (w *world) manyListings(n int, keys string) (listings []string) {
	for i := range n {
		listings = append(listings, w.listing(fmt.Sprint("r", i), i+1, keys))
	}
	return listings
}

func TestUnchangedRoutesCostOnlyAFewReadsEach(t *testing.T) {
	for _, n := range []int{200, 2000} {
		w := newWorld(t)
		listings := w.manyListings(1, "")
		for i := 1; i < n; i++ {
			listings = append(listings, w.listing(fmt.Sprint("r", i), i+1, comesAfter(fmt.Sprint("r", i-1))))
		}
		file := w.owned("shop", listings...)
		quietly := func() {
			var out strings.Builder
			require.Zero(t, Run(w.ctx, []string{"apply", "-f", file, "--no-check"}, w.env(&out, &out)), "%s", &out)
		}
		quietly()
		table, woken, began := w.spyOnTable(), w.Work.Len(), time.Now()
		quietly()
		t.Logf("%d routes: %d reads in %s", n, table.reads, time.Since(began))
		assert.LessOrEqual(t, table.reads, 5*n)
		assert.Zero(t, table.writes)
		assert.Equal(t, woken, w.Work.Len())
		assert.Empty(t, w.AWS.Calls())
	}
}

func TestTheCommandLinesLoadBalancerCallsArePaced(t *testing.T) {
	for command, remedy := range map[string]string{"apply": "--no-check", "diff": "--no-check", "plan": "diff", "sync": "stack"} {
		t.Run(command, func(t *testing.T) {
			w := newWorld(t)
			w.halted = true
			w.Start("v1", 2)
			var out, notes strings.Builder
			code := Run(w.ctx, []string{command, "-f", w.owned("shop", w.manyListings(30, "")...), "--json"}, w.env(&out, &notes))
			require.Zero(t, code, "%s%s", &notes, &out)
			assert.Regexp(t, `^note: reading the load balancers of 30 routes takes about 1m.*`+remedy, notes.String())
			calls := w.AWS.Calls(elbsim.ELB)
			t.Logf("%d calls", len(calls))
			require.Greater(t, len(calls), 4*paced.Burst)
			for i, call := range calls {
				require.GreaterOrEqual(t, call.Time.Sub(calls[0].Time)+time.Second, paced.Takes(i+1), "call %d", i)
			}
		})
	}
}

func TestAChangeThatNoLoadBalancerCouldRefuseIsNotChecked(t *testing.T) {
	w := newWorld(t)
	w.run(0, "apply", "-f", w.owned("", w.listing("web", 1, "")), "--no-check")
	keys := []string{judged, "safety: {min_healthy: 2}", "notify: [{type: slack, url_secret: hook}]"}
	assert.Equal(t, "web: changed\n", w.run(0, "apply", "-f", w.owned("shop", w.listing("web", 1, strings.Join(keys, "\n    ")))).out)
	assert.Empty(t, w.AWS.Calls())
	w.run(0, "apply", "-f", w.owned("shop", w.listing("web", 1, strings.Join(slices.Concat(keys, []string{"tags: {a: b}"}), "\n    "))))
	assert.NotEmpty(t, w.AWS.Calls())
}

func TestADamagedRecordStopsOnlyWhatDependsOnIt(t *testing.T) {
	w := newWorld(t)
	file := w.owned("shop", w.listing("web", 1, ""))
	w.run(0, "apply", "-f", file)
	require.NoError(t, w.Control.Records.Table.Set(w.ctx, record.Item{Key: record.Key{Partition: "intent", Name: "api"}, Body: []byte("{")}))
	assert.Contains(t, w.run(0, "apply", "-f", file).err, "not checked against all of the stack's routes")
	for _, args := range [][]string{{"apply", "-f", file, "--prune", "--yes"}, {"diff", "-f", w.owned("shop", w.listing("api", 2, ""))}, {"export"}} {
		o := w.run(1, args...)
		assert.Contains(t, o.err, "damaged")
		assert.Empty(t, o.out)
	}
}
