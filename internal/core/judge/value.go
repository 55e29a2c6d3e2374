package judge

import (
	"fmt"
	"strings"
	"time"
)

const (
	// scrapeTime is how long a step holds before a query can have seen it: Prometheus's default interval.
	scrapeTime = time.Minute
	// readingsApart is how far apart bad readings must be to count as two, where every pass reads.
	readingsApart = 30 * time.Second
	// askEvery is the least time between two requests to a webhook.
	askEvery = 10 * time.Second
)

// Sample is one reading of a value check: a value, or a webhook's verdict.
type Sample struct {
	// At is when it was taken, or the start of the minute that it is about.
	At      time.Time
	Value   float64
	Verdict Verdict
	Detail  string
}

// Kind is how a value check is read.
type Kind int

// The kinds.
const (
	// Instant is a value of the present moment, which every pass reads.
	Instant Kind = iota
	// Minutely is a value for each whole minute, read once a minute.
	Minutely
	// Opinion is a verdict of somebody else's, asked for at each step's weight.
	Opinion
)

// Gauge is a value check. Either limit may be nil.
type Gauge struct {
	Kind     Kind
	Min, Max *float64
}

// Waiting returns the result of a check that is not to be read yet, or else nil.
func (g Gauge) Waiting(s Stage) *Result {
	switch needsTraffic := g.Kind != Opinion; {
	case needsTraffic && s.Idle:
		return new(skipped())
	case needsTraffic && s.Since.IsZero():
		// Whatever a query finds now is left over from an earlier release.
		return new(lacking("waiting for the new side to get traffic"))
	case !needsTraffic && s.Hold.IsZero():
		return new(lacking("waiting for the step's weight to be reached"))
	case s.warmingUp():
		return new(s.warmingResult())
	case g.Kind == Minutely && !s.Span().Begun():
		return new(s.Span().Waiting())
	}
	return nil
}

// Due reports whether the check is to be read now.
func (g Gauge) Due(t Tally, s Stage) bool {
	switch {
	case s.Now.Before(t.QuietUntil):
		return false
	case g.Kind == Minutely:
		return s.Now.Truncate(time.Minute).After(t.ReadAt)
	case g.Kind == Opinion:
		return t.ReadAt.Before(s.Hold) || s.Now.Sub(t.ReadAt) >= askEvery-wakeSlack
	}
	return true
}

// Take returns the tally after a reading, which gave samples or an error.
func (g Gauge) Take(t Tally, samples []Sample, err error, s Stage) Tally {
	t.ReadAt, t.Problem, t.Next = s.Now, "", time.Time{}
	switch {
	case err != nil:
		t.Problem = Unread(err).Detail
	case len(samples) == 0:
		t.Problem = noData
	}
	apart := map[Kind]time.Duration{Instant: readingsApart, Minutely: time.Minute, Opinion: askEvery}[g.Kind]
	counted := t.CountedAt
	for _, sample := range samples {
		switch {
		case g.Kind == Minutely && sample.At.Before(t.Last.At):
		case measured(sample.Value) == nil:
			t.Problem = fmt.Sprintf("the query gives %g, as dividing by no traffic does; check that its series have data for the new side", sample.Value)
		default:
			t.Last, t.Problem = sample, ""
			t.count(g.verdict(sample).Verdict == Fail, sample.At, apart)
		}
		if t.Bad >= s.Failures && t.CountedAt.After(counted) {
			break // a good minute that is read along with it must not hide a failure
		}
	}
	if undecided := t.Bad > 0 && t.Bad < s.Failures || t.Last.Verdict == Lacking; undecided && g.Kind != Minutely && err == nil {
		t.Next = s.Now.Add(apart)
	}
	return t
}

const noData = "there is no data in the last 3 closed minutes, and that is not taken for 0; check the names and tags, " +
	"and for a count that is absent when all is well, publish zeros or use `mode: guard`"

// Judge fails a check at any time, and passes it only on a sample from the present step.
func (g Gauge) Judge(t Tally, s Stage) Result {
	r := s.inARow(g.verdict(t.Last), t.Bad)
	switch {
	case r.Verdict == Fail && t.Bad > 0:
	case t.Problem != "":
		return lacking("%s", t.Problem)
	case r.Verdict != Pass:
	case s.Hold.IsZero() || t.Last.At.Before(g.passesFrom(s)):
		r.Verdict, r.Detail = Lacking, r.Detail+"; that counts once "+map[Kind]string{
			Instant: "the step has held for a minute", Minutely: "it is of a whole minute at this step", Opinion: "it is said of this step",
		}[g.Kind]
	case g.Kind == Minutely && t.Last.At.Add(time.Minute).Before(s.Until):
		r.Verdict, r.Detail = Lacking, r.Detail+"; that counts once there is a value for the end of the last hold"
	}
	return r
}

func (g Gauge) passesFrom(s Stage) time.Time {
	if g.Kind == Instant {
		return s.Hold.Add(scrapeTime)
	}
	return s.Hold
}

func (g Gauge) verdict(sample Sample) Result {
	if g.Kind == Opinion {
		word := map[Verdict]string{Pass: "pass", Fail: "fail", Lacking: "wait"}[sample.Verdict]
		return Result{Verdict: sample.Verdict, Detail: strings.TrimSuffix(fmt.Sprintf("the webhook says %s: %q", word, sample.Detail), `: ""`)}
	}
	r := passed("the query gives %.6g, within %s", sample.Value, g.limits())
	switch {
	case g.Min == nil && g.Max == nil:
		r = lacking("the query gives %.6g, but the check has no limit; give it max or min", sample.Value)
	case g.Max != nil && sample.Value > *g.Max:
		r = failed("the query gives %.6g, over max %g", sample.Value, *g.Max)
	case g.Min != nil && sample.Value < *g.Min:
		r = failed("the query gives %.6g, under min %g", sample.Value, *g.Min)
	}
	return r.with(Figure{Value: measured(sample.Value), Min: g.Min, Max: g.Max, Unit: Number})
}

func (g Gauge) limits() string {
	var parts []string
	if g.Min != nil {
		parts = append(parts, fmt.Sprintf("min %g", *g.Min))
	}
	if g.Max != nil {
		parts = append(parts, fmt.Sprintf("max %g", *g.Max))
	}
	return strings.Join(parts, " and ")
}

// Rehearse says what a reading outside a release shows. The limits are for a new version, so they fail nothing.
func (g Gauge) Rehearse(samples []Sample) Result {
	if len(samples) == 0 || measured(samples[len(samples)-1].Value) == nil {
		return Result{Verdict: Skipped, Detail: "it can be read, but has no value for the serving side now, and no data never passes"}
	}
	r := g.verdict(samples[len(samples)-1])
	if r.Verdict != Pass {
		return Result{Verdict: Skipped, Detail: "for the serving side, " + r.Detail + ", which would abort a release"}
	}
	return passed("for the serving side, %s", r.Detail)
}
