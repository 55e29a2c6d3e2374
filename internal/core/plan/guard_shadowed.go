package plan

import (
	"canarysync/internal/core/notice"
	"canarysync/internal/core/rollout"
)

// shadowed is part of rule 7: a release takes no step on a rule that no request reaches, since nothing
// could be learned from it. Any other weight is set, to be right once the earlier rule goes.
func shadowed(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(w write) *reason {
		if w.Verb == weigh && s.aim.Cause == rollout.ByRelease && s.ShadowedBy() != "" && s.Weight != nil {
			return &reason{level: notice.Blocked, code: notice.Shadowed}
		}
		return nil
	})
}
