package record

import (
	"slices"
	"time"

	"canarysync/internal/core/plan"
)

// Report is how a pass left a route.
type Report struct {
	At time.Time `json:"at"`
	// Converged is true when nothing is left to write, withheld or skipped.
	Converged bool `json:"converged"`
	// WantedWeight is green's, before the safety rules, and WeightFrom who or what wants it. It is
	// nil while the live weight is being kept.
	WantedWeight *int             `json:"wanted_weight"`
	WeightFrom   string           `json:"weight_from"`
	Balancers    []BalancerReport `json:"load_balancers"`
	// Notices are about the route as a whole.
	Notices []plan.Notice `json:"notices,omitempty"`
}

// BalancerReport is one load balancer's part of a Report.
type BalancerReport struct {
	plan.Status
	Notices []plan.Notice `json:"notices,omitempty"`
}

// AllNotices returns the route's notices and those of its load balancers, which then name theirs.
func (r Report) AllNotices() []plan.Notice {
	all := slices.Clone(r.Notices)
	for _, b := range r.Balancers {
		for _, n := range b.Notices {
			n.Message = b.Label + ": " + n.Message
			all = append(all, n)
		}
	}
	return all
}

// Has reports whether any notice's level meets a test.
func (r Report) Has(test func(plan.Level) bool) bool {
	return slices.ContainsFunc(r.AllNotices(), func(n plan.Notice) bool { return test(n.Level) })
}

// Failed reports whether a call failed or a write was refused.
func (r Report) Failed() bool {
	return r.Has(func(l plan.Level) bool { return l == plan.Failed || l == plan.Refused })
}

// Split reports whether both sides have traffic on some load balancer.
func (r Report) Split() bool {
	return slices.ContainsFunc(r.Balancers, func(b BalancerReport) bool {
		return b.GreenWeight != nil && *b.GreenWeight%100 != 0
	})
}
