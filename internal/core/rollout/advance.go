package rollout

import (
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// Observation is what a pass saw.
type Observation struct {
	Now time.Time
	// Balancers is the plan for the State's own Want, which is Want.
	Balancers []plan.Outcome
	Want      plan.Want
	// Doubt says why Consul's answers cannot be relied on, or is empty.
	Doubt string
	// Checks are the route's checks as judged in this pass for the current step, with the evidence
	// so far in Ledger. They are nil until then.
	Checks []judge.Result
	Ledger judge.Ledger
	// Census lists the registered versions, oldest first. Held are those in the sides' groups.
	Census      []catalog.Version
	CensusKnown bool
	Held        catalog.Versions
	// Manual keeps releases from starting by themselves.
	Manual bool
}

func (o Observation) any(test func(plan.Outcome) bool) bool {
	return slices.ContainsFunc(o.Balancers, test)
}

func (o Observation) all(test func(plan.Outcome) bool) bool {
	return len(o.Balancers) > 0 && !o.any(func(b plan.Outcome) bool { return !test(b) })
}

// obstacle returns the gravest thing that a load balancer's plan complains of.
func (o Observation) obstacle() string {
	for _, grave := range []func(plan.Level) bool{plan.Level.Sticks, plan.Level.Passes} {
		for _, b := range o.Balancers {
			for _, n := range b.Notices {
				if grave(n.Level) {
					return b.Label + ": " + n.Message
				}
			}
		}
	}
	return "a load balancer did not take the weight"
}

// Advance makes at most one transition, and reports whether it did. If so, the observation no longer
// fits the State: plan again, and call Advance again.
func (s State) Advance(r route.Route, seen Observation) (State, []event.Event, bool) {
	c := s.change(r, seen.Now)
	moved := c.watchAbort(seen)
	if !moved && !c.Suspended && r.HasBlue() {
		moved = c.inherit(seen) || c.assignVersions(seen) || c.followRetagging(seen) || c.trust(seen)
		switch {
		case moved:
		case c.Release.Active():
			moved = c.release(seen)
		default:
			moved = c.keepFailover(seen) || c.startUnasked(seen)
		}
	}
	c.runClock()
	return c.State, c.events, moved
}

// inherit keeps the live weight of a route that was released under another stack, or under this one
// before its records were deleted. Its green_weight was only where it started.
func (c *change) inherit(seen Observation) bool {
	i := slices.IndexFunc(seen.Balancers, func(o plan.Outcome) bool { return o.Inherited && o.GreenWeight != nil && !o.Reached })
	if i < 0 || c.route.Rollout == nil || c.Epoch > 0 {
		return false
	}
	live := *seen.Balancers[i].GreenWeight
	c.store(&Stored{Percent: live, By: "the weight that the route had when it was taken over"})
	if c.Base = lb.Blue; live > 50 {
		c.Base = lb.Green
	}
	return true
}

// watchAbort ends a rollback once traffic is back, and says so at once if it cannot go back.
func (c *change) watchAbort(seen Observation) bool {
	if c.Stored == nil || !c.Stored.Abort {
		return false
	}
	back := seen.all(func(o plan.Outcome) bool { return o.Reached })
	if back && c.Stored.Stranded {
		c.Stored.Stranded = false
		c.tell(event.Recovered, "canarysync", "%s is fit again, and all traffic is back on it", c.base())
	}
	if back && c.Release != nil && c.Release.Phase == RollingBack {
		c.turn(RolledBack)
		return true
	}
	for _, o := range seen.Balancers {
		if side := o.Of(c.base()); !c.Stored.Stranded && o.Stranded && len(o.Ops) == 0 {
			c.Stored.Stranded = true
			c.tell(event.Stuck, "safety rule 3", "there is no way back on %s, so traffic stays where it is: %s has %s; it takes the traffic as soon as it is fit", o.Label, c.base(), targets(side))
		}
	}
	return false
}

// followRetagging treats green's instances turning up in blue as a promotion.
func (c *change) followRetagging(seen Observation) bool {
	if !seen.all(func(o plan.Outcome) bool { return o.Retagged }) || seen.Want.Stored && !seen.Want.Hold && seen.Want.Percent == 0 {
		return false
	}
	const reason = "green's instances were retagged and are healthy in blue"
	c.store(&Stored{Percent: 0, By: "promotion: " + reason})
	c.distrust(lb.Green)
	c.Emptied = lb.Green
	if c.Release.Active() && c.Release.Phase != Pending {
		c.promote(reason)
		// What was released now lives in blue, so there is no earlier side for an abort to restore.
		c.Release.From, c.Release.To = lb.Green, lb.Blue
	} else {
		c.tell(event.Promoted, "canarysync", "%s, so green goes back to 0%%", reason).GreenWeight = new(0)
	}
	return true
}

// trust makes an untried side an ordinary one once it has been given traffic on purpose.
func (c *change) trust(seen Observation) bool {
	side, want := c.Untried, seen.Want
	if side == "" || want.Hold || side.Share(want.Percent) == 0 || !seen.any(func(o plan.Outcome) bool { return o.Reached }) {
		return false
	}
	c.Untried = ""
	return true
}

// keepFailover makes a stored weight stay where a failover has put it.
func (c *change) keepFailover(seen Observation) bool {
	for _, side := range []lb.Side{lb.Blue, lb.Green} {
		if c.Stored != nil && !c.Stored.Abort && seen.all(func(o plan.Outcome) bool { return o.FailedOver == side }) {
			c.store(&Stored{Percent: side.Share(100), By: "failover from " + string(side.Other())})
			c.Base = side
			return true
		}
	}
	return false
}

// serving returns the side that has the traffic, and whether the other has none and is due none.
// A load balancer that carries no traffic yet goes by the wanted weight.
func (c *change) serving(seen Observation) (side lb.Side, alone bool) {
	for _, side := range []lb.Side{lb.Blue, lb.Green} {
		has := func(o plan.Outcome) bool {
			return o.Of(side) != nil && side.Share(route.Or(o.GreenWeight, seen.Want.Percent)) == 100
		}
		if seen.all(has) {
			return side, !seen.Want.Hold && side.Share(seen.Want.Percent) == 100
		}
	}
	return c.base(), false
}

// startUnasked starts a release when something new has filled the idle side.
func (c *change) startUnasked(seen Observation) bool {
	serving, alone := c.serving(seen)
	if seen.Manual || !c.rollout().Auto || !alone || !seen.all(func(o plan.Outcome) bool { return o.Reached }) {
		return false
	}
	idle := serving.Other()
	known := func(o plan.Outcome) bool { return o.Of(idle) != nil && o.Of(idle).Wanted != nil }
	if !seen.all(known) {
		return false
	}
	if seen.all(func(o plan.Outcome) bool { return o.Of(idle).Instances == 0 }) {
		c.Emptied = idle
	}
	isNew := c.Emptied == idle || c.Epoch == 0 && c.Release == nil && idle == lb.Green
	if c.route.Consul.VersionMeta != "" {
		isNew = c.isNew(*c.Versions.Of(idle))
	}
	if !isNew || !seen.any(func(o plan.Outcome) bool { return *o.Of(idle).Wanted > 0 }) {
		return false
	}
	c.open("rollout.auto", c.now)
	return true
}
