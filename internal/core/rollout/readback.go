package rollout

import (
	"fmt"
	"slices"

	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
)

// LiveWeight is green's weight on a load balancer. Where the sides share their targets, as behind one
// gateway, only the record can say whose they are.
func (s State) LiveWeight(b *observe.Balancer) *int {
	if given := s.Balancers[b.Key].Weight; given != nil && b.At(*given) {
		return given
	}
	return b.Weight
}

// givenShare is the share that we last gave a side on a load balancer.
func (m *machine) givenShare(b *observe.Balancer, side lb.Side) int {
	if given := m.Balancers[b.Key].Weight; given != nil {
		return side.Share(*given)
	}
	return 0
}

// carries reports whether a side has traffic, or had when we last left the load balancer.
func (m *machine) carries(b *observe.Balancer, side lb.Side) bool {
	return b.Side(side).Sent || !b.Unrouted() && m.givenShare(b, side) > 0
}

// update changes what has been decided for a load balancer.
func (m *machine) update(b *observe.Balancer, edit func(*Balancer)) {
	decided := m.Balancers[b.Key]
	edit(&decided)
	if m.Balancers == nil {
		m.Balancers = map[string]Balancer{}
	}
	m.Balancers[b.Key] = decided
}

// meetBalancers starts a record of each load balancer that is read for the first time, and drops those
// of the ones that have left the route.
func (m *machine) meetBalancers() {
	for key := range m.Balancers {
		if !m.facts.Any(func(b *observe.Balancer) bool { return b.Key == key }) {
			delete(m.Balancers, key)
		}
	}
	for _, b := range m.facts.Balancers {
		if _, met := m.Balancers[b.Key]; met || b.View == nil {
			continue
		}
		m.update(b, func(d *Balancer) { d.Weight = m.settledWeight(b) })
		m.inherit(b)
	}
}

// settledWeight is the live weight, unless that is half-way through a cut-over.
func (m *machine) settledWeight(b *observe.Balancer) *int {
	if b.Weighted() {
		return b.Weight
	}
	wanted := lb.Majority(m.wanted().Percent)
	for _, side := range []lb.Side{wanted, wanted.Other()} {
		if b.At(side.Share(100)) {
			return new(side.Share(100))
		}
	}
	return nil
}

// inherit keeps the live weight of a route that was released under another stack, or under this one
// before its records were deleted. Its green_weight was only where it started.
func (m *machine) inherit(b *observe.Balancer) {
	live := m.Balancers[b.Key].Weight
	marked := slices.ContainsFunc(b.Groups, func(g *observe.Group) bool { return g.Exists() && g.Owner.Route == m.facts.Owner.Route })
	if !marked || live == nil || m.route.Rollout == nil || m.Stored != nil || b.At(m.wanted().Percent) {
		return
	}
	m.store(&Stored{Percent: *live, By: "the weight that the route had when it was taken over", Cause: ByCommand})
	if lb.Majority(*live) == lb.Green {
		m.serve(lb.Green, Previous)
	}
}

// readBack compares a load balancer's weight with the one that we gave it. A weight counts as set only
// here (rule 3), and nothing is concluded from one that is unconfirmed (rule 9).
func (m *machine) readBack(b *observe.Balancer) {
	if b.View == nil || !b.Confirmed {
		return
	}
	if m.showsRaiseAtLast(b) {
		m.goOn(b)
	}
	given, due := m.Balancers[b.Key].Weight, m.percentOn(b)
	switch {
	case b.At(due):
		m.accept(b, due, m.wanted().By)
	case b.Weighted() && b.Weight != nil && (b.Ours || given == nil):
		m.accept(b, *b.Weight, "canarysync")
	case given == nil:
	case m.raiseIsMissing(b):
		m.pauseForRaise(b)
	case b.At(*given):
		m.accept(b, *given, "canarysync")
	case m.showsEarlierAbort(b):
		m.accept(b, m.Serving().Share(100), "abort")
	case m.Suspended:
	case m.movedBack(b):
		m.pauseForEdit(b)
	case !b.Weighted():
	case b.Weight == nil:
		m.update(b, func(d *Balancer) { d.Drift = "the rule was missing or sent no traffic" })
	default:
		m.update(b, func(d *Balancer) {
			d.Drift = fmt.Sprintf("green's weight had been changed to %d%% outside canarysync", *b.Weight)
		})
	}
}

// showsEarlierAbort reports whether a load balancer is as an abort that has since been superseded would leave
// it. A pass may have written that without being able to store it.
func (m *machine) showsEarlierAbort(b *observe.Balancer) bool {
	return m.Abort == nil && m.Role(m.Serving().Other()) == Aborted && b.At(m.Serving().Share(100))
}

// accept records a weight as set, and says how it came to be.
func (m *machine) accept(b *observe.Balancer, percent int, by string) {
	before := m.Balancers[b.Key]
	m.update(b, func(d *Balancer) { d.Weight, d.Drift = &percent, "" })
	switch failover := before.Failover; {
	case failover != nil && !failover.Landed && failover.To.Share(percent) == 100:
		m.landFailover(b)
	case before.Drift != "" && before.Weight != nil && *before.Weight != percent:
		m.tellOn(b, event.Repair, "drift", "%s; green is now at %d%%", before.Drift, percent)
	case before.Drift != "":
		m.tellOn(b, event.Repair, "drift", "%s; green is back at %d%%", before.Drift, percent)
	case before.Weight == nil && m.route.HasBlue():
		m.tellOn(b, event.Weight, by, "the route went live with green at %d%%", percent)
	case before.Weight == nil:
		m.tellOn(b, event.Weight, by, "the route went live")
	case *before.Weight != percent:
		named := lb.Green
		if m.Release.Begun() && m.Release.Version != "" {
			named = m.Release.To // a release's share is the new version's
		}
		m.tellOn(b, event.Weight, by, "%s went from %d%% to %d%%", m.Name(named), named.Share(*before.Weight), named.Share(percent))
	}
	m.followWeight(before.Weight, percent)
}

// followWeight changes the sides' roles, as a weight gives traffic to the one that is not serving, or takes it away.
func (m *machine) followWeight(before *int, now int) {
	other := m.Serving().Other()
	if m.Release.Begun() || m.Abort != nil || m.facts.Consul.Promoting {
		return
	}
	switch role, had := m.Role(other), before != nil && other.Share(*before) > 0; {
	case m.Sides.Of(m.Serving()).Rejected && other.Share(now) == 100:
		m.serve(other, Aborted)
	case role == Aborted && other.Share(now) > 0 && m.wanted().gives(other):
		m.Sides.Of(other).Role = Candidate
	case role == Candidate && had && other.Share(now) == 0 && m.WasAborted(m.Sides.Of(other).Version):
		m.Sides.Of(other).Role = Aborted
	case role == Candidate && had && other.Share(now) == 0:
		m.Sides.Of(other).Role = Previous
		if version := m.Sides.Of(other).Version; m.isNew(version) {
			m.retire(version, Previous)
		}
	}
}
