package plan

import (
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
)

// suspended withholds everything on a suspended route but an operator's abort. Once that has landed, the
// load balancer is the operator's again, to edit by hand.
func suspended(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(w write) *reason {
		if s.aim.HandsOff || s.aim.Suspended && !w.Urgent && !s.preparesWayBack(w) {
			return &reason{level: notice.Skipped, code: notice.Suspended}
		}
		return nil
	})
}

// preparesWayBack reports whether a write gives the side that an abort goes back to one of its instances.
func (s *situation) preparesWayBack(w write) bool {
	return w.Verb == lb.Register && s.rescuing() && w.group.Side.Share(s.aim.Percent) > 0 && s.Side(w.group.Side).Obstacle != nil
}
