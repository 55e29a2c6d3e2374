package judge

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Alarm judges one CloudWatch alarm by its state, which is empty where there is no such alarm.
func Alarm(name, state, reason string) Result {
	firing := func(n float64) Figure { return Figure{Source: name, Value: &n, Max: new(0.0), Unit: Alarms} }
	switch state {
	case "OK":
		return passed("%q is OK", name).with(firing(0))
	case "ALARM":
		return failed("%q is in ALARM: %.300q", name, reason).with(firing(1))
	case "":
		return lacking("there is no alarm %q; check its spelling and case, or give its ARN if it is in another region or account", name)
	}
	return lacking("%q is in %s; if its metric is absent when all is well, set the alarm to treat missing data as not breaching", name, state)
}

// scrapeTime is how long a step holds before a query can have seen it: Prometheus's default interval.
const scrapeTime = time.Minute

// Limits bounds the value of a query. Either may be nil.
type Limits struct{ Min, Max *float64 }

// Judge fails a value outside the limits at any time, and passes one inside them once the step has
// held for a minute. hold is zero while the weight is still moving.
func (l Limits) Judge(value float64, hold, now time.Time) Result {
	return l.judge(value, hold, now).with(Figure{Value: measured(value), Min: l.Min, Max: l.Max, Unit: Number})
}

func (l Limits) judge(value float64, hold, now time.Time) Result {
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return lacking("the query gives %g, as dividing by no traffic does; check that its series have data for the new side", value)
	case l.Min == nil && l.Max == nil:
		return lacking("the query gives %.6g, but the check has no limit; give it max or min", value)
	case l.Max != nil && value > *l.Max:
		return failed("the query gives %.6g, over max %g", value, *l.Max)
	case l.Min != nil && value < *l.Min:
		return failed("the query gives %.6g, under min %g", value, *l.Min)
	case hold.IsZero() || now.Sub(hold) < scrapeTime:
		return lacking("the query gives %.6g, within %s; that counts once the step has held for a minute", value, l)
	}
	return passed("the query gives %.6g, within %s", value, l)
}

func (l Limits) String() string {
	var parts []string
	if l.Min != nil {
		parts = append(parts, fmt.Sprintf("min %g", *l.Min))
	}
	if l.Max != nil {
		parts = append(parts, fmt.Sprintf("max %g", *l.Max))
	}
	return strings.Join(parts, " and ")
}
