package soak

import (
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/test/soak/oracle"
	"canarysync/test/soak/seeds"
)

func TestMain(m *testing.M) {
	// The heap is a few megabytes that turn over fast, so the default would collect all the time.
	debug.SetGCPercent(1000)
	os.Exit(m.Run())
}

// exercised is what the usual seeds, and any longer run, must include.
var exercised = []string{
	"passes", "writes judged", "raises", "aborts", "aborts with Consul down", "failovers", "weights restored", "steps",
	"claims of promoted", "claims of rolled_back", "claims of converged",
	"groups replaced", "files changed", "routes deleted", "commands", "retags", "weights published",
	"churn", "health flaps", "hand edits", "targets refused", "messages lost", "messages repeated", "messages held back",
	"throttles", "time-outs", "writes that land but fail", "stale reads", "table failures", "passes with Consul down", "kills",
	string(unfedBlue), string(byTags), string(retagged), string(versioned), string(greenOnly),
	oracle.ALB, oracle.NLB, oracle.GWLB, oracle.TargetGroup, googleMap, googleService, azurePool,
	"two-sided cut-overs", "previews", "two datacenters", "two load balancers", "two routes",
	"probes", "broken instances", "steps of 0%",
}

const (
	usualSeeds = 200
	// strikes is how many things happen in a storm.
	strikes = 14
)

func TestSoak(t *testing.T) {
	first, count := seeds.Chosen(t, usualSeeds)
	mostFailures := seeds.Setting(t, "SOAK_FAILURES", 10)
	var mu sync.Mutex
	var taken, failed atomic.Uint64
	var workers sync.WaitGroup
	total := tally{}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= count && failed.Load() < mostFailures && !late(t); n = taken.Add(1) {
				w := play(t, first+n-1)
				if !w.sound() {
					failed.Add(1)
					t.Errorf("seed %d %s\nreplay it with SOAK_SEED=%d\n%s", w.seed, w.found()[0], w.seed, w.report())
				} else if count == 1 {
					t.Log(w.report())
				}
				mu.Lock()
				total.add("seeds")
				for what, times := range w.tally {
					total[what] += times
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	for _, what := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%8d %s", total[what], what)
	}
	require.Equal(t, count, uint64(total["seeds"]), "the run stopped early, at too many failures or near its -timeout")
	for _, what := range exercised {
		assert.True(t, total[what] > 0 || first > 1 && count < 5*usualSeeds || count < usualSeeds || t.Failed(), "no seed had any %s", what)
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := uint64(1); seed <= 12; seed++ {
		require.Equal(t, strings.Join(play(t, seed).trace, "\n"), strings.Join(play(t, seed).trace, "\n"), "seed %d", seed)
	}
}

// late reports whether the run should stop, so as to print its counts before go test's timeout.
func late(t *testing.T) bool {
	deadline, set := t.Deadline()
	return set && time.Until(deadline) < 15*time.Second
}

// play runs one seed: a storm, in which some routes are deleted, and then a calm.
func play(t *testing.T, seed uint64) (w *world) {
	synctest.Test(t, func(*testing.T) {
		dice := (&world{seed: seed}).dice("storm")
		w = newWorld(seed, randomShape(dice)).world
		defer w.finish()
		if dice.IntN(10) == 0 {
			w.tally.add("two routes")
			w.add("api", randomShapeOn(dice, oracle.ALB))
		}
		var storms []*storm
		for _, s := range w.services {
			s.count(w.tally)
			must(0, w.Apply(s.file()))
			storms = append(storms, newStorm(s, dice))
		}
		w.forecast, w.lossy = w.randomWeather, true
		w.run(storms[0].seconds(0, 50))
		for _, s := range storms {
			if s.rollout {
				s.deploy()
			}
		}
		deleteAt := dice.IntN(10 * strikes)
		for n := 0; n < strikes && w.sound(); n++ {
			s := pick(dice, storms...)
			if s.strike(); n >= deleteAt && !storms[0].deleted {
				storms[0].remove()
			}
			w.run(pick(dice, s.seconds(0, 3), s.seconds(3, 15), s.seconds(15, 50)))
		}
		if !w.sound() {
			return
		}
		w.calm()
		for _, s := range storms {
			s.mend()
		}
		w.rest()
	})
	return w
}

func (s shape) count(t tally) {
	t.add(string(s.kind))
	t.add(s.balancer)
	for what, has := range map[string]bool{
		"two-sided cut-overs": !s.weighted() && s.kind != greenOnly, "previews": s.preview,
		"two datacenters": s.twoDatacenters, "two load balancers": s.twoBalancers, "probes": s.probes, "steps of 0%": s.fromZero,
	} {
		if has {
			t.add(what)
		}
	}
}

// finish lets the product's last timers fire, as a bubble must end with no goroutine left.
func (w *world) finish() { time.Sleep(functionTimeout) }
