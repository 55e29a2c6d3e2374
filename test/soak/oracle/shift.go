package oracle

import "slices"

// move is a lawful reason for a side to gain traffic, by the name under which it is counted.
type move string

const (
	noMove   move = ""
	abort    move = "aborts"
	failover move = "failovers"
	restore  move = "weights restored"
	raise    move = "raises"
	step     move = "steps"
	stepBack move = "steps back"
)

// shifted judges a write to the rule.
func (b *Balancer) shifted(views [2]view, after Picture, acknowledged bool) {
	o := b.o
	if !o.deleted {
		o.Found = append(o.Found, either(views, func(v view) Breaches { return v.checkRule(after.Rule) })...)
		for _, side := range sides {
			switch share := after.Weight(side); {
			case o.terms.OneSided || !gains(views[1], side, share):
			case gains(views[0], side, share):
				b.judgeGain(views, side, share, after.Rule)
			default:
				o.noteClear(side)
			}
		}
	}
	b.noteShift(views, after, acknowledged)
}

// gains reports whether a share is more than a side had. A rule that goes live gives its serving side nothing new.
func gains(v view, side Side, share int) bool {
	if v.live() {
		return share > v.Weight(side)
	}
	return share > v.ours.Share(v.GroupsOf(side)...) && v.fit(side.Other()) && side != Blue && !v.o.tried[v.o.holds[side]]
}

// checkRule judges what holds whoever asked for the write.
func (v view) checkRule(after Rule) (found Breaches) {
	for _, action := range v.Rule.Actions {
		if !slices.Contains(after.Actions, action) {
			found.add(7, "the rule lost its %s action", action)
		}
	}
	if v.Rule.Live() && !after.Live() {
		found.add(2, "the rule had traffic, and now has none")
	}
	for _, name := range v.names() {
		g := v.Groups[name]
		healthy := g.Targets.healthy()
		// A hand edit may have split a side between a group and its replacement, and one of them gets it all.
		rejoins := v.Rule.Share(name) > 0 && (healthy > 0 || v.healthy(g.Side) == 0) && after.Share(v.GroupsOf(g.Side)...) <= v.Weight(g.Side)
		if after.Share(name) <= v.Rule.Share(name) || rejoins || healthy >= v.o.terms.MinHealthy && v.o.mayHaveInstances(g.Side) {
			continue
		}
		rule := 3
		if !v.Rule.forwardsTo(name) && healthy == 0 {
			rule = 2
		}
		found.add(rule, "%s gained weight with %d healthy targets (no eligible instance: %t)", name, healthy, v.o.deserted(g.Side))
	}
	return found
}

// judgeGain keeps the accounts in which a side may go to a share, by the truth or by what the pass was told.
func (b *Balancer) judgeGain(views [2]view, side Side, share int, after Rule) {
	o := b.o
	if !slices.ContainsFunc(o.accounts, func(a account) bool { return a.goingBack && a.base == side }) || share < 100 {
		o.settleHolder(side)
	}
	o.advance()
	o.noteOutcomes(side)
	// A failover does not wait for a table that cannot say whether a command has come.
	unaware := func(a account) bool { return views[1].dead(side.Other()) && len(views[1].checkFailover(a, side)) == 0 }
	if o.pass.unstored && share == 100 && slices.ContainsFunc(o.pass.unaware, unaware) {
		return
	}
	counted := noMove
	o.narrow(func(a account) (account, Breaches) {
		why, found := views[1].permits(a, side, share)
		if len(found) > 0 {
			why, found = views[0].permits(a, side, share)
		}
		if len(found) > 0 {
			if other, wrong := views[1].asLastWritten().permits(a, side, share); other == failover && len(wrong) == 0 {
				why, found = failover, nil
			}
		}
		if len(found) == 0 && (why == abort || why == failover) && views[1].pins(after, side.Other()) {
			found.add(10, "%s is still in the forward action after an abort or failover, under stickiness", side.Other())
		}
		if len(found) == 0 && counted == noMove {
			counted = why
		}
		return b.after(a, why, side), found
	})
	if counted != noMove {
		o.count(string(counted))
	}
	if counted == abort && o.blind() {
		o.count("aborts with Consul down")
	}
}

// after returns an account as a move leaves it.
func (b *Balancer) after(a account, why move, side Side) account {
	switch why {
	case failover:
		a.fellTo[b.index] = side
	case raise, stepBack, abort:
		a.fellTo[b.index] = ""
	case step:
		a.fellTo[b.index], a.release.raised, a.aborted = "", true, ""
	}
	return a
}

// permits says why an account lets a side go to a share, or why it does not.
func (v view) permits(a account, side Side, share int) (move, Breaches) {
	o := v.o
	if a.goingBack && a.base == side && share == 100 {
		servesByHand := o.handFed[side] && v.Weight(side) > 0
		if o.terms.ByVersion && !o.tried[o.holds[side]] && !servesByHand && v.live() {
			return abort, breach(10, "an abort gave %s all traffic, and its version %s is untried", side, o.holds[side])
		}
		return abort, nil
	}
	if !v.Weighted() && a.goingBack && (o.mayBeReplaced(a.base) || o.deserted(a.base)) && len(v.targetsOf(a.base)) == 0 {
		return noMove, nil // with no way back, the aborted side goes on serving
	}
	if o.suspended {
		return noMove, breach(0, "%s went to %d%% on a suspended route", side, share)
	}
	why, found := v.wished(a, side, share)
	switch {
	case len(found) == 0 || share < 100:
		return why, found
	case a.fellTo[v.index] == side && a.stored != unset && a.release.phase == none && !a.goingBack:
		return restore, nil // a failover has moved the stored weight for good
	case a.fellTo[v.index] == side && (v.lagging() || v.edited() && v.healthy(side.Other()) == 0):
		return failover, nil // it can be repeated where a read may lag, or a hand has gone back to the side that is down
	case !v.mayBeDead(side.Other()):
		return why, found
	}
	return failover, v.checkFailover(a, side)
}

// wished judges a gain that is neither an abort nor a failover.
func (v view) wished(a account, side Side, share int) (move, Breaches) {
	o := v.o
	hasShare := func(r Rule) bool { return r.Live() && share == r.Share(v.GroupsOf(side)...) }
	restores := v.edited() && slices.ContainsFunc(slices.Concat(v.beliefs(), v.unconfirmed), hasShare)
	switch {
	case a.releasing(side):
		return step, v.checkStep(a, side, share)
	case restores && (!a.goingBack || a.base == side || a.fellTo[v.index] == side || a.stranded || o.mayBeReplaced(a.base)):
		return restore, nil
	case a.releasing(side.Other()):
		return stepBack, v.checkStepBack(a, side, share)
	case a.stranded && a.fellTo[v.index] == side.Other() && side.Share(o.asked(a)) == share:
		return restore, nil // an abort with no way back ends a failover as any abort does
	case a.goingBack:
		return noMove, breach(10, "%s went to %d%% after an abort", side, share)
	case o.asked(a) == unset || side.Share(o.asked(a)) != share:
		return noMove, breach(0, "%s went to %d%%, which nobody asked for", side, share)
	case a.fellTo[v.index] == side.Other() && a.stored != unset:
		return noMove, breach(4, "%s got a stored weight back after a failover", side)
	case !v.Weighted() && len(v.targetsOf(side.Other())) == 0:
		return raise, nil // nothing else serves
	case share == 100 && v.dead(side.Other()) && len(v.checkFailover(a, side)) == 0:
		return raise, nil
	}
	return raise, v.checkRaise(a, side, share)
}

// checkRaise judges what any wish must wait for.
func (v view) checkRaise(a account, side Side, share int) Breaches {
	if v.o.blind() {
		return breach(1, "%s went to %d%% while Consul could not be read", side, share)
	}
	if found := v.checkReturn(a, side); len(found) > 0 {
		return found
	}
	if !v.Weighted() && len(v.targetsOf(side)) > 0 {
		return nil // the raise was its first target, and the rest of a cut-over is rule 2
	}
	for _, b := range v.o.balancers {
		ready := func(other view) bool { return other.share(side) >= share || b.reads.rule != nil && other.fit(side) }
		if views := b.views(); b != v.Balancer && b.Weighted() && !slices.ContainsFunc(views[:], ready) {
			return breach(8, "%s was raised to %d%% while %s is not ready for it", side, share, b.Name)
		}
	}
	return nil
}

func (v view) checkReturn(a account, side Side) Breaches {
	if fitFor := v.o.now().Sub(v.unfitAt[side]); a.fellTo[v.index] == side.Other() && fitFor < v.o.terms.Settle {
		return breach(4, "%s got its weight back after a failover, and has been fit for only %s", side, fitFor)
	}
	return nil
}

// checkStep judges a gain by a release's candidate.
func (v view) checkStep(a account, side Side, share int) Breaches {
	o, r := v.o, a.release
	own := o.members(side, func(i instance) bool { return i.listed && i.Status != Maintenance && !i.refused })
	switch unscreened := v.checkScreening(r, side); {
	case share > o.terms.Steps[r.step].Weight && r.swapped:
		return breach(12, "%s went to %d%% on the strength of instances that are gone", side, share)
	case share > o.terms.Steps[r.step].Weight:
		return breach(0, "%s went to %d%%, past a hold or an approval", side, share)
	case r.paused && (v.Weighted() || !r.raised):
		return breach(10, "%s went to %d%% in a paused release", side, share)
	case v.surelyRetreated(side) && r.raised && !r.skipping && !v.lagging() && v.readBack:
		return breach(10, "%s went to %d%%, though its weight had been lowered by hand during the release", side, share)
	case o.alarmSeen() && !r.skipping:
		return breach(0, "%s went to %d%% with the alarm firing", side, share)
	case len(unscreened) > 0:
		return unscreened
	case r.byAuto && !r.raised && o.terms.ByVersion && o.spent[o.holds[side]]:
		return breach(10, "%s was released again, unasked", o.holds[side])
	case !v.Weighted() && len(v.targetsOf(side.Other())) == 0:
		return nil // nothing else serves
	case !v.Weighted():
	case share > v.carries(side):
		return breach(11, "%s went to %d%% on %d targets, against a baseline of %d", side, share, v.healthy(side), v.baseline[side.Other()])
	case 2*v.healthy(side) < len(own) && !o.inTransit(side):
		return breach(11, "%s went to %d%% with %d of its %d instances healthy", side, share, v.healthy(side), len(own))
	case o.terms.ByVersion && v.Weight(side) == 0 && v.holdsAnotherVersion(side):
		return breach(2, "%s got its first traffic with targets of an earlier version", side)
	}
	return v.checkRaise(a, side, share)
}

// holdsAnotherVersion reports whether each of a side's groups does. It has two while one replaces the other.
func (v view) holdsAnotherVersion(side Side) bool {
	return !slices.ContainsFunc(v.GroupsOf(side), func(name string) bool {
		for address, health := range v.Groups[name].Targets {
			if i, known := v.o.instances[address]; known && health == Healthy && i.Pool != v.o.holds[side] {
				return false
			}
		}
		return v.Groups[name].Targets.healthy() > 0
	})
}

// checkStepBack judges a gain by the old side in a release that goes on. It may take all traffic only
// from a release that has yet to begin, or to begin again.
func (v view) checkStepBack(a account, side Side, share int) Breaches {
	switch r := a.release; {
	case share == 100 && r.raised && !r.paused && !v.edited():
		return breach(0, "%s took all traffic back, and the release goes on", side)
	case 100-share > v.o.terms.Steps[r.step].Weight:
		return breach(0, "%s went to %d%%, which is no step", side, share)
	}
	return v.checkReturn(a, side)
}

// checkFailover is the table of rule 4, for a side whose opposite is dead.
func (v view) checkFailover(a account, side Side) Breaches {
	from, o := side.Other(), v.o
	down, carries := v.healthy(from) == 0 || !v.live(), v.carries(side) >= 100
	idle := v.share(side) == 0 && (!v.Weighted() || v.ours.Share(v.GroupsOf(side)...) == 0)
	if !v.Weighted() && idle && a.aborted != side {
		carries = true
	}
	untried := !o.tried[o.holds[side]] && !o.handFed[side]
	switch {
	case idle && !o.asksFor(a, side) && (untried || a.aborted == side || a.releasing(side) && !a.release.raised):
		return breach(4, "%s took over from 0%%, and is untried or aborted", side)
	case down, !idle && a.base == side:
		return nil
	case idle:
		return breach(4, "%s took over from 0%% while %s has healthy targets", side, from)
	case a.release.to == side && a.release.phase == none:
		return nil // it has just been promoted, and so is the serving side
	case !carries || a.aborted == side:
		return breach(4, "%s took over from healthy targets, and is aborted or cannot carry the traffic", side)
	case a.releasing(side) && !v.departed(from):
		return breach(4, "the candidate %s took over from healthy targets that have not left Consul", side)
	}
	return nil
}

// noteShift keeps what a write to the rule means for later ones.
func (b *Balancer) noteShift(views [2]view, after Picture, acknowledged bool) {
	o, truth, told := b.o, views[0], views[1]
	for name := range after.Groups {
		// Traffic that a hand gave, and a pass without its table took back, leaves no trace for the next one.
		traceless := o.pass.unstored && b.ours.Share(name) == 0
		if truth.Rule.Share(name) > 0 && told.Rule.Share(name) > 0 && after.Rule.Share(name) == 0 && !traceless {
			b.lostAt[name] = o.now()
		}
		b.pinned[name] = b.pinned[name] || after.Rule.Share(name) > 0
	}
	for _, side := range sides {
		share := after.Weight(side)
		if share > told.Weight(side) || share > 0 && (!b.edited() || share < told.Weight(side)) {
			o.noteTraffic(side, view{b, after}.targetsOf(side))
		}
		if share < told.Weight(side) && share < b.given(side) {
			b.noteLoss(told, side, share)
		}
	}
	// A write that only keeps somebody's weights does not make them the route's.
	if !b.edited() || !told.live() || after.Weight(Green) != told.Weight(Green) {
		b.ours, b.unconfirmed, b.adopted = after.Rule, append(b.unconfirmed, b.beliefs()...), nil
	}
	b.last, b.lastSeen, b.shiftedAt, b.readBack, b.readBackStored = after, after.Rule, o.now(), false, false
	b.written, b.reads.shifted, b.reads.acknowledged = after.Rule, true, acknowledged
	if b.noteRule(acknowledged && b.ours.equal(after.Rule)); acknowledged {
		b.reads.rule, b.known = &after.Rule, append(b.known, knownWrite{at: o.now()})
	} else {
		b.landedAt = o.now()
	}
}

// noteLoss starts again the holds that a side has fallen below.
func (b *Balancer) noteLoss(told view, side Side, share int) {
	o := b.o
	for i, s := range o.terms.Steps {
		if share < s.Weight {
			delete(o.held, stepOf{side, i})
		}
	}
	if share > 0 {
		return
	}
	if b.ours.Share(told.GroupsOf(side)...) > 0 && !b.edited() {
		o.pass.withdrew, o.spent[o.holds[side]] = side, true
	}
	if told.dead(side) {
		b.unfitAt[side] = o.now()
	}
}
