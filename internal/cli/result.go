package cli

import (
	"canarysync/internal/app/record"
	"canarysync/internal/core/plan"
)

// result is how a command left a route.
type result struct {
	Route   string  `json:"route"`
	Outcome outcome `json:"outcome"`
	// Detail is the reason, or what to do next.
	Detail string `json:"detail,omitempty"`
	// Report is the last pass's, if the command waited for one.
	Report *record.Report `json:"report,omitempty"`
}

// verdict is the outcome of a report that is as final as it will get.
func verdict(report record.Report) outcome {
	switch {
	case report.Converged:
		return converged
	case report.Failed():
		return failed
	}
	return notConverged
}

// mayClear reports whether waiting can still change a report's verdict.
func mayClear(report record.Report) bool { return !report.Converged && report.Has(plan.Level.Passes) }

func (a *app) printResult(r result) {
	if r.Outcome == accepted {
		return
	}
	if r.Detail == "" {
		a.out.say(r.Outcome.style(), "%s: %s", r.Route, r.Outcome)
	} else {
		a.out.say(r.Outcome.style(), "%s: %s: %s", r.Route, r.Outcome, r.Detail)
	}
	if r.Report != nil {
		a.printBalancers(r.Report.Balancers)
		a.printNotices("  ", r.Report.AllNotices())
	}
}
