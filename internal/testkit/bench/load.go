package bench

import (
	"fmt"
	"time"

	"canarysync/internal/testkit/elbsim"
)

// awsBurst is the calls that AWS takes at once, on top of its steady rate.
const awsBurst = 40

// load is the calls that the load balancer's API got in some time: reads, writes and each retry.
type load struct {
	length                   time.Duration
	calls, writes, throttled int
	// The most calls in any 10 seconds, and in any 60.
	peak10, peak60 int
}

// loadOf counts the calls within a span. They are in order of time.
func loadOf(calls []elbsim.Call, s span) load {
	l := load{length: s.length()}
	var times []time.Time
	for _, c := range calls {
		if !s.holds(c.Time) {
			continue
		}
		times = append(times, c.Time)
		if c.Error == "Throttling" {
			l.throttled++
		}
		if c.Write {
			l.writes++
		}
	}
	l.calls, l.peak10, l.peak60 = len(times), busiest(times, 10*time.Second), busiest(times, time.Minute)
	return l
}

// busiest returns the most moments in any window of that length.
func busiest(moments []time.Time, window time.Duration) int {
	most, first := 0, 0
	for last, at := range moments {
		for at.Sub(moments[first]) >= window {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

func (l load) percentThrottled() float64 {
	return 100 * float64(l.throttled) / float64(max(l.calls, 1))
}

func (l load) throttling() string {
	return fmt.Sprintf("%.1f%% (%d of %d)", l.percentThrottled(), l.throttled, l.calls)
}

// rateRow holds a load against DescribeRate.
func (l load) rateRow(name string, rate float64) row {
	return row{
		Measure: name + ": calls a second",
		Figure:  fmt.Sprintf("%.1f on average; %.1f in the busiest 60 s and %.1f in the busiest 10 s", float64(l.calls)/l.length.Seconds(), float64(l.peak60)/60, float64(l.peak10)/10),
		Target:  fmt.Sprintf("at most %g, after a burst of %d", rate, awsBurst), Met: l.within(rate),
	}
}

func (l load) within(rate float64) bool {
	return float64(l.calls) <= rate*l.length.Seconds()+awsBurst && float64(l.peak60) <= rate*60+awsBurst && float64(l.peak10) <= rate*10+awsBurst
}
