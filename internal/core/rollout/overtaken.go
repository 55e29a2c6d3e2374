package rollout

import "canarysync/internal/core/event"

// An abort can be held up for so long that its release is promoted, and the next one begins. It then undoes
// both (rule 10): first the later release gives up its side, and then the old version gets that side back.

// bindAbort ties an abort to the release that was running when it was sent.
func (s State) bindAbort(cmd Command) Command {
	switch {
	case cmd.Release != 0:
	case cmd.OnlyRunning && s.Release.Active():
		cmd.Release = s.Release.Number
	case cmd.Queued && cmd.At.Before(s.Promotion.At):
		cmd.Release = s.Promotion.Release
	case s.Release.Begun():
		cmd.Release = s.Release.Number
	}
	return cmd
}

// overtook reports whether an abort's release has been promoted, and another has followed it.
func (m *machine) overtook(cmd Command) bool {
	p := m.Promotion
	return cmd.Release != 0 && cmd.Release == p.Release && p.Side == m.Serving() && m.Release.Number > p.Release && !m.undoing(p.Release)
}

func (s State) undoing(release int) bool { return s.Abort != nil && s.Abort.Release == release }

func (m *machine) abortOvertaken(reason, by string) {
	if m.Release.Active() {
		m.abort(reason, by)
	}
	if m.wanted().Cause == ByPromotion {
		m.abort(reason, by) // the later release had not begun
		return
	}
	p := m.Promotion
	m.store(&Stored{Percent: p.Side.Share(100), By: "abort: " + reason, Cause: ByAbort})
	m.Abort = &Rollback{From: p.Side, Version: m.Sides.Of(p.Side).Version, Release: p.Release, Reason: reason, By: by, Progress: Returning}
	if m.route.Consul.SidesByVersion() {
		m.Abort.Restore = p.Replaced
	}
	m.retire(m.Abort.Version, Aborted)
	m.keepGroupAbort(GroupAbort{Group: m.route.Group(), Release: p.Release, Reason: reason, Began: p.began(), Ended: p.At, At: m.now})
	m.tellAbort(event.Aborted, "is aborted too, since the abort was sent before its promotion: %s", reason)
}

// regainWayBack gives the old version its side again once that has no traffic, and reports whether it did.
func (m *machine) regainWayBack() bool {
	a := m.Abort
	if a == nil || a.Restore == "" || m.soleSide() != a.From {
		return false
	}
	back := a.From.Other()
	m.Sides.Of(back).Version, a.Restore = a.Restore, ""
	m.serve(back, Aborted)
	m.Stored.Percent = back.Share(100)
	return true
}
