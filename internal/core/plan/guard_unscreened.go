package plan

import "canarysync/internal/core/notice"

// unscreened is part of rule 3: a release's new side gets its first traffic only in a pass whose checks have let it
// in. rollout/screening.go says which checks those are.
func unscreened(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(w write) *reason {
		if why := s.aim.Screening.Why; w.Verb == weigh && why != "" {
			return &reason{level: notice.Waiting, code: notice.Unscreened, why: why}
		}
		return nil
	})
}
