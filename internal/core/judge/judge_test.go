package judge

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var onePercent = ErrorRate{MaxPercent: 1, MaxRatio: 1}

// closed is the span of a release whose step began at minute step, once n minutes have closed.
func closed(step, n int) Span { return NewSpan(start, minute(step), minute(n).Add(lag)) }

// steady gives the same window for the minutes from from up to to.
func steady(from, to int, candidate, old Counts) []Window {
	var windows []Window
	for i := from; i < to; i++ {
		windows = append(windows, Window{minute(i), candidate, old})
	}
	return windows
}

func TestOnlyWholeMinutesThatEndedTwoMinutesAgoCount(t *testing.T) {
	since := start.Add(10 * time.Second)
	span := NewSpan(since, since, minute(4).Add(-time.Second))
	assert.Equal(t, Span{Start: minute(1), Step: minute(1), End: minute(1)}, span)
	assert.False(t, span.Begun())
	assert.Contains(t, span.Waiting().Detail, "due at 09:04 UTC")
	assert.True(t, NewSpan(since, since, minute(4)).Held())
	assert.False(t, NewSpan(since, time.Time{}, minute(9)).Held())
	assert.False(t, NewSpan(time.Time{}, time.Time{}, minute(9)).Begun())

	days := NewSpan(since, since, minute(9000))
	assert.Equal(t, longest, days.End.Sub(days.Start))
}

func TestErrorRate(t *testing.T) {
	clean, none := Counts{1000, 0}, Counts{}
	for name, c := range map[string]struct {
		limits  ErrorRate
		windows []Window
		span    Span
		want    Verdict
		detail  string
	}{
		"clean traffic passes": {
			onePercent, steady(0, 1, clean, clean), closed(0, 1), Pass, "0 errors in 1000 requests (0%) in this step, under the limit of 1%"},
		"a steady rate just under the ceiling passes": {
			onePercent, steady(0, 30, Counts{2000, 16}, Counts{2000, 16}), closed(0, 30), Pass, "(0.8%)"},
		"a rate at the ceiling decides nothing": {
			onePercent, steady(0, 30, Counts{2000, 20}, Counts{2000, 20}), closed(0, 30), Lacking, "not shown to be under or over"},
		"the ceiling fails a side that is no worse than the old": {
			onePercent, steady(0, 1, Counts{1000, 40}, Counts{1000, 40}), closed(0, 1), Fail, "40 errors in 1000 requests (4%) on the new side from 09:00 to 09:01 UTC, over the limit of 1%"},
		"the ceiling fails a side that has all the traffic": {
			onePercent, steady(0, 1, Counts{1000, 40}, none), closed(0, 1), Fail, "over the limit"},
		"one error in a handful of requests is no failure": {
			ErrorRate{0.01, 1}, steady(0, 1, Counts{3, 1}, Counts{6000, 0}), closed(0, 1), Lacking, "1 error in 3 requests"},
		"a good start does not hide a later collapse": {
			onePercent, slices.Concat(steady(0, 50, Counts{9000, 0}, none), steady(50, 51, Counts{9000, 400}, none)), closed(0, 51), Fail, "from 09:50 to 09:51 UTC"},
		"worse than the old side fails under the ceiling": {
			onePercent, steady(0, 5, Counts{1000, 6}, Counts{9000, 9}), closed(0, 5), Fail, "against 45 errors in 45000 requests (0.1%) on the old"},
		"max_ratio tolerates that": {
			ErrorRate{1, 6}, steady(0, 5, Counts{1000, 6}, Counts{9000, 9}), closed(0, 5), Pass, ""},
		"the comparison remembers earlier steps": {
			onePercent, steady(0, 5, Counts{1000, 6}, Counts{9000, 9}), closed(7, 5), Fail, "max_ratio"},
		"a failure needs no hold": {
			onePercent, steady(0, 1, Counts{100, 100}, clean), NewSpan(start, time.Time{}, minute(3)), Fail, ""},
		"a pass needs a hold": {
			onePercent, steady(0, 1, clean, clean), NewSpan(start, time.Time{}, minute(3)), Lacking, "weight to be reached"},
		"an earlier step's traffic does not pass this one": {
			onePercent, steady(0, 5, clean, clean), closed(5, 6), Lacking, "0 requests in this step"},
		"an open minute does not count": {
			onePercent, slices.Concat(steady(0, 1, clean, clean), steady(1, 2, Counts{100, 100}, clean)), closed(0, 1), Pass, ""},
		"what the new side did before the release does not count": {
			onePercent, slices.Concat(steady(-9, 0, Counts{100, 100}, clean), steady(0, 1, clean, clean)), closed(0, 1), Pass, ""},
		"evidence goes stale": {
			onePercent, steady(0, 5, clean, clean), closed(0, 8), Lacking, "no requests for the new side in the last 3 closed minutes"},
		"errors whose requests have not arrived neither pass nor fail": {
			onePercent, slices.Concat(steady(0, 1, clean, clean), steady(1, 2, Counts{0, 50}, clean)), closed(0, 2), Lacking, "errors for 09:01 UTC but no request count"},
		"more errors than requests is all of them": {
			onePercent, steady(0, 1, Counts{10, 25}, clean), closed(0, 1), Fail, "(100%)"},
		"an outage on the old side does not blind the ceiling": {
			onePercent, slices.Concat(steady(-60, -5, none, clean), steady(-5, 0, none, Counts{1000, 1000}), steady(0, 1, Counts{200, 200}, clean)), closed(0, 1), Fail, ""},
		"a ceiling of 100 leaves the comparison": {
			ErrorRate{100, 1}, steady(0, 1, Counts{1000, 500}, Counts{1000, 500}), closed(0, 1), Pass, ""},
		"a ceiling of 0 is explained": {
			ErrorRate{0, 1}, steady(0, 1, clean, clean), closed(0, 1), Lacking, "above 0"},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.limits.Judge(c.windows, c.span)
			assert.Equal(t, c.want, got.Verdict, got.Detail)
			assert.Contains(t, got.Detail, c.detail)
		})
	}
}

func TestBurstsOnTheNewSideAloneAbort(t *testing.T) {
	windows := steady(-60, 0, Counts{}, Counts{6000, 0})
	for i := range 4 {
		windows = append(windows, Window{minute(i), Counts{1500, float64(i % 2 * 5)}, Counts{4500, 0}})
	}
	assert.Equal(t, Fail, onePercent.Judge(windows, closed(0, 4)).Verdict)
}

func TestABurstLikeThoseOfTheOldSideIsForgiven(t *testing.T) {
	release := steady(0, 1, Counts{300, 6}, Counts{5700, 0})
	var past []Window
	for i := -60; i < 0; i++ {
		past = append(past, Window{Start: minute(i), Old: Counts{6000, map[bool]float64{true: 10}[i%5 == 0]}})
	}
	assert.Equal(t, Fail, onePercent.Judge(release, closed(0, 1)).Verdict)
	assert.Equal(t, Lacking, onePercent.Judge(append(past, release...), closed(0, 1)).Verdict)
}

func TestLittleTrafficIsToldHowMuchIsNeededAndHowToRelease(t *testing.T) {
	got := onePercent.Judge(steady(0, 10, Counts{4, 0}, Counts{76, 0}), closed(0, 10))
	assert.Equal(t, Lacking, got.Verdict)
	page, err := os.ReadFile("../../../docs/checks.md")
	require.NoError(t, err)
	assert.Contains(t, strings.Join(strings.Fields(string(page)), " "), got.Detail)

	for _, percent := range []float64{0.1, 1, 5} {
		requests, _ := needed(0, percent/100, 1)
		limits := ErrorRate{percent, 1}
		assert.Equal(t, Lacking, limits.Judge(steady(0, 1, Counts{requests - 1, 0}, Counts{}), closed(0, 1)).Verdict)
		assert.Equal(t, Pass, limits.Judge(steady(0, 1, Counts{requests, 0}, Counts{}), closed(0, 1)).Verdict)
		assert.Contains(t, string(page), fmt.Sprintf("| %g | %.0f |", percent, requests))
	}
}

func TestLatency(t *testing.T) {
	const fast, slow = 0.2, 0.9
	timed := func(responses float64, seconds ...float64) (timings []Timing) {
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
		"a fast minute passes":               {timed(500, fast), closed(0, 1), Pass, "p99 is at most 200ms over the last 500 responses, within the limit of 500ms"},
		"the limit itself is fast":           {timed(500, 0.5), closed(0, 1), Pass, ""},
		"a slow latest minute waits":         {timed(500, fast, fast, slow), closed(0, 3), Lacking, "whether it lasts"},
		"a slow warm-up is outlived":         {timed(500, slow, fast, fast), closed(0, 3), Pass, ""},
		"half slow is not yet a pass":        {timed(500, slow, fast), closed(0, 2), Lacking, ""},
		"three slow minutes fail":            {timed(500, slow, slow, slow), closed(0, 3), Fail, "3 of the last 3 samples, most recently 900ms"},
		"every other minute slow fails":      {timed(500, slow, fast, slow, fast, slow), closed(4, 5), Fail, ""},
		"rare slow minutes do not add up":    {timed(500, slow, fast, fast, slow, fast, fast, slow, fast), closed(0, 8), Pass, ""},
		"quiet minutes are pooled":           {timed(50, fast, fast, fast, fast), closed(0, 4), Pass, "200 responses"},
		"one slow quiet minute is forgiven":  {timed(50, fast, fast, fast, slow), closed(0, 4), Pass, "though"},
		"quiet and always slow fails":        {timed(50, slices.Repeat([]float64{slow}, 12)...), closed(0, 12), Fail, ""},
		"a few slow requests are no failure": {timed(3, slow, slow, slow), closed(0, 3), Lacking, "9 responses timed in this step; 200 are needed"},
		"no timings never pass":              {nil, closed(0, 5), Lacking, "rollout promote"},
		"an earlier step does not pass this": {timed(500, fast, fast), closed(2, 3), Lacking, "0 responses"},
		"evidence goes stale":                {timed(500, fast), closed(0, 4), Lacking, "no response times"},
	} {
		t.Run(name, func(t *testing.T) {
			got := Latency{Percentile: 99, Max: 0.5}.Judge(c.timings, c.span)
			assert.Equal(t, c.want, got.Verdict, got.Detail)
			assert.Contains(t, got.Detail, c.detail)
		})
	}
}

func TestLimits(t *testing.T) {
	limits := Limits{Min: new(1.0), Max: new(2.0)}
	for value, want := range map[float64]Verdict{0.9: Fail, 1: Pass, 2: Pass, 2.1: Fail, math.NaN(): Lacking, math.Inf(1): Lacking, math.Inf(-1): Lacking} {
		assert.Equal(t, want, limits.Judge(value, start, minute(1)).Verdict, value)
	}
	assert.Equal(t, Lacking, limits.Judge(1, start, start.Add(59*time.Second)).Verdict)
	assert.Equal(t, Lacking, limits.Judge(1, time.Time{}, start).Verdict)
	assert.Equal(t, Fail, limits.Judge(3, time.Time{}, start).Verdict)
	assert.Equal(t, Lacking, Limits{}.Judge(1, start, minute(1)).Verdict)
}
