package plan

import (
	"fmt"
	"strings"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/words"
)

// minHealthy is rule 5: a group that requests may reach keeps min_healthy healthy targets, whatever Consul says.
func minHealthy(s *situation, proposed []write) ([]write, []withheld) {
	removed, madeRoom := map[string]int{}, map[string]int{}
	return withhold(proposed, func(w write) *reason {
		// The address of a target that is gone and unhealthy may be given to something else.
		if w.Verb != lb.Deregister || w.target.Defunct {
			return nil
		}
		if w.target.Health == lb.Unhealthy && madeRoom[w.Resource] < unhealthyTurn(w.group) {
			madeRoom[w.Resource]++
			return nil
		}
		if used, until := s.inUse(w.group); used && s.isNeeded(w, w.group.Count.Healthy-removed[w.Resource]) {
			return s.whyNeeded(w.group, until)
		}
		if w.removesHealthy() {
			removed[w.Resource]++
		}
		return nil
	})
}

// isNeeded reports whether a group in use cannot do without a target, with this many healthy ones left.
func (s *situation) isNeeded(w write, healthy int) bool {
	g, maintenance := w.group, w.target.Standing == catalog.InMaintenance
	if !w.removesHealthy() {
		// With no healthy target a load balancer tries them all, which beats an empty group. Outside
		// the forward action none is checked, though requests may still arrive.
		return g.Count.Healthy == 0 && (!maintenance || !g.Attached)
	}
	return healthy <= s.minHealthy() || g.Count.Eligible == 0 && !maintenance
}

func (s *situation) whyNeeded(g *observe.Group, until time.Time) *reason {
	r := &reason{level: notice.Stalled, code: notice.MinHealthy, why: "it has traffic, and too few of Consul's instances are healthy in it to take over; they go once enough are"}
	switch c := g.Count; {
	case !until.IsZero():
		r.level, r.until, r.why = notice.Waiting, until, fmt.Sprintf("it lost its traffic less than %s ago (settle)", words.Span(s.Settle))
	case len(g.UsedBy) > 0 && !g.Reachable:
		r.level, r.why = notice.Blocked, strings.Join(g.UsedBy, ", ")+" also forwards to it, and would fail every request without them; point that elsewhere before you stop them"
	case c.Healthy == 0:
		r.why = "it has traffic and no healthy target, and an empty group would fail every request; bring instances back"
	case c.Eligible < s.minHealthy():
		r.level = notice.Blocked
	case c.Sick == 0:
		r.level = notice.Waiting
	}
	return r
}
