package rollout

import (
	"cmp"
	"slices"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
)

// followOccupants keeps the sides' roles and versions in step with Consul, and reports whether it changed one.
func (m *machine) followOccupants() bool {
	before, past := m.Sides, slices.Clone(m.Past)
	switch key := m.route.Consul.VersionMeta; {
	case key != m.VersionKey:
		m.VersionKey, m.Past, m.Sides.Blue.Version, m.Sides.Green.Version = key, nil, "", ""
		return true
	case !m.facts.Consul.Known():
	case m.route.Consul.SidesByVersion():
		m.assignVersions()
		m.settleCalledOff()
	case !m.facts.Consul.Promoting && m.wanted().Cause != ByRetagging:
		m.forgetVersions()
		for _, side := range lb.Sides {
			m.followSelector(side)
		}
		m.settleCalledOff()
	}
	return !before.Blue.equal(m.Sides.Blue) || !before.Green.equal(m.Sides.Green) || !slices.Equal(past, m.Past)
}

func (s Side) equal(other Side) bool {
	return s.Role == other.Role && s.Version == other.Version && slices.Equal(s.Instances, other.Instances)
}

// followSelector notices what comes and goes on a side that a selector fills.
func (m *machine) followSelector(name lb.Side) {
	if name == lb.Blue && !m.route.FeedsBlue() {
		return
	}
	side, consul := m.Sides.Of(name), m.facts.Consul
	roster, versions := *consul.Rosters.Of(name), *consul.Versions.Of(name)
	replaced := len(side.Instances) > 0 && len(side.Instances.Intersect(roster)) == 0
	if m.abortHasNowhereToGo(name) {
		holdsOthers := len(roster) > 0 && (replaced || side.Version != "" && !slices.Contains(versions, side.Version))
		if !holdsOthers {
			return
		}
		m.store(&Stored{Percent: m.Stored.Percent, By: "the aborted instances were replaced", Cause: ByCommand})
	}
	if replaced && len(roster) > 0 {
		m.loseWayBack(name)
	}
	if m.nextJobRunWaits(name, replaced) {
		return
	}
	side.Instances = m.worthKnowing(name)
	if m.inPlay(name) {
		return
	}
	renamed := side.rename(versions, replaced)
	m.recast(name, renamed || replaced && name == lb.Green && m.goesByInstances(side.Version))
}

// worthKnowing returns a side's instances. Green's include the retagged ones that it still holds.
func (m *machine) worthKnowing(name lb.Side) catalog.Roster {
	roster := *m.facts.Consul.Rosters.Of(name)
	if name == lb.Green && m.facts.Any(func(b *observe.Balancer) bool { return b.Retagging }) {
		return roster.Union(m.facts.Consul.Retagged)
	}
	return roster
}

// rename gives the side its instances' version, and reports whether it has a new occupant. Where versions
// are named they decide that, and not the instances.
func (s *Side) rename(versions []string, replaced bool) bool {
	switch {
	case len(versions) == 0:
		return replaced
	case len(s.Outgoing) > 0 && slices.Contains(versions, s.Version):
		return false // the retagged version may be the smaller part for now
	}
	if s.Version != "" {
		replaced = versions[0] != s.Version
	}
	s.Version = versions[0]
	return replaced
}

func (m *machine) abortHasNowhereToGo(side lb.Side) bool {
	return m.Abort != nil && m.Abort.From == side && m.wanted().gives(side)
}

// loseWayBack keeps the undoing of a promotion from sending all traffic to a side whose instances are all new.
func (m *machine) loseWayBack(side lb.Side) {
	a, version := m.Abort, m.Sides.Of(side).Version
	sameVersion := version != "" && slices.Equal(*m.facts.Consul.Versions.Of(side), []string{version})
	undoesPromotion := a != nil && a.Release != 0 && a.Release == m.Promotion.Release
	if undoesPromotion && a.Progress == Returning && a.From != side && m.soleSide() == a.From && !sameVersion {
		m.serve(a.From, Candidate)
		m.Stored.Percent = a.From.Share(100)
	}
}

// inPlay reports whether a release or an abort is moving traffic to or from a side's occupant.
func (m *machine) inPlay(side lb.Side) bool {
	return m.Release.Begun() && m.Release.To == side || m.Abort != nil && m.Abort.Progress != Landed && m.Abort.From == side
}

// recast gives a side the role that its instances call for.
func (m *machine) recast(name lb.Side, replaced bool) {
	side, empty := m.Sides.Of(name), *m.facts.Consul.Instances.Of(name) == 0
	switch role := m.Role(name); {
	case role == Serving:
		side.Rejected = side.Rejected && !replaced
		// A weight has given the other side everything, and this one is free for the next release.
		if empty && m.rollout().Auto && !m.Release.Begun() && m.idleSide() == name {
			m.serve(name.Other(), Empty)
		}
	case empty:
		side.Role, side.Version = Empty, ""
	case role == Empty || replaced:
		side.Role = Candidate
	}
}

// settleCalledOff marks as aborted what a release would have tried, had it not been called off first.
// Otherwise rollout.auto would start it again at once. It goes by the first read of Consul and waits for no
// load balancer, since what comes later was not meant.
func (m *machine) settleCalledOff() {
	r, byVersion := m.Release, m.route.Consul.SidesByVersion()
	if r == nil || !r.CalledOff || byVersion && m.Versions() == (catalog.Versions{}) {
		return
	}
	r.CalledOff = false
	switch idle := cmp.Or(m.idleSide(), m.Serving().Other()); {
	case m.wanted().gives(idle):
	case m.Role(idle) == Candidate:
		m.Sides.Of(idle).Role = Aborted
		m.retire(unlessShared(m.Sides.Of(idle).Version, m.Sides.Of(idle.Other()).Version), Aborted)
	case byVersion:
		m.retire(m.firstNew(), Aborted)
	}
}
