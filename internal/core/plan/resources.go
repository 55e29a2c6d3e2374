package plan

import (
	"slices"
	"strings"

	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
)

// resources plans the groups' and the rule's existence, marks and settings. A target's stickiness
// needs the rule's, so group settings follow a shift that turns stickiness on.
func (b *balancer) resources(shift *lb.Op) (before, after []lb.Op) {
	var wanted []lb.Resource
	for _, g := range b.groups {
		if !g.Retired {
			wanted = append(wanted, g.Resource)
		}
	}
	// A rule is created by its first shift.
	if rule := b.View.Rule; rule != nil && rule.Exists() {
		wanted = append(wanted, rule.Resource)
	}
	turnsSticky := shift != nil && shift.Forward.Sticky > 0 && !b.sticky()
	for _, r := range wanted {
		for _, op := range b.converge(r) {
			if op.Verb == lb.Configure && turnsSticky {
				after = append(after, op)
			} else {
				before = append(before, op)
			}
		}
	}
	b.watchSettings(slices.Concat(before, after))
	return before, after
}

// converge returns the writes that bring one resource to the routes file. Marks come first, because
// the right to change a resource depends on them.
func (b *balancer) converge(r lb.Resource) []lb.Op {
	if !r.Exists() {
		return []lb.Op{{Verb: lb.Create, Resource: r.Key, Label: r.Label, Changes: r.Settings, Claim: true}}
	}
	var ops []lb.Op
	if len(r.Tags) > 0 {
		ops = append(ops, lb.Op{Verb: lb.Tag, Resource: r.Key, Label: r.Label, Changes: r.Tags, Claim: r.Owner != b.in.Owner})
	}
	if len(r.Settings) > 0 {
		ops = append(ops, lb.Op{Verb: lb.Configure, Resource: r.Key, Label: r.Label, Changes: r.Settings})
	}
	return ops
}

// watchSettings reports drift: a difference from a definition that the load balancer once matched.
func (b *balancer) watchSettings(ops []lb.Op) {
	if len(ops) == 0 {
		if b.View.Full {
			b.mem.Fingerprint = b.in.Fingerprint
		}
		return
	}
	if b.mem.Fingerprint != "" && b.mem.Fingerprint == b.in.Fingerprint {
		for _, op := range ops {
			if op.Verb == lb.Create {
				b.record(event.Repair, "drift", nil, "%s had been deleted outside canarysync, and is created again", op.Label)
				continue
			}
			var keys []string
			for _, change := range op.Changes {
				keys = append(keys, change.Key)
			}
			b.record(event.Repair, "drift", nil, "%s had been changed outside canarysync, and is put back: %s", op.Label, strings.Join(keys, ", "))
		}
	}
	b.mem.Fingerprint = ""
}

// extras come after the shift, since a preview copies the rule and needs its group.
func (b *balancer) extras() []lb.Op {
	var ops []lb.Op
	for _, r := range b.View.Extras {
		if r.Retired {
			ops = append(ops, discard(r))
		} else {
			ops = append(ops, b.converge(r)...)
		}
	}
	return ops
}

// retire removes the groups that the routes file no longer asks for.
func (b *balancer) retire() []lb.Op {
	var ops []lb.Op
	for _, g := range b.groups {
		switch {
		case !g.Retired:
		case g.attached && g == b.sides[g.Side].carrier:
			level, why := b.sides[g.Side].current.unfit(max(b.limits.MinHealthy, min(g.healthy, g.eligible)))
			b.note(level, ruleOrder, "%s stays in use until what replaces it is as healthy: %s", g.Label, why)
		case !g.attached && b.drained(g):
			ops = append(ops, discard(g.Resource))
		}
	}
	return ops
}

// drained reports whether a group outside the forward action may go, and notes the wait if not.
func (b *balancer) drained(g *group) bool {
	until := g.mem.OutSince.Add(b.settle)
	if g.Created && len(g.members) > 0 && b.in.Now.Before(until) {
		b.noteUntil(until, ruleFloor, "%s is deleted once it has been out of use for %s (settle)", g.Label, b.settle)
		return false
	}
	return true
}

// discard deletes only what the route created (rule 7).
func discard(r lb.Resource) lb.Op {
	if r.Created {
		return lb.Op{Verb: lb.Delete, Resource: r.Key, Label: r.Label}
	}
	return lb.Op{Verb: lb.Disown, Resource: r.Key, Label: r.Label}
}
