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
	runs       = 2000
	stepLength = 20
	baseRate   = 0.002
)

var (
	weights = []float64{0.05, 0.25, 0.5}
	start   = time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC)
)

func minute(i int) time.Time { return start.Add(time.Duration(i) * time.Minute) }

type traffic struct{ *rand.Rand }

func newTraffic(seed uint64) traffic { return traffic{rand.New(rand.NewPCG(seed, 0))} }

// trials is how many tries it takes to get one success at chance p.
func (r traffic) trials(p float64) float64 {
	return 1 + math.Floor(r.ExpFloat64()/-math.Log1p(-p))
}

// counts gives n requests that fail at rate, in bursts whose sizes are geometric with this mean.
func (r traffic) counts(n, rate, burst float64) Counts {
	c := Counts{Requests: n}
	for at := r.trials(rate / burst); at <= n; at += r.trials(rate / burst) {
		c.Errors += r.trials(1 / burst)
	}
	return c
}

// A truth is how the two sides really behave.
type truth struct {
	name         string
	worse, burst float64
	// noHistory hides the old side's traffic before the release, and noData the new side's throughout.
	noHistory, noData bool
	// patience is how many more windows a step waits for a pass.
	patience int
}

func (r traffic) window(i int, weight float64, truth truth) Window {
	load := math.Round(6000 * (0.5 + r.Float64()))
	share := math.Round(load*weight + r.NormFloat64()*math.Sqrt(load*weight*(1-weight)))
	w := Window{Start: minute(i), New: r.counts(share, baseRate*truth.worse, truth.burst), Old: r.counts(load-share, baseRate, truth.burst)}
	if truth.noData {
		w.New = Counts{}
	}
	return w
}

// release looks after every window, as the schedule does. A step that has not passed by the end of
// truth.patience is followed by the next all the same, so that every run is exposed to all the looks.
func (r traffic) release(truth truth) (abortedAt, stepsPassed int) {
	windows := make([]Window, 0, 2*len(weights)*stepLength)
	for i := -int(history.Minutes()); i < 0 && !truth.noHistory; i++ {
		windows = append(windows, r.window(i, 0, truth))
	}
	i := 0
	for _, weight := range weights {
		began, verdict := i, Lacking
		for ; i < began+stepLength || (verdict != Pass && i < began+stepLength+truth.patience); i++ {
			windows = append(windows, r.window(i, weight, truth))
			verdict = onePercent.Judge(windows, closed(began, i+1)).Verdict
			if verdict == Fail {
				return i + 1, stepsPassed
			}
		}
		if verdict == Pass {
			stepsPassed++
		}
	}
	return 0, stepsPassed
}

type outcome struct {
	// abortedAt holds the window of each abort, sorted.
	abortedAt            []int
	anyPassed, allPassed int
}

func simulate(seed uint64, truth truth) (o outcome) {
	random := newTraffic(seed)
	for range runs {
		abortedAt, passed := random.release(truth)
		if abortedAt > 0 {
			o.abortedAt = append(o.abortedAt, abortedAt)
		}
		if passed > 0 {
			o.anyPassed++
		}
		if passed == len(weights) {
			o.allPassed++
		}
	}
	slices.Sort(o.abortedAt)
	return o
}

func percent(n int) float64 { return 100 * float64(n) / runs }

func (o outcome) aborted() float64 { return percent(len(o.abortedAt)) }

// median is over all runs, so there is none unless most abort.
func (o outcome) median() (int, bool) {
	if len(o.abortedAt) <= runs/2 {
		return 0, false
	}
	return o.abortedAt[runs/2], true
}

func TestSimulation(t *testing.T) {
	truths := []truth{
		{name: "The same, independent errors", worse: 1, burst: 1},
		{name: "The same, errors in bursts", worse: 1, burst: 5},
		{name: "The same, errors in bursts, no history", worse: 1, burst: 5, noHistory: true},
		{name: "2 times worse, independent errors", worse: 2, burst: 1},
		{name: "5 times worse, independent errors", worse: 5, burst: 1},
		{name: "2 times worse, errors in bursts", worse: 2, burst: 5},
		{name: "5 times worse, errors in bursts", worse: 5, burst: 5},
		{name: "Unknown: it has no metrics", worse: 1, burst: 1, noData: true},
		{name: "The same, errors in bursts; a step waits up to 1 h more", worse: 1, burst: 5, patience: 60},
	}
	table := "| The new side is | Aborted | Median window of the abort | Passed every step |\n|---|---|---|---|\n"
	outcomes := make([]outcome, len(truths))
	var wait sync.WaitGroup
	for i, truth := range truths {
		wait.Go(func() { outcomes[i] = simulate(uint64(i+1), truth) })
	}
	wait.Wait()
	for i, truth := range truths {
		o, median := outcomes[i], "-"
		if window, ok := o.median(); ok {
			median = fmt.Sprint(window)
		}
		table += fmt.Sprintf("| %s | %.2f%% | %s | %.2f%% |\n", truth.name, o.aborted(), median, percent(o.allPassed))
	}
	t.Log("\n" + table)

	assert.LessOrEqual(t, outcomes[0].aborted(), 1.0, "false aborts with independent errors")
	assert.LessOrEqual(t, outcomes[1].aborted(), 3.0, "false aborts with bursts")
	median, caught := outcomes[4].median()
	assert.True(t, caught)
	assert.LessOrEqual(t, median, 5, "windows to catch a version that is 5 times worse")
	assert.Zero(t, outcomes[7].anyPassed, "steps passed without data")

	page, err := os.ReadFile("../../../docs/checks.md")
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(page), table), "docs/checks.md should hold the table above")
}
