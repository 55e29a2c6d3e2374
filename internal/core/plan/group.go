package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
)

// group is a target group held against the instances that should be in it.
type group struct {
	lb.Group
	mem GroupMemory
	// members are the registered targets, without those that are draining.
	members map[lb.Target]lb.Health
	// lingering were deregistered a moment ago, and are still listed.
	lingering []lb.Target
	// lagging is true where the read may be from before the group's targets became healthy.
	lagging bool

	// fed groups get their members from Consul; known is false while that is in doubt.
	fed, known bool
	instances  map[lb.Target]catalog.Candidate

	healthy, initial, unhealthy int
	eligible, failing           int
	// ready counts the targets that are both eligible and healthy.
	ready int
	// deserted is true when Consul is known to have no eligible instance for the side.
	deserted bool
	// passing is true when the side has a passing instance, whether or not it can be a target here.
	passing bool
	// frozen keeps new instances out, while green's are on their way to blue.
	frozen bool

	// attached is true while the forward action names the group. weight is its share there, or 0
	// while the rule is parked, and planned is its share once this plan is applied.
	attached        bool
	weight, planned int
}

func (b *balancer) newGroup(live lb.Group) *group {
	mem, remembered := b.Memory.Groups[live.Key]
	g := &group{Group: live, mem: mem, members: make(map[lb.Target]lb.Health, len(live.Members))}
	for _, m := range live.Members {
		if m.Health != lb.Draining {
			g.members[m.Target] = m.Health
		}
	}
	if b.rejoined(live.Key) {
		for target, health := range g.members {
			if health == lb.Healthy {
				g.members[target] = lb.Initial
			}
		}
	}
	g.mem.Removals = nil
	for _, removal := range mem.Removals {
		if b.in.Now.Sub(removal.At) >= staleWindow {
			continue
		}
		g.mem.Removals = append(g.mem.Removals, removal)
		for _, target := range removal.Targets {
			if g.members[target].Serves() {
				g.members[target] = lb.Initial
				g.lingering = append(g.lingering, target)
			}
		}
	}
	b.watchHealth(g)

	if rule := b.View.Rule; rule != nil {
		if i := slices.IndexFunc(rule.Forward.Shares, func(s lb.Share) bool { return s.Group == live.Key }); i >= 0 {
			g.attached = true
			if !rule.Forward.Parked {
				g.weight = rule.Forward.Shares[i].Weight
			}
		}
	}
	g.planned = g.weight
	g.mem.Pinned = b.sticky() && g.attached && (g.weight > 0 || mem.Pinned || !remembered)
	g.mem.IdleSince = since(mem.IdleSince, g.weight == 0 && !g.mem.Pinned, b.in.Now)
	g.mem.OutSince = since(mem.OutSince, !g.attached, b.in.Now)
	if !live.Exists() {
		// What does not exist has no traffic to wait out.
		g.mem.IdleSince, g.mem.OutSince = b.in.Now.Add(-b.settle), b.in.Now.Add(-b.settle)
	}
	return g
}

// feed sets the instances that should be in the group, and counts.
func (g *group) feed(instances map[lb.Target]catalog.Candidate, fed, known bool) {
	g.instances, g.fed, g.known = instances, fed, known
	g.healthy, g.initial, g.unhealthy, g.eligible, g.failing, g.ready = 0, 0, 0, 0, 0, 0
	for _, c := range instances {
		switch c.Standing {
		case catalog.Eligible:
			g.eligible++
		case catalog.Failing:
			g.failing++
		}
	}
	for target, health := range g.members {
		switch {
		case health.Serves():
			g.healthy++
			if g.wants(target) {
				g.ready++
			}
		case health == lb.Initial:
			g.initial++
		case health == lb.Unhealthy:
			g.unhealthy++
		}
	}
	g.deserted = fed && known && g.eligible == 0
}

func (g *group) wants(target lb.Target) bool {
	c, ok := g.instances[target]
	return ok && c.Standing == catalog.Eligible
}

func (g *group) fit(minHealthy int) bool {
	return g != nil && g.healthy >= max(minHealthy, 1) && !g.deserted
}

func (g *group) dead() bool { return g == nil || g.healthy == 0 && !g.lagging || g.deserted }

// strangers lists the members that are not among the side's instances at all.
func (g *group) strangers() []lb.Target {
	var found []lb.Target
	for target := range g.members {
		if _, ok := g.instances[target]; !ok {
			found = append(found, target)
		}
	}
	return sorted(found)
}

const healthAdvice = "check its path and port, and the security groups or firewall rules"

// unfit says why a group is not fit, what to do about it, and whether waiting can help.
func (g *group) unfit(minHealthy int) (Level, string) {
	switch {
	case g == nil:
		return Blocked, "it has no group of targets; name one in the routes file"
	case g.deserted && g.passing:
		return Blocked, "none of its passing instances can be a target of " + g.Label + "; see why they are skipped"
	case g.deserted:
		return Blocked, "Consul has no passing instance for it; register one, or check the route's consul keys"
	case g.fed && g.known && g.eligible < minHealthy:
		return Blocked, fmt.Sprintf("Consul has %d passing instances for it and min_healthy is %d; add instances, or lower safety.min_healthy", g.eligible, minHealthy)
	case !g.fed && len(g.members) == 0:
		return Blocked, g.Label + " is empty; register targets in it"
	case g.unhealthy > 0 && g.initial == 0:
		return Stalled, fmt.Sprintf("%d of its %d targets fail the load balancer's health check, and %d must pass; %s", g.unhealthy, len(g.members), minHealthy, healthAdvice)
	case g.attached && g.initial == 0 && len(g.members) > g.healthy:
		return Stalled, "the load balancer is not checking its targets; make sure that their zones are enabled on it"
	}
	return Waiting, fmt.Sprintf("%d of its targets are healthy so far, and %d must be; waiting for health checks", g.healthy, minHealthy)
}

// plight says in a few words how a dead group died.
func (g *group) plight() string {
	var parts []string
	if g != nil && g.deserted && g.passing {
		parts = append(parts, "only instances that were skipped")
	} else if g != nil && g.deserted {
		parts = append(parts, "no passing instance in Consul")
	}
	if g == nil || g.healthy == 0 {
		parts = append(parts, "no healthy target")
	}
	return strings.Join(parts, " and ")
}

func (g *group) status(minHealthy int) *SideStatus {
	if g == nil {
		return nil
	}
	s := &SideStatus{Fit: g.fit(minHealthy), Dead: g.dead(), Instances: len(g.instances), Targets: map[lb.Health]int{}}
	if g.fed && g.known {
		s.Wanted = new(g.eligible)
	}
	for _, m := range g.Members {
		s.Targets[m.Health]++
	}
	return s
}

func sorted(targets []lb.Target) []lb.Target {
	slices.SortFunc(targets, func(a, b lb.Target) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Port, b.Port))
	})
	return targets
}
