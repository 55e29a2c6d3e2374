package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

var bothSides = []lb.Side{lb.Blue, lb.Green}

// balancer is the working state of one load balancer's plan.
type balancer struct {
	*Balancer
	in     *Input
	limits route.Limits
	settle time.Duration
	out    Outcome
	mem    *Memory
	// writable is false where the load balancer is unreadable, busy or refused.
	writable bool
	// unread is true where the View has our last write in place of a read that lags behind it.
	unread bool
	// strange is true where that read showed weights that we never saw, which may be a fresh hand edit.
	strange bool
	groups  []*group
	sides   map[lb.Side]*side
}

// side is blue or green on one load balancer.
type side struct {
	// current is the group that the routes file asks for. carrier is the one that holds the side's
	// traffic, or would get it: an earlier group, until its replacement is ready.
	current, carrier *group
	weight           int
}

// observe works out what is true of a load balancer, before anything is decided.
func observe(in *Input, from *Balancer) *balancer {
	b := &balancer{Balancer: from, in: in, limits: in.Route.Safety.Limits()}
	b.out = Outcome{Key: from.Key, Status: Status{Label: from.Label}, Memory: from.Memory}
	b.mem = &b.out.Memory
	if from.View == nil {
		return b
	}
	b.settle = max(b.limits.Settle, from.View.Capabilities.MinSettle)
	b.out.Outputs = from.View.Outputs
	b.overlookEcho()
	for _, live := range from.View.Groups {
		b.groups = append(b.groups, b.newGroup(live))
	}
	if from.View.Capabilities.Weights {
		b.observeSplit()
	} else {
		b.observeSingle()
	}
	b.writable = b.mayWrite()
	return b
}

func (b *balancer) observeSplit() {
	b.sides = map[lb.Side]*side{lb.Blue: {}, lb.Green: {}}
	for _, g := range b.groups {
		pool := b.Sides.Of(g.Side)
		// An earlier group that someone else made may never have been fed, so it is left alone.
		fed := pool.Fed && (!g.Retired || g.Created)
		var instances map[lb.Target]catalog.Candidate
		if fed {
			instances = b.instances(g.Side, g)
		}
		g.feed(instances, fed, pool.Doubt == "")
		g.passing = slices.ContainsFunc(pool.Candidates, func(c catalog.Candidate) bool { return c.Standing == catalog.Eligible })
		b.sides[g.Side].weight += g.weight
		if !g.Retired {
			b.sides[g.Side].current = g
		}
	}
	b.followRetagging()
	for _, name := range bothSides {
		b.sides[name].carrier = b.carrier(name)
	}
	b.out.Blue, b.out.Green = b.sides[lb.Blue].carrier.status(b.limits.MinHealthy), b.sides[lb.Green].carrier.status(b.limits.MinHealthy)
	if blue, green := b.sides[lb.Blue].weight, b.sides[lb.Green].weight; blue+green > 0 {
		// Rounding never hides that a side has traffic.
		percent := (200*green + blue + green) / (2 * (blue + green))
		b.out.GreenWeight = new(min(max(percent, min(green, 1)), 100-min(blue, 1)))
	}
}

// instances maps a side's pool to a group's kind of target, and reports those that do not fit.
func (b *balancer) instances(name lb.Side, g *group) map[lb.Target]catalog.Candidate {
	instances, skipped := b.Sides.Of(name).Targets(b.in.Route.Consul, g.Accepts)
	if !g.Retired && b.Leave == Stay {
		b.noteSkipped(skipped)
	}
	return instances
}

// carrier picks the group for a side's traffic. A replacement takes over only once it is as strong
// as the group before it.
func (b *balancer) carrier(name lb.Side) *group {
	current, least := b.sides[name].current, b.limits.MinHealthy
	var holder, spare *group
	for _, g := range b.groups {
		if g.Side != name {
			continue
		}
		if g.Retired {
			// Instances may fit the addressing of only one of the two groups, which says nothing of their health.
			g.deserted = current != nil && current.deserted && !g.passing
			if g.attached && g.fit(least) {
				spare = g
			}
		}
		// A hand edit may have split the side between two groups: one that works comes first.
		if g.weight > 0 && (holder == nil || outranks(g, holder)) {
			holder = g
		}
	}
	switch {
	case holder != nil && !holder.dead():
		if holder.Retired && current.fit(least) && b.doubt() == "" && (!current.fed || current.ready >= min(holder.healthy, current.eligible)) {
			return current
		}
		return holder
	case current.fit(least):
		return current
	case spare != nil && current != nil:
		return spare
	}
	return cmp.Or(holder, current)
}

func outranks(g, other *group) bool {
	if (g.healthy > 0) != (other.healthy > 0) {
		return g.healthy > 0
	}
	return g.weight > other.weight
}

// followRetagging keeps green's targets whose instances have turned up in blue, which is how Nomad
// promotes. They count as green's until they are healthy in blue, so green does not look dead.
func (b *balancer) followRetagging() {
	blue, green := b.sides[lb.Blue].current, b.sides[lb.Green].current
	if blue == nil || green == nil || !blue.fed || green.weight == 0 || b.doubt() != "" || b.in.Route.Consul.VersionMeta != "" {
		return
	}
	moved := slices.DeleteFunc(green.strangers(), func(t lb.Target) bool { return !blue.wants(t) || !green.members[t].Serves() })
	if len(moved) == 0 {
		return
	}
	promoting, arrived := green.ready == 0, true
	for _, target := range moved {
		there := blue.members[target].Serves()
		arrived = arrived && there
		if promoting || !there {
			green.instances[target] = blue.instances[target]
		}
	}
	green.feed(green.instances, true, true)
	green.frozen = promoting
	b.out.Retagged = promoting && arrived
	if promoting && !arrived {
		b.note(Stalled, ruleOrder, "green's instances have moved to blue; they keep serving from green until the load balancer calls them healthy in blue")
	}
}

// doubt says why Consul's answer cannot be relied on, or is empty.
func (b *balancer) doubt() string { return b.Sides.Doubt() }

func (b *balancer) sticky() bool { return b.View.Rule != nil && b.View.Rule.Forward.Sticky > 0 }

func (b *balancer) fit(name lb.Side) bool { return b.sides[name].carrier.fit(b.limits.MinHealthy) }

// owned lists every resource that can carry the route's marks.
func (b *balancer) owned() []lb.Resource {
	var all []lb.Resource
	for _, g := range b.View.Groups {
		all = append(all, g.Resource)
	}
	if b.View.Rule != nil {
		all = append(all, b.View.Rule.Resource)
	}
	for _, extra := range b.View.Extras {
		if !extra.Shared {
			all = append(all, extra)
		}
	}
	return all
}

// mayWrite applies rule 7, and reports what else the read turned up.
func (b *balancer) mayWrite() bool {
	for _, why := range b.View.Refusals {
		b.note(Refused, 0, "%s", why)
	}
	var refusals []string
	for _, r := range b.owned() {
		if why := b.notOurs(r); why != "" {
			refusals = append(refusals, why)
		}
	}
	if rule := b.View.Rule; rule != nil && b.Leave == Stay {
		for _, foreign := range rule.Foreign {
			refusals = append(refusals, fmt.Sprintf("%s forwards to %s, which is not this route's; name it as the route's blue or green group, or take it out of the rule", rule.Label, foreign))
		}
	}
	for _, why := range refusals {
		b.note(Refused, ruleOwnership, "%s", why)
	}
	for _, what := range slices.Concat(b.View.Busy, b.View.Running) {
		b.note(Stalled, 0, "waiting for %s to finish", what)
	}
	for _, failure := range b.View.Failures {
		b.note(Failed, 0, "%s", failure)
	}
	if b.Leave == Stay {
		for _, problem := range b.View.Problems {
			b.note(Blocked, 0, "%s", problem)
		}
		for _, warning := range b.View.Warnings {
			b.note(Warning, 0, "%s", warning)
		}
		if doubt := b.doubt(); doubt != "" {
			b.note(Blocked, ruleUnknown, "no target is removed, and only an abort or a failover moves weight: %s", doubt)
		}
		var unversioned []string
		for _, name := range b.Sides.Unversioned {
			unversioned = append(unversioned, fmt.Sprintf("instance %q is skipped: it has no meta %q; register it with its version", name, b.in.Route.Consul.VersionMeta))
		}
		b.noteSkipped(unversioned)
	}
	return len(refusals)+len(b.View.Refusals)+len(b.View.Busy) == 0
}

// notOurs says why a resource forbids all writes, or is empty. A departing route passes over what
// is not its own, except that the CLI must not pull a route from under its stack.
func (b *balancer) notOurs(r lb.Resource) string {
	us := b.in.Owner
	switch {
	case !r.Exists():
	case r.Owner.Route == us.Route && r.Owner.Stack != "" && us.Stack == "":
		return fmt.Sprintf("%s belongs to stack %q; use apply and delete with --stack %s, or hand it over with `canarysync delete %s --keep`", r.Label, r.Owner.Stack, r.Owner.Stack, us.Route)
	case b.Leave != Stay:
	case r.Owner.Route != "" && r.Owner.Route != us.Route:
		return fmt.Sprintf("%s belongs to route %q; use another, or delete that route first", r.Label, r.Owner.Route)
	case r.Owner.Stack != "" && r.Owner.Stack != us.Stack:
		return fmt.Sprintf("%s belongs to stack %q; use another, or hand it over with `canarysync delete %s --keep --stack %s`", r.Label, r.Owner.Stack, us.Route, r.Owner.Stack)
	case r.Owner.Route == "" && !r.Named:
		return fmt.Sprintf("%s exists and is not marked as this route's; name it in the routes file to take it over, or delete it", r.Label)
	}
	return ""
}
