package oracle

import "slices"

// SetStopped notes whether an instance's app is down.
func (o *Oracle) SetStopped(address string, stopped bool) {
	if i, known := o.instances[address]; known {
		i.stopped = stopped
		o.instances[address] = i
	}
}

// SetBroken notes that a new instance fails every probe, or that it has been mended.
func (o *Oracle) SetBroken(address string, broken bool) {
	i := o.instances[address]
	i.broken = broken
	o.instances[address] = i
}

// mayFailProbe reports whether a side has an instance or a target that fails the route's http check.
func (v view) mayFailProbe(side Side) bool {
	fails := func(address string) bool { return v.o.instances[address].stopped || v.o.instances[address].broken }
	return v.o.terms.Probes && slices.ContainsFunc(slices.Concat(v.targetsOf(side).without(nil), v.o.members(side, instance.isListed)), fails)
}

// checkScreening judges a release's first traffic, for a side that has had none from anybody else.
func (v view) checkScreening(r release, side Side) Breaches {
	o := v.o
	inUse := func(b *Balancer) bool { return b.given(side) > 0 || b.lagging() && b.edited() }
	if !o.terms.Probes || r.raised || r.skipping || o.handFed[side] || v.share(side) > 0 || slices.ContainsFunc(o.balancers, inUse) {
		return nil
	}
	for _, address := range o.members(side, func(i instance) bool { return i.broken && i.eligible() && !i.refused }) {
		if !v.Weighted() || v.targetsOf(side)[address] == Healthy {
			return breach(3, "%s got its first traffic, and %s has never passed a probe", side, Short(address))
		}
	}
	return nil
}

// mayRescreen reports whether a release may be going back to 0% for a side's swapped instances, which wait until then.
func (o *Oracle) mayRescreen(side Side) bool {
	return slices.ContainsFunc(o.accounts, func(a account) bool {
		return a.releasing(side) && a.release.swapped && !a.release.raised && (o.terms.Probes || o.terms.Steps[0].Weight == 0)
	})
}
