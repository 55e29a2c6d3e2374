package oracle

import "slices"

// added judges the registration of targets in a group.
func (b *Balancer) added(views [2]view, name string, addresses []string, acknowledged bool) {
	o, side := b.o, views[0].Groups[name].Side
	if o.suspended && !slices.ContainsFunc(o.accounts, func(a account) bool { return a.goingBack }) {
		o.Found.add(0, "%v joined %s on a suspended route", addresses, name)
	}
	for _, address := range addresses {
		if acknowledged {
			b.known = append(b.known, knownWrite{at: o.now(), group: name, address: address, joined: true})
		}
		i := o.instances[address]
		switch remembered := !b.Weighted() && o.blind(); {
		case !i.eligible() && !remembered:
			o.Found.add(0, "%s joined %s, and is not eligible", address, name)
		case !b.Weighted():
		case i.Pool == o.holds[side]:
		case !o.terms.ByVersion:
			o.Found.add(0, "%s joined %s, and is %s", address, name, i.Pool)
		default:
			o.advance()
			o.Found = append(o.Found, either(views, func(v view) Breaches { return v.checkNewVersion(name, i.Pool) })...)
			o.place(i.Pool, side)
		}
	}
	if side = o.sideOf(addresses[0]); b.Weighted() || o.terms.OneSided || o.deleted || side == "" {
		return
	}
	// Without weights, a side gains traffic by its first target.
	mayBeIn := slices.ContainsFunc(views[0].Groups[name].Targets.without(nil), func(address string) bool { return o.instances[address].was == o.holds[side] })
	if !mayBeIn && len(views[0].targetsOf(side)) == 0 && len(views[1].targetsOf(side)) == 0 && (len(views[0].targetsOf(side.Other())) > 0 || side == Green) {
		b.judgeGain(views, side, 100, Rule{})
	}
	o.noteTraffic(side, nil)
}

// place notes that a version has taken a side. A route that has been asked for 100% before it has any
// version may take green for the serving side.
func (o *Oracle) place(version string, side Side) {
	if len(o.holds) == 0 && o.askedForGreen {
		for _, a := range o.accounts {
			o.accounts = append(slices.Clip(o.accounts), a.servedFromGreen())
		}
		for _, a := range o.pass.opening {
			o.pass.opening = append(slices.Clip(o.pass.opening), a.servedFromGreen())
		}
	}
	if side == Blue && (len(o.holds) == 0 || o.holds[Blue] == "" && version == o.first) {
		o.tried[version], o.presumed = true, version // the first version in blue is the serving one, whether or not it gets traffic
	}
	if o.tried[o.holds[side]] {
		o.displaced[side] = o.holds[side]
	}
	o.holds[side], o.contested[side], o.handFed[side] = version, false, false
	delete(o.reinstated, side)
	o.forgetHolds(side)
	o.rewrite(func(a account) account {
		if a.aborted == side {
			a.aborted = ""
		}
		return a
	})
}

func (a account) servedFromGreen() account {
	if a.goingBack {
		return a.goBack(Green)
	}
	a.base = Green
	return a
}

// checkNewVersion judges a version's first target on a side.
func (v view) checkNewVersion(name, version string) Breaches {
	o, side := v.o, v.Groups[name].Side
	meantToServe := func(a account) bool {
		return o.asksFor(a, side) && (!a.goingBack || o.tried[version]) || a.fellTo[v.index] == side || a.releasing(side) && v.edited() && v.Rule.Share(name) > 0
	}
	switch {
	case version == o.holds[side.Other()]:
		return breach(0, "%s joined %s, and is on the other side too", version, name)
	case o.holds[side] == "" || v.Groups[name].Targets.healthy() == 0:
		return nil
	case v.guarded(name) && !slices.ContainsFunc(o.accounts, meantToServe):
		return breach(2, "the untried %s joined %s, which has or just had traffic", version, name)
	}
	return nil
}

// removed judges the deregistration of targets from a group.
func (b *Balancer) removed(views [2]view, name string, gone []string, acknowledged bool) {
	o := b.o
	for _, address := range gone {
		b.removedAt[address] = o.now()
	}
	if acknowledged {
		for _, address := range gone {
			b.known = append(b.known, knownWrite{at: o.now(), group: name, address: address})
		}
		defer func() {
			for _, address := range gone {
				delete(b.reads.groups[name], address)
			}
		}()
	}
	if o.deleted {
		return
	}
	side := views[0].Groups[name].Side
	if !b.Weighted() {
		side = b.cutOver(views, gone)
	}
	o.Found = append(o.Found, either(views, func(v view) Breaches { return v.checkRemoval(name, side, gone) })...)
}

// cutOver judges a removal without weights as a gain by the side that stays, and returns that side.
func (b *Balancer) cutOver(views [2]view, gone []string) Side {
	o := b.o
	if o.terms.OneSided {
		return Green
	}
	for _, address := range gone {
		if side := o.sideOf(address); side != "" && (o.instances[address].eligible() || o.blind() && !o.certain(address)) {
			b.judgeGain(views, side.Other(), 100, Rule{})
			return side.Other()
		}
	}
	// Which side the route is heading for is not known, so the removal is judged by the one that needs fewer.
	for _, side := range sides {
		if len(either(views, func(v view) Breaches { return v.checkRemoval(v.names()[0], side, gone) })) == 0 {
			return side
		}
	}
	return Blue
}

// certain reports whether a readable datacenter calls an instance critical or in maintenance.
func (o *Oracle) certain(address string) bool {
	i := o.instances[address]
	return i.listed && !i.eligible() && !slices.Contains(o.pass.unknown, i.Datacenter)
}

// checkRemoval judges a removal from a group that is to hold a side's instances.
func (v view) checkRemoval(name string, side Side, gone []string) (found Breaches) {
	o, targets := v.o, v.Groups[name].Targets
	lost, early := 0, 0
	for _, address := range gone {
		i, own := o.instances[address], o.sideOf(address) == side
		switch {
		case o.blind() && !o.certain(address) && (v.Weighted() || own):
			return breach(1, "%s left %s while Consul could not be read", address, name)
		case own && o.reinstated[side] != "":
			// The abort may have undone no promotion, and the side still be the later version's.
		case o.contested[side] && targets[address] == Unhealthy && targets.healthy() > 0:
			// It gets no request, and its side may be another version's by now.
		case own && i.eligible() && !v.mayBeHandedOn(name, side):
			found.add(2, "%s left %s, and is eligible", address, name)
		case targets[address] != Healthy:
		case i.listed && i.Status == Maintenance:
			lost++
		default:
			lost, early = lost+1, early+1
		}
	}
	left := targets.healthy() - lost
	if lost == 0 {
		return found
	}
	if o.terms.Sticky && v.pinned[name] && v.Rule.forwardsTo(name) && left == 0 {
		found.add(10, "%s was emptied while sticky cookies can still reach it", name)
	}
	if !v.guarded(name) {
		return found
	}
	if left < o.terms.MinHealthy {
		found.add(5, "%s has or just had traffic, and is left with %d healthy targets", name, left)
	}
	if needed := v.needed(name, side); early > 0 && !v.mayBeHandedOn(name, side) && !o.inTransit(side) && !v.awaitsFirstTraffic(name, side) && targets.healthy()-early < needed {
		found.add(2, "%v left %s with %d healthy targets, and %d instances are healthy or on their way", gone, name, left, needed)
	}
	return append(found, v.checkPanic(name, side, gone)...)
}

// mayBeHandedOn reports whether an idle group may be making room for a version that is waiting, or for the
// one that an abort gives its side back.
func (v view) mayBeHandedOn(name string, side Side) bool {
	restored := v.o.displaced[side] != "" && slices.ContainsFunc(v.o.accounts, func(a account) bool { return a.undoesNext })
	return v.Weighted() && (v.o.contested[side] || restored) && v.Rule.Share(name) == 0
}

// awaitsFirstTraffic reports whether an idle group has enough new targets for those of its last occupant to go.
func (v view) awaitsFirstTraffic(name string, side Side) bool {
	wanted := func(a account) bool {
		return a.release.phase != none || v.o.asksFor(a, side) || a.fellTo[v.index] == side
	}
	return v.Weighted() && v.Rule.Share(name) == 0 && v.working(side) >= v.o.terms.MinHealthy &&
		(v.o.pass.overtaken || slices.ContainsFunc(v.o.accounts, wanted))
}

// needed counts the instances that rule 2 keeps healthy targets in for.
func (v view) needed(name string, side Side) int {
	healthy, failing := 0, 0
	for _, address := range v.o.members(side, instance.eligible) {
		switch v.Groups[name].Targets[address] {
		case Healthy:
			healthy++
		case Unhealthy:
			failing++
		}
	}
	if v.Weighted() && 2*failing > len(v.o.members(side, instance.isListed)) {
		healthy += failing
	}
	return healthy + len(v.coming(side, name))
}

// panicking reports whether more than half of a side's targets have turned critical.
func (v view) panicking(name string, side Side) bool {
	critical := 0
	for address := range v.Groups[name].Targets {
		if i := v.o.instances[address]; i.listed && i.Status == Critical && v.o.sideOf(address) == side {
			critical++
		}
	}
	return 2*critical > len(v.Groups[name].Targets)
}

// checkPanic is rule 6.
func (v view) checkPanic(name string, side Side, gone []string) Breaches {
	doubted := v.panicking(name, side) && !v.mayBeHandedOn(name, side)
	for _, address := range gone {
		i := v.o.instances[address]
		if i.listed && i.Status == Critical && v.o.sideOf(address) == side && v.Groups[name].Targets[address] == Healthy && doubted {
			return breach(6, "%s left %s while most of its targets are critical in Consul", address, name)
		}
	}
	return nil
}
