package judge

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAResultHasTheNumbersBehindIt(t *testing.T) {
	rate := func(candidate Counts) Result {
		return onePercent.Judge(steady(0, 2, candidate, failing(5000, 5)), closed(0, 2))
	}
	timed := func(responses, seconds float64) Result {
		timings := []Timing{{minute(0), responses, seconds}, {minute(1), responses, seconds}, {minute(2), responses, seconds}}
		return p99.Judge(timings, nil, closed(0, 3))
	}
	old, limits := failing(10000, 10), Gauge{Min: new(1.0), Max: new(5.0)}
	for name, c := range map[string]struct {
		result  Result
		verdict Verdict
		want    Figure
	}{
		"few errors":        {rate(failing(1000, 1)), Pass, Figure{Value: new(0.1), Max: new(1.0), Unit: Percent, New: failing(2000, 2), Old: old}},
		"many errors":       {rate(failing(1000, 600)), Fail, Figure{Value: new(60.0), Max: new(1.0), Unit: Percent, New: failing(2000, 1200), Old: old}},
		"no requests":       {rate(none), Lacking, Figure{Max: new(1.0), Unit: Percent, Old: old}},
		"fast":              {timed(1000, 0.2), Pass, Figure{Value: new(0.2), Max: new(0.5), Unit: Seconds, New: clean}},
		"slow":              {timed(1000, 2), Fail, Figure{Value: new(2.0), Max: new(0.5), Unit: Seconds, New: clean}},
		"too few responses": {timed(10, 0.2), Lacking, Figure{Max: new(0.5), Unit: Seconds, New: Counts{Requests: 30}}},
		"a quiet alarm":     {Alarm("errors", "OK", ""), Pass, Figure{Source: "errors", Value: new(0.0), Max: new(0.0), Unit: Alarms}},
		"a firing alarm":    {Alarm("errors", "ALARM", ""), Fail, Figure{Source: "errors", Value: new(1.0), Max: new(0.0), Unit: Alarms}},
		"a query":           {limits.verdict(Sample{Value: 7}), Fail, Figure{Value: new(7.0), Min: limits.Min, Max: limits.Max, Unit: Number}},
	} {
		assert.Equal(t, c.verdict, c.result.Verdict, name)
		assert.Equal(t, []Figure{c.want}, c.result.Figures, name)
	}
}

func TestAWholeHasTheFiguresOfAllItsParts(t *testing.T) {
	quiet, firing := Alarm("errors", "OK", ""), Alarm("orders", "ALARM", "")
	assert.Equal(t, []Figure{quiet.Figures[0], firing.Figures[0]}, Worst([]Result{quiet, Alarm("unknown", "", ""), firing}).Figures)
}
