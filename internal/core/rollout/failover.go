package rollout

import (
	"fmt"

	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/words"
)

// Failover holds one load balancer's traffic away from a side that died (rule 4).
type Failover struct {
	To lb.Side
	// Symptoms say how the other side died.
	Symptoms string
	// Landed is true once it has been read back.
	Landed bool
}

// followFailovers starts and ends failovers, and reports whether it did.
func (m *machine) followFailovers() bool {
	for _, b := range m.facts.Balancers {
		if b.View == nil {
			continue
		}
		current := m.Balancers[b.Key].Failover
		if due := m.dueFailover(b); due != nil && (current == nil || current.To != due.To) {
			m.update(b, func(d *Balancer) { d.Failover = due })
			return true
		} else if due == nil && current != nil && m.failoverIsOver(b, *current) {
			m.update(b, func(d *Balancer) { d.Failover = nil })
			return true
		}
	}
	return m.keepFailover()
}

func (m *machine) dueFailover(b *observe.Balancer) *Failover {
	for _, side := range lb.Sides {
		// Traffic that a hand edit has given a side, or that an abort is taking from it, needs no failover.
		onPurpose := m.givenShare(b, side) > 0 && m.Abort == nil || m.wanted().gives(side)
		// A rule that has to be put back would wait in vain for a side that has failed.
		holdsUpTheRule := b.Unrouted() && m.givenShare(b, side) > 0 && b.Side(side).Group.Failed()
		if b.Side(side).Dead && (m.carries(b, side) || holdsUpTheRule) && onPurpose && m.whyNoFailover(b, side) == "" {
			return &Failover{To: side.Other(), Symptoms: b.Side(side).Group.Symptoms()}
		}
	}
	return nil
}

// awaitsRead reports whether a failover has lost its cause, while it is not sure to be in effect. It is not
// written again then. A read will show whether it has landed, or a hand has ended it.
func (m *machine) awaitsRead(b *observe.Balancer, f Failover) bool {
	if !f.Landed {
		return m.dueFailover(b) == nil
	}
	return !b.Confirmed && !b.Side(f.To.Other()).Dead
}

// whyNoFailover says why a dead side keeps its traffic, or is empty. It is the table of rule 4.
func (m *machine) whyNoFailover(b *observe.Balancer, dead lb.Side) string {
	to := dead.Other()
	other := b.Side(to)
	switch {
	case other.Group == nil:
		return "there is no other side"
	case m.Suspended:
		return "the route is suspended"
	case !m.facts.Limits.Failover:
		return "safety.failover is off"
	case other.Obstacle != nil:
		return m.Name(to) + " is not fit either"
	case !other.Sent && !m.trusted(to) && m.Release.Begun():
		return fmt.Sprintf("%s is untried (%s sends traffic there regardless)", m.Name(to), m.command("rollout promote"))
	case !other.Sent && !m.trusted(to):
		return fmt.Sprintf("%s is untried or was aborted (%s sends traffic there regardless)", m.Name(to), m.command("weight", to.Share(100)))
	case b.Side(dead).Down, b.Unrouted():
		return ""
	}
	if why := m.whyNotOnConsulsWord(b, dead); why != "" {
		return "the load balancer still calls some of its targets healthy, and " + why
	}
	return ""
}

// trusted reports whether a side without traffic may be given all of it.
func (m *machine) trusted(side lb.Side) bool {
	role := m.Role(side)
	return role == Serving || role == Previous || !m.Release.Begun() && m.wanted().gives(side)
}

// whyNotOnConsulsWord says why a side that is dead only in Consul does not hand over, or is empty.
func (m *machine) whyNotOnConsulsWord(b *observe.Balancer, dead lb.Side) string {
	to := dead.Other()
	switch {
	case !b.Side(to).Sent:
		return m.Name(to) + " has no traffic now"
	case m.Role(to) == Serving:
	case m.Role(to) == Aborted || to == m.untried(b):
		return m.Name(to) + " is untried or was aborted"
	case m.mostShare(b, to) < 100:
		return m.Name(to) + " cannot carry all the traffic within max_load"
	case m.Release.Begun() && !b.Side(dead).Group.Vacated():
		return "its instances have neither deregistered nor gone into maintenance, so Consul's checks may be at fault"
	}
	return ""
}

// failoverIsOver reports whether the wanted weight counts again, now that no failover is due.
func (m *machine) failoverIsOver(b *observe.Balancer, f Failover) bool {
	left := b.Side(f.To.Other())
	switch wanted := m.wanted(); {
	case m.Abort != nil && !b.Weighted() && left.Obstacle == nil:
		return true // the abort need not wait for the other side's health checks
	case !f.Landed:
		// It has lost its cause, and never took effect. Instances that have yet to be checked do not turn back a cut-over.
		cuttingOver := !b.Weighted() && left.Group.Down() && b.Side(f.To).Obstacle == nil
		return b.Confirmed && (left.Sent || b.Unrouted()) && !cuttingOver
	case !wanted.Keep && !wanted.gives(f.To.Other()) && !m.Release.Begun():
		return true
	case m.Abort != nil:
		return left.Obstacle == nil
	case m.staysMoved():
		return false
	}
	// A raise waits for every load balancer (rule 8), and the side may relapse here in the meantime.
	return m.fitForSettle(b, f.To.Other()) && m.facts.All(func(other *observe.Balancer) bool { return !other.Side(f.To.Other()).Dead })
}

func (m *machine) fitForSettle(b *observe.Balancer, side lb.Side) bool {
	since := b.Side(side).FitSince
	return !since.IsZero() && !m.now.Before(since.Add(b.Settle))
}

// staysMoved reports whether a failover is for good: only a configured weight or a release's returns.
func (m *machine) staysMoved() bool { return m.Stored != nil && m.Abort == nil && !m.Release.Begun() }

// keepFailover makes a failover on every load balancer the stored weight.
func (m *machine) keepFailover() bool {
	for _, side := range lb.Sides {
		failedOver := func(b *observe.Balancer) bool {
			f := m.Balancers[b.Key].Failover
			return f != nil && f.Landed && f.To == side
		}
		if !m.staysMoved() || !m.facts.All(failedOver) {
			continue
		}
		if m.Stored.Cause == ByPromotion {
			m.serve(side, Previous) // the promotion is undone, and an abort must not bring it back
		}
		m.store(&Stored{Percent: side.Share(100), By: "failover from " + m.Name(side.Other()), Cause: ByFailover})
		return true
	}
	return false
}

func (m *machine) landFailover(b *observe.Balancer) {
	f := *m.Balancers[b.Key].Failover
	f.Landed = true
	m.update(b, func(d *Balancer) { d.Failover = &f })
	dead := m.Name(f.To.Other())
	e := m.tellOn(b, event.Failover, "canarysync", "%s had %s, so %s took all traffic", dead, f.Symptoms, m.Name(f.To))
	e.Version = m.Sides.Of(f.To).Version
	switch {
	case m.Abort != nil:
		e.NextStep = fmt.Sprintf("bring up %s; the abort sends the traffic back as soon as it is fit", dead)
	case m.Release.Begun() && m.WasAborted(m.Release.OldVersion) && f.To == m.Release.To:
		e.NextStep = fmt.Sprintf("%s was aborted, and gets its weight back if it comes up; use %s to keep all traffic on %s", dead, m.command("rollout promote"), m.Name(f.To))
	case m.staysMoved():
		e.NextStep = fmt.Sprintf("mend %s, then give it its traffic back with %s", dead, m.command("weight", m.Stored.Percent))
	default:
		e.NextStep = fmt.Sprintf("bring up %s; it gets its weight back once it has been fit for %s", dead, words.Span(b.Settle))
	}
}

// deadSideNotices say why a dead side keeps its traffic.
func (m *machine) deadSideNotices(b *observe.Balancer) (notices []notice.Notice) {
	for _, name := range lb.Sides {
		side := b.Side(name)
		if why := m.whyNoFailover(b, name); side.Dead && side.Sent && why != "" {
			unfit := side.Group.Unfit(m.facts.Limits.MinHealthy)
			notices = append(notices, notice.New(unfit.Level, notice.NoFailover, "%s is dead: %s. It keeps its traffic because %s", m.Name(name), unfit.Why, why))
		}
	}
	return notices
}

// failoverNotices say why a side that failed over has no traffic yet.
func (m *machine) failoverNotices(b *observe.Balancer) (notices []notice.Notice) {
	f := m.Balancers[b.Key].Failover
	if f == nil || !f.Landed || m.Abort != nil || m.Release.Begun() && !m.wanted().gives(f.To.Other()) {
		return notices
	}
	left, fitSince := m.Name(f.To.Other()), b.Side(f.To.Other()).FitSince
	switch {
	case m.staysMoved():
		return append(notices, notice.New(notice.Blocked, notice.FailedOver, "%s failed over to %s and stays at 0%%; give it a weight again once it is mended", left, m.Name(f.To)))
	case m.fitForSettle(b, f.To.Other()):
		return append(notices, notice.New(notice.Stalled, notice.FailedOver, "%s is fit again after a failover, and gets its weight back once every other load balancer can follow; see their notices", left))
	case fitSince.IsZero():
		return append(notices, notice.New(notice.Stalled, notice.FailedOver, "%s failed over to %s; it gets its weight back once it has been fit for %s", left, m.Name(f.To), words.Span(b.Settle)))
	}
	return append(notices, notice.New(notice.Waiting, notice.FailedOver, "%s is fit again after a failover, and gets its weight back once it has been for %s", left, words.Span(b.Settle)).Ending(fitSince.Add(b.Settle)))
}
