package rollout

import (
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/route"
)

// With Nomad, a release ends by having its canaries promoted, and then follows the retag (retag.go). Nomad stops
// old allocations from that moment, so the canaries join blue first.

// Handover is what a release keeps of its Nomad deployment, for as long as that may need an errand.
type Handover struct {
	// Canaries are the service IDs by which the deployment is known.
	Canaries []string
	// Told is true from just before Nomad is asked to promote, unless it is then found not to have.
	Told bool
	// Halted is true once an abort that came after that has stopped the deployment.
	Halted bool
}

// Errand is what a release needs of Nomad.
type Errand string

// The errands.
const (
	PromoteDeployment Errand = "promote"
	FailDeployment    Errand = "fail"
)

func (m *machine) lacksNomad() bool { return m.rollout().Nomad == nil || m.Release.To != lb.Green }

// goesByInstances reports whether new instances are a new candidate, whatever version they carry. With Nomad they
// are, since a job can change in other ways.
func (m *machine) goesByInstances(version string) bool {
	return version == "" || m.rollout().Nomad != nil
}

// nextJobRunWaits reports whether new canaries have come to a side that an abort still holds. They are taken in
// as a new candidate once it has landed.
func (m *machine) nextJobRunWaits(side lb.Side, replaced bool) bool {
	return replaced && m.rollout().Nomad != nil && m.inPlay(side) && !m.Release.Begun()
}

// lends reports whether the canaries belong in blue too. Once Nomad is told, they are what is left to serve.
func (r *Release) lends() bool {
	return r != nil && (r.Phase == Promoting || r.Phase == RollingBack && r.Nomad.Told && r.To == lb.Green)
}

func (m *machine) noteCanaries() {
	r, consul := m.Release, m.facts.Consul
	if len(consul.Canaries) > 0 && r.To != lb.Blue && !r.Nomad.Told && !consul.Promoting && (!r.Begun() || !m.instancesSwapped()) {
		r.Nomad.Canaries = consul.Canaries
	}
}

// awaitsRetag reports whether Nomad may have promoted canaries that are still green's.
func (m *machine) awaitsRetag() bool {
	r, consul := m.Release, m.facts.Consul
	if r == nil || !r.Nomad.Told || r.To != lb.Green {
		return false
	}
	return !consul.Known() || slices.ContainsFunc(consul.Canaries, func(id string) bool { return slices.Contains(r.Nomad.Canaries, id) })
}

func (m *machine) isNomadsTurn() bool {
	return !m.lacksNomad() && m.Release.AtLastStep() && m.passedStep()
}

func (m *machine) handToNomad() {
	m.tellRelease(event.Verdict, "canarysync", "passed its last step, and has Nomad promote its canaries once they are healthy in blue too%s", m.unheardGuards())
}

func (m *machine) takeBackFromNomad() {
	m.Release.HeldAt = time.Time{}
	m.tellRelease(event.Verdict, "canarysync", "has no Nomad to promote it any more, so it holds step %d again and goes on to 100%%", m.Release.Step+1)
}

// whyNotPromote says what Nomad's promotion waits for, or is empty.
func (m *machine) whyNotPromote() string {
	for _, b := range m.facts.Balancers {
		if green := b.Sides.Green; b.Weighted() && green.Group != nil && green.Lent.Healthy < green.Group.Count.Ready {
			return fmt.Sprintf("on %s, %d of the %d canaries are healthy in blue", b.Label, green.Lent.Healthy, green.Group.Count.Ready)
		}
	}
	if blocking := m.firstCheck(judge.Result.Blocks); blocking != nil {
		return "check " + blocking.Check + ": " + blocking.Detail
	}
	return m.firstNotAtStep()
}

// Errand returns what Nomad is to be asked for now, or "". The state must have taken in the same facts and evidence.
func (s State) Errand(facts observe.Facts, evidence Evidence) Errand {
	m := &machine{State: s, route: facts.Route, now: facts.Now, facts: facts, evidence: evidence}
	switch r := m.Release; {
	case r == nil || m.rollout().Nomad == nil:
	case len(r.Nomad.Canaries) == 0, m.Suspended && (m.Abort == nil || !m.Abort.ByOperator):
	case r.Phase == RolledBack && m.idleSide() == lb.Green: // not while they have traffic, since that stops the canaries
		return FailDeployment
	case r.Phase == RollingBack && r.Nomad.Told && !r.Nomad.Halted:
		return FailDeployment
	case r.Phase == Promoting && !r.Paused && !m.Suspended && (r.Holdup == "" || r.Nomad.Told) && len(facts.Consul.Retagged) == 0 && m.passes() && m.whyNotPromote() == "":
		return PromoteDeployment
	}
	return ""
}

// Telling is the state to store before Nomad is asked to promote.
func (s State) Telling() State {
	s.Release = clone(s.Release)
	s.Release.Nomad.Told = true
	return s
}

// Fails reports whether FailDeployment is to be carried out on a deployment. Under an abort that has yet to land,
// that is only to keep one that has been promoted from going further.
func (r *Release) Fails(d judge.Deployment) bool {
	return d.Active() && d.Placed(r.Nomad.Canaries) && (r.Phase == RolledBack || d.Promoted())
}

// Ran takes in an errand that has been carried out. d is the latest deployment, as it was before.
func (s State) Ran(r route.Route, errand Errand, d judge.Deployment, now time.Time) (State, []event.Event) {
	m := s.machine(r, now)
	handover, promoted := &m.Release.Nomad, d.Promoted() && d.Placed(m.Release.Nomad.Canaries)
	switch {
	case errand == PromoteDeployment:
		m.tellRelease(event.Verdict, "canarysync", "has had Nomad promote %s, and waits for the retag", d.Name())
		return m.State, m.events
	case !m.Release.Fails(d):
	case promoted:
		m.tellRelease(event.Verdict, "canarysync", "has had Nomad fail %s, which was promoted already: it replaces no more allocations, and those that it has started go on running", d.Name())
	default:
		m.tellRelease(event.Verdict, "canarysync", "has had Nomad fail %s, which stops its canaries", d.Name())
	}
	if handover.Told, handover.Halted = promoted, promoted; m.Release.Phase == RolledBack {
		*handover = Handover{}
	}
	return m.State, m.events
}

func (m *machine) nomadNotices() []notice.Notice {
	if r := m.Release; !r.Begun() || r.Phase != Promoting || len(m.facts.Consul.Retagged) > 0 {
		return nil
	}
	if why := m.whyNotPromote(); why != "" && !m.Release.Nomad.Told {
		return []notice.Notice{notice.New(notice.Waiting, notice.Nomad, "Nomad is not asked to promote yet: %s", why)}
	}
	return []notice.Notice{notice.New(notice.Waiting, notice.Nomad, "waiting for Nomad to promote and retag the canaries")}
}
