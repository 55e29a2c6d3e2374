package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/words"
	"canarysync/internal/route"
)

// transition is one arrow of the release diagram in docs/architecture.md.
type transition struct {
	from []Phase
	to   Phase
	// evenPaused transitions are those that protect traffic.
	evenPaused bool
	when       func(*machine) bool
	then       func(*machine)
}

var (
	pending   = []Phase{Pending}
	shifting  = []Phase{Shifting}
	holding   = []Phase{Holding}
	atAGate   = []Phase{Holding, Approval}
	promoting = []Phase{Promoting}
	draining  = []Phase{Draining}
	weighted  = []Phase{Holding, Approval, Promoting, Draining}
)

// transitions is the release machine. The first row that applies is taken. Commands make the other moves
// (command.go), as do a retag (retag.go) and the end of an abort (abort.go).
var transitions = []transition{
	{from: pending, to: Promoted, when: (*machine).alreadyServes, then: (*machine).promoteAsItIs},
	{from: pending, to: Shifting, when: unlessHeldUp((*machine).canBegin), then: (*machine).begin},
	{from: pending, to: RolledBack, when: (*machine).passedOverByLeader, then: (*machine).giveWay},
	{from: pending, to: RollingBack, when: (*machine).lateWithTraffic, then: (*machine).giveUp},
	{from: pending, to: RolledBack, when: (*machine).late, then: (*machine).giveUp},

	{from: begun, to: RollingBack, evenPaused: true, when: (*machine).checkFailed, then: (*machine).abortForCheck},
	{from: begun, to: RollingBack, evenPaused: true, when: (*machine).versionGone, then: (*machine).abortForVersion},
	{from: begun, to: Shifting, evenPaused: true, when: (*machine).instancesSwapped, then: (*machine).restart},
	{from: weighted, to: Shifting, evenPaused: true, when: (*machine).weightFell, then: (*machine).shiftAgain},

	{from: shifting, to: Holding, when: (*machine).hasStep, then: (*machine).hold},
	{from: holding, to: Approval, when: (*machine).needsApproval, then: (*machine).askForApproval},
	{from: atAGate, to: Promoting, when: unlessHeldUp((*machine).isNomadsTurn), then: (*machine).handToNomad},
	{from: promoting, to: Shifting, when: (*machine).lacksNomad, then: (*machine).takeBackFromNomad},
	{from: atAGate, to: Draining, when: (*machine).passedLastStep, then: (*machine).drain},
	{from: atAGate, to: Shifting, when: unlessHeldUp((*machine).passedStep), then: (*machine).nextStep},
	{from: draining, to: Promoted, when: unlessHeldUp((*machine).drained), then: (*machine).promote},
	{from: begun, to: RollingBack, when: (*machine).late, then: (*machine).giveUp},
}

// moveRelease takes the release one transition further, and reports whether it did.
func (m *machine) moveRelease() bool {
	r := m.Release
	if !r.Active() || m.wanted().Cause == ByRetagging {
		return false
	}
	if r.Begun() {
		m.takeEvidence()
	}
	m.noteCanaries()
	for _, t := range transitions {
		if slices.Contains(t.from, r.Phase) && (t.evenPaused || !r.Paused) && t.when(m) {
			t.then(m)
			m.enterPhase(t.to)
			return true
		}
	}
	return false
}

func (m *machine) checkFailed() bool { return m.firstCheck(judge.Result.Aborts) != nil }

func (m *machine) abortForCheck() {
	failed := m.firstCheck(judge.Result.Aborts)
	m.abort(fmt.Sprintf("%s failed: %s", failed.Check, failed.Detail), "check "+failed.Check)
}

// versionGone reports whether the release's version has left, and another is ready to take its place.
func (m *machine) versionGone() bool {
	r, consul := m.Release, m.facts.Consul
	if r.Version == "" || !consul.Known() || consul.Promoting {
		return false
	}
	if m.route.Consul.SidesByVersion() {
		return !consul.Has(r.Version) && m.firstNew() != ""
	}
	versions := *consul.Versions.Of(r.To)
	return len(versions) > 0 && !slices.Contains(versions, r.Version)
}

func (m *machine) abortForVersion() {
	m.abort("its instances have left Consul, and another version has come", "canarysync")
	m.retire(m.Release.Version, Previous) // nothing was found wrong with it
	m.Release.Nomad = Handover{}          // Nomad has cancelled its deployment, if it had one
}

// instancesSwapped reports whether none of the instances that were judged is left (rule 12).
func (m *machine) instancesSwapped() bool {
	r, consul := m.Release, m.facts.Consul
	now := *consul.Rosters.Of(r.To)
	return consul.Known() && !consul.Promoting && len(r.Judged) > 0 && len(now) > 0 && len(r.Judged.Intersect(now)) == 0
}

func (m *machine) restart() {
	r := m.Release
	r.Judged, r.ExposedAt, r.Checks, r.Ledger, r.Skipping, r.Forced = nil, time.Time{}, nil, judge.Ledger{}, false, false
	if r.Nomad = (Handover{}); r.Steps[0].Weight > 0 && m.probes() {
		r.Steps, r.Rescreening = slices.Concat([]route.Step{{Weight: 0}}, r.Steps), true // only a side without traffic can be screened
	}
	m.enterStep(0)
	m.tellRelease(event.Started, "canarysync", "starts again: none of the instances that it judged is left, so its evidence and approvals are void")
}

// weightFell reports whether a load balancer has been brought below the step's weight.
func (m *machine) weightFell() bool {
	r := m.Release
	return m.facts.Any(func(b *observe.Balancer) bool {
		return b.Unrouted() && b.Confirmed || m.givenShare(b, r.To) < r.Steps[r.Step].Weight
	})
}

func (m *machine) shiftAgain() {
	m.Release.HeldAt = time.Time{}
	m.tellRelease(event.Verdict, "canarysync", "is below the weight of step %d, whose hold starts over once it is back", m.Release.Step+1)
}

// whyNotAtStep says what keeps a load balancer from counting as at the step, or is empty.
func (m *machine) whyNotAtStep(b *observe.Balancer) string {
	r := m.Release
	side := b.Side(r.To)
	switch {
	case b.View == nil:
		return "it could not be read"
	case b.ShadowedBy() != "":
		return b.ShadowedBy() + " takes all of the route's requests"
	case m.isReadyUnchecked(b):
		return m.whyNotAtWeight(b)
	case side.Obstacle != nil:
		return m.Name(r.To) + " is not fit: " + side.Obstacle.Why
	case side.Group.Fed && side.Group.Known && side.Group.Count.Ready == 0:
		return "none of the instances of " + m.Name(r.To) + " is healthy yet"
	case m.shortfall(b) != "":
		return m.shortfall(b)
	}
	return m.whyNotAtWeight(b)
}

func (m *machine) whyNotAtWeight(b *observe.Balancer) string {
	if b.Reached(m.Stored.Percent) || m.isPastStep(b) {
		return ""
	}
	return cmp.Or(b.WhyUnknown, m.screening().Why, "it has not taken the weight; see its notices")
}

// isPastStep reports whether the new side has all the traffic, because the old one cannot take its share.
func (m *machine) isPastStep(b *observe.Balancer) bool {
	r, failover := m.Release, m.Balancers[b.Key].Failover
	oldSideIsOut := failover != nil && failover.To == r.To || b.Side(r.From()).Obstacle != nil
	return oldSideIsOut && m.givenShare(b, r.To) == 100 && b.Reached(r.To.Share(100))
}

func (m *machine) hasStep() bool {
	return m.facts.All(func(b *observe.Balancer) bool { return m.whyNotAtStep(b) == "" })
}

func (m *machine) hold() {
	r := m.Release
	if r.HeldAt = m.now; r.Skipping {
		return
	}
	step := r.Steps[r.Step]
	m.tellRelease(event.Stepped, "canarysync", "is at step %d of %d: %s has %d%% for %s%s", r.Step+1, len(r.Steps), m.Name(r.To), step.Weight, words.Span(step.Hold.Std()), m.pastStepCaveat())
}

// pastStepCaveat follows the step's weight in a message, where the new side has more than that.
func (m *machine) pastStepCaveat() string {
	r := m.Release
	if r.Steps[r.Step].Weight == 100 || !m.facts.Any(m.isPastStep) {
		return ""
	}
	return fmt.Sprintf(", and all traffic wherever %s cannot take its share", m.Name(r.From()))
}

// passes reports whether the release is at its weight, with every check passing on this round's evidence.
func (m *machine) passes() bool {
	r := m.Release
	judged := r.Skipping || m.evidence.For == r.Hold()
	return judged && m.hasStep() && m.firstCheck(judge.Result.Blocks) == nil
}

func (m *machine) holdIsOver() bool {
	holdEnds, _ := m.Release.Timers(m.rollout(), m.now)
	return m.Release.Skipping || !m.now.Before(holdEnds)
}

func (m *machine) unapproved() bool {
	r := m.Release
	return r.Steps[r.Step].Approve && !r.Approved && !r.Skipping
}

func (m *machine) needsApproval() bool { return m.holdIsOver() && m.passes() && m.unapproved() }

func (m *machine) askForApproval() {
	r := m.Release
	e := m.tellRelease(event.Approval, "canarysync", "passed step %d at %d%%%s, and waits up to %s for %s",
		r.Step+1, r.Steps[r.Step].Weight, m.pastStepCaveat(), words.Span(m.rollout().Patience()), m.command("rollout approve"))
	e.NextStep = m.command("rollout approve", "--step", r.Step+1) + " or " + m.command("rollout abort")
}

func (m *machine) passedStep() bool { return m.holdIsOver() && m.passes() && !m.unapproved() }

func (m *machine) passedLastStep() bool {
	return m.Release.AtLastStep() && m.Release.Steps[m.Release.Step].Weight == 100 && m.passedStep()
}

func (m *machine) nextStep() {
	r := m.Release
	if r.Rescreening && r.Step == 0 {
		m.tellRelease(event.Verdict, "canarysync", "has screened its new instances at 0%%")
		r.Steps, r.Rescreening = r.Steps[1:], false
		m.enterStep(0)
		return
	}
	m.tellRelease(event.Verdict, "canarysync", "passed step %d at %d%%%s", r.Step+1, r.Steps[r.Step].Weight, m.pastStepCaveat())
	if r.AtLastStep() {
		r.Steps = append(slices.Clip(r.Steps), route.Step{Weight: 100}) // Nomad was to do the rest
	}
	m.enterStep(r.Step + 1)
}

func (m *machine) drain() {
	if r := m.Release; !m.quiet(r.From()) {
		m.tellRelease(event.Verdict, "canarysync", "has all the traffic, and is promoted once requests have stopped reaching %s", m.Name(r.From()))
	}
}

// quiet reports whether requests have stopped arriving at a side, everywhere.
func (m *machine) quiet(side lb.Side) bool {
	return m.facts.All(func(b *observe.Balancer) bool { return !b.Side(side).Reachable && !m.now.Before(b.Side(side).QuietAt) })
}

func (m *machine) drained() bool { return m.quiet(m.Release.From()) && m.passes() }

func (m *machine) promote() {
	r := m.Release
	if r.Reason = "every step passed" + m.unheardGuards(); r.Skipping {
		r.Reason = "asked for by an operator"
	}
	if others := m.usedBy(r.From()); others != "" {
		r.Reason += fmt.Sprintf("; do not stop %s yet, because %s also forwards to it", m.Name(r.From()), others)
	}
	m.store(&Stored{Percent: r.To.Share(100), By: m.Stored.By, Cause: ByPromotion})
	m.serve(r.To, Previous)
	m.Promotion, r.Judged = m.promotion(r.OldVersion, r.ExposedAt), nil
	m.tellRelease(event.Promoted, "canarysync", "is promoted: %s%s", r.Reason, m.endedOtherwise(true))
}

func (m *machine) promotion(replaced string, since time.Time) Promotion {
	r := m.Release
	return Promotion{Release: r.Number, Side: r.To, Replaced: replaced, Since: since, At: m.now, StartedAt: r.StartedAt, Waved: len(m.route.Leaders()) > 0}
}
