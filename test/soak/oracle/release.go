package oracle

import (
	"slices"
	"time"
)

type phase int

const (
	none phase = iota
	// pending is a release that has been asked for, and has no direction yet.
	pending
	running
)

// release is an account's release. With no phase, to is the side last promoted, while an abort would undo that.
type release struct {
	phase phase
	// to is the candidate's side. While pending, it is set only if one side had all traffic at the start.
	to Side
	// follows is the side that had just been promoted, while the release is pending.
	follows Side
	step    int
	// byAuto is true if nobody asked for it, and raised once the route has given its candidate traffic.
	byAuto, raised bool
	// swapped is true once the instances that it judged first are gone.
	swapped                    bool
	approved, paused, skipping bool
}

type stepOf struct {
	side Side
	step int
}

// progress is what has been observed of releases, which is the same in every account.
type progress struct {
	// held is how long every load balancer has had each step's weight, with no pause.
	held     map[stepOf]time.Duration
	tickedAt time.Time
	// wentOn is goesOn as of the last whole pass, or any since. A pause stops the hold once a pass has taken it in.
	wentOn map[Side]bool
	// openedAt is when a release was last asked for, and promotedAt when one was last rightly said to be promoted.
	openedAt, promotedAt time.Time
	// churned is true if an instance has left since then, and retagging while a retag has not been reported.
	churned, retagging bool
	// judged are the instances that each side had at a release's first traffic.
	judged map[Side][]string
	// handFed are the sides to which a hand edit has sent traffic.
	handFed map[Side]bool
}

func (o *Oracle) openRelease() {
	clear(o.held)
	o.openedAt, o.churned = o.now(), false
}

// tick counts the time since the last tick towards the holds. It comes before any change to a weight or a pause.
func (o *Oracle) tick() {
	elapsed := o.now().Sub(o.tickedAt)
	o.tickedAt = o.now()
	for _, side := range sides {
		goesOn := o.wentOn[side] || o.goesOn(side)
		for i, step := range o.terms.Steps {
			behind := func(b *Balancer) bool { return b.given(side) < step.Weight }
			if goesOn && !slices.ContainsFunc(o.balancers, behind) {
				o.held[stepOf{side, i}] += elapsed
			}
		}
	}
}

// alarmSeen reports whether the running pass has read the alarm, and it is firing.
func (o *Oracle) alarmSeen() bool { return o.alarm && o.pass.readAlarm }

// goesOn reports whether a release to a side may be running, neither paused nor suspended.
func (o *Oracle) goesOn(side Side) bool {
	return !o.suspended && slices.ContainsFunc(o.accounts, func(a account) bool {
		mayHaveBegun := a.release.phase == pending && o.pass.running
		return (a.releasing(side) || mayHaveBegun) && !a.release.paused
	})
}

func (o *Oracle) forgetHolds(side Side) {
	for i := range o.terms.Steps {
		delete(o.held, stepOf{side, i})
	}
}

// steer returns what a command to a release may make of an account.
func (o *Oracle) steer(a account, action string) []account {
	if a.release.phase == none {
		return nil
	}
	switch r := &a.release; action {
	case "pause", "resume":
		r.paused = action == "pause"
	case "promote":
		r.paused, r.skipping = false, true
	case "approve":
		was := a
		r.approved = r.phase == running && o.terms.Steps[r.step].Approve
		return []account{was, a}
	}
	return []account{a}
}

// MayBePaused reports whether a release may be waiting for somebody to resume it.
func (o *Oracle) MayBePaused() bool {
	return slices.ContainsFunc(o.accounts, func(a account) bool { return a.release.paused })
}

// noteSwap is rule 12: once none of the instances that had a release's first traffic is left, it starts again.
func (o *Oracle) noteSwap() {
	for _, side := range sides {
		listed := o.members(side, instance.isListed)
		if o.terms.ByVersion || len(listed) == 0 {
			continue
		}
		if !o.inTransit(side) && !slices.ContainsFunc(o.judged[side], func(address string) bool { return slices.Contains(listed, address) }) {
			o.restart(side)
		}
		if !slices.ContainsFunc(o.accounts, func(a account) bool { return a.releasing(side) }) ||
			slices.ContainsFunc(o.accounts, func(a account) bool { return a.release.phase != none && !a.release.raised }) {
			o.judged[side] = listed
		}
	}
}

func (o *Oracle) restart(side Side) {
	o.accounts = slices.Clone(o.accounts)
	for i, a := range o.accounts {
		if a.releasing(side) && a.release.raised {
			o.count("candidates swapped")
			o.forgetHolds(side)
			a.release.swapped = true
			o.accounts[i] = a.restart()
		}
	}
}

// releasing reports whether a release to a side is running.
func (a account) releasing(to Side) bool { return a.release.phase == running && a.release.to == to }

func (a account) restart() account {
	a.release.step, a.release.approved, a.release.raised = 0, false, false
	return a
}

// forgetful returns the accounts of a route whose pass stored nothing. If the pass took all traffic from a
// candidate, that has moved without the route's knowledge, which pauses the release.
func (o *Oracle) forgetful() []account {
	accounts := slices.Clone(o.pass.opening)
	for i, a := range o.pass.opening {
		if a.release.phase != running || !a.release.raised || o.pass.withdrew != a.release.to {
			continue
		}
		// Instead it may start again with other instances, or not know that it ever had traffic.
		unaware := a.release.step == 0 && !slices.ContainsFunc(o.balancers, func(b *Balancer) bool { return !b.unrecorded })
		if accounts[i].release.paused = true; o.churned || unaware {
			accounts = append(accounts, a)
		}
	}
	return accounts
}

// situation is what the running pass may make of the route, by the truth or by what it was told.
type situation struct {
	// ailing sides have something wrong, serving ones traffic, and fresh ones something for rollout.auto to release.
	ailing, serving, fresh map[Side]bool
	// dead has each side that is dead beside a fit one.
	dead []deadSide
	// retreated sides have had their weight lowered by a hand somewhere.
	retreated map[Side]bool
}

type deadSide struct {
	view
	side Side
}

func (o *Oracle) situation() situation {
	s := situation{ailing: map[Side]bool{}, serving: map[Side]bool{}, fresh: map[Side]bool{}, retreated: map[Side]bool{}}
	for _, b := range o.balancers {
		for _, v := range b.views() {
			for _, side := range sides {
				s.ailing[side] = s.ailing[side] || !v.sound(side) || v.mayFailProbe(side)
				if v.mayBeDead(side) && (v.fit(side.Other()) || !v.Weighted()) {
					s.dead = append(s.dead, deadSide{v, side})
				}
				s.retreated[side] = s.retreated[side] || v.retreated(side)
				s.serving[side] = s.serving[side] || v.share(side) > 0
				s.fresh[side] = o.fresh(side)
				b.noteBaseline(v, side)
			}
		}
	}
	return s
}

// noteBaseline keeps the smallest size that a side has had since the last pass before a release.
func (b *Balancer) noteBaseline(v view, side Side) {
	begun := slices.ContainsFunc(b.o.accounts, func(a account) bool { return a.release.phase != none })
	switch working := v.working(side); {
	case b.baseline[side] == 0:
		b.baseline[side] = working
	case !begun:
		b.baseline[side] = max(working, 1)
	case slices.ContainsFunc(b.o.accounts, func(a account) bool { return a.release.phase != none && !a.release.raised }):
		b.baseline[side] = min(b.baseline[side], max(working, 1))
	}
}

// advance adds every account that the running pass may have reached.
func (o *Oracle) advance() {
	o.tick()
	s, seen := o.situation(), map[account]bool{}
	all := slices.Clone(o.accounts)
	for _, a := range all {
		seen[a] = true
	}
	for i := 0; i < len(all); i++ {
		for _, next := range o.successors(all[i], s) {
			if !seen[next] {
				seen[next], all = true, append(all, next)
			}
		}
	}
	o.accounts = all
}

// successors are the accounts that are one decision away.
func (o *Oracle) successors(a account, s situation) (next []account) {
	if o.retagging && !o.blind() {
		retagged := a.store(0)
		retagged.base, retagged.aborted, retagged.release, retagged.promoted = Blue, "", release{}, retag
		if retagged.retagged = true; a.release.phase == pending {
			retagged.release = a.release
			retagged.release.to = Green
		}
		next = append(next, retagged)
	}
	if a.retagged && a.promoted == retag && !o.inTransit(Green) {
		abandoned := a.store(0) // its instances have left before it was through
		abandoned.promoted = ""
		next = append(next, abandoned)
	}
	if a.undoesNext && a.goingBack {
		next = append(next, a.goBack(a.base.Other()))
	}
	switch a.release.phase {
	case none:
		for _, side := range sides {
			if o.terms.Auto && s.fresh[side] && o.idle(side) && o.serves(side.Other()) {
				begun := a.settled()
				begun.release = release{phase: pending, to: side, byAuto: true}
				next = append(next, begun)
			}
		}
		return slices.Concat(next, o.successions(a), o.failovers(a, s))
	case pending:
		return slices.Concat(next, o.beginnings(a, s), o.failovers(a, s))
	}
	return append(next, o.steps(a, s)...)
}

// successions are the accounts in which a weight or a failover has left the serving side idle, and a new
// version has taken it. Without versions, rollout.auto frees it once it is empty.
func (o *Oracle) successions(a account) []account {
	taken := o.terms.Auto && o.feeds(a.base) && len(o.members(a.base, instance.isListed)) == 0
	if o.terms.ByVersion {
		taken = o.contested[a.base] || o.holds[a.base] != "" && !o.tried[o.holds[a.base]]
	}
	stayedMoved := a.stored != unset && slices.Contains(a.fellTo[:], a.base.Other())
	if !taken || a.goingBack || a.release.to != "" || o.asksFor(a, a.base) && !stayedMoved {
		return nil
	}
	a.base = a.base.Other()
	return []account{a}
}

// failovers are the accounts in which a dead side has handed over.
func (o *Oracle) failovers(a account, s situation) (next []account) {
	for _, d := range s.dead {
		if to := d.side.Other(); !o.suspended && a.fellTo[d.index] != to && len(d.checkFailover(a, to)) == 0 {
			fallen := a
			fallen.fellTo[d.index] = to
			next = append(next, fallen)
		}
	}
	// A failover ends once the side that it left is asked to have nothing.
	for i, side := range a.fellTo {
		if side != "" && a.release.phase != running && o.asked(a) == side.Share(100) {
			ended := a
			ended.fellTo[i] = ""
			next = append(next, ended)
		}
	}
	// A failover from a promotion makes the version before it the serving one.
	if to := a.release.to; a.release.phase == none && to != "" && slices.Contains(a.fellTo[:], to.Other()) {
		a.release = release{}
		next = append(next, a)
	}
	return next
}

// idle reports whether the route gives a side no traffic on some load balancer.
func (o *Oracle) idle(side Side) bool {
	return slices.ContainsFunc(o.balancers, func(b *Balancer) bool { return b.mayBeIdle(side) })
}

// serves reports whether a side has traffic on every load balancer.
func (o *Oracle) serves(side Side) bool {
	return !slices.ContainsFunc(o.balancers, func(b *Balancer) bool { return b.given(side) == 0 })
}

// beginnings are what may become of a release that is pending.
func (o *Oracle) beginnings(a account, s situation) (next []account) {
	for _, from := range sides {
		wasIdle := a.release.to == from && !slices.Contains(a.fellTo[:], from)
		if (wasIdle || !s.serving[from]) && (a.release.byAuto || from.Share(o.asked(a)) == 0) {
			continue
		}
		// An abort may land, and be reported, in the pass that begins the release.
		begun := a
		begun.rolledBack, begun.aborted = a.owes(rolledBack).side, ""
		begun.release.phase, begun.release.to, begun.release.follows, begun.base = running, from.Other(), "", from
		begun.goingBack, begun.retagged, begun.stranded, begun.fellTo = false, false, false, [2]Side{}
		next = append(next, begun)
	}
	if o.now().Sub(o.openedAt) >= o.terms.Deadline {
		next = append(next, a.abort()...)
	}
	return next
}

// steps are what may become of a release that is running.
func (o *Oracle) steps(a account, s situation) (next []account) {
	r, last := a.release, len(o.terms.Steps)-1
	// A version may have had the side, and left Consul, without ever being registered.
	if o.alarm || s.ailing[r.to] || o.contested[r.to] && o.churned || o.now().Sub(o.openedAt) >= o.terms.Deadline {
		next = append(next, a.goBack(r.to.Other()))
	}
	if o.churned && !o.terms.ByVersion {
		next = append(next, a.restart())
	}
	if s.retreated[r.to] {
		paused := a
		paused.release.paused = true
		next = append(next, paused)
		// The hand may also have ended a failover.
		paused.fellTo = [2]Side{}
		next = append(next, paused)
	}
	next = append(next, o.failovers(a, s)...)
	step := o.terms.Steps[r.step]
	passed := o.held[stepOf{r.to, r.step}] >= step.Hold && (r.approved || !step.Approve) && !o.alarmSeen()
	switch {
	case r.paused || o.suspended || !passed && !r.skipping:
	case r.step < last:
		a.release.step, a.release.approved = r.step+1, false
		next = append(next, a)
	case !slices.ContainsFunc(o.balancers, func(b *Balancer) bool { return b.given(r.to) < 100 }):
		a = a.store(r.to.Share(100))
		a.release, a.aborted, a.promoted = release{to: r.to}, "", r.to
		next = append(next, a)
	}
	return next
}
