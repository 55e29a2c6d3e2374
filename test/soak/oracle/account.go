package oracle

import (
	"fmt"
	"slices"
	"time"
)

const unset = -1

// account is one way in which the route may stand, given all that has been asked of it.
type account struct {
	// stored is green's weight by a command or a finished release. goingBack is true if an abort set it.
	stored    int
	goingBack bool
	// retagged is true if a retag set it, which cannot be undone, and stranded once an abort has tried.
	retagged, stranded bool
	// undoesNext is true while an abort that has ended one release has yet to undo the promotion before it.
	undoesNext bool
	// base is where an abort goes, and aborted the side that one has left, until it is given weight.
	base, aborted Side
	// fellTo has, for each load balancer, the side that took over there.
	fellTo  [2]Side
	release release
	// promoted and rolledBack are the candidates of releases that have ended so, until that is reported.
	promoted, rolledBack Side
	// calledOff is true once a release has ended before it had a candidate, until that is reported.
	calledOff bool
}

func (a account) String() string {
	return fmt.Sprintf("stored %d (going back: %t), base %q, aborted %q, failed over to %q, release %+v, to report: promoted %q, rolled back %q",
		a.stored, a.goingBack, a.base, a.aborted, a.fellTo, a.release, a.promoted, a.rolledBack)
}

// heading says in short where an account has the traffic going.
func (a account) heading() string {
	switch {
	case a.release.phase != none:
		return "releasing to " + string(a.release.to)
	case a.goingBack:
		return "going back to " + string(a.base)
	}
	return "at rest on " + string(a.base)
}

// asked is green's weight outside a release, before any failover. It is unset while the live one is kept.
func (o *Oracle) asked(a account) int {
	switch {
	case o.terms.OneSided:
		return 100
	case a.stored != unset:
		return a.stored
	}
	return o.wanted()
}

// asksFor reports whether a person, the file or weight_from wants a side to have traffic.
func (o *Oracle) asksFor(a account, side Side) bool {
	return a.release.phase != running && o.asked(a) != unset && side.Share(o.asked(a)) > 0
}

func (a account) store(weight int) account {
	a.stored, a.goingBack, a.retagged, a.stranded, a.undoesNext, a.fellTo = weight, false, false, false, false, [2]Side{}
	return a
}

// goBack sends all traffic to a side, as an abort does.
func (a account) goBack(to Side) account {
	// A repeated abort takes nothing from what has come to the other side since, and ends no failover.
	fellTo := a.fellTo
	if !a.goingBack || a.base != to {
		a.aborted, fellTo = to.Other(), [2]Side{}
	}
	a = a.store(to.Share(100))
	a.fellTo = fellTo
	a.goingBack, a.base, a.rolledBack, a.release = true, to, to.Other(), release{}
	return a
}

// Command is something that a person or a message asks for.
type Command struct {
	Action string
	Weight int
	// ID is a message's.
	ID   string
	Sent time.Time
}

// log is what has been asked of the route, as far as it is the same in every account.
type log struct {
	configured         int
	suspended, deleted bool
	alarm              bool
	delivered          map[Command]bool
	// askedForGreen is true once a command has given green all traffic.
	askedForGreen bool
	// unstoredAbort is true once a pass that was cut off may have aborted.
	unstoredAbort bool
	// newestAt is when the newest command was sent, and trafficAt the newest that moves traffic.
	newestAt, trafficAt time.Time
	// freshAbort is true from an abort until a pass has been able to act on it.
	freshAbort bool
}

func movesTraffic(action string) bool {
	return slices.Contains([]string{"weight", "clear", "start", "promote", "abort"}, action)
}

// SetAlarm notes whether the release's alarm is firing.
func (o *Oracle) SetAlarm(firing bool) { o.alarm = firing }

// Deleted notes that the route is to be deleted.
func (o *Oracle) Deleted() { o.deleted = true }

// Reweighted notes a file with another green_weight. Without a rollout, that clears the stored weight.
func (o *Oracle) Reweighted(weight int) {
	if o.configured = weight; len(o.terms.Steps) == 0 {
		o.Accepted(Command{Action: "clear", Sent: o.now()})
	}
}

// Accepted notes a command that the CLI did not refuse.
func (o *Oracle) Accepted(c Command) { o.take(c, false) }

// Delivered notes an inbox message that was neither returned nor dead-lettered. A repeat must change
// nothing, and nor may a message that a newer one has overtaken, unless it is an abort. Any other late
// message may have been meant for an earlier state of affairs, and may be passed over.
//
// No sender's clock counts for an abort, which is as new as the time at which it was queued.
func (o *Oracle) Delivered(c Command, queued time.Time) {
	repeat, overtaken := o.delivered[c], movesTraffic(c.Action) && c.Sent.Before(o.trafficAt)
	if o.delivered[c] = true; c.Action == "abort" {
		c.Sent = queued
	}
	switch late := o.now().Sub(c.Sent) > time.Second || c.Sent.Before(o.newestAt); {
	case repeat, overtaken && c.Action != "abort":
	default:
		o.take(c, late && c.Action != "abort")
	}
}

// Reminded notes the arrival of an abort that a pass has sent to the inbox because it could not store it.
func (o *Oracle) Reminded(queued time.Time) {
	if !o.unstoredAbort {
		o.Found.add(0, "it sent itself an abort, and no pass that was cut off had cause for one")
	}
	o.take(Command{Action: "abort", Sent: queued}, true)
}

func (o *Oracle) take(c Command, optional bool) {
	o.count("commands")
	if o.tick(); c.Sent.After(o.newestAt) {
		o.newestAt = c.Sent
	}
	if c.Action == "suspend" || c.Action == "unsuspend" {
		o.suspended = c.Action == "suspend"
		return
	}
	if isCopy := optional && c.Action == "abort"; movesTraffic(c.Action) && !isCopy {
		if o.freshAbort = c.Action == "abort"; c.Sent.After(o.trafficAt) {
			o.trafficAt = c.Sent
		}
	}
	o.askedForGreen = o.askedForGreen || c.Weight == 100
	if c.Action == "start" && !optional {
		o.openRelease()
	}
	if c.Action == "abort" {
		o.reinstate(o.accounts)
		o.pass.aborted = o.pass.running
	}
	if o.pass.running {
		// The pass goes on reading and deciding until it learns of the command.
		o.noteRivals()
		o.advance()
	}
	next := o.obeyAll(o.accounts, c, optional)
	if len(next) == 0 {
		o.Found.add(0, "the command %s was accepted, and the state of the release forbids it", c.Action)
		return
	}
	if o.pass.running {
		o.pass.overtaken, o.pass.unaware, o.pass.opening = true, o.accounts, o.obeyAll(o.pass.opening, c, optional)
	}
	o.accounts = next
}

// reinstate gives a side back to the version that served there, for an abort straight after a promotion.
func (o *Oracle) reinstate(before []account) {
	for side, version := range o.displaced {
		undone := func(a account) bool { return a.release.phase == none && a.release.to == side.Other() }
		if !o.tried[o.holds[side]] && slices.ContainsFunc(before, undone) {
			o.reinstated[side], o.holds[side], o.contested[side] = o.holds[side], version, true
		}
	}
}

func (o *Oracle) obeyAll(accounts []account, c Command, optional bool) (next []account) {
	for _, a := range accounts {
		if next = append(next, o.obey(a, c)...); optional {
			next = append(next, a)
		}
	}
	return distinct(next)
}

// obey returns what a command may make of an account, or nothing if it should have been refused.
func (o *Oracle) obey(a account, c Command) []account {
	switch c.Action {
	case "abort":
		return o.abort(a, c.Sent)
	case "pause", "resume", "approve", "promote":
		return o.steer(a, c.Action)
	}
	if a.release.phase != none {
		return nil
	}
	switch c.Action {
	case "start":
		promoted := a.release.to
		a = a.settled()
		a.release = release{phase: pending, follows: promoted}
		for _, side := range sides {
			if !slices.ContainsFunc(o.balancers, func(b *Balancer) bool { return b.given(side) > 0 }) {
				a.release.to = side
			}
		}
		return []account{a}
	case "clear":
		a.aborted = ""
		if len(o.terms.Steps) > 0 {
			return []account{a.settled().store(a.settled().base.Share(100)), a.store(unset)}
		}
		return []account{a.store(unset)}
	}
	return o.setWeight(a, c.Weight)
}

// setWeight also allows for an abort with no way back, after which either side may come to be the serving one.
func (o *Oracle) setWeight(a account, weight int) []account {
	if a.aborted != "" && a.aborted.Share(weight) > 0 {
		a.aborted = ""
	}
	next := a.settled().store(weight)
	if !o.mayHaveNoWayBack(a) {
		return []account{next}
	}
	other := next
	other.base, other.aborted = next.base.Other(), ""
	return []account{next, other}
}

func (o *Oracle) mayHaveNoWayBack(a account) bool {
	return a.stranded || a.goingBack && (o.mayBeReplaced(a.base) || o.retagging)
}

// settled puts the last promotion in the past, so that an abort no longer undoes it.
func (a account) settled() account {
	if a.release.phase == none && a.release.to != "" {
		a.base, a.release = a.release.to, release{}
	}
	return a
}

// abort also allows that it was meant for a release which has been promoted since. That promotion is
// undone too, if its old version can have its side back.
func (o *Oracle) abort(a account, sent time.Time) []account {
	next := a.abort()
	if a.goingBack && a.release.phase == none && o.mayBeReplaced(a.base) && !o.serves(a.base) && (o.churned || o.terms.ByVersion) {
		next = append(next, a.goBack(a.base.Other())) // it had no way back, and what it aborted may have been replaced
	}
	if o.deleted {
		next = append(next, a.goBack(Blue)) // its state may be gone already
	}
	if !sent.Before(o.promotedAt) {
		return next
	}
	if a.release.follows != "" {
		undone := a.goBack(a.release.follows.Other())
		undone.calledOff = true
		next = append(next, undone)
	}
	for _, stranded := range slices.Clone(next) {
		undoing := stranded
		stranded.stranded, undoing.undoesNext = true, o.terms.ByVersion && undoing.goingBack
		next = append(next, stranded, undoing)
	}
	return next
}

func (a account) abort() []account {
	switch a.release.phase {
	case running:
		return []account{a.goBack(a.release.to.Other())}
	case pending:
		// It is called off, and nothing has moved that an abort could take back.
		follows := a.release.follows
		a.release, a.calledOff = release{}, true
		back := a.goBack(a.base)
		if follows == "" {
			return []account{a, back}
		}
		// The promotion before it is the last thing that moved traffic, and another abort undoes that.
		a.release.to, a.base = follows, follows.Other()
		return []account{a, back}
	}
	switch {
	case a.stranded:
		// What the first abort could not undo may have been replaced since.
		return []account{a, a.goBack(a.base)}
	case a.retagged:
		a.stranded = true
		if slices.Contains(a.fellTo[:], a.base.Other()) {
			return []account{a, a.goBack(a.base)} // a failover has moved the traffic since, and that can be undone
		}
		return []account{a}
	}
	return []account{a.goBack(a.base)}
}

// mayBeReplaced reports whether a side no longer holds what served there, so that there is no way back to it.
func (o *Oracle) mayBeReplaced(side Side) bool {
	if o.terms.ByVersion {
		return o.contested[side] || !o.tried[o.holds[side]]
	}
	return len(o.terms.Steps) > 0 && o.fresh(side)
}
