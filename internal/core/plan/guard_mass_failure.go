package plan

import (
	"fmt"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/notice"
)

// massFailure is rule 6: when most of a side's targets turn critical at once, Consul's checks are more
// likely at fault than the instances. Those that the load balancer calls healthy stay.
func massFailure(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(w write) *reason {
		if !w.removesHealthy() || w.target.Standing != catalog.Failing {
			return nil
		}
		c := w.group.Count
		critical, all := c.Critical, c.Members-c.Strangers
		if !w.group.Known {
			critical, all = c.Critical+c.Strangers, c.Members // those that could not be read may be critical too
		}
		used, timer := s.inUse(w.group)
		// A side with neither traffic nor an eligible instance is left to rule 5, which empties it after settle.
		abandoned := c.Eligible == 0 && (!used || !timer.IsZero())
		if abandoned || critical*100 <= s.facts.Limits.PanicThreshold*all {
			return nil
		}
		why := fmt.Sprintf("Consul calls %d of %d instances critical, which is over panic_threshold, and the load balancer still calls these healthy; check Consul's health checks", c.Critical, all)
		if !w.group.Known {
			why = "with the targets that Consul cannot be asked about, more than panic_threshold may be critical, and the load balancer still calls these healthy"
		}
		return &reason{level: notice.Stalled, code: notice.MassFailure, why: why}
	})
}
