package plan

import "canarysync/internal/core/notice"

// capacity is rule 11 for a cut-over: the old side's targets stay for as long as the new side's would be
// overloaded without them. With weights, rollout/capacity.go lowers the weight instead.
func capacity(s *situation, proposed []write) ([]write, []withheld) {
	removed := 0
	return withhold(proposed, func(w write) *reason {
		if !w.removesHealthy() {
			return nil
		}
		if w.target.OtherSide && !w.Urgent && w.group.Count.Healthy-removed <= s.aim.LeastTargets {
			return &reason{level: notice.Stalled, code: notice.Capacity, why: "the new side has too few healthy targets to carry the traffic within max_load; add instances"}
		}
		removed++
		return nil
	})
}
