package checks_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// meter gives a value for each minute that it is asked about, or an error.
type meter struct {
	err   error
	asked []checks.Question
}

func (m *meter) Read(_ context.Context, q checks.Question) (samples []judge.Sample, err error) {
	m.asked = append(m.asked, q)
	for at := q.From; at.Before(q.To) && m.err == nil; at = at.Add(time.Minute) {
		samples = append(samples, judge.Sample{At: at, Value: 1})
	}
	return samples, m.err
}

func metered(t *testing.T, check route.Check) (*release, *meter) {
	r, m := newRelease(t, check), &meter{}
	r.Version, r.meters = "2.0", map[string]checks.Meter{check.Type: m}
	return r, m
}

var datadog = route.Check{Type: route.CheckDatadog, Query: "sum:errors{version:{{version}}}", Max: new(route.Bound(5))}

func TestAMeterOfMinutesIsAskedOnceAMinute(t *testing.T) {
	r, m := metered(t, datadog)
	for now := start; now.Before(minute(6)); now = now.Add(5 * time.Second) {
		r.at(now)
	}
	r.expect(r.Now, judge.Pass, "gives 1, within max 5")
	assert.Len(t, m.asked, 3)
	assert.Equal(t, "sum:errors{version:2.0}", m.asked[0].Check.Query)
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	for wait, asksAgain := range map[time.Duration]time.Time{0: minute(5), 10 * time.Minute: minute(14), 48 * time.Hour: minute(64)} {
		r, m := metered(t, datadog)
		r.expect(minute(3), judge.Pass, "")
		m.err = checks.RateLimited{Who: "Datadog", Wait: wait}
		r.expect(minute(4), judge.Lacking, "429 Too Many Requests, so it is not asked again before "+asksAgain.Format("15:04:05"))
		m.err = nil
		r.expect(asksAgain.Add(-time.Second), judge.Lacking, "429")
		assert.Len(t, m.asked, 2)
		r.expect(asksAgain, judge.Pass, "")
	}
}

func TestAWebhookIsToldTheTargetsOfBothSides(t *testing.T) {
	r, m := metered(t, route.Check{Type: route.CheckWebhook})
	both := east
	both.Targets = lb.BySide[[]checks.Target]{
		Green: []checks.Target{{Target: lb.Target{ID: "10.0.1.5", Port: 8080}}}, Blue: []checks.Target{{Target: lb.Target{ID: "10.0.1.6", Port: 80}}},
	}
	r.Sources = []checks.Source{both, both}
	r.at(start)
	assert.Equal(t, []string{"10.0.1.5:8080"}, m.asked[0].Targets)
	assert.Equal(t, []string{"10.0.1.6:80"}, m.asked[0].OldTargets)
}

func TestAMendedQueryStartsAfresh(t *testing.T) {
	r, _ := metered(t, datadog)
	r.Checks[0].Max, r.Checks[0].Failures = new(route.Bound(0)), new(2)
	r.expect(minute(3), judge.Lacking, "bad reading 1")
	r.Checks[0].Query = "sum:failures{*}"
	r.expect(minute(3), judge.Lacking, "bad reading 1")
}
