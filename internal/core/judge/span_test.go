package judge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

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

func failing(requests, errors float64) Counts { return Counts{Requests: requests, Errors: errors} }

func refusing(requests, refused float64) Counts {
	return Counts{Requests: requests, ClientErrors: refused}
}

func silent(requests, unanswered float64) Counts {
	return Counts{Requests: requests, Unanswered: unanswered}
}

func expect(t *testing.T, got Result, verdict Verdict, detail string) {
	t.Helper()
	assert.Equal(t, verdict, got.Verdict, got.Detail)
	assert.Contains(t, got.Detail, detail)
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

func TestAWarmupPutsOffTheFirstMinute(t *testing.T) {
	stage := Stage{Since: start, Hold: start, Now: minute(9), Warmup: 90 * time.Second}
	assert.Equal(t, minute(2), stage.Span().Start)
}

func TestTheLastStepPassesOnlyOnMinutesThatReachTheEndOfItsHold(t *testing.T) {
	until := minute(10).Add(20 * time.Second)
	at := func(now time.Time, r Result) Result {
		return Stage{Since: start, Hold: start, Until: until, Now: now}.OfMinutes(r)
	}
	expect(t, at(minute(12), passed("clean")), Lacking, "clean; that counts once it covers the end of the last hold, at 09:13 UTC")
	expect(t, at(minute(13), passed("clean")), Pass, "")
	expect(t, at(minute(12), failed("errors")), Fail, "")
	expect(t, Stage{Idle: true}.OfMinutes(lacking("waiting")), Skipped, "this step has none")
}
