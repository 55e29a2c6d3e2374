package rollout

import (
	"fmt"

	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
)

const retagged = "green's instances were retagged and are healthy in blue"

// followRetag treats green's instances turning up in blue as a promotion (rule 12), and reports whether it
// changed anything.
func (m *machine) followRetag() bool {
	consul, underWay := m.facts.Consul, m.wanted().Cause == ByRetagging
	adopted := m.facts.All(func(b *observe.Balancer) bool { return b.Sides.Blue.Adopted })
	switch {
	case !consul.Known():
		return false
	case underWay && !consul.Promoting:
		m.abandonRetag()
	case underWay && adopted && m.facts.All(func(b *observe.Balancer) bool { return b.Reached(0) }):
		m.finishRetag()
	case adopted && m.Abort != nil && m.Abort.From == lb.Green && m.Abort.Progress != Landed:
		m.retagAborted()
	case !underWay && adopted:
		m.beginRetag()
	default:
		return false
	}
	return true
}

// retagAborted follows into blue what is being aborted. That is no promotion, and leaves no way back.
func (m *machine) retagAborted() {
	m.Abort.From, m.Abort.LandedOn, m.Stored.Percent = lb.Blue, nil, 0
	m.Sides.Blue = Side{Role: Serving, Version: m.Sides.Green.Version, Instances: m.facts.Consul.Retagged}
	m.Sides.Green = Side{Role: Empty}
}

// abandonRetag ends a promotion whose instances have left before it was through.
func (m *machine) abandonRetag() {
	m.Stored.By, m.Stored.Cause = "a retag whose instances have left", ByCommand
	if r := m.Release; r.Begun() {
		r.To = lb.Green
		m.abort("its instances left blue before the retag was through", "canarysync")
	}
}

func (m *machine) beginRetag() {
	r := m.Release
	if r != nil && r.Phase == RolledBack && r.To == lb.Green && m.Role(lb.Green) == Aborted {
		r.To = lb.Blue // what it rolled back has traffic again, from there
	}
	m.store(&Stored{Percent: 0, By: "promotion: " + retagged, Cause: ByRetagging})
	m.Sides.Blue.Version, m.Sides.Blue.Outgoing = m.Sides.Green.Version, m.Sides.Blue.Instances.Without(m.facts.Consul.Retagged)
	m.serve(lb.Blue, Previous)
	if r.Begun() {
		// What is being released now lives in blue.
		r.To, r.Paused, r.Skipping, r.Forced, r.Judged = lb.Blue, false, true, true, nil
		m.enterPhase(Draining)
	}
}

func (m *machine) finishRetag() {
	m.Stored.Cause = ByRetag
	m.Sides.Green = Side{Role: Empty}
	m.retire(m.Sides.Blue.Version, Previous)
	caveat := ""
	if m.followOutgoing(); len(m.Sides.Blue.Outgoing) > 0 {
		caveat = "; " + stillServing
	}
	for _, b := range m.facts.Balancers {
		if earlier := b.ShadowedBy(); earlier != "" {
			caveat += fmt.Sprintf("; on %s, %s takes all of the route's requests, so none reaches it", b.Label, earlier)
		}
	}
	if r := m.Release; r.Begun() {
		r.To, r.Reason, r.Checks = lb.Blue, retagged, nil
		m.Promotion = m.promotion("", m.now)
		m.enterPhase(Promoted)
		m.tellRelease(event.Promoted, "canarysync", "is promoted: %s%s", retagged, caveat)
		return
	}
	m.tell(event.Promoted, "canarysync", "%s, so green is back at 0%%%s", retagged, caveat).Version = m.Sides.Blue.Version
}

const stillServing = "blue's earlier instances get requests until they have left Consul and drained, so do not stop them before that"

// followOutgoing forgets blue's earlier instances once no request can reach them.
func (m *machine) followOutgoing() {
	drained := m.facts.All(func(b *observe.Balancer) bool {
		g := b.Sides.Blue.Group
		return g == nil || g.Confirmed && g.Count.Strangers+g.Count.Draining == 0
	})
	consul, blue := m.facts.Consul, &m.Sides.Blue
	if consul.Known() && drained && len(blue.Outgoing.Intersect(consul.Rosters.Blue)) == 0 {
		blue.Outgoing = nil
	}
}

// mixedNotices say that the serving side also holds something older, which no pipeline may stop yet (rule 13).
func (m *machine) mixedNotices() []notice.Notice {
	serving := m.Serving()
	switch versions := *m.facts.Consul.Versions.Of(serving); {
	case len(versions) > 1:
		return []notice.Notice{notice.New(notice.Warning, notice.Mixed, "%s holds several versions (%s), and all get requests", serving, listVersions(versions))}
	case len(m.Sides.Of(serving).Outgoing) > 0:
		return []notice.Notice{notice.New(notice.Warning, notice.Mixed, "%s", stillServing)}
	}
	return nil
}
