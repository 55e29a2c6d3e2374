package observe

import (
	"slices"

	"canarysync/internal/core/lb"
)

// This file is the one answer to "a read may lag my write": the recent writes are laid over the read,
// and whatever the two disagree on is unconfirmed.

// forwardFact is a rule's forward action, with the recent shifts laid over it.
type forwardFact struct {
	// likely is the last shift that is known to have landed, or else what was read.
	likely lb.Forward
	// possible lists everything that the action may be. It has one entry once that is confirmed.
	possible []lb.Forward
	// behind is true where our last shift has landed, and the read shows what a shift has replaced.
	behind bool
}

func (f forwardFact) confirmed() bool { return len(f.possible) <= 1 }

func (f forwardFact) maySend(group string) bool {
	return slices.ContainsFunc(f.possible, func(one lb.Forward) bool { return one.Sends(group) })
}

// noteShown marks a shift whose outcome is unknown, if the read shows it and no recent shift has replaced
// something that looked the same.
func noteShown(writes []Write, read lb.Forward) {
	ambiguous := false
	for i := range writes {
		w := &writes[i]
		if w.Verb != lb.Shift {
			continue
		}
		ambiguous = ambiguous || w.Before.Equal(read)
		w.Shown = w.Shown || !w.Landed && !ambiguous && w.Forward.Equal(read)
	}
}

func overlayForward(read lb.Forward, writes []Write) forwardFact {
	fact := forwardFact{likely: read, possible: []lb.Forward{read}}
	for _, w := range inEffect(shiftsAmong(writes)) {
		if w.Landed {
			fact.likely = w.Forward
		}
		if !slices.ContainsFunc(fact.possible, w.Forward.Equal) {
			fact.possible = append(fact.possible, w.Forward)
		}
	}
	if shifts := shiftsAmong(writes); !fact.confirmed() && shifts[len(shifts)-1].Landed {
		fact.behind = slices.ContainsFunc(shifts, func(w Write) bool { return w.Before.Equal(read) })
	}
	return fact
}

// member is a target in a group.
type member struct {
	lb.Member
	// unconfirmed is true where a write that adds or removes it may or may not have landed.
	unconfirmed bool
	// wasHealthy is true where it reads as healthy, and a shift may have ended its health checks.
	wasHealthy bool
	// defunct is true where it is unhealthy, and in none of Consul's answers.
	defunct bool
	// otherSide is true where both sides share the group, and it is not of the side that is being looked at.
	otherSide bool
}

// membersFact is a group's members, with the recent writes laid over them. Draining ones are left out.
type membersFact struct {
	members []member
	// confirmed is true where the read shows every recent change to the members.
	confirmed bool
	// outdatedHealth is true where the read may be from before targets turned healthy, so that a lack of
	// healthy ones proves nothing.
	outdatedHealth bool
}

// change is what the recent writes have done to one target.
type change struct {
	last *Write
	// added is true if any of them put the target in, and removed if any took it out, which ends its health checks.
	added, removed bool
}

// mayHaveJoined reports whether a target that the read does not show may be a member all the same.
func (c change) mayHaveJoined() bool {
	return c.added && (c.last.Verb == lb.Register || !c.last.Landed)
}

func changesTo(group string, writes []Write) (changes map[lb.Target]change, order []lb.Target) {
	changes = map[lb.Target]change{}
	for i := range writes {
		if writes[i].Resource != group {
			continue
		}
		for _, target := range writes[i].Targets {
			earlier, seen := changes[target]
			if !seen {
				order = append(order, target)
			}
			changes[target] = change{last: &writes[i], added: earlier.added || writes[i].Verb == lb.Register, removed: earlier.removed || writes[i].Verb == lb.Deregister}
		}
	}
	return changes, order
}

func overlayMembers(g lb.Group, writes []Write) membersFact {
	changes, order := changesTo(g.Key, writes)
	fact := membersFact{members: make([]member, 0, len(g.Members)), confirmed: true}
	for _, m := range g.Members {
		switch c := changes[m.Target]; {
		case m.Health != lb.Draining:
			fact.addShown(m, c)
			delete(changes, m.Target)
		case c.last != nil && c.last.Verb == lb.Deregister:
			delete(changes, m.Target)
		}
	}
	for _, target := range order {
		if c, unshown := changes[target]; unshown && c.mayHaveJoined() {
			fact.confirmed = false
			fact.members = append(fact.members, member{Member: lb.Member{Target: target, Health: lb.Initial}, unconfirmed: !c.last.Landed})
		}
	}
	fact.overlayShifts(g.Key, shiftsAmong(writes))
	return fact
}

// addShown takes in a member that the read shows.
func (f *membersFact) addShown(m lb.Member, c change) {
	if !c.removed {
		f.members = append(f.members, member{Member: m})
		return
	}
	f.outdatedHealth = f.outdatedHealth || m.Health.Serves()
	if m.Health == lb.Healthy || c.last.Verb == lb.Deregister && m.Health.Serves() {
		m.Health = lb.Initial
	}
	if c.last.Verb == lb.Deregister {
		f.confirmed = false
	}
	if c.last.Verb == lb.Register || !c.last.Landed {
		f.members = append(f.members, member{Member: m, unconfirmed: !c.last.Landed})
	}
}

// overlayShifts allows for what recent shifts say of a group's health. One that gave it traffic had
// seen healthy targets. One that took it out of the action ended its health checks.
func (f *membersFact) overlayShifts(group string, shifts []Write) {
	opened := slices.ContainsFunc(shifts, func(w Write) bool { return w.Forward.Sends(group) && !w.Before.Sends(group) })
	tookOut := slices.ContainsFunc(shifts, func(w Write) bool { return w.Before.Names(group) && !w.Forward.Names(group) })
	for i := range f.members {
		switch health := &f.members[i].Health; {
		case tookOut && *health == lb.Healthy:
			*health, f.members[i].wasHealthy, f.outdatedHealth = lb.Initial, true, true
		case opened && !f.members[i].unconfirmed && (*health == lb.Initial || *health == lb.Unused):
			f.outdatedHealth = true
		}
	}
}
