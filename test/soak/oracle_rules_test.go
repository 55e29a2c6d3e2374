package soak

import (
	"maps"
	"slices"
	"time"

	"canarysync/internal/testkit/elbsim"
)

// checkRemoval judges the deregistration of some of a group's targets.
func (p picture) checkRemoval(arn string, gone []string) (found breaches) {
	if p.papers.leaving() || len(gone) == 0 {
		return nil
	}
	if p.blind {
		found.add(1, "%v left %s while Consul could not be read", gone, label(arn))
		return found
	}
	side, group := p.lane.side(arn), p.groups[arn]
	lost, unexcused, own := 0, 0, 0
	for _, target := range gone {
		listed := p.consul[target]
		if listed.eligible() && listed.pool == p.pools[side] {
			found.add(2, "%s left %s, and is eligible", target, label(arn))
		}
		if group[target] != elbsim.Healthy {
			continue
		}
		if lost++; listed.status != maintenance {
			if unexcused++; listed.pool == p.pools[side] {
				own++
			}
		}
	}
	had, serving := group.healthy(), p.lane.weightless || p.rule.groupShare(arn) > 0
	guarded := serving || p.now().Sub(p.lane.lostAt[arn]) < p.settle
	all, wanted, failing := p.census(side)
	if guarded && lost > 0 && had-lost < p.minHealthy {
		found.add(5, "%s has or just had traffic, and is left with %d healthy targets", label(arn), had-lost)
	}
	if _, named := p.rule.weights[arn]; p.sticky && named && !p.rule.parked && lost > 0 && had == lost {
		found.add(10, "%s was emptied while sticky cookies can still reach it", label(arn))
	}
	// Ahead of a release, an idle side is cleared of targets that are not its instances.
	clearing := p.releases && !serving && own == 0 && had-lost >= p.minHealthy
	if unexcused == 0 || clearing {
		return found
	}
	if had-unexcused < wanted {
		found.add(2, "%v left %s with %d healthy targets for %d wanted", gone, label(arn), had-unexcused, wanted)
	}
	if failing*100 > all*50 && (guarded || wanted > 0) {
		found.add(6, "healthy targets among %v left %s while %d of %d instances are critical", gone, label(arn), failing, all)
	}
	return found
}

// checkShift judges a write to the listener rule.
func (p picture) checkShift(after forward) (found breaches) {
	for _, action := range p.rule.actions {
		if !slices.Contains(after.actions, action) {
			found.add(7, "the rule lost its %s action", action)
		}
	}
	if p.rule.live() && !after.live() {
		found.add(2, "the rule had traffic, and now has none")
	}
	for _, arn := range slices.Sorted(maps.Keys(after.weights)) {
		// A hand edit may have split a side between a group and its replacement, and one of them gets it all.
		side := p.lane.side(arn)
		rejoins := p.rule.groupShare(arn) > 0 && (p.groups[arn].healthy() > 0 || p.healthy(side) == 0) && p.lane.share(after, side) <= p.share(side)
		if after.groupShare(arn) > p.rule.groupShare(arn) && !p.groupFit(arn) && !rejoins {
			rule := 3
			if _, named := p.rule.weights[arn]; !named && p.groups[arn].healthy() == 0 {
				rule = 2
			}
			found.add(rule, "%s gained weight with %d healthy targets (no eligible instance: %t)", label(arn), p.groups[arn].healthy(), p.deserted(side))
		}
	}
	for _, side := range sides {
		if share := p.lane.share(after, side); p.rule.live() && !p.weightless && !p.papers.leaving() && share > p.share(side) {
			found = append(found, p.checkGain(side, share, after)...)
		}
	}
	return found
}

// move is a lawful reason for a side to gain weight.
type move int

const (
	unasked move = iota
	abort
	failover
	restore
	raise
)

func (p picture) reason(side string, share int) move {
	switch {
	case share == 100 && p.papers.abortsTo(side):
		return abort
	case p.lane.ours != nil && share == p.lane.share(*p.lane.ours, side) && p.lane.edited:
		return restore
	case p.papers.asksFor(p.terms, side, share) && !p.blind && !p.overtaken:
		return raise
	case share == 100 && p.dead(other(side)):
		return failover
	}
	return unasked
}

// checkGain judges why a side gains weight.
func (p picture) checkGain(side string, share int, after forward) (found breaches) {
	from := other(side)
	why := p.reason(side, share)
	handsOver := share == 100 && p.dead(from)
	switch {
	case why == unasked && p.blind:
		found.add(1, "%s went to %d%% while Consul could not be read", side, share)
	case why == unasked && p.overtaken:
		found.add(0, "%s went to %d%% after an abort was stored", side, share)
	case why == unasked:
		found.add(4, "%s went to %d%%, which nobody asked for, and %s is not dead", side, share, from)
	case why == failover && p.share(side) == 0 && p.healthy(from) > 0:
		found.add(4, "%s took over from 0%% while %s has healthy targets", side, from)
	case why == failover && p.share(side) == 0 && (!p.lane.served[side] || p.aborted == side):
		found.add(4, "%s took over from 0%%, and is untried or aborted", side)
	case why == raise && !handsOver && p.heldAway(side):
		found.add(4, "%s got its weight back %s after a failover, unasked", side, p.now().Sub(p.lane.failedAt))
	case why == raise && !handsOver && !p.papers.mayRollBack(side, share):
		for _, l := range p.lanes {
			if l != p.lane && !p.readyOn(l, side, share) {
				found.add(8, "%s was raised to %d%% while %s is not ready for it", side, share, l.name)
			}
		}
	}
	if p.sticky && (why == failover || why == abort && p.papers.mustAbortTo(side)) && p.lane.pins(after, from) {
		found.add(10, "%s is still in the forward action after an abort or failover, under stickiness", from)
	}
	return found
}

// heldAway reports whether a failover still keeps traffic from a side: a stored weight stays moved,
// and a configured one does for at least settle.
func (p picture) heldAway(side string) bool {
	l := p.lane
	return l.failedTo == other(side) && !l.failedAt.IsZero() && !p.papers.state.releasing() &&
		(p.papers.state.Rollout.Stored != nil || p.now().Sub(l.failedAt) < p.settle)
}

// readyOn reports whether another load balancer has a share already, or could take it.
func (o *oracle) readyOn(l *lane, side string, share int) bool {
	return slices.ContainsFunc(o.pictures(l), func(p picture) bool {
		return p.share(side) >= share || !l.cutOff && p.fit(side)
	})
}

// shifted notes what a write to the rule means for later ones.
func (o *oracle) shifted(truth, told picture, after forward, call elbsim.Call) {
	l := truth.lane
	for arn := range truth.rule.weights {
		if truth.rule.groupShare(arn) > 0 && told.rule.groupShare(arn) > 0 && after.groupShare(arn) == 0 {
			l.lostAt[arn] = o.now()
		}
	}
	for _, side := range sides {
		share := l.share(after, side)
		if share > 0 {
			l.served[side] = true
		}
		if share == 100 && truth.share(side) < 100 && truth.dead(other(side)) {
			o.papers.lastWeight, l.failedTo = nil, side
		}
		if share <= told.share(side) || !told.rule.live() {
			continue
		}
		why := told.reason(side, share)
		o.tally.add([]string{"", "aborts", "failovers", "weights restored", "raises"}[why])
		if why != abort && o.aborted == side {
			o.aborted = ""
		} else if why == abort && o.papers.mustAbortTo(side) {
			o.aborted = other(side)
		}
		if why == abort && o.blind {
			o.tally.add("aborts with Consul down")
		}
		if l.failedAt = (time.Time{}); why == failover && !o.papers.state.releasing() && !o.unrecorded && !o.overtaken {
			l.failedAt = o.now()
		}
		if l.failedTo != side || share < 100 {
			l.failedTo = ""
		}
		if share == 100 && told.dead(other(side)) {
			o.papers.lastWeight, l.failedTo = nil, side
		}
	}
	for arn := range after.weights {
		l.pinned[arn] = l.pinned[arn] || after.groupShare(arn) > 0
	}
	if l.ours == nil || !told.rule.live() || l.share(after, green) != told.share(green) || !l.edited {
		l.ours = &after
	}
	l.noteRule(call.Error == "")
}

// checkDuties judges a pass that met no fault on a load balancer by what it left undone there.
func (p picture) checkDuties() (found breaches) {
	if p.weightless || !p.rule.live() || p.papers.leaving() {
		return nil
	}
	rule := func(own int) int {
		if slices.ContainsFunc(p.lanes, func(l *lane) bool { return l.cutOff }) {
			return 8
		}
		return own
	}
	for _, side := range sides {
		from := other(side)
		if !p.fit(side) || p.mayHaveLostTargets(side) {
			continue
		}
		// With rollout.auto, a version that was waiting may follow the aborted one at once.
		aborted := p.papers.mustAbortTo(side) && p.papers.freshAbort() && !p.papers.state.releasing()
		if aborted && (p.share(from) > 0 || p.sticky && p.lane.pins(p.rule, from)) {
			found.add(rule(10), "the pass after an abort left %s in the forward action at %d%%, though %s is fit", from, p.share(from), side)
		}
		if p.share(side) > 0 && p.share(from) > 0 && p.dead(from) && !p.papers.state.Rollout.Suspended {
			found.add(rule(4), "%s is dead and keeps %d%%, though %s is fit and has traffic", from, p.share(from), side)
		}
	}
	return found
}

// mayHaveLostTargets reports whether a side is fit only by targets that an interrupted pass may just
// have removed.
func (p picture) mayHaveLostTargets(side string) bool {
	wanted := 0
	for arn, group := range p.groups {
		for target, state := range group {
			if p.lane.side(arn) == side && state == elbsim.Healthy && (p.consul[target].eligible() || !p.feeds(side)) {
				wanted++
			}
		}
	}
	return wanted < p.minHealthy && p.now().Sub(p.interrupted) < echoes
}

// staysFailedOver reports whether one of several load balancers keeps a stored weight moved.
func (o *oracle) staysFailedOver(l *lane) bool {
	return len(o.lanes) > 1 && o.papers.state.Rollout.Stored != nil && l.failedTo != "" && l.share(l.rule(), l.failedTo) == 100
}

// checkRest judges a load balancer once faults have stopped and every side has instances.
func (p picture) checkRest() (found breaches) {
	want := p.papers.weight(p.terms)
	if last := p.papers.lastWeight; last != nil && *last != want {
		found.add(0, "the last command asked for %d%%, and the record has %d%%", *last, want)
	}
	if p.weightless {
		want = 100
	}
	if p.staysFailedOver(p.lane) {
		want = shareOf(p.lane.failedTo, 100)
	}
	if !p.lane.weightless && (!p.rule.live() || p.share(green) != want) {
		found.add(9, "%s: green rests at %d%%, not %d%%", p.lane.name, p.share(green), want)
	}
	seen := map[string]bool{}
	for _, arn := range slices.Sorted(maps.Keys(p.groups)) {
		side := p.lane.side(arn)
		if seen[side] {
			found.add(9, "%s has two groups", side)
		}
		if seen[side] = true; !p.feeds(side) {
			continue
		}
		if p.lane.sim.API().Group(arn).HealthCheck.Path == pathByHand && p.lane.named[arn] == "" {
			found.add(9, "%s keeps a health check that was edited by hand", label(arn))
		}
		var wanted []string
		for target, l := range p.consul {
			if l.eligible() && l.pool == p.pools[side] {
				wanted = append(wanted, target)
			}
		}
		if slices.Sort(wanted); !slices.Equal(wanted, slices.Sorted(maps.Keys(p.groups[arn]))) {
			found.add(9, "%s rests with %v, not %v", label(arn), p.groups[arn], wanted)
		}
	}
	return found
}
