package budget

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const rate = 5

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// saturated books passes of one priority until none begins within a minute.
func saturated(c Calendar, p Priority) Calendar {
	for booked := true; booked; {
		c, _, booked = c.Book(Booking{p, 9, noon.Add(time.Minute)}, rate, noon)
	}
	return c
}

func TestAHigherPriorityBeginsAtOnceHoweverManyLowerOnesWait(t *testing.T) {
	var c Calendar
	for p := Sweep; p <= Targets; p++ {
		_, begins, booked := c.Book(Booking{p, 9, noon}, rate, noon)
		assert.True(t, booked, "priority %d", p)
		assert.Equal(t, noon, begins)
		c = saturated(c, p)
		_, _, booked = c.Book(Booking{p, 1, noon.Add(time.Minute)}, rate, noon)
		assert.False(t, booked, "priority %d is full", p)
	}
}

func TestCallsStayWithinTheRateWhateverIsAskedFor(t *testing.T) {
	const seconds, mostCalls = 1800, 20
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var c Calendar
		made := make([]int, seconds+61)
		for s := range seconds {
			now := noon.Add(time.Duration(s) * time.Second)
			for range random.IntN(4) {
				b := Booking{Sweep + Priority(random.IntN(5)), 1 + random.IntN(mostCalls), now.Add(time.Duration(random.IntN(60)) * time.Second)}
				if next, begins, booked := c.Book(b, rate, now); booked {
					require.False(t, begins.Before(now) || begins.After(b.Latest))
					c, made[begins.Sub(noon)/time.Second] = next, made[begins.Sub(noon)/time.Second]+b.Calls
				}
			}
		}
		total := 0
		for s, calls := range made {
			total += calls
			// A pass makes its calls when it begins, so each priority can be one pass ahead.
			require.LessOrEqual(t, total, rate*(s+5)+5*mostCalls, "seed %d, second %d", seed, s)
		}
		require.Greater(t, total, rate*seconds*9/10, "the budget is used")
	}
}

func TestCallsThatWereNotMadeComeBack(t *testing.T) {
	c, now := saturated(Calendar{}, Converge), noon
	for range 200 {
		var booked bool
		c, _, booked = c.Book(Booking{Watch, 12, now.Add(time.Second)}, rate, now)
		require.True(t, booked, "at %s", now)
		c, now = c.Settle(Watch, -9, rate, now), now.Add(15*time.Second)
	}
}

func TestRetriesPutOffTheNextPass(t *testing.T) {
	c, _, _ := Calendar{}.Book(Booking{Targets, 3, noon}, rate, noon)
	_, begins, _ := c.Settle(Targets, 97, rate, noon).Book(Booking{Targets, 3, noon.Add(time.Hour)}, rate, noon)
	assert.Equal(t, 100/rate*time.Second-credit, begins.Sub(noon))
}

func TestACalendarFromAWrongClockHoldsNothingUp(t *testing.T) {
	_, _, booked := saturated(Calendar{}, Targets).Book(Booking{Sweep, 9, noon.Add(-time.Hour)}, rate, noon.Add(-time.Hour))
	assert.True(t, booked)
}

func TestOneAbortIsNoQueue(t *testing.T) {
	c, _, _ := Calendar{}.Book(Booking{Urgent, 12, noon}, 2*rate, noon)
	assert.False(t, c.BookedAhead(noon))
	assert.True(t, saturated(c, Urgent).BookedAhead(noon))
}
