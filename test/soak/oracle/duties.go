package oracle

import (
	"slices"
)

// checkDuties judges a pass that ran to its end by what it left undone.
func (o *Oracle) checkDuties() {
	o.checkAlarm()
	reached := true
	for _, b := range o.balancers {
		if b.reads.troubled || len(b.reads.groups) == 0 || b.Weighted() && b.reads.rule == nil {
			reached = false
			continue
		}
		views := b.views()
		if !views[0].live() || !views[1].live() {
			continue
		}
		b.noteFindings(views)
		o.narrow(func(a account) (account, Breaches) { return a, b.blame(b.checkAbort(views, a)) })
		if b.lagging() && b.edited() {
			continue
		}
		o.narrow(func(a account) (account, Breaches) {
			if len(views[1].asLastWritten().checkHandOver(a)) == 0 {
				return a, nil
			}
			return a, b.blame(either(views, func(v view) Breaches { return v.checkHandOver(a) }))
		})
		if !b.reads.flawed && o.pass.began.Sub(b.wroteAt) > staleWindow {
			o.Found = append(o.Found, either(views, view.checkTargets)...)
			o.pass.down = o.pass.down || len(either(views, view.checkServing)) > 0
		}
	}
	o.freshAbort = o.freshAbort && !reached
}

// blame makes a duty that was left undone a breach of rule 8, where another load balancer was in trouble.
func (b *Balancer) blame(found Breaches) Breaches {
	if len(found) > 0 && slices.ContainsFunc(b.o.balancers, func(other *Balancer) bool { return other.reads.troubled }) {
		found[0].Rule = 8
	}
	return found
}

// checkAlarm strikes out the accounts whose release has traffic and has outlived a firing alarm.
func (o *Oracle) checkAlarm() {
	o.narrow(func(a account) (account, Breaches) {
		r := a.release
		// Targets that a cut-over has taken out again before their first health check have had no traffic.
		hasTraffic := r.raised && slices.ContainsFunc(o.balancers, func(b *Balancer) bool { return b.Weighted() || (view{b, b.last}).healthy(r.to) > 0 })
		if r.phase == running && hasTraffic && !r.skipping && o.alarmSeen() && !o.suspended {
			return a, breach(10, "the release goes on with its alarm firing")
		}
		return a, nil
	})
}

// noteFindings keeps what a pass that could read the load balancer must have noticed.
func (b *Balancer) noteFindings(views [2]view) {
	o := b.o
	unasked := func(a account) bool {
		return a.release.phase == running || a.fellTo[b.index] != "" || o.asked(a) != views[1].Weight(Green)
	}
	if !slices.ContainsFunc(o.accounts, unasked) {
		b.ours, b.adopted = views[1].Rule, nil
	}
	views[1].noteDue()
	for _, side := range sides {
		if !views[0].couldServe(side) && !views[1].couldServe(side) {
			b.unfitAt[side] = o.pass.began
		}
		b.served = b.served || views[1].share(side) > 0 && views[1].healthy(side) > 0
		if views[1].share(side) > 0 && (!b.Weighted() || !b.edited()) {
			o.noteTraffic(side, views[1].targetsOf(side))
		}
		lowered := b.readBack && views[0].surelyRetreated(side) && views[1].surelyRetreated(side) && !b.lagging() && !o.suspended
		o.narrow(func(a account) (account, Breaches) {
			if a.releasing(side) {
				a.release.paused = a.release.paused || lowered && a.release.raised && !a.release.skipping
			}
			return a, nil
		})
		if lowered && slices.ContainsFunc(o.accounts, func(a account) bool { return a.releasing(side) && a.release.raised }) {
			o.count("releases paused by hand")
			b.ours, b.adopted = views[0].Rule, nil
		} else if views[1].mayPause(side) {
			b.adopted = append(b.adopted, views[1].Rule)
		}
	}
}

// noteMayHaveStored keeps the weights that a pass which was cut off, or had a read fail, may have stored as the route's own.
func (v view) noteMayHaveStored() {
	if v.noteDue(); slices.ContainsFunc(sides, v.mayPause) {
		v.adopted = append(v.adopted, v.Rule)
	}
}

// noteDue keeps weights that the route may have taken for its own, since it would have written them.
func (v view) noteDue() {
	if slices.ContainsFunc(v.o.accounts, v.isDue) && !slices.ContainsFunc(v.beliefs(), v.Rule.equal) {
		v.adopted = append(v.adopted, v.Rule)
	}
}

// mayPause reports whether a release may have paused at the weights that the route sees, for the first time.
func (v view) mayPause(side Side) bool {
	releasing := func(a account) bool { return a.releasing(side) }
	return v.retreated(side) && slices.ContainsFunc(v.o.accounts, releasing) && !slices.ContainsFunc(v.beliefs(), v.Rule.equal)
}

// isDue reports whether an account could have led the route to write the weights that it sees.
func (v view) isDue(a account) bool {
	switch fellTo := a.fellTo[v.index]; {
	case fellTo != "":
		return v.Weight(fellTo) == 100
	case a.release.phase == running:
		return v.Weight(a.release.to) == v.o.terms.Steps[a.release.step].Weight
	}
	return v.Weight(Green) == v.o.asked(a)
}

// checkAbort requires that an abort has taken effect, wherever the side to go back to is fit. Soon after
// a write of the route's own, a new abort is written whatever the rule was read as.
func (b *Balancer) checkAbort(views [2]view, a account) Breaches {
	o, back := b.o, a.base
	if !a.goingBack || o.mayBeReplaced(back) {
		return nil
	}
	if !b.Weighted() {
		if o.suspended && !o.freshAbort {
			return nil
		}
		return either(views, func(v view) Breaches {
			nothingToUndo := o.suspended && len(v.targetsOf(back.Other())) == 0
			if unfit := v.working(back)+len(v.coming(back, v.names()[0])) < o.terms.MinHealthy; nothingToUndo || unfit {
				return nil
			}
			if missing := v.missing(back, v.names()[0]); len(missing) > 0 && !o.blind() && !b.reads.flawed && o.pass.began.Sub(b.wroteAt) > staleWindow {
				return breach(10, "the pass after an abort did not register %v", missing)
			}
			return nil
		})
	}
	undone := func(v view) bool { return v.Weight(back) < 100 || v.pins(v.Rule, back.Other()) }
	mayBeOut := views[0].Weight(back) == 0 && views[0].mayHaveLeftAction(back)
	certainlyFit := func(v view) bool { return v.surelyWorking(back) >= o.terms.MinHealthy && !mayBeOut }
	undoneByHand := b.lagging() && b.edited() && b.ours.Share(views[0].GroupsOf(back)...) == 100
	due := o.freshAbort && !undoneByHand && (undone(views[1]) || b.lagging() && !b.edited()) || undone(views[1]) && !b.lagging() && !o.suspended
	if certainlyFit(views[0]) && certainlyFit(views[1]) && undone(views[0]) && due {
		return breach(10, "the pass after an abort left %s in the forward action at %d%%, though %s is fit", back.Other(), views[0].Weight(back.Other()), back)
	}
	return nil
}

// hasGoneBack reports whether an account's abort has taken effect everywhere.
func (o *Oracle) hasGoneBack(a account) bool {
	return a.goingBack && len(o.checkOutcome(outcome{rolledBack, a.base.Other()})) == 0
}

// mayHaveLeftAction reports whether a recent write may have ended the health checks of a side, because it
// is sticky or was empty.
func (v view) mayHaveLeftAction(side Side) bool {
	tookOut := slices.ContainsFunc(v.rules, func(r pastRule) bool {
		return r.ours && v.isRecent(r.since) && !slices.ContainsFunc(v.GroupsOf(side), r.forwardsTo)
	})
	return tookOut || v.o.terms.Sticky && v.isRecent(v.attemptedAt)
}

// checkHandOver requires a failover where rule 4 leaves no doubt: between two sides with traffic.
func (v view) checkHandOver(a account) Breaches {
	for _, side := range sides {
		from := side.Other()
		tooEarlyToTell := v.lagging() && v.unchecked(from) || v.mayLagItsTargets(from)
		down := v.healthy(from) == 0 && !tooEarlyToTell
		due := down || v.o.deserted(from) && a.base == side && a.release.to != from
		inDoubt := !down && v.isRecent(v.attemptedAt)
		if due && !inDoubt && v.Weight(side) > 0 && v.Weight(from) > 0 && v.surelyWorking(side) >= v.o.terms.MinHealthy && !v.o.suspended && !v.o.retagging {
			return breach(4, "%s is dead and keeps %d%%, though %s is fit and has traffic", from, v.Weight(from), side)
		}
	}
	return nil
}

// mayLagItsTargets reports whether the route may take what it reads of a side for older than its own last change there:
// a hand has emptied the side since, or a stale read still shows a target that the route has removed.
func (v view) mayLagItsTargets(side Side) bool {
	emptied := len(v.targetsOf(side)) == 0 && v.isRecent(v.wroteAt) && v.editedAt.After(v.wroteAt)
	for address, at := range v.removedAt {
		if v.reads.flawed && v.isRecent(at) && v.o.sideOf(address) == side {
			return true
		}
	}
	return emptied
}

// missing lists a side's eligible instances that a group lacks, and could have.
func (v view) missing(side Side, name string) []string {
	return slices.DeleteFunc(v.coming(side, name), func(address string) bool { return v.Groups[name].Targets[address] != "" })
}

// checkTargets requires a group with traffic to follow Consul, in a pass with no fault and no recent write.
func (v view) checkTargets() (found Breaches) {
	o := v.o
	for _, name := range v.names() {
		side := v.Groups[name].Side
		if o.terms.OneSided {
			side = Green
		}
		steady := v.Weighted() && v.Rule.Share(name) > 0 && v.surelyGave(name) && len(v.GroupsOf(side)) == 1 || !v.Weighted() && o.terms.OneSided
		if !steady || !o.feeds(side) || o.suspended || o.retagging || o.contested[side] || o.mayRescreen(side) {
			continue
		}
		if missing := v.missing(side, name); len(missing) > 0 && !o.blind() && v.Groups[name].Targets.healthy() > 0 {
			found.add(9, "%v are eligible, and were not registered in %s", missing, name)
		}
		found = append(found, v.checkLeavers(name, side)...)
	}
	return found
}

// checkLeavers requires a target that left on purpose to go, once nothing holds it in.
func (v view) checkLeavers(name string, side Side) Breaches {
	o, targets := v.o, v.Groups[name].Targets
	spare := v.working(side) >= o.terms.MinHealthy
	for _, address := range targets.without(nil) {
		switch i, known := o.instances[address]; {
		case o.certain(address) && i.Status == Maintenance && spare && (!o.blind() || v.workingInSight(name, side) >= o.terms.MinHealthy):
			return breach(ruleIf(o.blind(), 1, 2), "%s is in maintenance, and stays in %s", address, name)
		case !known || i.listed || o.blind():
		case targets[address] == Unhealthy:
			return breach(5, "%s is gone from Consul and unhealthy, and stays in %s", address, name)
		case spare && v.needed(name, side) == v.working(side) && 2*v.working(side) >= len(o.members(side, instance.eligible)):
			return breach(2, "%s has left Consul, no replacement is on its way, and it stays in %s", address, name)
		}
	}
	return nil
}

// workingInSight counts a group's healthy targets that a readable datacenter calls eligible.
func (v view) workingInSight(name string, side Side) int {
	return len(slices.DeleteFunc(v.o.members(side, instance.eligible), func(address string) bool {
		return v.Groups[name].Targets[address] != Healthy || slices.Contains(v.o.pass.unknown, v.o.instances[address].Datacenter)
	}))
}

func ruleIf(condition bool, then, otherwise int) int {
	if condition {
		return then
	}
	return otherwise
}

// checkServing finds a side with traffic that has no healthy target, and none at its first check.
func (v view) checkServing() Breaches {
	if !v.Weighted() && v.Groups[v.names()[0]].Targets.healthy() > 0 {
		return nil // the requests go to those, whoever registered them
	}
	for _, side := range sides {
		if v.served && v.share(side) > 0 && v.healthy(side) == 0 && !v.unchecked(side) {
			return breach(13, "%s has traffic and no healthy target", side)
		}
	}
	return nil
}
