package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/route"
)

// machine is a State being changed, with the events that this causes.
type machine struct {
	State
	route route.Route
	now   time.Time
	// facts, evidence and fleet are empty while a command is taken in.
	facts    observe.Facts
	evidence Evidence
	fleet    Fleet
	events   []event.Event
}

// Evidence is what the route's checks made of a release.
type Evidence struct {
	// For is the hold that was judged. The results count for no other.
	For     Hold
	Results []judge.Result
	Ledger  judge.Ledger
}

// machine returns a copy of the state that can be changed.
func (s State) machine(r route.Route, now time.Time) *machine {
	s.Stored, s.Release, s.Abort = clone(s.Stored), clone(s.Release), clone(s.Abort)
	s.Past, s.Balancers = slices.Clone(s.Past), maps.Clone(s.Balancers)
	return &machine{State: s, route: r, now: now}
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// maxChanges bounds what one read can set off: start a release, begin it, reach a step, pass it.
const maxChanges = 16

// Advance takes in a round's facts. If the Lineup of the result differs from the one that the facts were
// observed under, they no longer fit it: observe again before planning.
func (s State) Advance(facts observe.Facts, evidence Evidence, fleet Fleet) (State, []event.Event) {
	m := s.machine(facts.Route, facts.Now)
	m.facts, m.evidence, m.fleet = facts, evidence, fleet
	m.meetBalancers()
	for range maxChanges {
		changed := m.react()
		if m.noteGroupAbort(m.now, false); !changed || !m.Lineup(m.route).Equal(s.Lineup(m.route)) {
			break
		}
	}
	if m.Lineup(m.route).Equal(s.Lineup(m.route)) {
		m.trackTenure()
	}
	m.noteHoldup()
	m.runClock()
	return m.State, m.events
}

// react makes the first change that the facts call for, and reports whether there was one.
func (m *machine) react() bool {
	for _, b := range m.facts.Balancers {
		m.readBack(b)
	}
	if m.regainWayBack() {
		return true
	}
	m.followAbort()
	if m.Suspended {
		return m.Abort != nil && m.followFailovers() // none begins, but one that holds up the abort has to end
	}
	m.trackBaselines()
	m.followOutgoing()
	if !m.route.HasBlue() {
		return false
	}
	return m.followRetag() || m.followOccupants() || m.followOthers() || m.moveRelease() || m.followFailovers() || m.startUnasked()
}

// store sets the stored weight. A decision about the weight ends the abort and the failovers before it.
func (m *machine) store(stored *Stored) {
	m.supersedeAbort()
	m.Stored = stored
	for key, b := range m.Balancers {
		b.Failover = nil
		m.Balancers[key] = b
	}
}

// serve makes one side the serving one, and gives the other a role.
func (m *machine) serve(side lb.Side, other Role) {
	m.Sides.Of(side).Role, m.Sides.Of(side.Other()).Role = Serving, other
	m.Sides.Blue.Rejected, m.Sides.Green.Rejected = false, false
}

func (m *machine) wanted() Wanted { return m.Wanted(m.route, m.facts.Consul.Weight) }

func (m *machine) rollout() route.Rollout { return route.Or(m.route.Rollout, route.Rollout{}) }

// soleSide returns the side that has all the traffic on every load balancer, or "".
func (m *machine) soleSide() lb.Side {
	for _, side := range []lb.Side{m.Serving(), m.Serving().Other()} {
		if m.facts.All(func(b *observe.Balancer) bool { return b.Reached(side.Share(100)) }) {
			return side
		}
	}
	return ""
}

// idleSide returns the side that has no traffic and is due none, or "".
func (m *machine) idleSide() lb.Side {
	if sole := m.soleSide(); sole != "" && m.wanted().gives(sole) && !m.wanted().gives(sole.Other()) {
		return sole.Other()
	}
	return ""
}

// tell adds an event, with the sides' versions and the live weight where the load balancers agree on one.
func (m *machine) tell(kind event.Kind, by, format string, args ...any) *event.Event {
	e := event.Event{Kind: kind, By: by, Summary: fmt.Sprintf(format, args...), BlueVersion: m.Sides.Blue.Version, GreenVersion: m.Sides.Green.Version}
	if len(m.facts.Balancers) > 0 {
		first := m.LiveWeight(m.facts.Balancers[0])
		if first != nil && m.facts.All(func(b *observe.Balancer) bool { return b.Reached(*first) }) {
			e.GreenWeight = first
		}
	}
	m.events = append(m.events, e)
	return &m.events[len(m.events)-1]
}

// tellOn adds an event of one load balancer.
func (m *machine) tellOn(b *observe.Balancer, kind event.Kind, by, format string, args ...any) *event.Event {
	e := m.tell(kind, by, format, args...)
	e.LoadBalancer, e.GreenWeight = b.Label, m.LiveWeight(b)
	return e
}

// tellRelease adds an event of the release, with the verdicts as they stand.
func (m *machine) tellRelease(kind event.Kind, by, format string, args ...any) *event.Event {
	e := m.tell(kind, by, "%s %s", m.Release.Name(), fmt.Sprintf(format, args...))
	e.Release, e.Version = m.Release.Number, m.Release.Version
	for _, r := range m.Release.Checks {
		e.Figures = append(e.Figures, fmt.Sprintf("%s: %s: %s", r.Check, r.Verdict, r.Detail))
	}
	return e
}

// command writes out a command for this route, for a message to quote.
func (m *machine) command(name string, args ...any) string {
	text := "`canarysync " + name + " " + m.route.Name
	for _, arg := range args {
		text += fmt.Sprint(" ", arg)
	}
	return text + "`"
}
