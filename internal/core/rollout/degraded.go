package rollout

import (
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
)

// RemindEvery is how often a lasting trouble is told again, which keeps its alert from expiring.
const RemindEvery = time.Hour

// degradation says what is wrong with a side that has traffic (rule 13), or returns nil.
func (m *machine) degradation(b *observe.Balancer) *notice.Notice {
	switch {
	case len(b.View.Refusals) > 0:
		return nil
	case failsOnStrangers(b):
		return new(notice.New(notice.Stalled, notice.Degraded, "%s has no healthy target, so requests fail; bring up an instance", b.Sides.Green.Planned.Label))
	case m.startingUp(b):
		return nil
	case b.Unrouted():
		return new(notice.New(notice.Stalled, notice.Degraded, "the route's rule was deleted or sends no traffic, so no request reaches either side; it is put back as soon as one is fit"))
	}
	for _, name := range lb.Sides {
		side := b.Side(name)
		nobodyServes := !b.Side(name.Other()).Sent && m.carries(b, name)
		switch {
		case (side.Sent || nobodyServes) && side.Group.Down():
			return new(notice.New(notice.Stalled, notice.Degraded, "%s has traffic and no healthy target, so requests fail; bring up an instance of it", m.Name(name)))
		case m.facts.Limits.MaxLoad > 0 && m.load(b, name) > m.facts.Limits.MaxLoad:
			return new(notice.New(notice.Warning, notice.Degraded, "%s, which is over max_load; add instances, or move traffic to the other side", m.describeLoad(b, name)))
		}
	}
	return nil
}

// failsOnStrangers reports whether a load balancer's one group holds only unhealthy targets of neither side.
func failsOnStrangers(b *observe.Balancer) bool {
	g := b.Sides.Green.Planned
	return !b.Weighted() && g != nil && !b.Sides.Blue.Sent && !b.Sides.Green.Sent && g.Down() && g.Count.Unhealthy > 0
}

// startingUp reports whether a route is waiting for its first healthy target, and so has no traffic to lose.
func (m *machine) startingUp(b *observe.Balancer) bool {
	decided := m.Balancers[b.Key]
	if b.Weighted() && decided.Weight == nil {
		return true
	}
	if b.Weighted() && slices.ContainsFunc(b.Groups, func(g *observe.Group) bool { return !g.Reachable && g.HadTraffic && g.Count.Healthy > 0 }) {
		return false // it has had a side that worked
	}
	checking, failing := decided.Weight == nil, false
	for _, name := range lb.Sides {
		if side := b.Side(name); side.Sent && side.Group != nil {
			checking, failing = checking || side.Group.Count.Initial+side.Group.Count.Missing > 0, failing || side.Group.Count.Unhealthy > 0
		}
	}
	return decided.Baseline == 0 && decided.Degraded == "" && checking && !failing
}

// Conclude takes in the facts that a pass ends with, and tells of a route that they show to be degraded,
// or to have recovered. What a pass has mended on its way is no news.
func (s State) Conclude(facts observe.Facts) (State, []event.Event) {
	m := s.machine(facts.Route, facts.Now)
	m.facts = facts
	var worst *observe.Balancer
	for _, b := range facts.Balancers {
		m.noteDegradation(b)
		if worst == nil && m.Balancers[b.Key].Degraded != "" {
			worst = b
		}
	}
	switch {
	case worst == nil && m.Degraded():
		m.DegradedAt = time.Time{}
		m.tell(event.Recovered, "canarysync", "every side with traffic has enough healthy targets again").Ends = event.Degraded
	case worst != nil && m.now.Sub(m.DegradedAt) >= RemindEvery:
		m.DegradedAt = m.now
		m.tellOn(worst, event.Degraded, "canarysync", "%s", m.Balancers[worst.Key].Degraded).NextStep = fmt.Sprintf("see %s", m.command("status"))
	}
	return m.State, m.events
}

// noteDegradation leaves the last finding standing where this read cannot show a recovery.
func (m *machine) noteDegradation(b *observe.Balancer) {
	if b.View == nil || len(b.View.Refusals) > 0 {
		return
	}
	switch found := m.degradation(b); {
	case found != nil:
		m.update(b, func(d *Balancer) { d.Degraded = found.Message })
	case b.Confirmed:
		m.update(b, func(d *Balancer) { d.Degraded = "" })
	}
}
