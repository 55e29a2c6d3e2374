package judge

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAResultHasTheNumbersBehindIt(t *testing.T) {
	rate := func(candidate Counts) Result {
		return onePercent.Judge(steady(0, 2, candidate, Counts{5000, 5}), closed(0, 2))
	}
	p99 := func(responses, seconds float64) Result {
		timings := []Timing{{minute(0), responses, seconds}, {minute(1), responses, seconds}, {minute(2), responses, seconds}}
		return Latency{Percentile: 99, Max: 0.5}.Judge(timings, closed(0, 3))
	}
	old, limits := Counts{10000, 10}, Limits{Min: new(1.0), Max: new(5.0)}
	for name, c := range map[string]struct {
		result  Result
		verdict Verdict
		want    Figure
	}{
		"few errors":        {rate(Counts{1000, 1}), Pass, Figure{Value: new(0.1), Max: new(1.0), Unit: Percent, New: Counts{2000, 2}, Old: old}},
		"many errors":       {rate(Counts{1000, 100}), Fail, Figure{Value: new(10.0), Max: new(1.0), Unit: Percent, New: Counts{2000, 200}, Old: old}},
		"no requests":       {rate(Counts{}), Lacking, Figure{Max: new(1.0), Unit: Percent, Old: old}},
		"fast":              {p99(1000, 0.2), Pass, Figure{Value: new(0.2), Max: new(0.5), Unit: Seconds, New: Counts{Requests: 1000}}},
		"slow":              {p99(1000, 2), Fail, Figure{Value: new(2.0), Max: new(0.5), Unit: Seconds, New: Counts{Requests: 1000}}},
		"too few responses": {p99(10, 0.2), Lacking, Figure{Max: new(0.5), Unit: Seconds, New: Counts{Requests: 30}}},
		"a quiet alarm":     {Alarm("errors", "OK", ""), Pass, Figure{Source: "errors", Value: new(0.0), Max: new(0.0), Unit: Alarms}},
		"a firing alarm":    {Alarm("errors", "ALARM", ""), Fail, Figure{Source: "errors", Value: new(1.0), Max: new(0.0), Unit: Alarms}},
		"a query":           {limits.Judge(7, start, minute(2)), Fail, Figure{Value: new(7.0), Min: limits.Min, Max: limits.Max, Unit: Number}},
		"not a number":      {limits.Judge(math.NaN(), start, minute(2)), Lacking, Figure{Min: limits.Min, Max: limits.Max, Unit: Number}},
	} {
		assert.Equal(t, c.verdict, c.result.Verdict, name)
		assert.Equal(t, []Figure{c.want}, c.result.Figures, name)
	}
}

func TestAWholeHasTheFiguresOfAllItsParts(t *testing.T) {
	quiet, firing := Alarm("errors", "OK", ""), Alarm("orders", "ALARM", "")
	assert.Equal(t, []Figure{quiet.Figures[0], firing.Figures[0]}, Worst([]Result{quiet, Alarm("unknown", "", ""), firing}).Figures)
}
