package rollout

import (
	"fmt"
	"math"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/words"
)

// This file is rule 11: weight follows capacity.

// highLoad is the multiple of the baseline above which a target's load is warned of.
const highLoad = 2

// trackBaselines keeps each baseline at the size of the serving side, until a release begins. It then only
// rises, while that side has all the traffic. It does not fall with instances that turn critical, or that a new
// version takes the place of.
func (m *machine) trackBaselines() {
	serving := m.Serving()
	if !m.route.HasBlue() {
		serving = lb.Green
	}
	newVersion := (m.route.Rollout != nil || m.route.Consul.VersionMeta != "") && m.Role(serving.Other()) != Previous
	for _, b := range m.facts.Balancers {
		baseline, side := m.Balancers[b.Key].Baseline, b.Side(serving).Group
		frozen := m.Release.Begun() && baseline > 0
		if side == nil || frozen && m.givenShare(b, serving) < 100 {
			continue
		}
		fleet := size(side)
		if newVersion {
			fleet += size(b.Side(serving.Other()).Group)
		}
		if b.WhyUnknown == "" && !frozen {
			// Targets that are kept in, although they have left Consul, still carry the traffic.
			baseline = min(baseline, max(fleet, side.Count.Healthy))
		}
		m.update(b, func(d *Balancer) { d.Baseline = max(baseline, min(side.Count.Healthy, fleet)) })
	}
}

// size counts the instances that are meant to be a group's healthy targets.
func size(g *observe.Group) int {
	switch {
	case g == nil:
		return 0
	case g.Fed && g.Known:
		return g.Count.Instances - g.Count.InMaintenance
	}
	return g.Count.Members
}

// mostShare is the largest share of the traffic that a side can carry.
func (m *machine) mostShare(b *observe.Balancer, side lb.Side) int {
	baseline, maxLoad := m.Balancers[b.Key].Baseline, m.facts.Limits.MaxLoad
	if baseline == 0 || maxLoad == 0 {
		return 100
	}
	return int(min(maxLoad*100*float64(b.Side(side).Capacity)/float64(baseline), 100))
}

// load is that of each healthy target of a side, as a multiple of the baseline.
func (m *machine) load(b *observe.Balancer, side lb.Side) float64 {
	g := b.Side(side).Group
	if g == nil || g.Count.Healthy == 0 || g.OutdatedHealth || m.facts.Limits.MaxLoad == 0 {
		return 0
	}
	return float64(b.Share(side)*m.Balancers[b.Key].Baseline) / float64(100*g.Count.Healthy)
}

func (m *machine) ignoresCapacity() bool { return m.Release.Forced || m.facts.Limits.MaxLoad == 0 }

// mostlyUp reports whether half of a side's instances are healthy targets.
func mostlyUp(side *observe.Side) bool { return 2*side.Capacity >= size(side.Group) }

// shortfall says why the new side cannot carry the step on a load balancer, or is empty.
func (m *machine) shortfall(b *observe.Balancer) string {
	r := m.Release
	side, weight := b.Side(r.To), r.Steps[r.Step].Weight
	switch most := m.mostShare(b, r.To); {
	case m.ignoresCapacity() || side.Obstacle != nil:
	case !mostlyUp(side):
		return fmt.Sprintf("only %d of the %d instances of %s are healthy targets, and a step needs half; mend or deregister the rest", side.Capacity, size(side.Group), m.Name(r.To))
	case most < weight:
		return fmt.Sprintf("the %s of %s can carry %d%% and not %d%%, at %g times the load of the %d that served before; add instances, raise safety.max_load, or use %s",
			words.Count(side.Capacity, "healthy target"), m.Name(r.To), most, weight, m.facts.Limits.MaxLoad, m.Balancers[b.Key].Baseline, m.command("rollout promote", "--force"))
	}
	return ""
}

// carriedShare is the step's weight, or as much of it as the new side can carry on a load balancer. Another
// one's shortfall keeps it from rising, and is no reason for it to fall.
func (m *machine) carriedShare(on *observe.Balancer) int {
	r := m.Release
	share := r.Steps[r.Step].Weight
	for _, b := range m.facts.Balancers {
		switch {
		case b.View == nil || m.shortfall(b) == "":
		case b == on:
			share = min(share, m.shareDespiteShortfall(b))
		default:
			share = min(share, max(m.shareDespiteShortfall(b), m.givenShare(on, r.To)))
		}
	}
	if !on.Weighted() && share < 100 && !r.atZero() {
		return m.shareDespiteShortfall(on)
	}
	return share
}

func (m *machine) shareDespiteShortfall(b *observe.Balancer) int {
	r := m.Release
	side, given, most := b.Side(r.To), m.givenShare(b, r.To), m.mostShare(b, r.To)
	if !b.Weighted() {
		// A cut-over is all or nothing, and one that has begun is not turned back.
		if side.Reachable {
			return 100
		}
		return given
	}
	if !mostlyUp(side) {
		most = min(most, given)
	}
	oldSideHelps := b.Side(r.From()).Obstacle == nil && m.mostShare(b, r.From()) >= 100-most
	if most < given && (side.Group.OutdatedHealth || !oldSideHelps) {
		return given
	}
	return most
}

// leastTargets is how many healthy targets a release has to leave in a group that has all the traffic.
func (m *machine) leastTargets(b *observe.Balancer) int {
	if !m.Release.Begun() || m.ignoresCapacity() {
		return 0
	}
	return int(math.Ceil(float64(m.Balancers[b.Key].Baseline) / m.facts.Limits.MaxLoad))
}

func (m *machine) capacityNotices(b *observe.Balancer) (notices []notice.Notice) {
	if m.Release.Begun() && m.shortfall(b) != "" {
		level := notice.Stalled
		if c := b.Side(m.Release.To).Group.Count; b.Weighted() && c.Starting+c.Missing > 0 {
			level = notice.Waiting
		}
		notices = append(notices, notice.New(level, notice.Capacity, "the step's hold has not begun: %s", m.shortfall(b)))
	}
	for _, side := range lb.Sides {
		if load := m.load(b, side); load > highLoad && load <= m.facts.Limits.MaxLoad {
			notices = append(notices, notice.New(notice.Warning, notice.HighLoad, "%s; add instances", m.describeLoad(b, side)))
		}
	}
	return notices
}

func (m *machine) describeLoad(b *observe.Balancer, side lb.Side) string {
	return fmt.Sprintf("%s has %d%% of the traffic on %s, each at %.1f times the load of the %d that served before",
		m.Name(side), b.Share(side), words.Count(b.Side(side).Group.Count.Healthy, "healthy target"), m.load(b, side), m.Balancers[b.Key].Baseline)
}
