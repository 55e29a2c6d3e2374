package plan

import (
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
)

// targets plans every fed group's members, and stores the groups' timers.
func (b *balancer) targets() (adds, removes []lb.Op) {
	b.mem.Groups = make(map[string]GroupMemory, len(b.groups))
	for _, g := range b.groups {
		if g.planned > 0 {
			// The write may land and the next read not show it yet.
			g.mem.IdleSince = time.Time{}
		}
		// An earlier group is kept up only for as long as it stands in for its replacement.
		if g.fed && (!g.Retired || g == b.sides[g.Side].carrier) {
			add, remove := b.additions(g), b.removals(g)
			b.watchMembers(g, len(add)+len(remove) > 0)
			if len(add) > 0 {
				adds = append(adds, register(g, add))
			}
			if len(remove) > 0 {
				removes = append(removes, lb.Op{Verb: lb.Deregister, Resource: g.Key, Label: g.Label, Targets: remove})
				g.mem.Removals = append(g.mem.Removals, Removal{remove, b.in.Now})
			}
		}
		b.mem.Groups[g.Key] = g.mem
	}
	return adds, removes
}

func register(g *group, targets []lb.Target) lb.Op {
	meta := make(map[lb.Target]map[string]string, len(targets))
	for _, target := range targets {
		if c := g.instances[target]; c.Instance != nil {
			meta[target] = c.NodeMeta
		}
	}
	return lb.Op{Verb: lb.Register, Resource: g.Key, Label: g.Label, Targets: targets, NodeMeta: meta}
}

// watchMembers reports a change to a group's members that no pass made.
func (b *balancer) watchMembers(g *group, changing bool) {
	now := digest(g.members)
	// Just after our own change, a difference is more likely a read that lags.
	recent := b.in.Now.Sub(g.mem.ChangedAt) < staleWindow
	if g.mem.Members != 0 && g.mem.Members != now && !recent {
		b.record(event.Repair, "drift", nil, "the targets of %s had been changed outside canarysync; they are brought back in step with Consul", g.Label)
	}
	if changing {
		g.mem.ChangedAt = b.in.Now
	}
	if g.mem.Members = now; changing || len(g.lingering) > 0 {
		g.mem.Members = 0
	}
}

func (b *balancer) additions(g *group) []lb.Target {
	var missing, starting, failing []lb.Target
	for target := range g.instances {
		if !g.wants(target) {
			continue
		}
		switch health, registered := g.members[target]; {
		case !registered:
			missing = append(missing, target)
		case health == lb.Initial:
			starting = append(starting, target)
		case health == lb.Unhealthy:
			failing = append(failing, target)
		}
	}
	if len(starting) > 0 {
		b.note(Waiting, 0, "%s: waiting for the first health check of %s", g.Label, some(sorted(starting)))
	}
	if len(failing) > 0 {
		b.note(Warning, 0, "%s: %s pass in Consul but fail the load balancer's health check; %s", g.Label, some(sorted(failing)), healthAdvice)
	}
	sorted(missing)
	quiet := g.mem.IdleSince.Add(b.settle)
	switch {
	case len(missing) == 0:
	case g.frozen:
		b.note(Waiting, ruleOrder, "%s: %s wait until the promotion is over, so that they start from 0%%", g.Label, some(missing))
		return nil
	case b.in.Want.Untried == g.Side && b.View.Capabilities.Weights && g.weight == 0 && (g.mem.Pinned || b.in.Now.Before(quiet)) && len(g.members) > 0:
		b.noteUntil(quiet, ruleOrder, "%s: %s are untried, and wait until the group's earlier traffic has left it (settle is %s)", g.Label, some(missing), b.settle)
		return nil
	}
	return missing
}

// guarded reports whether requests may still reach a group, and until when if a timer says so.
func (b *balancer) guarded(g *group) (guarded bool, until time.Time) {
	if !b.View.Capabilities.Weights || g.weight > 0 || g.planned > 0 || g.mem.Pinned || b.sticky() && g.attached {
		return true, time.Time{}
	}
	until = g.mem.IdleSince
	if b.sticky() && g.mem.OutSince.After(until) {
		until = g.mem.OutSince
	}
	until = until.Add(b.settle)
	return b.in.Now.Before(until), until
}

// surplus lists the members that Consul does not want: those in maintenance first, then those that
// are gone, then the failing ones.
func surplus(g *group) []lb.Target {
	var lists [3][]lb.Target
	for target := range g.members {
		switch c, listed := g.instances[target]; {
		case !listed:
			lists[1] = append(lists[1], target)
		case c.Standing == catalog.InMaintenance:
			lists[0] = append(lists[0], target)
		case c.Standing == catalog.Failing:
			lists[2] = append(lists[2], target)
		}
	}
	return slices.Concat(sorted(lists[0]), sorted(lists[1]), sorted(lists[2]))
}

// hold is a reason to keep a target that Consul does not want.
type hold struct {
	level Level
	rule  int
	why   string
}

// removals applies rules 1, 2, 5 and 6 to the members that Consul does not want.
func (b *balancer) removals(g *group) []lb.Target {
	if !g.known {
		return nil
	}
	guarded, until := b.guarded(g)
	r := remover{b: b, g: g, guarded: guarded, healthy: g.healthy, lingering: make(map[lb.Target]bool, len(g.lingering))}
	for _, target := range g.lingering {
		r.lingering[target] = true
	}
	var remove []lb.Target
	var reasons []hold
	held := map[hold][]lb.Target{}
	for _, target := range surplus(g) {
		h := r.hold(target)
		if h == (hold{}) {
			remove = append(remove, target)
			if g.members[target].Serves() {
				r.healthy--
			}
			continue
		}
		if held[h] == nil {
			reasons = append(reasons, h)
		}
		held[h] = append(held[h], target)
	}
	for _, h := range reasons {
		if h.rule != ruleOrder && guarded && !until.IsZero() {
			b.noteUntil(until, h.rule, "%s keeps %s: it lost its traffic less than %s ago (settle)", g.Label, some(held[h]), b.settle)
		} else if !g.Retired {
			b.note(h.level, h.rule, "%s keeps %s: %s", g.Label, some(held[h]), h.why)
		}
	}
	return sorted(remove)
}

// remover judges one group's surplus, target by target.
type remover struct {
	b         *balancer
	g         *group
	guarded   bool
	lingering map[lb.Target]bool
	// healthy counts the healthy targets that are left.
	healthy int
}

// wanted is the count that healthy targets must outnumber under rule 2. In a cut-over, an instance
// that the load balancer has turned down does not count once its side is fit: one sick instance would
// otherwise keep the other side serving for good, even after an abort.
func (r remover) wanted() int {
	if g := r.g; !r.b.View.Capabilities.Weights && r.b.mem.Writing != nil && g.ready >= r.b.limits.MinHealthy {
		return min(g.eligible, g.ready+g.initial)
	}
	return r.g.eligible
}

// hold returns why a target stays, or the zero value if it may go.
func (r remover) hold(target lb.Target) hold {
	g, limits := r.g, r.b.limits
	c, listed := g.instances[target]
	health := g.members[target]
	maintenance := listed && c.Standing == catalog.InMaintenance
	switch {
	case !listed && health == lb.Unhealthy:
		return hold{} // its address may be given to something else
	case g.Retired:
		return hold{Waiting, ruleOrder, "the group is being replaced"}
	case r.lingering[target]:
		return hold{Waiting, ruleOrder, "the load balancer does not show their removal yet"}
	case !health.Serves():
		// With no healthy target a load balancer tries them all, which beats an empty group. Outside
		// the forward action none is checked, though requests may still arrive.
		if r.guarded && g.healthy == 0 && (!maintenance || !g.attached) {
			return hold{Stalled, ruleFloor, "it has traffic and no healthy target, and an empty group would fail every request; bring instances back"}
		}
		return hold{}
	case !listed && r.b.View.Capabilities.Weights && r.b.clearing(g) && g.planned == 0 && g.ready >= limits.MinHealthy:
		return hold{}
	case g.failing*100 > limits.PanicThreshold*len(g.instances) && (r.guarded || g.eligible > 0):
		return hold{Stalled, ruleDoubt, fmt.Sprintf("Consul calls %d of %d instances critical, which is over panic_threshold, and the load balancer still calls these healthy; check Consul's health checks", g.failing, len(g.instances))}
	case r.guarded && (r.healthy <= limits.MinHealthy || g.eligible == 0 && !maintenance):
		level := Stalled
		if g.eligible < limits.MinHealthy {
			level = Blocked
		} else if g.unhealthy == 0 {
			level = Waiting
		}
		return hold{level, ruleFloor, "it has traffic, and too few of Consul's instances are healthy in it to take over; they go once enough are"}
	case !maintenance && r.healthy <= r.wanted():
		level := Waiting
		if g.initial == 0 {
			level = Stalled
		}
		return hold{level, ruleOrder, "they go as the instances that replace them become healthy"}
	}
	return hold{}
}
