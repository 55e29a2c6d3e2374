package judge

import (
	"fmt"
	"math"
	"slices"
	"time"

	"canarysync/internal/core/words"
)

// ErrorRate is the limits of an error_rate check.
type ErrorRate struct {
	// MaxPercent is the ceiling, above 0 and at most 100.
	MaxPercent float64
	// MaxRatio is how many times the old side's rate is tolerated.
	MaxRatio float64
}

// Judge fails the new side on evidence from the whole release, and passes it only on fresh evidence
// from the current step. windows should reach back to span.From.
func (e ErrorRate) Judge(windows []Window, span Span) Result {
	if !(e.MaxPercent > 0 && e.MaxRatio > 0) {
		return lacking("no traffic can show a limit of 0 to be met; set max_percent and max_ratio above 0")
	}
	if !span.Begun() {
		return span.Waiting()
	}
	burst := burstRatio(between(windows, span.From(), span.End))
	release := between(windows, span.Start, span.End)
	if evidence, shownBy := over(release, e.ceiling(), burst); evidence >= math.Log(overOdds) {
		seen, old := totals(shownBy)
		return failed("%s on the new side from %s to %s, over the limit of %g%%", seen,
			shownBy[0].Start.UTC().Format("15:04"), shownBy[len(shownBy)-1].Start.UTC().Add(time.Minute).Format("15:04 MST"), e.MaxPercent).with(e.figure(seen, old))
	}
	if worse(release, e.MaxRatio, burst) >= math.Log(worseOdds) {
		split := slices.DeleteFunc(slices.Clone(release), func(w Window) bool { return w.New.Requests == 0 || w.Old.Requests == 0 })
		seen, old := totals(split)
		return failed("%s on the new side against %s on the old: more than chance explains at max_ratio %g", seen, old, e.MaxRatio).with(e.figure(seen, old))
	}
	if !span.Held() {
		return span.Waiting()
	}
	step := between(release, span.Step, span.End)
	return e.judgeStep(step, span, burst).with(e.figure(totals(step)))
}

func (e ErrorRate) figure(seen, old Counts) Figure {
	return Figure{Value: measured(100 * seen.Errors / seen.Requests), Max: &e.MaxPercent, Unit: Percent, New: seen, Old: old}
}

// ceiling stays short of 1, where the logarithms end.
func (e ErrorRate) ceiling() float64 { return min(e.MaxPercent/100, 1-1e-9) }

func (e ErrorRate) judgeStep(step []Window, span Span, burst float64) Result {
	seen, old := totals(step)
	if under(seen, e.ceiling(), burst) < math.Log(underOdds) {
		return e.shortfall(seen, burst)
	}
	recent := between(step, span.End.Add(-fresh), span.End)
	if latest, _ := totals(recent); latest.Requests == 0 {
		return stale("requests")
	}
	for _, w := range recent {
		if w.New.Requests == 0 && w.New.Errors > 0 {
			return lacking("waiting for CloudWatch: it has errors for %s but no request count yet", w.Start.UTC().Format("15:04 MST"))
		}
	}
	if old.Requests == 0 {
		return passed("%s in this step, under the limit of %g%%", seen, e.MaxPercent)
	}
	return passed("%s in this step, under the limit of %g%%; the old side had %s", seen, e.MaxPercent, old)
}

// shortfall says why the step has not shown its rate to be under the ceiling, and what would.
func (e ErrorRate) shortfall(seen Counts, burst float64) Result {
	ways := waysToRelease("a higher max_percent")
	need, reachable := needed(seen.Errors/max(seen.Requests, 1), e.ceiling(), burst)
	if !reachable {
		clean, _ := needed(0, e.ceiling(), burst)
		return lacking("%s in this step is not shown to be under or over the limit of %g%%; even with no errors a pass needs about %.0f requests. %s",
			seen, e.MaxPercent, clean, ways)
	}
	why := ""
	if burst >= 2 {
		why = fmt.Sprintf(" (%.0f times the usual, because the old side's errors come in bursts)", burst)
	}
	return lacking("too little traffic so far: %s in this step; about %.0f requests are needed to show a rate under %g%%%s. %s",
		seen, need, e.MaxPercent, why, ways)
}

func totals(windows []Window) (candidate, old Counts) {
	for _, w := range windows {
		candidate, old = candidate.plus(w.New.known()), old.plus(w.Old.known())
	}
	return candidate, old
}

func (c Counts) String() string {
	if c.Requests == 0 {
		return "0 requests"
	}
	return fmt.Sprintf("%s in %s (%.3g%%)", words.Count(c.Errors, "error"), words.Count(c.Requests, "request"), 100*c.Errors/c.Requests)
}
