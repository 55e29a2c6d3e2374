package plan

import (
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/rollout"
)

// consulUnknown is rule 1: unknown is not empty. While Consul is in doubt only an abort or a failover moves
// traffic, and a target goes only on the word of a datacenter that could be read.
func consulUnknown(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(w write) *reason {
		switch {
		case w.Verb == weigh && s.WhyUnknown != "" && !s.aim.Urgent() && s.aim.Cause != rollout.ByOpening,
			w.Verb == lb.Register && w.Raise && s.WhyUnknown != "" && s.takesTraffic(w.group.Side):
			return &reason{level: notice.Blocked, code: notice.ConsulUnknown, why: "Consul has to be read first"}
		case w.Verb == lb.Deregister && w.target.Unverified && (!w.Urgent || !w.target.OtherSide):
			return &reason{level: notice.Blocked, code: notice.ConsulUnknown}
		}
		return nil
	})
}

// takesTraffic reports whether a side's new targets would take requests from the other side, as in a cut-over.
func (s *situation) takesTraffic(side lb.Side) bool {
	return side.Share(s.aim.Percent) == 100 && s.Side(side.Other()).Sent
}
