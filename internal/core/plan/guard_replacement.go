package plan

import (
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
)

// replacement is rule 2: a healthy target goes only while more are healthy than the group is going to have.
func replacement(s *situation, proposed []write) ([]write, []withheld) {
	removed := map[string]int{}
	return withhold(proposed, func(w write) *reason {
		if !w.removesHealthy() {
			return nil
		}
		if w.target.Lent {
			return nil // it replaces nothing, and may be what an abort is about
		}
		g := w.group
		spare := g.Count.Healthy - s.expected(g)
		if removed[g.Key] < max(spare, healthyTurn(g)) || w.target.Standing == catalog.InMaintenance || s.isLeftover(w) {
			removed[g.Key]++
			return nil
		}
		if g.Count.Starting+g.Count.Missing > 0 {
			return &reason{level: notice.Waiting, code: notice.Replacement, why: "they go as the instances that replace them become healthy"}
		}
		if g.Count.NoRoom > 0 {
			return &reason{level: notice.Stalled, code: notice.Replacement, why: "the group is at its quota of targets, so they are replaced in turns; ask for more in Service Quotas"}
		}
		return &reason{level: notice.Stalled, code: notice.Replacement, why: "most of the instances that replace them fail the load balancer's health check; " + observe.HealthAdvice}
	})
}

// expected counts the instances that are healthy targets, or on their way. Sick ones are not, unless most
// are sick: then the check or the new version is at fault, and the targets that work had better stay.
func (s *situation) expected(g *observe.Group) int {
	c := g.Count
	instances := c.Ready + c.Starting + c.Missing + c.NoRoom
	if 2*c.Sick > c.Eligible && s.strategy().waitsForSick(s) {
		instances = c.Eligible
	}
	return instances + c.OutOfSight
}

// isLeftover reports whether a target is from a side's previous occupant, and all that keeps the new one
// from its first traffic.
func (s *situation) isLeftover(w write) bool {
	g := w.group
	return w.target.Standing == catalog.Absent && s.Side(g.Side).Leftovers && !g.Reachable && len(g.UsedBy) == 0 &&
		g.Side.Share(s.aim.Percent) > 0 && g.Count.Ready >= s.minHealthy()
}
