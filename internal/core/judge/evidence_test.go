package judge

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheBetOnTheShareOfErrorsGivesTheOddsWorkedOutFromItsFormula(t *testing.T) {
	for _, c := range []struct {
		minutes              int
		candidate, old, odds float64
	}{{1, 0, 0, 1}, {1, 3, 0, 5.275}, {1, 300, 0, 5.275}, {1, 5, 45, 1}, {1, 0, 10, 0.525}, {3, 3, 0, 268.307}} {
		var b bet
		for range c.minutes {
			b.settle(worse(Window{New: failing(1000, c.candidate), Old: failing(9000, c.old)}, 1))
		}
		assert.InEpsilon(t, c.odds, b.odds(), 1e-5, "%v", c)
	}
}

func TestTheBetOnTheCeilingGivesTheOddsWorkedOutFromItsFormula(t *testing.T) {
	for odds, rates := range map[float64][]float64{2183.916: {0, 0, 0.1, 0.1, 0.1, 0.1}, 3206.867: {1, 1}} {
		var b bet
		for _, rate := range rates {
			b.settle(rate / 0.01)
			b.restart()
		}
		assert.InEpsilon(t, odds, b.odds(), 1e-6)
	}
}

func TestAWindowWithOneSideSaysNothingOfTheOther(t *testing.T) {
	assert.InDelta(t, 1, worse(Window{New: failing(1000, 900)}, 1), 0)
	assert.InDelta(t, 1, worse(Window{Old: failing(1000, 900)}, 1), 0)
}

func TestNeededRequestsAreExactlyEnough(t *testing.T) {
	for _, rate := range []float64{0, 0.002, 0.008} {
		n, ok := needed(rate, 0.01)
		assert.True(t, ok)
		assert.GreaterOrEqual(t, under(failing(n, n*rate), 0.01), math.Log(underOdds))
		assert.Less(t, under(failing(n-1, (n-1)*rate), 0.01), math.Log(underOdds))
	}
	_, ok := needed(0.01, 0.01)
	assert.False(t, ok, "a rate at the ceiling is never under it")
}
