package judge

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestComparisonGivesTheOddsWorkedOutFromItsFormula(t *testing.T) {
	for _, c := range []struct{ candidate, old, odds float64 }{{0, 0, 1}, {3, 0, 111.8}, {5, 45, 0.1603}, {15, 45, 72.97}, {20, 45, 9583}} {
		windows := []Window{{New: Counts{1000, c.candidate}, Old: Counts{9000, c.old}}}
		assert.InEpsilon(t, c.odds, math.Exp(worse(windows, 1, 1)), 0.001, "%v", c)
	}
}

func TestAWindowWithOneSideSaysNothingOfTheOther(t *testing.T) {
	assert.Zero(t, worse([]Window{{New: Counts{1000, 900}}, {Old: Counts{1000, 900}}}, 1, 1))
}

func TestBurstRatioIsEstimatedFromTheOldSide(t *testing.T) {
	for name, c := range map[string]struct{ burst, ratio float64 }{"independent": {1, 1}, "bursts of 5": {5, 9}} {
		random := newTraffic(1)
		var windows []Window
		for range 5000 {
			windows = append(windows, Window{New: Counts{100, 100}, Old: random.counts(6000, 0.002, c.burst)})
		}
		assert.InEpsilon(t, c.ratio, burstRatio(windows), 0.1, name)
	}
}

func TestNeededRequestsAreExactlyEnough(t *testing.T) {
	for _, rate := range []float64{0, 0.002, 0.008} {
		n, ok := needed(rate, 0.01, 1)
		assert.True(t, ok)
		assert.GreaterOrEqual(t, under(Counts{n, n * rate}, 0.01, 1), math.Log(underOdds))
		assert.Less(t, under(Counts{n - 1, (n - 1) * rate}, 0.01, 1), math.Log(underOdds))
	}
	_, ok := needed(0.01, 0.01, 1)
	assert.False(t, ok, "a rate at the ceiling is never under it")
}
