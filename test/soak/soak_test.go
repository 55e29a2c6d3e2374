package soak

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/rig"
)

func TestMain(m *testing.M) {
	// The heap is a few megabytes that turn over fast, so the default would collect all the time.
	debug.SetGCPercent(1000)
	os.Exit(m.Run())
}

// exercised is what any 200 seeds must include.
var exercised = []string{
	"passes", "writes judged", "raises", "aborts", "aborts with Consul down", "failovers", "weights restored",
	"releases promoted", "releases rolled_back", "groups replaced", "files changed", "routes deleted", "commands stored",
	"churn", "health flaps", "hand edits", "targets refused", "messages lost", "messages repeated", "messages held back",
	"throttles", "time-outs", "writes that land but fail", "stale reads", "table failures", "passes with Consul down", "kills",
	string(unfedBlue), string(byTags), string(versioned), string(greenOnly), string(targetGroup),
}

const (
	usualSeeds = 200
	// strikes is how many things happen in a storm.
	strikes = 14
)

func TestSoak(t *testing.T) {
	first, count := uint64(1), number(t, "SOAK_SEEDS", usualSeeds)
	if seed := number(t, "SOAK_SEED", 0); seed > 0 {
		first, count = seed, number(t, "SOAK_SEEDS", 1)
	}
	mostFailures := number(t, "SOAK_FAILURES", 10)
	var mu sync.Mutex
	var taken, failed atomic.Uint64
	var workers sync.WaitGroup
	total := tally{}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= count && failed.Load() < mostFailures && !late(t); n = taken.Add(1) {
				w := play(t, first+n-1)
				if len(w.found) > 0 {
					failed.Add(1)
					t.Errorf("seed %d %s\nreplay it with SOAK_SEED=%d\n%s", w.seed, w.found[0], w.seed, w.report())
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
		assert.True(t, total[what] > 0 || count < usualSeeds || t.Failed(), "no seed had any %s", what)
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

func number(t *testing.T, name string, otherwise uint64) uint64 {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	require.NoError(t, err, "%s must be a whole number", name)
	return n
}

// play runs one seed: a storm, in which some routes are deleted, and then a calm.
func play(t *testing.T, seed uint64) (w *world) {
	synctest.Test(t, func(*testing.T) {
		dice := (&world{seed: seed}).dice("storm")
		w = newWorld(seed, randomShape(dice))
		w.tally.add(string(w.kind))
		s := &storm{world: w, rand: dice, pools: map[kind][]string{byTags: sides, versioned: {"v1"}}[w.kind]}
		if s.pools == nil {
			s.pools = []string{green}
		}
		must(0, w.Apply(w.file()))
		w.forecast, w.lossy = s.weather, true
		w.run(s.seconds(0, 50))
		deleteAt := dice.IntN(10 * strikes)
		for n := 0; n < strikes && len(w.found) == 0; n++ {
			if s.strike(); n == deleteAt || n > deleteAt && !w.papers.leaving() {
				w.remove()
			}
			w.run(pick(dice, s.seconds(0, 3), s.seconds(3, 15), s.seconds(15, 50)))
		}
		switch {
		case len(w.found) > 0:
		case w.papers.leaving():
			s.calm()
			w.checkGone()
		default:
			s.calm()
			w.rest()
		}
		w.finish()
	})
	return w
}

// finish lets the product's last timers fire, as a bubble must end with no goroutine left.
func (w *world) finish() { time.Sleep(functionTimeout) }

func (w *world) checkRest() (found breaches) {
	for _, l := range w.lanes {
		found = append(found, w.pictures(l)[0].checkRest()...)
	}
	return found
}

// converge waits until the route says that it has converged, and the oracle agrees.
func (w *world) converge() {
	passes := w.passes
	settled := w.runUntil(30*time.Minute, func() bool {
		state := w.papers.state
		if passes == w.passes || w.Work.Len()+w.Inbox.Len() > 0 || state.releasing() || state.IntentRev != w.papers.intentRev {
			return false
		}
		passes = w.passes
		return (state.Report.Converged || slices.ContainsFunc(w.lanes, w.staysFailedOver)) && len(w.checkRest()) == 0
	})
	if w.logf("converged: %t", settled); !settled && len(w.found) == 0 {
		w.found = w.checkRest()
		w.found.add(9, "the route has not converged in 30 minutes without a fault")
	}
}

// rest checks that the route converges, and then stays quiet.
func (w *world) rest() {
	// Only a sweep finds some hand edits.
	w.run(w.nextSweep.Sub(w.now()))
	w.converge()
	// Under stickiness, a side that was taken out of the forward action comes back at weight 0.
	if w.sticky && slices.ContainsFunc(w.lanes, func(l *lane) bool { return len(l.rule().weights) < 2 }) {
		w.run(3 * time.Minute)
	}
	since := w.now()
	if w.run(2 * time.Minute); len(w.found) > 0 {
		return
	}
	if w.lastWrite.After(since) {
		w.found.add(9, "a converged route was written to")
	}
	if !w.runUntil(30*time.Second, func() bool { return w.Inbox.Len() == 0 }) {
		w.found.add(9, "a converged route keeps asking for follow-ups")
	}
	w.found = append(w.found, w.checkRest()...)
}

func (w *world) remove() {
	w.logf("delete the route: %v", w.Control.Delete(context.Background(), rig.Service, false, rig.Operator))
}

// checkGone waits for a deleted route to leave nothing behind.
func (w *world) checkGone() {
	w.tally.add("routes deleted")
	if !w.runUntil(10*time.Minute, func() bool { return len(w.leftovers()) == 0 }) && len(w.found) == 0 {
		w.found.add(9, "the deleted route left behind %v", w.leftovers())
	}
}

func (w *world) leftovers() (left []string) {
	for _, partition := range []string{"intent", "state"} {
		if len(must(w.items.List(context.Background(), partition, 0))) > 0 {
			return []string{"its " + partition + " record"}
		}
	}
	for _, l := range w.lanes {
		rule := l.rule()
		if rule.arn != l.namedRule {
			left = append(left, "a rule")
		} else if rule.arn != "" && (l.share(rule, blue) != 100 || l.names(rule, green)) {
			left = append(left, "a rule that is not back on blue")
		}
		for _, arn := range append(slices.Sorted(maps.Keys(l.groups())), rule.arn) {
			if arn != rule.arn && l.named[arn] == "" {
				left = append(left, label(arn))
			}
			for key := range l.sim.API().Tags(arn) {
				if strings.HasPrefix(key, "canarysync:") {
					left = append(left, fmt.Sprintf("%s on %s", key, label(arn)))
				}
			}
		}
	}
	return left
}
