package judge

import (
	"slices"
	"testing"
)

var p99 = Latency{Percentile: 99, Max: 0.5}

func TestLatency(t *testing.T) {
	const fast, slow = 0.2, 0.9
	minutes := func(responses float64, seconds ...float64) (timings []Timing) {
		for i, s := range seconds {
			timings = append(timings, Timing{minute(i), responses, s})
		}
		return timings
	}
	for name, c := range map[string]struct {
		timings []Timing
		span    Span
		want    Verdict
		detail  string
	}{
		"a fast minute passes":               {minutes(500, fast), closed(0, 1), Pass, "p99 is at most 200ms over the last 500 responses, within the limit of 500ms"},
		"the limit itself is fast":           {minutes(500, 0.5), closed(0, 1), Pass, ""},
		"a slow latest minute waits":         {minutes(500, fast, fast, slow), closed(0, 3), Lacking, "whether it lasts"},
		"a slow warm-up is outlived":         {minutes(500, slow, fast, fast), closed(0, 3), Pass, ""},
		"half slow is not yet a pass":        {minutes(500, slow, fast), closed(0, 2), Lacking, ""},
		"three slow minutes fail":            {minutes(500, slow, slow, slow), closed(0, 3), Fail, "3 of the last 3 samples, most recently 900ms"},
		"every other minute slow fails":      {minutes(500, slow, fast, slow, fast, slow), closed(4, 5), Fail, ""},
		"rare slow minutes do not add up":    {minutes(500, slow, fast, fast, slow, fast, fast, slow, fast), closed(0, 8), Pass, ""},
		"quiet minutes are pooled":           {minutes(50, fast, fast, fast, fast), closed(0, 4), Pass, "200 responses"},
		"one slow quiet minute is forgiven":  {minutes(50, fast, fast, fast, slow), closed(0, 4), Pass, "though"},
		"quiet and always slow fails":        {minutes(50, slices.Repeat([]float64{slow}, 12)...), closed(0, 12), Fail, ""},
		"a few slow requests are no failure": {minutes(3, slow, slow, slow), closed(0, 3), Lacking, "over the limit of 500ms, but of only 9 requests; look at the new side's logs"},
		"a few fast requests are no pass":    {minutes(3, fast, fast, fast), closed(0, 3), Lacking, "9 responses timed in this step; 200 are needed"},
		"no timings never pass":              {nil, closed(0, 5), Lacking, "`mode: guard` and add an http check"},
		"an earlier step does not pass this": {minutes(500, fast, fast), closed(2, 3), Lacking, "0 responses"},
		"evidence goes stale":                {minutes(500, fast), closed(0, 4), Lacking, "no response times"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, p99.Judge(c.timings, nil, c.span), c.want, c.detail)
		})
	}
}

func TestLatencyOfRequestsWithNoResponse(t *testing.T) {
	fast := []Timing{{minute(0), 950, 0.2}, {minute(1), 950, 0.2}, {minute(2), 950, 0.2}}
	for name, c := range map[string]struct {
		timings []Timing
		windows []Window
		want    Verdict
		detail  string
	}{
		"requests and no responses fail":     {nil, steady(2, 3, silent(358, 358), clean), Fail, "answered none of its last 358 requests"},
		"so do connections that all fail":    {nil, steady(2, 3, failing(358, 358), clean), Fail, "answered none"},
		"also after a good start":            {fast[:2], steady(2, 3, silent(358, 358), clean), Fail, "answered none"},
		"a handful is not told to wait":      {nil, steady(2, 3, silent(5, 5), clean), Lacking, "5 never answered so far, over the limit"},
		"one in twenty is over the limit":    {fast, steady(0, 3, silent(1000, 50), clean), Fail, "200ms with 50 never answered"},
		"an outage of both sides is excused": {nil, steady(2, 3, failing(358, 358), failing(999, 999)), Lacking, ""},
		"WebSockets are excused":             {fast, steady(0, 3, silent(1000, 50), silent(1000, 50)), Pass, ""},
	} {
		t.Run(name, func(t *testing.T) { expect(t, p99.Judge(c.timings, c.windows, closed(0, 3)), c.want, c.detail) })
	}
}

func TestLatencyPutsUpWithFewerBadMinutesThanFailures(t *testing.T) {
	patient := Latency{Percentile: 99, Max: 0.5, Failures: 2}
	hanging := steady(0, 2, silent(358, 358), clean)
	expect(t, patient.Judge(nil, hanging, closed(0, 1)), Lacking, "bad reading 1; 2 in a row")
	expect(t, patient.Judge(nil, hanging, closed(0, 2)), Fail, "")
}
