package oracle

import "slices"

// AtRest lists what is wrong with a route that has been left alone, with no fault and with working
// instances on every side.
func (o *Oracle) AtRest() (found Breaches) {
	for _, a := range o.accounts {
		wrong := o.checkRest(a)
		if len(wrong) == 0 {
			return nil
		}
		if found == nil || a.release.phase == none && len(wrong) <= len(found) {
			found = wrong
		}
	}
	return found
}

func (o *Oracle) checkRest(a account) (found Breaches) {
	if a.release.phase != none {
		found.add(9, "a release has not ended")
	}
	for _, b := range o.balancers {
		v := view{b, b.Look()}
		found = slices.Concat(found, v.checkRestingWeight(a), v.checkRestingTargets(), v.checkPreview(a))
	}
	return found
}

// MayNotConverge reports whether the route may rest failed over on one load balancer, or with no way back.
func (o *Oracle) MayNotConverge() bool {
	return slices.ContainsFunc(o.accounts, func(a account) bool {
		return len(o.balancers) > 1 && a.stored != unset && a.fellTo != [2]Side{} || o.mayHaveNoWayBack(a)
	})
}

func (v view) checkRestingWeight(a account) Breaches {
	want := v.o.asked(a)
	if side := a.fellTo[v.index]; side != "" && a.stored != unset && !a.goingBack {
		want = side.Share(100)
	}
	noWayBack := a.goingBack && v.o.mayBeReplaced(a.base)
	if !v.live() || v.share(Green) != want && want != unset && !noWayBack {
		return breach(9, "%s: green rests at %d%%, not %d%%", v.Name, v.share(Green), want)
	}
	return nil
}

func (v view) checkRestingTargets() (found Breaches) {
	for _, name := range v.names() {
		side := v.Groups[name].Side
		if !v.Weighted() {
			if side = Blue; v.share(Green) > 0 {
				side = Green
			}
		} else if len(v.GroupsOf(side)) > 1 {
			found.add(9, "%s has two groups", side)
		}
		want, got := v.o.members(side, instance.eligible), v.Groups[name].Targets.without(nil)
		if v.o.feeds(side) && !slices.Equal(want, got) {
			found.add(9, "%s rests with %v, not %v", name, got, want)
		}
	}
	return found
}

// checkPreview requires the preview to reach green, or with a rollout the idle side.
func (v view) checkPreview(a account) Breaches {
	if !v.o.terms.Preview || a.fellTo[v.index] != "" || v.Balancer.Simulator.(*AWS).Type != ALB {
		return nil
	}
	side := v.Groups[v.Preview].Side
	if releases := len(v.o.terms.Steps) > 0; side == "" || !releases && side != Green || releases && v.Weight(side) == 100 {
		return breach(9, "%s: the preview rests on %q", v.Name, v.Preview)
	}
	return nil
}

// CheckTraffic sends requests to a route at rest. All must be answered, by the sides as the weights have it.
func (o *Oracle) CheckTraffic() {
	for _, b := range o.balancers {
		v, greens := view{b, b.Look()}, 0
		for range requests {
			address := b.Request()
			if address == "" {
				o.Found.add(13, "a request to %s fails, and the route has converged", b.Name)
				return
			}
			if o.sideOf(address) == Green {
				greens++
			}
		}
		// The turn may start anywhere, which makes for one request more or less.
		if off := 100*greens - requests*v.share(Green); off < -100 || off > 100 {
			o.Found.add(13, "green answers %d of %d requests to %s, at a weight of %d%%", greens, requests, b.Name, v.share(Green))
		}
	}
}
