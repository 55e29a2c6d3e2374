// Package judge decides what a release's measurements mean. It does no I/O.
package judge

import (
	"fmt"
	"slices"
	"strings"

	"canarysync/internal/route"
)

// Verdict is a check's outcome. A failure aborts a release, and only a pass advances it.
type Verdict string

// The verdicts.
const (
	Pass    Verdict = "pass"
	Fail    Verdict = "fail"
	Lacking Verdict = "no_evidence"
	// Skipped is that of a check which needs traffic, at a step of 0%.
	Skipped Verdict = "skipped"
)

// Result is one check's verdict.
type Result struct {
	Check   string
	Verdict Verdict
	// Detail gives the figures and, when evidence is lacking, the cause and what to do.
	Detail string
	// Figures are the numbers in Detail, one for each source. There is none for a source that was not read.
	Figures []Figure
	// Mode is the check's, and empty for a gate.
	Mode string
	// Bars is true where the new side must not get its first traffic yet.
	Bars bool
	// Suspect is true where the latest reading was bad, and that is not enough for a failure yet.
	Suspect bool
}

// Aborts reports whether the result ends a release.
func (r Result) Aborts() bool { return r.Verdict == Fail && r.Mode != route.ModeObserve }

// Blocks reports whether the result keeps a release at its step. A guard does so only until it knows whether to fail.
func (r Result) Blocks() bool {
	return r.Verdict == Lacking && r.Mode != route.ModeObserve && (r.Mode != route.ModeGuard || r.Suspect)
}

func (r Result) suspecting() Result {
	r.Suspect = true
	return r
}

func (r Result) barring() Result {
	r.Bars = true
	return r
}

// Worst is the verdict on a whole made of parts: any failure fails it, and it passes only when there
// are parts and all pass. The detail is that of the parts which decided it, and the figures are of all.
func Worst(parts []Result) Result {
	var figures []Figure
	for _, part := range parts {
		figures = append(figures, part.Figures...)
	}
	for _, verdict := range []Verdict{Fail, Lacking, Pass} {
		var details []string
		for _, part := range parts {
			if part.Verdict == verdict {
				details = append(details, part.Detail)
			}
		}
		if len(details) > 0 {
			suspect := slices.ContainsFunc(parts, func(part Result) bool { return part.Suspect })
			return Result{Verdict: verdict, Detail: strings.Join(details, "; "), Figures: figures, Suspect: suspect}
		}
	}
	return lacking("there is nothing to measure; check the route's load balancers and this check's keys")
}

// Unread is the result where a measurement could not be had.
func Unread(cause error) Result { return lacking("%.600s", cause) }

func passed(format string, args ...any) Result {
	return Result{Verdict: Pass, Detail: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Result {
	return Result{Verdict: Fail, Detail: fmt.Sprintf(format, args...)}
}

func lacking(format string, args ...any) Result {
	return Result{Verdict: Lacking, Detail: fmt.Sprintf(format, args...)}
}

func stale(what string) Result {
	return lacking("CloudWatch has no %s for the new side in the last %.0f closed minutes; check that it still gets traffic", what, fresh.Minutes())
}

// waysToRelease is the advice for a side with little traffic, and nothing that points to a fault.
func waysToRelease(looser string) string {
	return "If traffic stays this low, give this check `mode: guard` and add an http check, or use a longer hold or deadline, a larger first step or " + looser
}
