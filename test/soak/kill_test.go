package soak

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/rollout"
	"canarysync/test/soak/oracle"
)

// job is a piece of work that takes one pass or several.
type job struct {
	name  string
	shape shape
	// begin sets it off, on a route that has converged. Without one, the job is to create the route.
	begin func(*service)
}

func jobs() []job {
	created := shape{kind: unfedBlue, weight: 50}
	existing := shape{kind: byTags, weight: 50, existingRule: true, stickiness: true}
	replace := func(w *service) { w.http2 = true; must(0, w.Apply(w.file())) }
	shift := func(w *service) { must(0, w.do(rollout.SetWeight, 100)) }
	abort := func(w *service) { must(0, w.do(rollout.Abort)) }
	return []job{
		{"create a rule", created, nil},
		{"create on an existing rule", existing, nil},
		{"replace", created, replace},
		{"shift", created, shift},
		{"abort", created, abort},
		{"abort under stickiness", existing, abort},
		{"delete a rule", created, (*service).remove},
		{"delete from an existing rule", existing, (*service).remove},
	}
}

func TestAPassKilledAtAnyCallIsFinishedByTheNext(t *testing.T) {
	for _, j := range jobs() {
		t.Run(j.name, func(t *testing.T) {
			t.Parallel()
			want, passes := j.run(t, 0, 0)
			kills := 0
			for pass, calls := range passes {
				for call, name := range calls {
					if strings.HasPrefix(name, "consul") {
						continue
					}
					got, _ := j.run(t, pass+1, call+1)
					require.Equal(t, want, got, "pass %d was killed at call %d, %s", pass+1, call+1, name)
					kills++
				}
			}
			require.Greater(t, kills, 5)
			t.Logf("killed at %d calls of %d passes", kills, len(passes))
		})
	}
}

// run does the job with one call fatal, or none. It returns what is left, and each pass's calls up to
// the job's end.
func (j job) run(t *testing.T, fatalPass, fatalCall int) (left string, calls [][]string) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(1, j.shape)
		defer w.finish()
		must(0, w.Apply(w.file()))
		if j.begin != nil {
			w.converge()
			w.run(w.AWS.Delay())
			j.begin(w)
		}
		var passes []*pass
		before := w.passes
		w.forecast = func(n int) weather {
			if n-before == fatalPass {
				return weather{killAt: fatalCall}
			}
			return weather{}
		}
		live := j.begin != nil || j.shape.existingRule
		w.eachPass = func(p *pass) { passes = append(passes, p) }
		w.eachSecond = func() {
			for status := range w.Client.Send(2).Statuses {
				// The listener answers 404 before a created rule is live, and once it is deleted.
				unrouted := status == http.StatusNotFound && (!live || w.deleted && !j.shape.existingRule)
				if live = live || status == http.StatusOK; status != http.StatusOK && !unrouted {
					w.breach(0, fmt.Sprint("failed a request with ", status))
				}
			}
		}
		if w.deleted {
			w.checkGone()
		} else {
			w.converge()
		}
		for _, p := range passes {
			calls = append(calls, p.calls)
		}
		// The data plane has yet to follow.
		w.run(w.AWS.Delay())
		require.Empty(t, w.found(), "pass %d was killed at call %d\n%s", fatalPass, fatalCall, w.report())
		require.Equal(t, min(fatalPass, 1), w.tally["kills"])
		left = w.inventory()
	})
	return left, calls
}

// inventory lists everything in the account and the table, but for the history.
func (w *service) inventory() string {
	var lines []string
	api := w.AWS.API()
	for _, g := range api.Groups() {
		lines = append(lines, fmt.Sprint(g.Name, g.Tags, g.Attributes, g.HealthCheck, g.Addrs()))
	}
	for _, r := range api.Rules(w.Listener) {
		weights := map[string]int{}
		for arn, weight := range r.Weights() {
			weights[oracle.Name(arn)] = weight
		}
		lines = append(lines, fmt.Sprint("rule ", r.Priority, r.Conditions, r.Tags, weights, r.Forward().Sticky))
	}
	records := map[string]int{}
	for _, partition := range []string{"intent", "state"} {
		records[partition] = len(must(w.items.List(context.Background(), partition, 0)))
	}
	for _, partition := range slices.Sorted(maps.Keys(records)) {
		lines = append(lines, fmt.Sprint(records[partition], " of ", partition))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
