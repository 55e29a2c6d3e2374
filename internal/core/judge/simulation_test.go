package judge

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	runs = 2000
	// firstSeed is that of the published table. Try a change to the judge on other seeds.
	firstSeed = 9201
	// A step holds for stepLength windows, and waits for a pass for patience more, as under the default deadline.
	stepLength, patience = 20, 60
	baseRate             = 0.002
)

var (
	weights = []float64{0.05, 0.25, 0.5, 1}
	start   = time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC)
)

func minute(i int) time.Time { return start.Add(time.Duration(i) * time.Minute) }

// A truth is how the two sides really behave.
type truth struct {
	name string
	// worse is the new side's error rate as a multiple of the old side's, and burst the mean size of a burst.
	worse, burst float64
	// noHistory hides the old side's traffic before the release.
	noHistory bool
	// twist changes window i of a release, which is below 0 before it.
	twist func(r *simulated, i int, w *Window)
	// mostFailed and slowest are the row's targets, if it has one: a percentage, and a median in windows.
	mostFailed float64
	slowest    int
}

// simulated is one release's traffic.
type simulated struct {
	*rand.Rand
	truth
	// phase is the minute of the hour at which a shared spell begins.
	phase int
	// sickUntil is the window at which each host's spell ends: 4 of the new side's, then 4 of the old side's.
	sickUntil [8]int
}

// trials is how many tries it takes to get one success at chance p.
func (r *simulated) trials(p float64) float64 {
	return 1 + math.Floor(r.ExpFloat64()/-math.Log1p(-p))
}

// errors is how many of n requests fail at rate, in bursts whose sizes are geometric with this mean.
func (r *simulated) errors(n, rate, burst float64) (errors float64) {
	for at := r.trials(rate / burst); at <= n; at += r.trials(rate / burst) {
		errors += r.trials(1 / burst)
	}
	return min(errors, n)
}

func (r *simulated) window(i int, weight float64) Window {
	load := math.Round(6000 * (0.5 + r.Float64()))
	share := math.Round(load*weight + r.NormFloat64()*math.Sqrt(load*weight*(1-weight)))
	w := Window{
		Start: minute(i),
		New:   Counts{Requests: share, Errors: r.errors(share, baseRate*r.worse, r.burst)},
		Old:   Counts{Requests: load - share, Errors: r.errors(load-share, baseRate, r.burst)},
	}
	if r.twist != nil {
		r.twist(r, i, &w)
	}
	return w
}

func sharedSpells(r *simulated, i int, w *Window) {
	if (i+120-r.phase)%60 < 3 {
		w.New.Errors += r.errors(w.New.Requests, 0.05, 1)
		w.Old.Errors += r.errors(w.Old.Requests, 0.05, 1)
	}
}

func outageJustBefore(_ *simulated, i int, w *Window) {
	if -5 <= i && i < -2 {
		w.Old.Errors = w.Old.Requests
	}
}

// sickHosts has each host fail 5% of its requests, in spells of 5 minutes, for 2% of the time.
func sickHosts(r *simulated, i int, w *Window) {
	for host := range r.sickUntil {
		if r.Float64() < 0.02/5 {
			r.sickUntil[host] = i + 65
		}
		if side := []*Counts{&w.New, &w.Old}[host/4]; i+60 < r.sickUntil[host] {
			side.Errors += r.errors(side.Requests/4, 0.05, 1)
		}
	}
}

// straddling has 1% of the requests upgraded to WebSockets, and some answered in the next minute.
func straddling(r *simulated, _ int, w *Window) {
	for _, side := range []*Counts{&w.New, &w.Old} {
		side.Unanswered = r.errors(side.Requests, 0.01, 1) + math.Round(r.NormFloat64()*math.Sqrt(side.Requests/30))
		side.ClientErrors = r.errors(side.Requests, 0.03, 5)
	}
}

func onlyNew(change func(c *Counts)) func(*simulated, int, *Window) {
	return func(_ *simulated, _ int, w *Window) { change(&w.New) }
}

// release looks after every window, as the schedule does. It returns the window of an abort, or 0, and how many
// steps passed.
func (r *simulated) release() (abortedAt, stepsPassed int) {
	var windows []Window
	for i := -int(history.Minutes()); i < 0 && !r.noHistory; i++ {
		windows = append(windows, r.window(i, 0))
	}
	i := 0
	for step, weight := range weights {
		began, verdict := i, Lacking
		for ; i < began+stepLength || verdict != Pass && i < began+stepLength+patience; i++ {
			windows = append(windows, r.window(i, weight))
			if verdict = onePercent.Judge(windows, closed(began, i+1)).Verdict; verdict == Fail {
				return i + 1, step
			}
		}
		if verdict != Pass {
			return 0, step
		}
	}
	return 0, len(weights)
}

// fate is what became of a row's releases.
type fate struct {
	// abortedAt holds the window of each abort, sorted.
	abortedAt           []int
	promoted, anyPassed int
}

func simulate(seed uint64, truth truth) (f fate) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range runs {
		abortedAt, passed := (&simulated{Rand: random, truth: truth, phase: random.IntN(60)}).release()
		if abortedAt > 0 {
			f.abortedAt = append(f.abortedAt, abortedAt)
		}
		f.anyPassed += min(passed, 1)
		f.promoted += passed / len(weights)
	}
	slices.Sort(f.abortedAt)
	return f
}

func percent(n int) float64 { return 100 * float64(n) / runs }

// median is over all runs, so there is none unless most abort.
func (f fate) median() int {
	if len(f.abortedAt) <= runs/2 {
		return math.MaxInt
	}
	return f.abortedAt[runs/2]
}

func (f fate) row(truth truth) string {
	median, target := "-", "-"
	if f.median() < math.MaxInt {
		median = fmt.Sprint(f.median())
	}
	if truth.mostFailed > 0 {
		target = fmt.Sprintf("%g%% fail", truth.mostFailed)
	} else if truth.slowest > 0 {
		target = fmt.Sprintf("window %d", truth.slowest)
	}
	return fmt.Sprintf("| %s | %.2f%% | %.2f%% | %.2f%% | %s | %s |\n",
		truth.name, percent(f.promoted), percent(len(f.abortedAt)), percent(runs-f.promoted-len(f.abortedAt)), median, target)
}

const noMetrics = "Unknown: it has no metrics"

var truths = []truth{
	{name: "Good, independent errors", worse: 1, burst: 1, mostFailed: 1},
	{name: "Good, bursts of 5", worse: 1, burst: 5, mostFailed: 1},
	{name: "Good, bursts of 5, no history", worse: 1, burst: 5, noHistory: true, mostFailed: 1},
	{name: "Good, rare bursts of 50", worse: 1, burst: 50, mostFailed: 1},
	{name: "Good, rare bursts of 50, no history", worse: 1, burst: 50, noHistory: true, mostFailed: 1},
	{name: "Good, shared spells", worse: 1, burst: 1, twist: sharedSpells, mostFailed: 2},
	{name: "Good, after an outage of the old side", worse: 1, burst: 1, twist: outageJustBefore, mostFailed: 2},
	{name: "Good, with WebSockets and 4xx", worse: 1, burst: 1, twist: straddling},
	{name: "Good, hosts with bad spells", worse: 1, burst: 1, twist: sickHosts},
	{name: "2 times worse, independent errors", worse: 2, burst: 1},
	{name: "2 times worse, bursts of 5", worse: 2, burst: 5},
	{name: "5 times worse, independent errors", worse: 5, burst: 1, slowest: 5},
	{name: "5 times worse, no history", worse: 5, burst: 1, noHistory: true, slowest: 5},
	{name: "5 times worse, bursts of 5", worse: 5, burst: 5},
	{name: "5 times worse, shared spells", worse: 5, burst: 1, twist: sharedSpells},
	{name: "Failing 10% of its requests", worse: 50, burst: 1},
	{name: "Failing every request", worse: 1, burst: 1, twist: onlyNew(func(c *Counts) { c.Errors = c.Requests }), slowest: 1},
	{name: "Answering no request", worse: 1, burst: 1, twist: onlyNew(func(c *Counts) { c.Errors, c.Unanswered = 0, c.Requests }), slowest: 1},
	{name: "Answering 404 to every request", worse: 1, burst: 1, twist: onlyNew(func(c *Counts) { c.Errors, c.ClientErrors = 0, c.Requests }), slowest: 1},
	{name: noMetrics, worse: 1, burst: 1, twist: onlyNew(func(c *Counts) { *c = Counts{} })},
}

func TestSimulation(t *testing.T) {
	fates := make([]fate, len(truths))
	var wait sync.WaitGroup
	for i, truth := range truths {
		wait.Go(func() { fates[i] = simulate(uint64(firstSeed+i), truth) })
	}
	wait.Wait()

	table := "| The new side is | Promoted | Aborted | Ran out of time | Median window of the abort | Target, at most |\n|---|---|---|---|---|---|\n"
	for i, truth := range truths {
		f := fates[i]
		table += f.row(truth)
		switch {
		case truth.mostFailed > 0:
			assert.LessOrEqual(t, percent(runs-f.promoted), truth.mostFailed, truth.name)
		case truth.slowest > 0:
			assert.LessOrEqual(t, f.median(), truth.slowest, truth.name)
		case truth.name == noMetrics:
			assert.Zero(t, f.anyPassed, "steps passed without data")
		}
	}
	t.Log("\n" + table)

	page, err := os.ReadFile("../../../docs/checks.md")
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(page), table), "docs/checks.md should hold the table above")
}

// At a few requests a minute, one that is answered in the next minute is a large share.
func TestAQuietSideIsNotFailedForAnswersThatStraddleAMinute(t *testing.T) {
	r := &simulated{Rand: rand.New(rand.NewPCG(firstSeed, 1))}
	aborted := 0
	for range runs / 4 {
		var windows []Window
		var pending [2]float64
		for i := range 30 {
			w := Window{Start: minute(i)}
			for s, side := range []*Counts{&w.New, &w.Old} {
				side.Requests = r.errors(400, 0.01, 1)
				late := r.errors(side.Requests, 0.05, 1)
				side.Unanswered, pending[s] = late-pending[s], late
			}
			if windows = append(windows, w); onePercent.Judge(windows, closed(0, i+1)).Verdict == Fail {
				aborted++
				break
			}
		}
	}
	assert.LessOrEqual(t, percent(4*aborted), 1.0)
}
