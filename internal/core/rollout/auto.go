package rollout

import (
	"canarysync/internal/core/observe"
)

const byAuto = "rollout.auto"

// startUnasked starts a release under rollout.auto, and reports whether it did. A closed route starts one only
// in a group, which then has to wait for it.
func (m *machine) startUnasked() bool {
	if !m.wouldStartUnasked() || m.route.Group() == "" && m.Closed(m.route, m.fleet.Freeze, m.now) != nil {
		return false
	}
	m.open(byAuto, m.now)
	return true
}

// wouldStartUnasked reports whether something new is passing on the idle side of a route that needs no command.
func (m *machine) wouldStartUnasked() bool {
	idle := m.idleSide()
	if !m.rollout().StartsUnasked() || m.Release.Active() || idle == "" || m.Role(idle) != Candidate || !m.facts.Consul.Known() || m.facts.Consul.Promoting {
		return false
	}
	if version := m.Sides.Of(idle).Version; !m.goesByInstances(version) && !m.isNew(version) {
		return false
	}
	return m.facts.Any(func(b *observe.Balancer) bool {
		return b.Side(idle).Group != nil && b.Side(idle).Group.Count.Eligible > 0
	})
}
