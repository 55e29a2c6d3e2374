package judge

import (
	"math"
	"slices"
)

// The tests here are likelihood ratios averaged over several alternatives. Unlike a fixed-sample
// test, such a ratio keeps its error bound however often it is looked at. All work in logarithms,
// and divide by the burst ratio so that a burst weighs about as much as one error would.

const (
	// Odds at which each test decides. The ceiling's are longer because it tries every run of windows.
	worseOdds = 100
	overOdds  = 1000
	underOdds = 20
	// maxBurst keeps an outage on the old side, which may be why there is a release, from blinding the checks.
	maxBurst = 30
)

var (
	// worseBy is how many times worse than tolerated the new side might be.
	worseBy = [...]float64{1.5, 2, 3, 5, 10, 30}
	// hopedFor is what fraction of the ceiling the new side's rate might be.
	hopedFor = [...]float64{0.1, 0.25, 0.5, 0.75, 0.9}
)

// burstRatio estimates the variance-to-mean ratio of the old side's errors: 1 where they are independent.
func burstRatio(windows []Window) float64 {
	var total Counts
	minutes := 0.0
	for _, w := range windows {
		if w.Old.Requests > 0 {
			total = total.plus(w.Old.known())
			minutes++
		}
	}
	if minutes < 2 || total.Errors == 0 || total.Errors == total.Requests {
		return 1
	}
	rate, squares := total.Errors/total.Requests, 0.0
	for _, w := range windows {
		if old := w.Old.known(); old.Requests > 0 {
			off := old.Errors - rate*old.Requests
			squares += off * off / (old.Requests * rate * (1 - rate))
		}
	}
	return min(max(squares/(minutes-1), 1), maxBurst)
}

// worse is the evidence that the new side's error rate is more than ratio times the old side's. It
// asks only how each window's errors were shared out, so trouble common to both sides cancels.
func worse(windows []Window, ratio, burst float64) float64 {
	var sums [len(worseBy)]float64
	for _, w := range windows {
		candidate, old := w.New.known(), w.Old.known()
		errors := candidate.Errors + old.Errors
		if candidate.Requests == 0 || old.Requests == 0 || errors == 0 {
			continue
		}
		// The part of the errors that would fall to the new side at the tolerated ratio.
		due := ratio * candidate.Requests / (ratio*candidate.Requests + old.Requests)
		for i := range worseBy {
			sums[i] += (candidate.Errors*logWorseBy[i] - errors*math.Log(1-due+due*worseBy[i])) / burst
		}
	}
	return logMeanExp(sums[:])
}

var logWorseBy = func() (logs [len(worseBy)]float64) {
	for i, g := range worseBy {
		logs[i] = math.Log(g)
	}
	return logs
}()

// over is the evidence that the new side's error rate is above the ceiling, and the run of windows
// that shows it best. Any run counts, so that a good start cannot hide a version that breaks under a
// later step's load, and a bad spell weighs the same when it is read late.
func over(windows []Window, ceiling, burst float64) (evidence float64, shownBy []Window) {
	var peaks [len(worseBy)]float64
	best := 0.0
	for i, g := range worseBy {
		perRequest, sum, from := math.Log(1-ceiling+ceiling*g), 0.0, 0
		for j, w := range windows {
			c := w.New.known()
			if sum += (c.Errors*logWorseBy[i] - c.Requests*perRequest) / burst; sum <= 0 {
				sum, from = 0, j+1
			}
			peaks[i] = max(peaks[i], sum)
			if sum > best {
				best, shownBy = sum, windows[from:j+1]
			}
		}
	}
	return logMeanExp(peaks[:]), shownBy
}

// under is the evidence that the error rate behind c is below the ceiling.
func under(c Counts, ceiling, burst float64) float64 {
	var sums [len(hopedFor)]float64
	for i, part := range hopedFor {
		sums[i] = (c.Errors*math.Log(part) + (c.Requests-c.Errors)*math.Log((1-part*ceiling)/(1-ceiling))) / burst
	}
	return logMeanExp(sums[:])
}

// needed is how many requests, failing at rate, show a rate below the ceiling. It is false when no
// realistic number would.
func needed(rate, ceiling, burst float64) (float64, bool) {
	enough := func(n float64) bool { return under(Counts{n, n * rate}, ceiling, burst) >= math.Log(underOdds) }
	low, high := 0.0, 1e12
	if !enough(high) {
		return 0, false
	}
	for high-low > 1 {
		if middle := math.Floor((low + high) / 2); enough(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high, true
}

func logMeanExp(logs []float64) float64 {
	top, sum := slices.Max(logs), 0.0
	for _, l := range logs {
		sum += math.Exp(l - top)
	}
	return top + math.Log(sum/float64(len(logs)))
}
