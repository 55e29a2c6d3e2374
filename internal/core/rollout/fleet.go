package rollout

import (
	"cmp"
	"slices"
	"time"

	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/route"
)

// A release also depends on what lies outside its route: freezes and windows (closed.go), its group (group.go) and
// the wave before it (wave.go). Each route reads the others' states and decides for itself, so it stays its own only
// writer. All three can hold a release up, the last two can abort it, and none touches an abort or a failover.

// Fleet is what a route knows of the rest of its stack.
type Fleet struct {
	// Freeze is the whole stack's.
	Freeze Freeze
	// Members are the other routes of its group, and Leaders those that it comes after.
	Members, Leaders []Peer
	// WhyUnknown says what could not be read. No release goes further then.
	WhyUnknown string
}

// Peer is another route, with its commands taken in.
type Peer struct {
	Name string
	State
	// StartsUnasked is true if it releases what comes. While it is suspended, it cannot say whether anything has.
	StartsUnasked bool
}

// holdup is what keeps a release from going further. The zero value is nothing.
type holdup struct {
	code notice.Code
	// level is set for one that should not last.
	level notice.Level
	why   string
	// until is when it ends, if only time has to pass.
	until time.Time
}

func (h holdup) exists() bool { return h.why != "" }

// ownHoldup is what keeps the release from beginning or rising, whatever its group does.
func (m *machine) ownHoldup() holdup {
	r := m.Release
	if closed := m.Closed(m.route, m.fleet.Freeze, m.now); closed != nil && !r.Hotfix && r.Phase != Draining {
		return closed.holdup()
	}
	if m.fleet.WhyUnknown != "" {
		return holdup{code: notice.FleetUnknown, level: notice.Stalled, why: m.fleet.WhyUnknown}
	}
	if r.Phase == Pending {
		return m.awaitedLeader()
	}
	return holdup{}
}

// holdup is what keeps the release from its goal.
func (m *machine) holdup() holdup { return cmp.Or(m.ownHoldup(), m.memberBehind()) }

// isHeldBack reports whether a load balancer may not be given the step's weight. A cut-over that has begun is
// not turned back.
func (m *machine) isHeldBack(b *observe.Balancer) bool {
	side := b.Side(m.Release.To)
	cuttingOver := !b.Weighted() && side.Reachable && !side.OnlyLeftovers()
	return m.Release.Phase == Shifting && !cuttingOver && m.holdup().exists()
}

// unlessHeldUp is the condition of a transition that takes a release towards more traffic, or ends it well.
func unlessHeldUp(when func(*machine) bool) func(*machine) bool {
	return func(m *machine) bool { return when(m) && !m.holdup().exists() }
}

// waitsFor is the holdup that stops the release's deadline. Its group is one only while nothing else is lacking.
func (m *machine) waitsFor() holdup {
	r := m.Release
	hasWeight := r.Phase == Shifting && !m.facts.Any(func(b *observe.Balancer) bool { return m.givenShare(b, r.To) < r.goal() })
	if own := m.ownHoldup(); own.exists() || !m.isReady() || hasWeight || r.Nomad.Told {
		return own
	}
	return m.memberBehind()
}

// noteHoldup leaves on record how the release stands, for its group, its clock and whoever asks.
func (m *machine) noteHoldup() {
	if r := m.Release; r.Active() {
		r.Ready = m.isReady()
		r.Holdup = m.waitsFor().why
	}
}

// followOthers aborts the release if another route's abort calls for that, and reports whether it did.
func (m *machine) followOthers() bool {
	reason, by := m.whyFollow(m.route, m.fleet)
	if reason == "" {
		return false
	}
	m.abort(reason, by)
	m.Release.Withdrawn = m.Release.To == ""
	m.noteGroupAbort(m.now, by == groupName(m.Release.Group))
	return true
}

// MustFollow reports whether the next pass will abort the release because of another route.
func (s State) MustFollow(r route.Route, fleet Fleet) bool {
	reason, _ := s.whyFollow(r, fleet)
	return reason != "" && !s.Suspended
}

func (s State) whyFollow(r route.Route, fleet Fleet) (reason, by string) {
	if reason := s.memberAborted(r, fleet.Members); reason != "" {
		return reason, groupName(r.Group())
	}
	if reason := s.leaderAborted(fleet.Leaders); reason != "" {
		return reason, "rollout.after"
	}
	return "", ""
}

// standsPromoted reports whether the last promotion moved the traffic, and nothing else has since.
func (s State) standsPromoted() bool {
	r := s.Release
	return r != nil && r.Phase == Promoted && s.Promotion.Release != 0 && s.Stored != nil && (s.Stored.Cause == ByPromotion || s.Stored.Cause == ByRetag)
}

func (m *machine) fleetNotices() []notice.Notice {
	return slices.Concat(m.holdupNotices(), m.groupNotices(), m.waveNotices())
}

// holdupNotices say what keeps a release from going further, or one that needs no command from starting.
func (m *machine) holdupNotices() []notice.Notice {
	if m.Release.Active() {
		if h := m.waitsFor(); h.exists() {
			return []notice.Notice{notice.New(cmp.Or(h.level, notice.Warning), h.code, "%s is held up: %s", m.Release.Name(), h.why).Ending(h.until)}
		}
	}
	if m.wouldStartUnasked() {
		if closed := m.Closed(m.route, m.fleet.Freeze, m.now); closed != nil {
			return []notice.Notice{notice.New(notice.Warning, notice.Closed, "%s waits for its release: %s", m.Name(m.idleSide()), closed).Ending(closed.Opens)}
		}
	}
	return nil
}
