package judge

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// holding is a step that has had its weight since start.
func holding(now time.Time) Stage {
	return Stage{Began: start, Since: start, Hold: start, Now: now, Failures: 1}
}

// reader reads a gauge as package checks does.
type reader struct {
	Gauge
	tally Tally
}

func (r *reader) read(s Stage, err error, samples ...Sample) Result {
	r.tally = r.Take(r.tally, samples, err, s)
	return r.Judge(r.tally, s)
}

func (r *reader) value(s Stage, value float64) Result {
	return r.read(s, nil, Sample{At: s.Now, Value: value})
}

func gauge(kind Kind) *reader { return &reader{Gauge: Gauge{Kind: kind, Min: new(1.0), Max: new(2.0)}} }

func TestAValueIsJudgedByItsLimits(t *testing.T) {
	for value, want := range map[float64]Verdict{0.9: Fail, 1: Pass, 2: Pass, 2.1: Fail, math.NaN(): Lacking, math.Inf(1): Lacking, math.Inf(-1): Lacking} {
		assert.Equal(t, want, gauge(Instant).value(holding(minute(1)), value).Verdict, value)
	}
	expect(t, new(reader).value(holding(minute(1)), 1), Lacking, "give it max or min")
}

func TestAValuePassesOnlyIfItIsOfThePresentStep(t *testing.T) {
	shifting := Stage{Since: start, Now: minute(9), Failures: 1}
	expect(t, gauge(Instant).value(holding(start.Add(59*time.Second)), 1), Lacking, "once the step has held for a minute")
	expect(t, gauge(Instant).value(shifting, 1), Lacking, "")
	expect(t, gauge(Instant).value(shifting, 3), Fail, "over max 2")

	second := holding(minute(9))
	second.Hold = minute(6)
	expect(t, gauge(Minutely).read(second, nil, Sample{At: minute(5), Value: 1}), Lacking, "a whole minute at this step")
	expect(t, gauge(Minutely).read(second, nil, Sample{At: minute(6), Value: 1}), Pass, "")
	second.Until = minute(8)
	expect(t, gauge(Minutely).read(second, nil, Sample{At: minute(6), Value: 1}), Lacking, "the end of the last hold")
}

func TestNoDataAndNoAnswerNeverPass(t *testing.T) {
	for _, kind := range []Kind{Instant, Minutely} {
		g := gauge(kind)
		expect(t, g.value(holding(minute(4)), 1), Pass, "")
		expect(t, g.read(holding(minute(5)), nil), Lacking, "not taken for 0")
		expect(t, g.read(holding(minute(6)), errors.New("refused")), Lacking, "refused")
		expect(t, g.value(holding(minute(7)), 1), Pass, "")
	}
}

func TestFailuresCountsBadReadingsInARow(t *testing.T) {
	g, at := gauge(Instant), func(seconds time.Duration) Stage {
		s := holding(minute(2).Add(seconds * time.Second))
		s.Failures = 3
		return s
	}
	expect(t, g.value(at(0), 9), Lacking, "bad reading 1; 3 in a row")
	assert.Equal(t, at(30).Now, g.tally.Next, "it asks for the next reading")
	expect(t, g.value(at(2), 9), Lacking, "bad reading 1;")
	expect(t, g.value(at(30), 9), Lacking, "bad reading 2;")
	expect(t, g.value(at(60), 1), Pass, "")
	expect(t, g.value(at(90), 9), Lacking, "bad reading 1;")
	expect(t, g.read(at(120), errors.New("refused")), Lacking, "refused")
	expect(t, g.value(at(150), 9), Lacking, "bad reading 2;")
	expect(t, g.value(at(180), 9), Fail, "")
}

func TestAMinuteCountsOnceHoweverOftenItIsRead(t *testing.T) {
	g, s := gauge(Minutely), holding(minute(4))
	s.Failures = 2
	bad := Sample{At: minute(1), Value: 9}
	expect(t, g.read(s, nil, Sample{At: start, Value: 1}, bad), Lacking, "bad reading 1;")
	expect(t, g.read(s, nil, Sample{At: start, Value: 1}, bad), Lacking, "bad reading 1;")
	expect(t, g.read(s, nil, bad, Sample{At: minute(2), Value: 9}), Fail, "")
}

func TestAGoodMinuteDoesNotHideABadOneThatIsReadWithIt(t *testing.T) {
	expect(t, gauge(Minutely).read(holding(minute(4)), nil, Sample{At: start, Value: 9}, Sample{At: minute(1), Value: 1}), Fail, "gives 9")
}

func TestAWebhooksVerdict(t *testing.T) {
	say := func(verdict Verdict, detail string) (*reader, Result) {
		g := gauge(Opinion)
		return g, g.read(holding(start), nil, Sample{At: start, Verdict: verdict, Detail: detail})
	}
	_, got := say(Pass, "")
	assert.Equal(t, Result{Verdict: Pass, Detail: "the webhook says pass"}, got)
	_, got = say(Fail, "cart\x1b[2J")
	expect(t, got, Fail, `says fail: "cart\x1b[2J"`)
	g, got := say(Lacking, "running")
	expect(t, got, Lacking, `says wait: "running"`)
	assert.Equal(t, start.Add(askEvery), g.tally.Next)
}

func TestWhenAGaugeIsRead(t *testing.T) {
	warming := holding(minute(5))
	warming.Warmup = 10 * time.Minute
	idle := Stage{Idle: true, Screening: true, Began: start, Hold: start, Now: minute(5)}
	for name, c := range map[string]struct {
		kind    Kind
		stage   Stage
		tally   Tally
		due     bool
		waiting string
	}{
		"an instant value on every pass":    {Instant, holding(minute(5)), Tally{ReadAt: minute(5)}, true, ""},
		"a minute's value once a minute":    {Minutely, holding(minute(5).Add(50 * time.Second)), Tally{ReadAt: minute(5)}, false, ""},
		"and again in the next":             {Minutely, holding(minute(6)), Tally{ReadAt: minute(5).Add(50 * time.Second)}, true, ""},
		"not before a minute has closed":    {Minutely, holding(minute(2)), Tally{}, false, "waiting for metrics"},
		"a webhook not twice in 10 seconds": {Opinion, holding(minute(5).Add(5 * time.Second)), Tally{ReadAt: minute(5)}, false, ""},
		"unless the step is new":            {Opinion, holding(start), Tally{ReadAt: start.Add(-time.Second)}, true, ""},
		"a webhook at 0%":                   {Opinion, idle, Tally{}, true, ""},
		"no value at 0%":                    {Instant, idle, Tally{}, false, "this step has none"},
		"nor before the first traffic":      {Instant, Stage{Now: start}, Tally{}, false, "to get traffic"},
		"nor in the warmup":                 {Instant, warming, Tally{}, false, "starts to count at 09:10:00 UTC"},
		"nor during a rate limit":           {Instant, holding(minute(5)), Tally{QuietUntil: minute(6)}, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := Gauge{Kind: c.kind}
			waiting := g.Waiting(c.stage)
			assert.Equal(t, c.due, waiting == nil && g.Due(c.tally, c.stage))
			if assert.Equal(t, c.waiting != "", waiting != nil) && waiting != nil {
				assert.Contains(t, waiting.Detail, c.waiting)
			}
		})
	}
}

func TestARehearsalWarnsOfAValueThatWouldNotPass(t *testing.T) {
	rehearse := func(value float64) Result { return gauge(Instant).Rehearse([]Sample{{Value: value}}) }
	expect(t, rehearse(1), Pass, "within min 1 and max 2")
	expect(t, rehearse(5), Skipped, "over max 2, which would abort a release")
	expect(t, rehearse(math.Inf(1)), Skipped, "has no value")
}
