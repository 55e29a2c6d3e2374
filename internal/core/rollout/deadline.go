package rollout

import (
	"cmp"
	"fmt"
	"strings"

	"canarysync/internal/core/judge"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/words"
)

// late reports whether the release has waited for longer than its deadline. Checks that are due get their
// say first, and the wait for the old side's last requests ends by itself.
func (m *machine) late() bool {
	r := m.Release
	if _, deadline := r.Timers(m.rollout(), m.now); m.now.Before(deadline) || m.waitsFor().exists() {
		return false
	}
	if r.Phase == Pending || r.Phase == Shifting || r.Phase == Promoting {
		return true
	}
	onlyTimeLeft := r.Phase == Draining && m.passes() && !m.facts.Any(func(b *observe.Balancer) bool { return b.Side(r.From()).Reachable })
	return !onlyTimeLeft && (r.Skipping || m.evidence.For == r.Hold())
}

func (m *machine) lateWithTraffic() bool { return m.late() && !m.canCallOff() }

func (m *machine) giveUp() {
	r := m.Release
	what, why := "the evidence did not come", "requests still reach the old side"
	switch lacking := m.firstCheck(judge.Result.Blocks); {
	case r.Phase == Pending:
		what, why = "it could not begin", m.whyNotBegin()
	case r.Phase == Approval && !r.Approved:
		what, why = "no approval came", "start it again, and approve it in time"
	case r.Phase == Shifting:
		what, why = fmt.Sprintf("%s did not get %d%%", m.Name(r.To), r.Steps[r.Step].Weight), m.firstNotAtStep()
	case r.Phase == Promoting && r.Nomad.Told:
		what, why = "its canaries were not retagged", "Nomad was asked to promote them; see `nomad job status`, and check that consul.green selects by the job's canary_tags"
	case r.Phase == Promoting && lacking == nil:
		what, why = "Nomad did not promote its canaries", cmp.Or(m.whyNotPromote(), "see the notices in its history and the reconcile function's log")
	case lacking != nil:
		why = lacking.Check + ": " + lacking.Detail
		if all := m.namesOfChecks(judge.Result.Blocks); len(all) > 1 {
			why += fmt.Sprintf(" (it was lacking for %s too)", strings.Join(all[1:], ", "))
		}
	case !m.hasStep():
		why = m.firstNotAtStep()
	}
	m.abort(fmt.Sprintf("%s within the deadline of %s: %s", what, words.Span(m.rollout().Patience()), why), "deadline")
}

func (m *machine) firstNotAtStep() string {
	for _, b := range m.facts.Balancers {
		if why := m.whyNotAtStep(b); why != "" {
			return b.Label + ": " + why
		}
	}
	return ""
}
