package rollout

import (
	"fmt"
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

// Errand is what a release needs of Nomad.
type Errand string

// The errands.
const (
	PromoteDeployment Errand = "promote"
	FailDeployment    Errand = "fail"
)

func (m *machine) lacksNomad() bool { return m.rollout().Nomad == nil || m.Release.To != lb.Green }

func (m *machine) isNomadsTurn() bool {
	return !m.lacksNomad() && m.Release.AtLastStep() && m.passedStep()
}

func (m *machine) handToNomad() {
	m.tellRelease(event.Verdict, "canarysync", "passed its last step, and has Nomad promote its canaries once they are healthy in blue too")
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
	case r.Phase == RolledBack && r.Ledger.Deployment != "":
		return FailDeployment // not before, since that stops the canaries
	case r.Phase == Promoting && !r.Paused && !m.Suspended && len(facts.Consul.Retagged) == 0 && m.passes() && m.whyNotPromote() == "":
		return PromoteDeployment
	}
	return ""
}

// Ran takes in an errand that Nomad has carried out for a deployment.
func (s State) Ran(r route.Route, errand Errand, d judge.Deployment, now time.Time) (State, []event.Event) {
	m := s.machine(r, now)
	if errand == PromoteDeployment {
		m.Release.Ledger.Deployment = d.ID
		m.tellRelease(event.Verdict, "canarysync", "has had Nomad promote %s, and waits for the retag", d.Name())
		return m.State, m.events
	}
	if d.ID == m.Release.Ledger.Deployment && d.Active() {
		m.tellRelease(event.Verdict, "canarysync", "has had Nomad fail %s, which stops its canaries", d.Name())
	}
	m.Release.Ledger.Deployment = ""
	return m.State, m.events
}

func (m *machine) nomadNotices() []notice.Notice {
	if r := m.Release; !r.Begun() || r.Phase != Promoting || len(m.facts.Consul.Retagged) > 0 {
		return nil
	}
	if why := m.whyNotPromote(); why != "" {
		return []notice.Notice{notice.New(notice.Waiting, notice.Nomad, "Nomad is not asked to promote yet: %s", why)}
	}
	return []notice.Notice{notice.New(notice.Waiting, notice.Nomad, "waiting for Nomad to promote and retag the canaries")}
}
