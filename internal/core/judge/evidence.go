package judge

import (
	"math"
	"slices"
)

// A failure rests on bets, one for each minute, that are fair if the new side is good: what they win is evidence,
// however often it is looked at. Each minute is one bet whatever its number of errors, so that a burst of any
// size cannot decide by itself.

const (
	// Odds at which each test decides. The ceiling's are longer because its bet starts afresh after a loss.
	worseOdds = 100
	overOdds  = 1000
	underOdds = 20
	// mostWon bounds a minute's outcome, so that one error among a handful of requests decides nothing.
	mostWon = 100
)

var (
	// stakes are the parts of their wealth that the bettors put on each minute.
	stakes = [...]float64{0.1, 0.3, 0.6, 0.9}
	// hopedFor is what fraction of the ceiling the new side's rate might be.
	hopedFor = [...]float64{0.1, 0.25, 0.5, 0.75, 0.9}
)

// bet is the logarithm of each bettor's wealth, which starts at 1.
type bet [len(stakes)]float64

// settle pays out one minute, whose outcome is 1 on average if the new side is good.
func (b *bet) settle(outcome float64) {
	for i, stake := range stakes {
		b[i] += math.Log(1 - stake + stake*min(outcome, mostWon))
	}
}

// restart lifts those who have lost back to 1, and reports whether all have.
func (b *bet) restart() bool {
	for i := range b {
		b[i] = max(b[i], 0)
	}
	return *b == bet{}
}

func (b *bet) odds() float64 { return math.Exp(logMeanExp(b[:])) }

// worse is the outcome of the bet that the new side has more of a minute's errors than its requests explain, at
// the tolerated ratio. Trouble that hits both sides alike therefore cancels.
func worse(w Window, ratio float64) float64 {
	candidate, old := w.New.known(), w.Old.known()
	errors := candidate.Errors + old.Errors
	if candidate.Requests == 0 || old.Requests == 0 || errors == 0 {
		return 1
	}
	due := ratio * candidate.Requests / (ratio*candidate.Requests + old.Requests)
	return candidate.Errors / errors / due
}

// under is the evidence that the error rate behind c is below the ceiling.
func under(c Counts, ceiling float64) float64 {
	var sums [len(hopedFor)]float64
	for i, part := range hopedFor {
		sums[i] = c.Errors*math.Log(part) + (c.Requests-c.Errors)*math.Log((1-part*ceiling)/(1-ceiling))
	}
	return logMeanExp(sums[:])
}

// needed is how many requests, failing at rate, show a rate below the ceiling. It is false when no
// realistic number would.
func needed(rate, ceiling float64) (float64, bool) {
	enough := func(n float64) bool {
		return under(Counts{Requests: n, Errors: n * rate}, ceiling) >= math.Log(underOdds)
	}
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

// above reports whether so many of n requests are more than a share of them, at odds of 1,000 to 1 if each is
// on its own.
func above(count, n, share float64) bool {
	if count <= share*n {
		return false
	}
	evidence := count * math.Log(count/n/share)
	if rest := n - count; rest > 0 {
		evidence += rest * math.Log(rest/n/(1-share))
	}
	return evidence >= math.Log(overOdds)
}

func logMeanExp(logs []float64) float64 {
	top, sum := slices.Max(logs), 0.0
	for _, l := range logs {
		sum += math.Exp(l - top)
	}
	return top + math.Log(sum/float64(len(logs)))
}
