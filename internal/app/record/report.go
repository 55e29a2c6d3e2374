package record

import (
	"slices"
	"time"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
)

// Report is how a pass left a route.
type Report struct {
	At time.Time
	// Converged is true when nothing is left to write, withheld or skipped.
	Converged bool
	// WantedWeight is green's, before the safety rules, and WeightFrom who or what wants it. It is
	// nil while the live weight is being kept.
	WantedWeight *int
	WeightFrom   string
	Balancers    []BalancerReport
	// Notices are about the route as a whole.
	Notices []notice.Notice
}

// BalancerReport is one load balancer's part of a Report.
type BalancerReport struct {
	Label string
	// GreenWeight is nil while the route carries no traffic, or the load balancer is unreadable.
	GreenWeight *int
	// Blue and Green are nil where there is no such side, or the load balancer is unreadable.
	Blue, Green *SideReport
	Outputs     map[string]string
	Notices     []notice.Notice
}

// Of returns one side's report, or nil.
func (b BalancerReport) Of(side lb.Side) *SideReport {
	if side == lb.Blue {
		return b.Blue
	}
	return b.Green
}

// SideReport is one side's targets.
type SideReport struct {
	Fit, Dead bool
	// Reachable is true while requests can be sent to the side: by a weight, by one that is not read back
	// yet, by sticky cookies or by another rule.
	Reachable bool
	// OnlyLeftovers is true where its targets are all from what it held before its present version.
	OnlyLeftovers bool
	// QuietAt is when the requests that this route has sent it stop arriving. It is zero while it sends any.
	QuietAt time.Time
	// Wanted counts eligible instances. It is nil where Consul does not feed the side, or is in doubt.
	Wanted *int
	// Instances counts the side's instances in Consul, whatever their health.
	Instances int
	Targets   map[lb.Health]int
}

// Healthy counts the targets that the load balancer calls healthy, or does not check.
func (s SideReport) Healthy() int { return s.Targets[lb.Healthy] + s.Targets[lb.Unchecked] }

// AllNotices returns the route's notices and those of its load balancers, which then name theirs.
func (r Report) AllNotices() []notice.Notice {
	all := slices.Clone(r.Notices)
	for _, b := range r.Balancers {
		for _, n := range b.Notices {
			n.Message = b.Label + ": " + n.Message
			all = append(all, n)
		}
	}
	return all
}

// Notice returns the first notice with a code.
func (r Report) Notice(code notice.Code) (notice.Notice, bool) {
	for _, n := range r.AllNotices() {
		if n.Code == code {
			return n, true
		}
	}
	return notice.Notice{}, false
}

// Has reports whether any notice's level meets a test.
func (r Report) Has(test func(notice.Level) bool) bool {
	return slices.ContainsFunc(r.AllNotices(), func(n notice.Notice) bool { return test(n.Level) })
}

// Failed reports whether a call failed or a write was refused.
func (r Report) Failed() bool {
	return r.Has(func(l notice.Level) bool { return l == notice.Failed || l == notice.Refused })
}

// CanServe reports whether every load balancer has a weight, and a fit side for each share of it.
func (r Report) CanServe() bool {
	return len(r.Balancers) > 0 && !slices.ContainsFunc(r.Balancers, func(b BalancerReport) bool {
		return b.GreenWeight == nil || slices.ContainsFunc(lb.Sides[:], func(side lb.Side) bool {
			return gives(b.GreenWeight, side) && (b.Of(side) == nil || !b.Of(side).Fit)
		})
	})
}

// Serves reports whether a side had traffic and eligible instances on some load balancer.
func (r Report) Serves(side lb.Side) bool {
	return slices.ContainsFunc(r.Balancers, func(b BalancerReport) bool {
		s := b.Of(side)
		return s != nil && s.Wanted != nil && *s.Wanted > 0 && gives(b.GreenWeight, side)
	})
}

// Split reports whether both sides have traffic on some load balancer.
func (r Report) Split() bool {
	return slices.ContainsFunc(r.Balancers, func(b BalancerReport) bool {
		return b.GreenWeight != nil && *b.GreenWeight%100 != 0
	})
}
