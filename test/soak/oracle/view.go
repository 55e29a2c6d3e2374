package oracle

import (
	"maps"
	"slices"
)

// view is one picture of a load balancer, the truth or what a pass was told, in the words of the rules.
type view struct {
	*Balancer
	Picture
}

// targetsOf returns a side's targets: those of its group that has traffic, or else of its best one.
// Without weights, they are its instances in the one group.
func (v view) targetsOf(side Side) Targets {
	best := Targets{}
	for _, name := range v.names() {
		g := v.Groups[name]
		if !v.Weighted() {
			for address, health := range g.Targets {
				if v.o.terms.OneSided && side == Green || v.o.sideOf(address) == side {
					best[address] = health
				}
			}
		} else if g.Side == side && (v.Weight(side) == 0 || v.Rule.Share(name) > 0) && g.Targets.healthy() >= best.healthy() {
			best = g.Targets
		}
	}
	return best
}

func (v view) healthy(side Side) int { return v.targetsOf(side).healthy() }

// unchecked reports whether a side has a target that awaits its first health check.
func (v view) unchecked(side Side) bool {
	return slices.Contains(slices.Collect(maps.Values(v.targetsOf(side))), Initial)
}

// working counts a side's targets that both Consul and the load balancer find healthy.
func (v view) working(side Side) (n int) {
	for address, health := range v.targetsOf(side) {
		if health == Healthy && (!v.o.feeds(side) || v.o.instances[address].eligible() && v.o.sideOf(address) == side) {
			n++
		}
	}
	return n
}

// surelyWorking leaves out those whose health may have been read before a recent removal.
func (v view) surelyWorking(side Side) int {
	n := v.working(side)
	for address, health := range v.targetsOf(side) {
		if health == Healthy && v.o.instances[address].eligible() && v.o.sideOf(address) == side && v.isRecent(v.removedAt[address]) {
			n--
		}
	}
	return n
}

// share is a side's percentage of the requests.
func (v view) share(side Side) int {
	if v.Weighted() {
		return v.Weight(side)
	}
	own, others := v.healthy(side), v.healthy(side.Other())
	if own+others == 0 {
		own, others = len(v.targetsOf(side)), len(v.targetsOf(side.Other()))
	}
	return (100*own + max(own+others-1, 0)) / max(own+others, 1)
}

func (v view) live() bool { return v.Rule.Live() || !v.Weighted() }

func (v view) fit(side Side) bool {
	return v.healthy(side) >= v.o.terms.MinHealthy && v.o.mayHaveInstances(side)
}

// couldServe is fit, except that without weights a side is checked only once its instances have joined the group.
func (v view) couldServe(side Side) bool {
	return v.fit(side) || !v.Weighted() && len(v.o.members(side, instance.eligible)) >= v.o.terms.MinHealthy
}

func (v view) dead(side Side) bool { return v.healthy(side) == 0 || v.o.deserted(side) }

// mayBeDead is dead, or promised to a waiting version that has no eligible instance.
func (v view) mayBeDead(side Side) bool {
	o := v.o
	return v.dead(side) || o.contested[side] && !o.blind() && slices.ContainsFunc(o.waiting(), func(version string) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(o.instances)), func(i instance) bool { return i.Pool == version && i.eligible() })
	})
}

// sound reports whether nothing at all is wrong with a side.
func (v view) sound(side Side) bool {
	working := v.working(side)
	return working >= v.o.terms.MinHealthy && working == len(v.targetsOf(side)) &&
		(!v.o.feeds(side) || working == len(v.o.members(side, instance.isListed)))
}

// guarded reports whether requests may still reach a group.
func (v view) guarded(name string) bool {
	return !v.Weighted() || v.Rule.Share(name) > 0 || v.o.now().Sub(v.lostAt[name]) < v.o.terms.Settle
}

// coming lists a side's eligible instances that are on their way to being healthy targets in a group.
func (v view) coming(side Side, name string) []string {
	return slices.DeleteFunc(v.o.members(side, instance.eligible), func(address string) bool {
		i, health := v.o.instances[address], v.Groups[name].Targets[address]
		return health == Healthy || health == Unhealthy || i.refused || slices.Contains(v.o.pass.unknown, i.Datacenter)
	})
}

// retreated reports whether a side has less than the route gave it, or than it may have taken for its own.
func (v view) retreated(side Side) bool {
	below := func(r Rule) bool { return v.below(r, side) }
	return slices.ContainsFunc(v.beliefs(), below) || (v.edited() || v.cutOff) && slices.ContainsFunc(v.unconfirmed, below)
}

// surelyRetreated reports whether it has less than all of those.
func (v view) surelyRetreated(side Side) bool {
	return !slices.ContainsFunc(v.beliefs(), func(r Rule) bool { return !v.below(r, side) })
}

func (v view) below(rule Rule, side Side) bool {
	return v.Weighted() && v.Rule.Live() && v.Weight(side) < rule.Share(v.GroupsOf(side)...)
}

// asLastWritten returns the view with the rule as the route last wrote it for sure, if that was so lately that
// it cannot tell what came after. A failover, which waits for no read, may go by that.
func (v view) asLastWritten() view {
	for _, w := range slices.Backward(v.known) {
		if w.group == "" {
			v.Rule = v.ruleAsOf(w.at)
			break
		}
	}
	return v
}

// departed reports whether the instances behind all of a side's targets have deregistered or are in maintenance.
func (v view) departed(side Side) bool {
	return v.o.deserted(side) && !slices.ContainsFunc(v.targetsOf(side).without(nil), func(address string) bool {
		return v.o.instances[address].listed && v.o.instances[address].Status == Critical
	})
}

// carries is the most that a side may be given by rule 11.
func (v view) carries(side Side) int {
	return 100 * v.o.terms.MaxLoad * v.healthy(side) / max(v.baseline[side.Other()], 1)
}

// pins reports whether sticky cookies can still take clients to a side.
func (v view) pins(rule Rule, side Side) bool {
	return v.o.terms.Sticky && slices.ContainsFunc(v.GroupsOf(side), func(name string) bool { return v.pinned[name] && rule.forwardsTo(name) })
}
