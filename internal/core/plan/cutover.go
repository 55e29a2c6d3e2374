package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// observeSingle reads two sides into a load balancer that has one group. Each side is shown as a
// group of its own, holding those members that are its instances.
func (b *balancer) observeSingle() {
	b.sides = map[lb.Side]*side{lb.Blue: {}, lb.Green: {}}
	pool := b.single()
	if pool == nil {
		return
	}
	twoSided := b.Sides.Blue.Fed
	for _, name := range bothSides {
		if !b.Sides.Of(name).Fed {
			continue
		}
		part := &group{Group: pool.Group, members: pool.members, attached: true}
		part.Side = name
		instances := b.instances(name, pool)
		if twoSided {
			instances = b.recall(name, instances)
			part.members, part.Members = map[lb.Target]lb.Health{}, nil
			for _, m := range pool.Members {
				if _, ours := instances[m.Target]; !ours {
					continue
				}
				part.Members = append(part.Members, m)
				if health, registered := pool.members[m.Target]; registered {
					part.members[m.Target] = health
				}
			}
		}
		part.feed(instances, true, b.doubt() == "")
		b.sides[name].current, b.sides[name].carrier = part, part
	}
	blue, green := b.sides[lb.Blue].carrier, b.sides[lb.Green].carrier
	b.out.Blue, b.out.Green = blue.status(b.limits.MinHealthy), green.status(b.limits.MinHealthy)

	// A side has the weight once it alone is serving. In between, the last weight stands. Where the
	// sides share their targets, as behind one gateway, it is the wanted side's.
	b.out.GreenWeight = b.Memory.Weight
	wanted := sideAt(b.in.Want.Percent)
	for _, name := range []lb.Side{wanted.Other(), wanted} {
		if !twoSided && name == lb.Green || twoSided && b.servesAlone(name, pool) {
			b.out.GreenWeight = new(name.Share(100))
		}
	}
	if b.out.GreenWeight == nil && blue.healthy+green.healthy > 0 {
		b.out.GreenWeight = new(100 * min(max(green.healthy-blue.healthy, 0), 1))
	}
	if live := b.out.GreenWeight; live != nil {
		b.sides[lb.Blue].weight, b.sides[lb.Green].weight = 100-*live, *live
	}
	// Targets that served as green's and are blue's now, with no cut-over under way, were retagged.
	b.out.Retagged = twoSided && b.doubt() == "" && b.in.Route.Consul.VersionMeta == "" && b.Memory.Writing == nil &&
		route.Or(b.Memory.Weight, 0) == 100 && green.ready == 0 && blue.ready > 0
}

func (b *balancer) single() *group {
	if i := slices.IndexFunc(b.groups, func(g *group) bool { return !g.Retired }); i >= 0 {
		return b.groups[i]
	}
	return nil
}

// servesAlone reports whether a side has enough healthy targets in the one group, and no other has any.
func (b *balancer) servesAlone(name lb.Side, pool *group) bool {
	healthy := b.sides[name].carrier.healthy
	return healthy >= b.limits.MinHealthy && healthy == pool.serving()
}

func (g *group) serving() (n int) {
	for _, health := range g.members {
		if health.Serves() {
			n++
		}
	}
	return n
}

// recall stores a side's targets while Consul is sure of them, and brings them back while it is not.
func (b *balancer) recall(name lb.Side, instances map[lb.Target]catalog.Candidate) map[lb.Target]catalog.Candidate {
	mem := b.mem.side(name)
	if b.doubt() == "" {
		mem.Targets = sorted(slices.DeleteFunc(slices.Collect(maps.Keys(instances)), func(t lb.Target) bool {
			return instances[t].Standing != catalog.Eligible
		}))
		mem.NodeMeta = nil
		for _, target := range mem.Targets {
			if needed := b.single().Accepts.NodeMeta; len(needed) > 0 {
				meta := maps.Clone(instances[target].NodeMeta)
				maps.DeleteFunc(meta, func(key, _ string) bool { return !slices.Contains(needed, key) })
				mem.NodeMeta = append(mem.NodeMeta, meta)
			}
		}
		return instances
	}
	for i, target := range mem.Targets {
		if _, seen := instances[target]; !seen {
			recalled := &catalog.Instance{}
			if i < len(mem.NodeMeta) {
				recalled.NodeMeta = mem.NodeMeta[i]
			}
			instances[target] = catalog.Candidate{Instance: recalled, Standing: catalog.Eligible}
		}
	}
	return instances
}

// cutOver plans a load balancer without weights. The group is fed the chosen side's instances, and
// rule 2 does the rest: the other side's go only as these become healthy.
func (b *balancer) cutOver(all []*balancer) {
	pool := b.single()
	if pool == nil {
		return
	}
	chosen := lb.Green
	if b.Sides.Blue.Fed {
		chosen = b.choose(pool, all)
	} else {
		b.out.Reached = true
	}
	instances, known := b.sides[chosen].carrier.instances, b.doubt() == ""
	if w := b.mem.Writing; !known && w != nil && (w.Cause == byAbort || w.Cause == byFailover) {
		// Going back removes the other side's last known targets, and nothing else.
		instances, known = maps.Clone(instances), true
		for target := range pool.members {
			if _, leaving := b.sides[chosen.Other()].carrier.instances[target]; !leaving {
				instances[target] = catalog.Candidate{Standing: catalog.Eligible}
			}
		}
	}
	pool.feed(instances, true, known)
	if pool.dead() && pool.Exists() && (pool.deserted || pool.unhealthy > 0) {
		level, why := pool.unfit(b.limits.MinHealthy)
		b.note(level, ruleFailover, "%s is dead: %s", pool.Label, why)
	}

	setUp, _ := b.resources(nil)
	adds, removes := b.targets()
	for i := range adds {
		// Registering the new side is what raises it.
		adds[i].Raise = b.mem.Writing != nil && b.mem.Writing.Cause == byWant
	}
	b.add(setUp, adds)
	if rule := b.View.Rule; rule != nil && !pool.attached {
		forward := lb.Forward{Shares: []lb.Share{{Group: pool.Key, Weight: 100}}}
		b.add([]lb.Op{{Verb: lb.Shift, Resource: rule.Key, Label: rule.Label, Forward: &forward, Changes: []lb.Change{{Key: pool.Key, To: "all traffic"}}}})
	}
	b.add(b.extras(), removes, b.retire())
	if b.out.Reached && b.mem.Writing == nil {
		b.mem.Reached = b.in.Want.Epoch
	}
}

// choose picks the side whose instances belong in the group.
func (b *balancer) choose(pool *group, all []*balancer) lb.Side {
	b.rememberSingle(pool)
	d := decision{aim: b.aim()}
	heading := b.out.GreenWeight
	if b.mem.Writing != nil {
		heading = &b.mem.Writing.Percent
	}
	chosen, aimed := sideAt(*cmp.Or(heading, new(0))), sideAt(d.aim)
	// A failover under way is not undone by the weight that it overrides.
	rescuing := b.mem.Writing != nil && b.mem.Writing.Cause == byFailover && !b.in.Want.Abort
	if (aimed != chosen || heading == nil) && !rescuing && (heading == nil || !b.in.Want.Hold) && b.mayMove(aimed, d.aim, all) {
		chosen, d.percent, d.cause = aimed, d.aim, b.causeOf(d.aim)
		b.write(d, "")
		if b.in.Want.Abort {
			b.mem.Writing.Cause, b.mem.Writing.Detail = byAbort, ""
		}
	}

	part, other := b.sides[chosen].carrier, b.sides[chosen.Other()].carrier
	died := part.deserted || part.healthy == 0 && part.initial == 0 && part.unhealthy >= max(part.eligible, 1)
	if w := b.mem.Writing; w != nil && w.Cause == byWant && other.healthy > 0 && !part.deserted {
		// It has had no traffic yet, and may only be slow to start.
		died = false
	}
	fallback := other.healthy > 0 || pool.serving() == 0 && b.mem.side(chosen.Other()).Served && other.unhealthy == 0
	if died && fallback && b.limits.Failover && other.eligible >= b.limits.MinHealthy && heading != nil && (!b.in.Want.Abort || pool.serving() == 0) {
		b.write(decision{cause: byFailover, percent: chosen.Share(0), aim: chosen.Share(0)}, fmt.Sprintf("%s had %s", chosen, part.plight()))
		chosen = chosen.Other()
	}
	if b.mem.Writing != nil {
		b.out.Reached = false
		level := Waiting
		if b.sides[chosen].carrier.unhealthy > 0 {
			level = Stalled
		}
		b.note(level, ruleOrder, "waiting for %s to serve alone: any other targets go as its own become healthy", chosen)
	}
	return chosen
}

// rememberSingle is remember, but a cut-over counts as done only once the other side has left: a
// turn back half-way reads as the old weight all along.
func (b *balancer) rememberSingle(pool *group) {
	w := b.mem.Writing
	if w == nil || b.servesAlone(sideAt(w.Percent), pool) && b.sides[sideAt(w.Percent).Other()].carrier.initial == 0 {
		b.remember()
		return
	}
	b.mem.Writing = nil
	b.remember()
	b.mem.Writing = w
}

func sideAt(percent int) lb.Side {
	if percent == 100 {
		return lb.Green
	}
	return lb.Blue
}
