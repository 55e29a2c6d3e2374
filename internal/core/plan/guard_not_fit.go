package plan

import "canarysync/internal/core/notice"

// notFit is rule 3: only a fit side gains weight, in a rollback too. A side is fit with min_healthy
// healthy targets, an eligible instance, and no target left from its previous occupant (rule 2). The wording
// of what it lacks is from Unfit in observe/group.go.
func notFit(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(w write) *reason {
		if w.Verb != weigh {
			return nil
		}
		for i, side := range s.gaining() {
			obstacle := s.Side(side).Obstacle
			if obstacle == nil {
				continue
			}
			why := obstacle.Why
			if i > 0 {
				why = s.name(side) + ", which is to have the rest, is not fit: " + why
			}
			return &reason{level: obstacle.Level, code: notice.NotFit, why: why}
		}
		return nil
	})
}
