package rollout

import (
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// Phase is where a release stands. The table in transitions.go leads from one to the next.
type Phase string

// The phases, in their usual order.
const (
	Pending     Phase = "pending"  // asked for; the sides and the version are not settled yet
	Shifting    Phase = "shifting" // waiting for every load balancer to have the step's weight
	Holding     Phase = "holding"
	Approval    Phase = "waiting_for_approval"
	Promoting   Phase = "promoting" // past its last step; waiting for Nomad to promote the canaries
	Draining    Phase = "draining"  // past its last step; requests may still reach the old side
	Promoted    Phase = "promoted"
	RollingBack Phase = "rolling_back"
	RolledBack  Phase = "rolled_back"
	Superseded  Phase = "superseded" // aborted, and given another weight before the traffic was back
)

// Release is one move of all traffic from one side to the other.
type Release struct {
	Number int
	Phase  Phase
	By     string
	// To is the new side, once the release has begun.
	To                  lb.Side
	Version, OldVersion string
	// Judged are the instances that the evidence and the approvals are about, where no version says that (rule 12).
	Judged catalog.Roster
	Steps  []route.Step
	// Step indexes Steps.
	Step   int
	Paused bool
	// Rescreening is true while Steps begin with one of 0% that a restart has put there. It goes once it has passed,
	// so that the others have their numbers again.
	Rescreening bool
	// Unshown is a load balancer's key, while the release is paused because no read of it has shown a raise.
	Unshown string
	// Approved is about the current step, and ApprovedAt about the last approval of any.
	Approved   bool
	ApprovedAt time.Time
	// Skipping is set by promote: there is no hold, check or approval left. Forced also sets rule 11 aside.
	Skipping, Forced bool
	// CalledOff is set by an abort before the version was settled, until a read has shown which was meant.
	CalledOff bool
	// Hotfix lets it pass freezes and windows.
	Hotfix bool
	// Group is the one that it runs with. Ready is true while only that group keeps it from its goal.
	Group string
	Ready bool
	// Withdrawn is true for one that another route's abort has called off, until an operator has aborted it too.
	Withdrawn bool
	// Holdup says what outside the route it waits for, or is empty.
	Holdup string
	// Reason says why it ended, or why it paused by itself.
	Reason string

	StartedAt, StepAt time.Time
	// ExposedAt is when the new side first had traffic, and HeldAt when the step's hold began.
	ExposedAt, HeldAt time.Time
	// Clock is when the phase began, moved on by the length of every pause. StoppedAt is when it
	// was stopped.
	Clock, StoppedAt time.Time

	// Checks are the latest verdicts, and Ledger the evidence behind them.
	Checks []judge.Result
	Ledger judge.Ledger
	Nomad  Handover
}

// begun lists the phases in which a release sets the weight.
var begun = []Phase{Shifting, Holding, Approval, Promoting, Draining}

// Begun reports whether the release is setting the weight.
func (r *Release) Begun() bool { return r != nil && slices.Contains(begun, r.Phase) }

// Active reports whether the release is still heading for the new side.
func (r *Release) Active() bool { return r.Begun() || r != nil && r.Phase == Pending }

// UnderJudgement reports whether the route's checks apply now.
func (r *Release) UnderJudgement() bool { return r.Begun() && !r.Skipping }

// From is the old side, or "" before the release has begun.
func (r *Release) From() lb.Side {
	if r.To == "" {
		return ""
	}
	return r.To.Other()
}

// OwnVersion is the version that tells the new side from the old, or "" where only the side does.
func (r *Release) OwnVersion() string { return unlessShared(r.Version, r.OldVersion) }

func unlessShared(version, other string) string {
	if version == other {
		return ""
	}
	return version
}

// Name is what messages call the release.
func (r *Release) Name() string {
	if r.Version != "" {
		return fmt.Sprintf("release %d (%s)", r.Number, r.Version)
	}
	return fmt.Sprintf("release %d", r.Number)
}

// Hold identifies one attempt at one step.
type Hold struct {
	Release, Step     int
	ExposedAt, HeldAt time.Time
}

// Hold returns the attempt that the release is at.
func (r *Release) Hold() Hold {
	return Hold{Release: r.Number, Step: r.Step, ExposedAt: r.ExposedAt, HeldAt: r.HeldAt}
}

// Timers returns when the hold ends (zero outside one) and when the release is aborted for having
// waited too long. While its clock is stopped, both move on with now.
func (r *Release) Timers(rollout route.Rollout, now time.Time) (holdEnds, deadline time.Time) {
	start := r.Clock
	if !r.StoppedAt.IsZero() {
		start = start.Add(now.Sub(r.StoppedAt))
	}
	patience := rollout.Patience()
	if r.Phase != Holding {
		return holdEnds, start.Add(patience)
	}
	if r.AtLastStep() && slices.ContainsFunc(rollout.Checks, route.Check.ByTheMinute) {
		patience = max(patience, judge.MinutesCome)
	}
	holdEnds = start.Add(r.Steps[r.Step].Hold.Std())
	return holdEnds, holdEnds.Add(patience)
}

// AtLastStep reports whether no step follows the present one.
func (r *Release) AtLastStep() bool { return r.Step == len(r.Steps)-1 }

// open makes a pending release with its own copy of the steps.
func (m *machine) open(by string, at time.Time) {
	steps := slices.Clone(m.rollout().Steps)
	if len(steps) == 0 || steps[len(steps)-1].Weight < 100 && m.rollout().Nomad == nil {
		steps = append(steps, route.Step{Weight: 100})
	}
	number := 1
	if m.Release != nil {
		number = m.Release.Number + 1
	}
	m.Release = &Release{Number: number, Phase: Pending, By: by, Steps: steps, StartedAt: at, Clock: m.now, Group: m.route.Group()}
}

func (m *machine) enterPhase(phase Phase) {
	r := m.Release
	r.Phase, r.Clock, r.StoppedAt, r.Ready, r.Holdup = phase, m.now, time.Time{}, false, ""
}

// enterStep begins a step. A failover outlasts it, so the weight is set without ending those.
func (m *machine) enterStep(step int) {
	r := m.Release
	r.Step, r.StepAt, r.HeldAt, r.Approved, r.Unshown = step, m.now, time.Time{}, false, ""
	m.enterPhase(Shifting)
	m.Stored = &Stored{Percent: r.To.Share(r.Steps[step].Weight), By: fmt.Sprintf("%s, step %d", r.Name(), step+1), Cause: ByRelease}
}

// runClock stops the release's clock while it is paused, held up or its route suspended, and starts it again
// where it stood. A holdup lets a hold run out first, so it stops only the deadline.
func (m *machine) runClock() {
	r := m.Release
	if r == nil {
		return
	}
	heldUp := r.Holdup != "" && (r.Phase != Holding || m.holdIsOver())
	switch stopped := r.Active() && (r.Paused || m.Suspended || heldUp); {
	case stopped && r.StoppedAt.IsZero():
		r.StoppedAt = m.now
	case !stopped && !r.StoppedAt.IsZero():
		r.Clock, r.StoppedAt = r.Clock.Add(m.now.Sub(r.StoppedAt)), time.Time{}
	}
}
