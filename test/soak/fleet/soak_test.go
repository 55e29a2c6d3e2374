package fleet

import (
	"context"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
	"canarysync/test/soak/seeds"
)

const usualSeeds = 24

// exercised is what the usual seeds, and any longer run, must include.
var exercised = []string{
	"kills", "wakes lost", "table failures", "load balancers down", "freezes", "late members", "waves",
	"rises in company", "promotions in company", "aborts by the group", "aborts by a leader",
}

func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}

func TestSoak(t *testing.T) {
	first, count := seeds.Chosen(t, usualSeeds)
	var mu sync.Mutex
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	total := map[string]int{}
	for seed := first; seed < first+count; seed++ {
		workers.Go(func() error {
			w := play(seed)
			mu.Lock()
			defer mu.Unlock()
			for what, times := range w.tally {
				total[what] += times
			}
			if len(w.oracle.found) > 0 {
				t.Errorf("seed %d %s\nreplay it with SOAK_SEED=%[1]d", seed, w.oracle.found[0])
			}
			if count == 1 {
				t.Log(strings.Join(w.trace, "\n"))
			}
			return nil
		})
	}
	require.NoError(t, workers.Wait())
	for _, what := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%8d %s", total[what], what)
	}
	for _, what := range exercised {
		assert.True(t, total[what] > 0 || count < usualSeeds, "no seed had any %s", what)
	}
}

// play releases two versions in a storm each, and a last one in a calm, which has to reach every route.
func play(seed uint64) *world {
	w := newWorld(seed)
	w.run(3 * time.Minute)
	for _, version := range []string{"v2", "v3"} {
		w.storm(version)
		w.rest(version)
	}
	for _, s := range w.services {
		w.deploy(s, "v4")
	}
	w.rest("v4")
	for _, s := range w.services {
		if len(w.oracle.found) == 0 && w.oracle.of(s, "v4").share != 100 {
			w.oracle.breach("the end", "%s never got v4, which met no fault", s.name)
		}
	}
	return w
}

func (w *world) storm(version string) {
	w.stormy = true
	for _, s := range w.services {
		delay := w.seconds(0, 5)
		if w.dice.IntN(4) == 0 {
			w.tally["late members"]++
			delay = w.seconds(30, 400)
		}
		w.after(delay, func() { w.deploy(s, version) })
	}
	for range 1 + w.dice.IntN(4) {
		w.after(w.seconds(5, 900), func() { w.strike(pick(w.dice, w.services...), version) })
	}
	w.run(16 * time.Minute)
	w.stormy = false
}

func (w *world) strike(s *service, version string) {
	ctx, r := context.Background(), w.oracle.of(s, version)
	command := func(action rollout.Action) {
		w.Clock.Advance(time.Millisecond)
		_, err := w.operator.Command(ctx, s.name, "", rollout.Command{Action: action, By: rig.Operator})
		w.logf("%s: %s: %v", s.name, action, err)
	}
	switch w.dice.IntN(7) {
	case 0, 1:
		w.tally["load balancers down"]++
		s.downUntil = w.now().Add(w.seconds(30, 700))
		w.logf("%s: its load balancer is down until %s", s.name, s.downUntil.Format(time.TimeOnly))
	case 2, 3:
		if !r.started.IsZero() && r.aborted.IsZero() {
			command(rollout.Abort)
		}
	case 4:
		if r.whole.IsZero() {
			w.logf("%s: the instances of %s die", s.name, version)
			w.Kill(s.instances[version]...)
		}
	case 5:
		w.tally["freezes"]++
		command(rollout.FreezeRoute)
		w.oracle.frozen[s.name] = true
		w.after(w.seconds(20, 900), func() { w.oracle.frozen[s.name] = false; command(rollout.Unfreeze) })
	default:
		w.logf("the stack is frozen")
		must(0, w.operator.FreezeAll(ctx, time.Time{}, rig.Author))
		w.oracle.frozen[""] = true
		w.after(w.seconds(20, 900), func() {
			w.logf("the stack is unfrozen")
			w.oracle.frozen[""] = false
			must(w.operator.UnfreezeAll(ctx, rig.Author))
		})
	}
}

// quiet is longer than a deadline and a wave's soak.
const quiet = 10 * time.Minute

// rest waits until nothing has happened for a while, judges the end, and stops the instances of a version that lost.
func (w *world) rest(version string) {
	lines, since := len(w.trace), w.now()
	rested := w.runUntil(3*time.Hour, func() bool {
		if down := slices.ContainsFunc(w.services, func(s *service) bool { return w.now().Before(s.downUntil) }); down || len(w.trace) > lines || len(w.agenda) > 0 {
			lines, since = len(w.trace), w.now()
		}
		return w.now().Sub(since) > quiet
	})
	if len(w.oracle.found) > 0 {
		return
	}
	if !rested {
		w.oracle.breach("the end", "the routes do not come to rest")
	}
	w.oracle.atRest(version)
	w.logf("at rest after %s", version)
}
