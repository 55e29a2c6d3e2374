// Package judge decides what a release's measurements mean. It does no I/O.
package judge

import (
	"fmt"
	"strings"
)

// Verdict is a check's outcome. A failure aborts a release, and only a pass advances it.
type Verdict string

// The verdicts.
const (
	Pass    Verdict = "pass"
	Fail    Verdict = "fail"
	Lacking Verdict = "no_evidence"
)

// Result is one check's verdict.
type Result struct {
	Check   string
	Verdict Verdict
	// Detail gives the figures and, when evidence is lacking, the cause and what to do.
	Detail string
	// Figures are the numbers in Detail, one for each source. There is none for a source that was not read.
	Figures []Figure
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
			return Result{Verdict: verdict, Detail: strings.Join(details, "; "), Figures: figures}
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

func waysToRelease(looser string) string {
	return "If traffic stays this low, use a longer hold or deadline, a larger first step, " + looser +
		" or other checks, or release with `canarysync rollout promote`"
}
