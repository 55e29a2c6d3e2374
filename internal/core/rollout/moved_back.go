package rollout

import (
	"fmt"

	"canarysync/internal/core/event"
	"canarysync/internal/core/observe"
)

// A release's traffic may move toward the old side without it. That may be an operator, or an abort of ours that
// could not be stored, so it is never undone: the release pauses (rule 10).

// releaseSets reports whether a load balancer's weight is known, and the release's to set.
func (m *machine) releaseSets(b *observe.Balancer) bool {
	return m.Release.Begun() && m.wanted().Cause == ByRelease && b.Weight != nil
}

// movedBack reports whether the new side has less than it was seen to have, other than on its way back to a step of 0%.
func (m *machine) movedBack(b *observe.Balancer) bool {
	r := m.Release
	returnsToZero := r.atZero() && m.Balancers[b.Key].Failover == nil
	return m.releaseSets(b) && !returnsToZero && b.Side(r.From()).Sent && b.Share(r.To) < m.givenShare(b, r.To)
}

func (m *machine) pauseForEdit(b *observe.Balancer) {
	m.Release.Unshown = ""
	m.pauseAt(b, fmt.Sprintf("the share of %s was lowered to %d%% on %s outside the release", m.Name(m.Release.To), m.Release.To.Share(m.pausedWeight(b)), b.Label))
}

// raiseIsMissing reports whether a raise of this step has landed, and no read has shown it in the time that reads
// may lag. Either it was undone at once, or they lag for longer.
func (m *machine) raiseIsMissing(b *observe.Balancer) bool {
	r, raise := m.Release, b.Undone
	if !m.releaseSets(b) || r.Paused || m.Suspended || m.Balancers[b.Key].Failover != nil {
		return false
	}
	return raise != nil && !raise.At.Before(r.StepAt) && b.Share(r.To) < min(r.To.Share(raise.Weight), r.Steps[r.Step].Weight)
}

func (m *machine) pauseForRaise(b *observe.Balancer) {
	r := m.Release
	r.Unshown = b.Key
	m.pauseAt(b, fmt.Sprintf("%s was raised to %d%% on %s, which still reads %d%%: that was undone outside the release, or has yet to show",
		m.Name(r.To), r.To.Share(b.Undone.Weight), b.Label, b.Share(r.To)))
}

func (m *machine) showsRaiseAtLast(b *observe.Balancer) bool {
	r := m.Release
	return m.releaseSets(b) && r.Paused && r.Unshown == b.Key && b.Share(r.To) > m.givenShare(b, r.To) && b.At(r.To.Share(m.carriedShare(b)))
}

func (m *machine) goOn(b *observe.Balancer) {
	r := m.Release
	r.Paused, r.Reason, r.Unshown = false, "", ""
	m.tellRelease(event.Stepped, "canarysync", "goes on: %s now shows the raise", b.Label)
}

// pausedWeight is the live weight. Without weights, a cut-over that is half undone counts as not made.
func (m *machine) pausedWeight(b *observe.Balancer) int {
	if !b.Weighted() {
		return m.Release.From().Share(100)
	}
	return *b.Weight
}

func (m *machine) pauseAt(b *observe.Balancer, reason string) {
	m.update(b, func(d *Balancer) { d.Weight, d.Drift, d.Failover = new(m.pausedWeight(b)), "", nil })
	m.Release.Paused, m.Release.Reason = true, reason
	m.tellRelease(event.Stepped, "canarysync", "is paused: %s", reason).NextStep = m.command("rollout abort") + " or " + m.command("rollout resume")
}
