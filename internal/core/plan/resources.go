package plan

import (
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
)

// setUp proposes the groups' and the rule's existence, owner tags and settings. A rule is created by its
// first shift.
func (s *situation) setUp() (writes []write) {
	for _, r := range s.Managed() {
		writes = append(writes, s.converge(r)...)
	}
	return writes
}

// converge brings one resource to the routes file. Tags come first, because the right to change a
// resource depends on them.
func (s *situation) converge(r lb.Resource) (writes []write) {
	add := func(verb lb.Verb, changes []lb.Change, claim bool) {
		w := on(verb, r)
		w.Changes, w.Claim = changes, claim
		writes = append(writes, w)
	}
	if !r.Exists() {
		add(lb.Create, r.Settings, true)
		return writes
	}
	if len(r.Tags) > 0 {
		add(lb.Tag, r.Tags, r.Owner != s.facts.Owner)
	}
	if len(r.Settings) > 0 {
		add(lb.Configure, r.Settings, false)
	}
	return writes
}

// extras come after the shift, since a preview copies the rule and needs its group.
func (s *situation) extras() (writes []write) {
	for _, r := range s.View.Extras {
		if r.Retired {
			writes = append(writes, discard(r))
		} else {
			writes = append(writes, s.converge(r)...)
		}
	}
	return writes
}

// retire proposes to let go of the groups that neither the routes file nor the forward action names.
func (s *situation) retire() (writes []write) {
	for _, g := range s.Groups {
		if g.Retired && !g.Attached {
			writes = append(writes, discardGroup(g))
		}
	}
	return writes
}

// discard deletes only what the route created (rule 7).
func discard(r lb.Resource) write {
	if r.Created {
		return on(lb.Delete, r)
	}
	return on(lb.Disown, r)
}

func discardGroup(g *observe.Group) write {
	w := discard(g.Resource)
	w.group = g
	return w
}

// split returns the writes that meet a test, and the others.
func split(writes []write, test func(write) bool) (met, others []write) {
	for _, w := range writes {
		if test(w) {
			met = append(met, w)
		} else {
			others = append(others, w)
		}
	}
	return met, others
}

func isClaimTag(w write) bool { return w.Verb == lb.Tag && w.Claim }

// urgently marks writes as those of an abort or a failover.
func urgently(writes []write) []write {
	for i := range writes {
		writes[i].Urgent = true
	}
	return writes
}
