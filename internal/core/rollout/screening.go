package rollout

import (
	"slices"

	"canarysync/internal/core/judge"
	"canarysync/internal/core/observe"
	"canarysync/internal/route"
)

// A release screens its new side before the first request: by its http and alarm checks, by Nomad's word, and at a
// step of 0%. plan/guard_unscreened.go withholds the weight.

// Screening is why a release's new side may not get its first traffic yet. The zero value is no reason.
type Screening struct {
	Why string
	// Barred is true unless the checks' last word was to let it in. If it was, they only have to say so again.
	Barred bool
}

// Screens reports whether no request can have been sent to the release's new side yet.
func (r *Release) Screens(facts observe.Facts) bool {
	return r.Begun() && r.ExposedAt.IsZero() && !facts.Any(func(b *observe.Balancer) bool {
		side := b.Side(r.To)
		return side.Sent || side.Reachable && (!b.Confirmed || !b.Weighted())
	})
}

// atZero reports whether the release is at a step of 0%.
func (r *Release) atZero() bool { return r.Begun() && r.Steps[r.Step].Weight == 0 }

func (m *machine) screening() Screening {
	r, rollout := m.Release, m.rollout()
	if !r.Screens(m.facts) || r.Skipping || rollout.Nomad == nil && !slices.ContainsFunc(rollout.Checks, route.Check.Screens) {
		return Screening{}
	}
	switch barring := m.firstCheck(func(result judge.Result) bool { return result.Bars }); {
	case barring != nil:
		return Screening{Why: "check " + barring.Check + ": " + barring.Detail, Barred: true}
	case m.evidence.For != r.Hold():
		return Screening{Why: "the release's checks come first", Barred: len(r.Checks) <= 1}
	}
	return Screening{}
}

// probes reports whether the route has an http check that screens.
func (m *machine) probes() bool {
	return slices.ContainsFunc(m.rollout().Checks, func(c route.Check) bool { return c.Type == route.CheckHTTP && c.Screens() })
}

// isReadyUnchecked reports whether a step of 0% goes by Consul alone, because the load balancer checks the new side's
// health only once it can send it requests: without weights, and while sticky clients are kept away from it.
func (m *machine) isReadyUnchecked(b *observe.Balancer) bool {
	r := m.Release
	g := b.Side(r.To).Group
	if !r.atZero() || g == nil || g.Count.Eligible < m.facts.Limits.MinHealthy {
		return false
	}
	return !b.Weighted() || !g.Attached && g.Count.Missing == 0 && m.now.Before(g.CookiesUntil)
}
