package plan

import (
	"slices"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/rollout"
)

// otherLoadBalancer is rule 8: a raise waits until every load balancer of the route can follow. An abort,
// a failover and a repair act on each alone.
func otherLoadBalancer(s *situation, proposed []write) ([]write, []withheld) {
	actsAlone := s.aim.Urgent() || s.aim.Cause == rollout.ByRepair || s.aim.Cause == rollout.ByOpening || !s.facts.Route.HasBlue()
	return withhold(proposed, func(w write) *reason {
		if w.Verb != weigh || actsAlone {
			return nil
		}
		for _, other := range s.facts.Balancers {
			if other != s.Balancer && !s.canFollow(other) {
				return &reason{level: notice.Waiting, code: notice.OtherBalancer, why: other.Label + " cannot follow yet; see its notices"}
			}
		}
		return nil
	})
}

func (s *situation) canFollow(other *observe.Balancer) bool {
	if !other.Writable() || other.WhyUnknown != "" {
		return false
	}
	gaining := s.gaining()
	if other.Unrouted() {
		// Its rule gets traffic only once every side that is due some is fit.
		gaining = slices.DeleteFunc([]lb.Side{lb.Green, lb.Blue}, func(name lb.Side) bool { return name.Share(s.aim.Percent) == 0 })
	}
	return !slices.ContainsFunc(gaining, func(name lb.Side) bool {
		side := other.Side(name)
		// A share that is about to be repaired is only a hand edit's.
		isThere := other.Share(name) >= name.Share(s.aim.Percent) && !side.Dead && s.desired.Aims[other.Key].Cause != rollout.ByRepair
		isShadowed := s.aim.Cause == rollout.ByRelease && other.ShadowedBy() != ""
		return !isThere && (side.Obstacle != nil || !other.Confirmed || isShadowed)
	})
}
