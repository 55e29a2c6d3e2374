package plan

import "canarysync/internal/core/observe"

// This file says which targets make room in a group that is at its quota (rule 2).

// unhealthyTurn is how many unhealthy targets go from a group at its quota, even if it has no healthy one. One stays.
func unhealthyTurn(g *observe.Group) int {
	if !g.Confirmed {
		return 0
	}
	return min(g.Count.NoRoom-g.Count.Draining, g.Count.Members-1)
}

// healthyTurn is how many healthy targets go, where nothing else will: a quarter of those that have left.
func healthyTurn(g *observe.Group) int {
	c := g.Count
	if c.NoRoom == 0 || c.Starting+c.Missing+c.Draining > 0 || 2*c.Sick > c.Eligible-c.NoRoom || !g.Confirmed {
		return 0
	}
	return min((c.Strangers+3)/4, c.NoRoom)
}

// otherSidesTurn proposes the other side's targets that have to go, so that an abort or a failover can enter a group
// at its quota: the unhealthy ones, or else min_healthy others. Once the instances fail there, it is no use.
func (s *situation) otherSidesTurn(g *observe.Group) []write {
	c := g.Count
	if !s.rescuing() || c.NoRoom == 0 || c.Sick+c.Starting+c.Missing > 0 {
		return nil
	}
	working, broken := split(removals(g, func(t *observe.Target) bool { return t.OtherSide }), write.removesHealthy)
	if len(broken)+c.Draining > 0 {
		return broken
	}
	return working[:min(len(working), max(s.minHealthy()-c.Ready, 0))]
}
