package plan

import (
	"slices"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
)

// Leave is how a route departs from a load balancer.
type Leave int

// The ways to leave.
const (
	Stay Leave = iota
	// Keep leaves everything serving as it is, and only gives up the stack's hold on it.
	Keep
	// Remove deletes what the route created, after an existing rule has gone back to blue.
	Remove
)

func (b *balancer) ours(r lb.Resource) bool {
	return r.Exists() && r.Owner.Route == b.in.Owner.Route && (r.Owner.Stack == "" || r.Owner.Stack == b.in.Owner.Stack)
}

// leave plans a departure. The rule's marks go last, so that whatever pass comes next finds the rest.
func (b *balancer) leave() {
	b.mem.Groups = make(map[string]GroupMemory, len(b.groups))
	for _, g := range b.groups {
		b.mem.Groups[g.Key] = g.mem
	}
	if b.tooSoonToLeave() {
		return
	}
	left := slices.DeleteFunc(b.owned(), func(r lb.Resource) bool { return !b.ours(r) || b.Leave == Keep && r.Owner.Stack == "" })
	b.out.Gone = len(left) == 0
	if b.Leave == Keep {
		for _, r := range left {
			b.add([]lb.Op{{Verb: lb.Unstack, Resource: r.Key, Label: r.Label}})
		}
		return
	}

	for _, r := range b.View.Extras {
		if b.ours(r) || r.Shared && len(left) > 0 {
			b.add([]lb.Op{discard(r)})
		}
	}
	rule := b.View.Rule
	if rule != nil && b.ours(rule.Resource) {
		if rule.Created {
			b.add([]lb.Op{discard(rule.Resource)})
			return
		}
		if !b.backToBlue() {
			return
		}
	}
	var kept []lb.Op
	deleting := false
	for _, g := range b.groups {
		switch {
		case !b.ours(g.Resource):
		case g.attached || !g.Created:
			kept = append(kept, lb.Op{Verb: lb.Disown, Resource: g.Key, Label: g.Label})
		default:
			deleting = true
			if b.drained(g) {
				b.add([]lb.Op{discard(g.Resource)})
			}
		}
	}
	if !deleting {
		b.add(kept)
		if len(kept) == 0 && rule != nil && b.ours(rule.Resource) {
			b.add([]lb.Op{discard(rule.Resource)})
		}
	}
}

// keepPatience is how long a route tries to take its stack's mark off a load balancer that it keeps.
const keepPatience = 5 * time.Minute

// giveUp lets go of a load balancer that cannot be reached, as in a closed account, since all that
// is lost by it is the removal of a mark. One that was never read has none.
func (b *balancer) giveUp() {
	b.mem.KeepingSince = since(b.mem.KeepingSince, true, b.in.Now)
	switch until := b.mem.KeepingSince.Add(keepPatience); {
	case b.out.Gone:
	case b.View == nil && !b.mem.Seen:
		b.out.Gone = true
	case !b.in.Now.Before(until):
		b.out.Gone = true
		b.record(event.Deleted, "canarysync", nil, "it could not be let go of in %s, and may still carry the mark of stack %s; remove that by hand", keepPatience, b.in.Owner.Stack)
	case b.View == nil:
		b.noteUntil(until, 0, "it is forgotten after %s even if it cannot be reached", keepPatience)
	}
}

// noteBuilding remembers that the plan makes, marks or attaches something.
func (b *balancer) noteBuilding() {
	b.mem.Leaving, b.mem.KeepingSince = false, time.Time{}
	attaches := slices.ContainsFunc(b.groups, func(g *group) bool { return !g.attached })
	if slices.ContainsFunc(b.out.Ops, func(op lb.Op) bool { return op.Claim || op.Verb == lb.Shift && attaches }) {
		b.mem.BuiltAt = b.in.Now
	}
}

// tooSoonToLeave holds a departure until reads show all that the route has made. A stack forgets a
// route that has left, so what one lagging read hid would stay for good.
func (b *balancer) tooSoonToLeave() bool {
	if b.in.Owner.Stack == "" {
		return false
	}
	if !b.mem.Leaving && b.mem.Fingerprint != b.in.Fingerprint {
		// A pass may have been cut off while it built this definition, and left no record.
		b.mem.BuiltAt = b.in.Now
	}
	b.mem.Leaving = true
	until := b.mem.BuiltAt.Add(staleWindow)
	if b.in.Now.Before(until) {
		b.noteUntil(until, 0, "the route was changed a moment ago; it leaves once the load balancer shows every change")
	}
	return b.in.Now.Before(until)
}

// backToBlue leaves an existing rule forwarding to blue alone, and reports whether it does. A route
// without blue leaves the rule as it is.
func (b *balancer) backToBlue() bool {
	rule, blue := b.View.Rule, b.sides[lb.Blue].carrier
	if blue == nil || !b.View.Capabilities.Weights || !blue.Exists() || blue.attached && len(rule.Forward.Shares) == 1 && len(rule.Foreign) == 0 {
		return true
	}
	if len(rule.Foreign) > 0 {
		b.note(Refused, ruleOwnership, "%s also forwards to %s, which is not this route's; take that out of the rule, or delete with --keep", rule.Label, rule.Foreign[0])
		return false
	}
	forward := lb.Forward{Shares: []lb.Share{{Group: blue.Key, Weight: 100}}, Sticky: rule.Forward.Sticky}
	if b.sides[lb.Green].weight > 0 && !b.fit(lb.Blue) {
		level, why := blue.unfit(b.limits.MinHealthy)
		b.note(level, ruleFit, "%s cannot go back to blue yet (delete --keep leaves it as it is): %s", rule.Label, why)
		if blue.fed {
			if missing := b.additions(blue); len(missing) > 0 {
				b.add([]lb.Op{register(blue, missing)})
			}
		}
		if blue.attached {
			return false
		}
		// Outside the action nothing checks blue's health.
		forward.Shares = append([]lb.Share{{Group: blue.Key}}, rule.Forward.Shares...)
	}
	b.add([]lb.Op{{Verb: lb.Shift, Resource: rule.Key, Label: rule.Label, Forward: &forward, Changes: b.describe(forward), Why: "the route is being deleted"}})
	return false
}
