package oracle

import (
	"maps"
	"slices"
	"time"

	"canarysync/internal/testkit/elbsim"
)

// staleWindow is how long docs/safety.md lets a read lag a write.
const staleWindow = 15 * time.Second

// Balancer is what the oracle knows of one of the route's load balancers.
type Balancer struct {
	Simulator
	Name string

	o     *Oracle
	index int
	// last is the picture after the latest write or hand edit, and rules are all that the rule has been.
	last  Picture
	rules []pastRule
	// ours is the rule as the route last set it or found it.
	ours Rule
	// written is the rule as the route last wrote it, and lastSeen as a pass last read or wrote it.
	written, lastSeen Rule
	// unconfirmed are what it was before the writes that no whole pass has read back yet.
	unconfirmed []Rule
	// cutOff is true if a pass since then may not have stored its writes.
	cutOff bool
	// adopted are the hand edits since then that the route may have taken for its own weight.
	adopted []Rule
	// attemptedAt is when a write to the rule last failed, and landedAt when one last took effect all the same.
	attemptedAt, landedAt time.Time
	// removedAt is when the route last deregistered each target, or may have.
	removedAt map[string]time.Time
	// wroteAt is when the route last wrote, shiftedAt when it wrote the rule, and editedAt when a hand did anything.
	wroteAt, shiftedAt, editedAt time.Time
	// lostAt is when each group last lost its traffic.
	lostAt map[string]time.Time
	// pinned are the groups to which sticky clients may be held by the route's doing.
	pinned map[string]bool
	// baseline is the fewest healthy instances that each side has had in the run-up to a release.
	baseline map[Side]int
	// unfitAt is when a pass last found each side unfit.
	unfitAt map[Side]time.Time

	// readBack is true once a read has shown the route's last write to the rule. It is stored unless
	// the pass that made that read was cut off.
	readBack, readBackStored bool
	// unrecorded is true while no stored state need know that the route's last write to the rule took effect.
	unrecorded bool
	// served is true once a pass has seen a healthy target with traffic.
	served bool

	// known are the route's writes that a pass has no excuse to overlook.
	known []knownWrite
	reads reads
	// ahead is the picture from just before a write, while that write is judged.
	ahead *Picture
}

type pastRule struct {
	Rule
	since time.Time
	ours  bool
}

// knownWrite is a write to the rule, or with a group the removal of a target, unless it joined.
type knownWrite struct {
	at             time.Time
	group, address string
	joined         bool
}

// reads are the latest answers that the running pass has had.
type reads struct {
	// rule is the last answer about it, and earlier the one before.
	rule, earlier   *Rule
	readBackEarlier bool
	// actions are the rule's others in the last answer. The route keeps no record of them.
	actions []string
	groups  map[string]Targets
	// troubled is true once a read has failed, or a write on which a shift depends. flawed is true once
	// any call has failed or been stale.
	troubled, flawed bool
	// shifted is true once the pass has written the rule, and acknowledged if it was told so of its last write.
	shifted, acknowledged bool
}

// Watch adds a load balancer, in the order of the routes file.
func (o *Oracle) Watch(name string, sim Simulator) *Balancer {
	b := &Balancer{
		Simulator: sim, Name: name, o: o, index: len(o.balancers), last: sim.Look(),
		lostAt: map[string]time.Time{}, removedAt: map[string]time.Time{}, pinned: map[string]bool{}, baseline: map[Side]int{}, unfitAt: map[Side]time.Time{},
	}
	b.ours, b.rules = b.last.Rule, []pastRule{{Rule: b.last.Rule}}
	o.balancers = append(o.balancers, b)
	return b
}

func (b *Balancer) beginPass() {
	b.known = slices.DeleteFunc(b.known, func(w knownWrite) bool { return b.o.now().Sub(w.at) > staleWindow })
	b.reads = reads{groups: map[string]Targets{}}
}

// endPass forgets the writes of a pass that may not have stored them. For all the next one knows, it may
// also have made any write that it planned.
func (b *Balancer) endPass(interrupted bool) {
	if (interrupted || b.reads.troubled) && b.reads.rule != nil && b.reads.rule.Live() {
		b.views()[1].noteMayHaveStored()
	}
	if interrupted {
		b.Attempted(true)
		b.AttemptedRemoval()
		b.cutOff = true
		b.known = slices.DeleteFunc(b.known, func(w knownWrite) bool { return !w.at.Before(b.o.pass.began) })
	}
	// The rule alone is no read of the load balancer.
	if interrupted || b.reads.troubled {
		b.readBack = b.readBackStored
	}
	if b.readBackStored = b.readBack; !interrupted && b.readBack {
		b.unconfirmed, b.cutOff = nil, false
	}
	if b.reads.shifted {
		b.unrecorded = interrupted || !b.reads.acknowledged
	}
	b.unrecorded, b.reads = b.unrecorded && !b.readBackStored, reads{}
}

// Troubled notes that a read failed, or a write on which a shift depends.
func (b *Balancer) Troubled() { b.reads.troubled, b.reads.flawed = true, true }

// Flawed notes that a call of any kind met a fault.
func (b *Balancer) Flawed() { b.reads.flawed = true }

// Attempted notes a write that failed, which for all the route knows may have taken effect.
func (b *Balancer) Attempted(toRule bool) {
	if b.wroteAt = b.o.now(); toRule {
		b.shiftedAt, b.attemptedAt = b.o.now(), b.o.now()
	}
}

// AttemptedRemoval notes a deregistration that failed, which may have been of any target that is not wanted.
func (b *Balancer) AttemptedRemoval() {
	for _, g := range b.last.Groups {
		for address := range g.Targets {
			if !b.o.instances[address].eligible() || b.o.sideOf(address) != g.Side || b.o.contested[g.Side] {
				b.removedAt[address] = b.o.now()
			}
		}
	}
}

// ShownRule notes that the pass has read the rule as it was some time ago.
func (b *Balancer) ShownRule(age time.Duration) {
	asOf := b.o.now().Add(-age)
	b.reads.readBackEarlier = b.readBack
	b.readBack, b.reads.actions = b.readBack || b.ruleAsOf(asOf).equal(b.ours), b.ruleAsOf(asOf).Actions
	for _, w := range b.known {
		if w.group == "" && w.at.After(asOf) {
			asOf = w.at
		}
	}
	shown := b.ruleAsOf(asOf)
	// A hand edit that comes soon after the route's own write is taken for a lagging read.
	acknowledged := slices.ContainsFunc(b.known, func(w knownWrite) bool { return w.group == "" && !w.at.After(b.editedAt) })
	// So may one after a write that failed, and took effect all the same.
	landed := b.o.now().Sub(b.landedAt) < staleWindow && b.editedAt.After(b.landedAt)
	if b.edited() && (acknowledged || landed) {
		shown = b.written
	}
	if b.reads.rule != nil && !b.reads.rule.equal(shown) {
		b.o.noteRound()
	}
	b.reads.earlier, b.reads.rule, b.lastSeen = b.reads.rule, &shown, shown
}

func (b *Balancer) ruleAsOf(at time.Time) Rule {
	rule := b.rules[0].Rule
	for _, past := range b.rules {
		if !past.since.After(at) {
			rule = past.Rule
		}
	}
	return rule
}

// ShownGroup notes that the pass has read a group's targets as they were some time ago.
func (b *Balancer) ShownGroup(name string, shown Targets, age time.Duration) {
	earlier, again := b.reads.groups[name]
	if again && earlier.healthy() != shown.healthy() {
		b.o.noteRound()
	}
	if again && b.o.retagging {
		b.o.pass.wasRetagged = len(b.o.checkOutcome(outcome{promoted, retag})) == 0
	}
	shown = maps.Clone(shown)
	for _, w := range b.known {
		switch {
		case w.group != name || b.o.now().Sub(w.at) >= age:
		case !w.joined:
			delete(shown, w.address)
		case shown[w.address] == "":
			shown[w.address] = Initial
		}
	}
	b.reads.groups[name] = shown
}

// views returns the truth, and then what the pass has been told.
func (b *Balancer) views() [2]view {
	var truth Picture
	if b.ahead != nil {
		truth = *b.ahead
	} else {
		truth = b.Look()
	}
	told := truth
	if told.Groups = maps.Clone(truth.Groups); b.reads.rule != nil {
		told.Rule = *b.reads.rule
	}
	for name, targets := range b.reads.groups {
		if g, exists := told.Groups[name]; exists {
			told.Groups[name] = Group{g.Side, targets}
		}
	}
	return [2]view{{b, truth}, {b, told}}
}

// either judges by the truth, and excuses a breach that the pass was told nothing of.
func either(views [2]view, check func(view) Breaches) Breaches {
	found := check(views[0])
	if len(found) == 0 {
		return nil
	}
	told := check(views[1])
	return slices.DeleteFunc(found, func(b Breach) bool { return !told.Has(b.Rule) })
}

// HandEdit runs an edit that somebody makes at the console.
func (b *Balancer) HandEdit(edit func()) {
	b.o.tick()
	before := b.Look()
	edit()
	b.last, b.editedAt = b.Look(), b.o.now()
	if before.Rule.equal(b.last.Rule) {
		return
	}
	b.noteRule(false)
	for name := range before.Groups {
		// No pass can know of traffic that came and went between two reads.
		if before.Rule.Share(name) > 0 && b.lastSeen.Share(name) > 0 && b.surelyGave(name) && b.last.Rule.Share(name) == 0 {
			b.lostAt[name] = b.o.now()
		}
	}
	for _, side := range sides {
		if b.last.Weight(side) > 0 {
			b.o.handFed[side] = true
		}
	}
	if !b.readBackStored {
		b.forgetFailover()
	}
}

// forgetFailover adds the accounts without a failover that a hand has undone, before any read had shown it.
func (b *Balancer) forgetFailover() {
	accounts := slices.Clone(b.o.accounts)
	for _, a := range b.o.accounts {
		if side := a.fellTo[b.index]; side != "" && b.last.Weight(side) < 100 {
			a.fellTo[b.index] = ""
			accounts = append(accounts, a)
		}
	}
	b.o.accounts = distinct(accounts)
}

// beliefs are all that the route may take its weights to be.
func (b *Balancer) beliefs() []Rule { return append([]Rule{b.ours}, b.adopted...) }

// surelyGave reports whether the route must believe that a group has traffic.
func (b *Balancer) surelyGave(name string) bool {
	return !slices.ContainsFunc(b.beliefs(), func(r Rule) bool { return r.Share(name) == 0 })
}

func (b *Balancer) noteRule(ours bool) {
	b.rules = append(b.rules, pastRule{b.last.Rule, b.o.now(), ours})
	maps.DeleteFunc(b.pinned, func(name string, _ bool) bool { return !b.last.Rule.forwardsTo(name) })
}

// lagging reports whether a write to the rule is so recent that a read may not show it yet.
func (b *Balancer) lagging() bool { return b.isRecent(b.shiftedAt) }

func (b *Balancer) isRecent(at time.Time) bool { return b.o.pass.began.Sub(at) < staleWindow }

// edited reports whether the rule has been changed by hand since the route last wrote it.
func (b *Balancer) edited() bool { return len(b.rules) > 1 && !b.rules[len(b.rules)-1].ours }

// given is the most that a side has, by the truth or by the route's last write.
func (b *Balancer) given(side Side) int {
	v := view{b, b.last}
	if !b.Weighted() {
		return 100 * min(len(v.targetsOf(side)), 1)
	}
	return max(v.Weight(side), b.ours.Share(v.GroupsOf(side)...))
}

func (b *Balancer) mayBeIdle(side Side) bool {
	if !b.Weighted() {
		return b.given(side) == 0
	}
	return b.last.Weight(side) == 0 || b.ours.Share(b.last.GroupsOf(side)...) == 0
}

// Write describes a write that took effect.
type Write struct {
	// Acknowledged is false if the pass was told that it failed.
	Acknowledged bool
	// ToRule is true for a write to what holds the weights, even one that changes nothing.
	ToRule bool
	// Call is set on AWS.
	Call *elbsim.Call
}

// Wrote judges a write by how the load balancer differs from the picture just before it.
func (b *Balancer) Wrote(before Picture, w Write) {
	o := b.o
	o.count("writes judged")
	o.tick()
	if o.pass.readConsul && !o.blind() && !o.pass.unstored && (len(o.balancers) == 1 || o.readAll()) {
		o.unseen = "" // a pass stores what it has found before it writes
	}
	b.ahead = &before
	defer func() { b.ahead = nil }()
	views, after := b.views(), b.Look()
	if w.ToRule && w.Call != nil && b.reads.earlier != nil {
		// The read just before a write is only for the rule's other actions. The plan rests on the one before.
		views[1].Rule, b.readBack = *b.reads.earlier, b.reads.readBackEarlier
		views[1].Rule.Actions = b.reads.actions
	}
	if aws, onAWS := b.Simulator.(*AWS); onAWS {
		o.Found = append(o.Found, aws.checkOwnership(*w.Call, o.deleted)...)
	}
	for _, name := range before.names() {
		if _, kept := after.Groups[name]; !kept {
			b.checkDeletion(name)
			continue
		}
		was, is := before.Groups[name].Targets, after.Groups[name].Targets
		if added := is.without(was); len(added) > 0 {
			b.added(views, name, added, w.Acknowledged)
		}
		if gone := was.without(is); len(gone) > 0 {
			b.removed(views, name, gone, w.Acknowledged)
		}
	}
	if w.ToRule || !before.Rule.equal(after.Rule) {
		b.shifted(views, after, w.Acknowledged)
		o.noteRivals()
	}
	b.last, b.wroteAt = after, o.now()
}

// drainTime is how long the simulators' data planes take to follow an edit.
const drainTime = 20 * time.Second

func (b *Balancer) checkDeletion(name string) {
	if since := b.o.now().Sub(b.lostAt[name]); since < drainTime {
		b.o.Found.add(5, "%s was deleted %s after it lost its traffic", name, since)
	}
}
