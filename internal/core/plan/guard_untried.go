package plan

import (
	"fmt"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/words"
)

// untried is part of rule 2: untried instances do not join a group that its earlier traffic has yet to leave.
// While requests are still sent there, the group keeps the healthy targets that answer them.
func untried(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(w write) *reason {
		switch {
		case w.Verb == lb.Register && s.holdsEarlierTraffic(w.group):
			why := fmt.Sprintf("they are untried, and wait until the group's earlier traffic has left it (settle is %s)", words.Span(s.Settle))
			return &reason{notice.Waiting, notice.Untried, why, w.group.QuietAt}
		case w.removesHealthy() && w.group.Reachable && s.holdsEarlierTraffic(w.group):
			return &reason{level: notice.Waiting, code: notice.Untried, why: "they alone answer the requests that still reach the group, and go once those have stopped"}
		}
		return nil
	})
}

func (s *situation) holdsEarlierTraffic(g *observe.Group) bool {
	if !s.isUntriedAndOnceUsed(g) {
		return false
	}
	if g.Reachable {
		return s.awaitsNewcomers(g)
	}
	return s.facts.Now.Before(g.QuietAt)
}

func (s *situation) isUntriedAndOnceUsed(g *observe.Group) bool {
	return g.Side == s.aim.Untried && g.HadTraffic && g.Count.Members > 0
}

// awaitsNewcomers reports whether a group that has had traffic holds none of its untried instances yet.
func (s *situation) awaitsNewcomers(g *observe.Group) bool {
	return s.isUntriedAndOnceUsed(g) && g.Count.Missing+g.Count.Unconfirmed > 0 && !holdsOwnInstance(g)
}
