package plan

import (
	"fmt"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
)

// massFailure is rule 6: when most of a side's targets turn critical at once, Consul's checks are more
// likely at fault than the instances. Those that the load balancer calls healthy stay.
func massFailure(s *situation, proposed []write) ([]write, []withheld) {
	reasons := map[*observe.Group]*reason{}
	return withhold(proposed, func(w write) *reason {
		if !w.removesHealthy() || w.target.Standing != catalog.Failing {
			return nil
		}
		if _, done := reasons[w.group]; !done {
			reasons[w.group] = s.whyNotBelieved(w.group)
		}
		return reasons[w.group]
	})
}

// whyNotBelieved says why Consul is not believed about a group, or returns nil.
func (s *situation) whyNotBelieved(g *observe.Group) *reason {
	critical, all := criticalTargets(g)
	used, timer := s.inUse(g)
	// A side with neither traffic nor an eligible instance is left to rule 5, which empties it after settle.
	abandoned := g.Count.Eligible == 0 && (!used || !timer.IsZero())
	if abandoned || critical*100 <= s.facts.Limits.PanicThreshold*all {
		return nil
	}
	why := fmt.Sprintf("Consul calls %d of %d instances critical, which is over panic_threshold, and the load balancer still calls these healthy; check Consul's health checks", critical, all)
	if !g.Known {
		why = "with the targets that Consul cannot be asked about, more than panic_threshold may be critical, and the load balancer still calls these healthy"
	}
	return &reason{level: notice.Stalled, code: notice.MassFailure, why: why}
}

// criticalTargets counts the side's own targets, and those of them that are or may be critical. Checks fail
// one after another, so those that were removed first still count.
func criticalTargets(g *observe.Group) (critical, all int) {
	for _, t := range g.Targets {
		switch {
		case t.OtherSide:
		case !t.Registered():
			if t.JustRemoved && t.Standing == catalog.Failing {
				critical, all = critical+1, all+1
			}
		case t.Standing == catalog.Failing || t.Unverified:
			critical, all = critical+1, all+1
		case t.Standing != catalog.Absent && !t.Unconfirmed:
			all++
		}
	}
	return critical, all
}
