package judge

import (
	"fmt"
	"math"
	"slices"
	"time"

	"canarysync/internal/core/words"
)

const (
	// The latest samplesKept samples are looked at, and slowToFail slow ones among them fail the check.
	samplesKept = 5
	slowToFail  = 3
	leastSample = 20
)

// Latency is the limit of a latency check.
type Latency struct {
	// Percentile is above 0 and below 100.
	Percentile float64
	// Max is in seconds.
	Max float64
	// Failures is for how many minutes in a row the evidence must stand.
	Failures int
}

// A sample is one minute, or as many quiet ones as it takes for the percentile to mean something.
type sample struct {
	responses float64
	// late is the least number of responses that took longer than the limit. Percentiles cannot be
	// averaged, but a minute whose p99 is over the limit had more than 1% of its responses over it.
	late  float64
	worst float64
	// lost are the requests that no target answered, which count among the responses and the late.
	lost float64
}

// Judge fails the new side when it is slow again and again or answers nothing, and passes it when the current
// step is fast, both lately and mostly. windows should reach back to span.From.
func (l Latency) Judge(timings []Timing, windows []Window, span Span) Result {
	if !span.Begun() {
		return span.Waiting()
	}
	release := joined(between(timings, span.Start, span.End), withLosses(windows, span))
	bad := 0
	for bad < max(l.Failures, 1) && bad < len(release) && l.failure(release[:len(release)-bad]) != nil {
		bad++
	}
	switch {
	case bad > 0:
		return Stage{Failures: l.Failures}.inARow(*l.failure(release), bad)
	case !span.Held():
		return span.Waiting()
	}
	return l.judgeStep(between(release, span.Step, span.End), span)
}

// timed is a minute of the new side's: the responses, and the requests that got none.
type timed struct {
	Timing
	lost float64
}

// joined adds the requests that were lost to the response times, unless the old side failed about as often.
func joined(timings []Timing, windows []Window) (minutes []timed) {
	for _, t := range timings {
		minutes = append(minutes, timed{Timing: t})
	}
	for _, w := range windows {
		i, found := slices.BinarySearchFunc(minutes, w.Start, func(m timed, at time.Time) int { return m.Start.Compare(at) })
		lost := w.New.Unanswered
		if !found {
			lost = w.New.Errors
		}
		if lost == 0 || w.New.Requests == 0 || 2*w.Old.rate() >= lost/w.New.Requests {
			continue
		}
		if !found {
			minutes = slices.Insert(minutes, i, timed{Timing: Timing{Start: w.Start}})
		}
		minutes[i].lost = lost
	}
	return minutes
}

// failure returns what stands against the new side after these minutes, or nil.
func (l Latency) failure(minutes []timed) *Result {
	silent := 0.0
	for i := len(minutes) - 1; i >= 0 && minutes[i].Responses == 0; i-- {
		silent += minutes[i].lost
	}
	if silent >= leastSample {
		return new(failed("the new side answered none of its last %s", words.Count(silent, "request")).with(Figure{Max: &l.Max, Unit: Seconds, New: Counts{Requests: silent, Errors: silent}}))
	}
	samples, _ := l.samples(minutes)
	slow := l.slow(samples)
	if len(slow) < slowToFail {
		return nil
	}
	return new(failed("p%g was over the limit of %s in %d of the last %d samples, most recently %s in %s",
		l.Percentile, seconds(l.Max), len(slow), len(samples), slow[0], words.Count(slow[0].responses, "response")).with(l.figure(slow[0])))
}

func (s sample) String() string {
	if s.lost > 0 && s.lost == s.responses {
		return fmt.Sprintf("unbounded with %.0f never answered", s.lost)
	}
	if s.lost > 0 {
		return fmt.Sprintf("%s with %.0f never answered", seconds(s.worst), s.lost)
	}
	return seconds(s.worst)
}

func (l Latency) judgeStep(step []timed, span Span) Result {
	samples, rest := l.samples(step)
	tooFew := Figure{Max: &l.Max, Unit: Seconds, New: Counts{Requests: rest.responses}}
	if len(samples) == 0 && l.isSlow(rest) {
		return lacking("p%g is %s so far, over the limit of %s, but of only %s; look at the new side's logs, and abort if it is at fault",
			l.Percentile, rest, seconds(l.Max), words.Count(rest.responses, "request")).with(tooFew)
	}
	if len(samples) == 0 {
		return lacking("too little traffic so far: %s timed in this step; %.0f are needed to measure p%g. %s",
			words.Count(rest.responses, "response"), l.sampleSize(), l.Percentile, waysToRelease("a lower percentile")).with(tooFew)
	}
	if !span.isFresh(step[len(step)-1].Start) {
		return stale("response times").with(l.figure(samples[0]))
	}
	if slow := l.slow(samples); l.isSlow(samples[0]) || 2*len(slow) >= len(samples) {
		r := lacking("p%g was %s, over the limit of %s, in %d of this step's last %d samples; waiting to see whether it lasts (%d of %d fail the check)",
			l.Percentile, slow[0], seconds(l.Max), len(slow), len(samples), slowToFail, samplesKept).with(l.figure(slow[0]))
		r.Suspect = l.isSlow(samples[0])
		return r
	}
	if samples[0].late > 0 {
		return passed("p%g is within the limit of %s over the last %s, though one quiet minute's was %s",
			l.Percentile, seconds(l.Max), words.Count(samples[0].responses, "response"), seconds(samples[0].worst)).with(l.figure(samples[0]))
	}
	return passed("p%g is at most %s over the last %s, within the limit of %s",
		l.Percentile, seconds(samples[0].worst), words.Count(samples[0].responses, "response"), seconds(l.Max)).with(l.figure(samples[0]))
}

// figure gives the percentile of a sample's slowest minute.
func (l Latency) figure(s sample) Figure {
	return Figure{Value: measured(s.worst), Max: &l.Max, Unit: Seconds, New: Counts{Requests: s.responses}}
}

// tail is how many of n responses may take longer than the limit, rid of floating-point dust.
func (l Latency) tail(n float64) float64 { return math.Round(n*(100-l.Percentile)*1e4) / 1e6 }

// sampleSize leaves room for two slow responses, so that a single one decides nothing.
func (l Latency) sampleSize() float64 {
	if l.Percentile >= 100 {
		return leastSample
	}
	return max(math.Round(200/(100-l.Percentile)), leastSample)
}

// samples groups minutes from the newest backwards, so that the latest always count. rest is what was
// too little for another sample.
func (l Latency) samples(timings []timed) (samples []sample, rest sample) {
	for _, t := range slices.Backward(timings) {
		rest.responses, rest.late, rest.lost = rest.responses+t.Responses+t.lost, rest.late+t.lost, rest.lost+t.lost
		rest.worst = max(rest.worst, t.Seconds)
		if t.Seconds > l.Max {
			rest.late += math.Floor(l.tail(t.Responses)) + 1
		}
		if rest.responses >= l.sampleSize() {
			if samples, rest = append(samples, rest), (sample{}); len(samples) == samplesKept {
				break
			}
		}
	}
	return samples, rest
}

func (l Latency) isSlow(s sample) bool { return s.late > l.tail(s.responses) }

func (l Latency) slow(samples []sample) []sample {
	return slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return !l.isSlow(s) })
}

func seconds(s float64) string {
	return time.Duration(s * float64(time.Second)).Round(10 * time.Microsecond).String()
}
