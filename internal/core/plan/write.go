package plan

import (
	"cmp"
	"slices"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
)

// weigh is the verb of a proposed weight. It never reaches an adapter: once it is granted, the strategy
// turns it into a shift, or into targets that come and go.
const weigh lb.Verb = "weigh"

// write is one proposed change: an op, or one target's part of an op.
type write struct {
	lb.Op
	// group is set where the resource is one, and target for a Register or a Deregister.
	group  *observe.Group
	target *observe.Target
}

func on(verb lb.Verb, r lb.Resource) write {
	return write{Op: lb.Op{Verb: verb, Resource: r.Key, Label: r.Label}}
}

// registrations proposes the group's eligible instances that are not sure to be in it.
func registrations(g *observe.Group) []write {
	return targetWrites(lb.Register, g, func(t *observe.Target) bool {
		return t.Wanted() && t.Refusal == nil && (!t.Registered() || t.Unconfirmed)
	})
}

// removals proposes the members that should not be in the group, and that meet a test.
func removals(g *observe.Group, test func(*observe.Target) bool) []write {
	return targetWrites(lb.Deregister, g, func(t *observe.Target) bool { return t.Registered() && !t.Wanted() && test(t) })
}

func anyTarget(*observe.Target) bool { return true }

// removalOrder ranks the reasons to remove a target, since a guard may let only some of them go.
var removalOrder = map[catalog.Standing]int{catalog.InMaintenance: 1, catalog.Absent: 2, catalog.Failing: 3}

func targetWrites(verb lb.Verb, g *observe.Group, test func(*observe.Target) bool) []write {
	var targets []*observe.Target
	for i := range g.Targets {
		if test(&g.Targets[i]) {
			targets = append(targets, &g.Targets[i])
		}
	}
	slices.SortFunc(targets, func(a, b *observe.Target) int {
		return cmp.Or(cmp.Compare(removalOrder[a.Standing], removalOrder[b.Standing]), a.Compare(b.Target))
	})
	writes := make([]write, len(targets))
	for i, t := range targets {
		writes[i] = on(verb, g.Resource)
		writes[i].group, writes[i].target = g, t
	}
	return writes
}

// ops gathers each run of targets into one op.
func ops(writes []write) (all []lb.Op) {
	for _, w := range writes {
		if w.target == nil {
			all = append(all, w.Op)
			continue
		}
		if n := len(all); n == 0 || all[n-1].Verb != w.Verb || all[n-1].Resource != w.Resource {
			all = append(all, w.Op)
		}
		addTarget(&all[len(all)-1], w)
	}
	return all
}

func addTarget(op *lb.Op, w write) {
	op.Targets, op.Raise = append(op.Targets, w.target.Target), op.Raise || w.Raise
	if w.Verb != lb.Register || len(w.group.Accepts.NodeMeta) == 0 {
		return
	}
	if op.NodeMeta == nil {
		op.NodeMeta = map[lb.Target]map[string]string{}
	}
	op.NodeMeta[w.target.Target] = w.target.NodeMeta
}
