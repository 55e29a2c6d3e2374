package plan

import (
	"slices"
	"time"

	"canarysync/internal/core/lb"
)

// Echo is a forward action that one of our writes has replaced, and that reads may still show.
type Echo struct {
	Forward lb.Forward `json:"forward"`
	Until   time.Time  `json:"until"`
}

// Shifted returns the memory after the load balancer has accepted a write of the forward action.
// read is the action that the write was planned from.
func (m Memory) Shifted(read, written lb.Forward, now time.Time) Memory {
	m = m.fade(now)
	until := now.Add(staleWindow)
	m.Echoes = append(slices.Clone(m.Echoes), Echo{read, until})
	if m.Written != nil && !sameForward(*m.Written, read) {
		m.Echoes = append(m.Echoes, Echo{*m.Written, until})
	}
	m.Written = &written
	return m
}

// fade forgets what no read can show any more.
func (m Memory) fade(now time.Time) Memory {
	m.Echoes = slices.DeleteFunc(slices.Clone(m.Echoes), func(e Echo) bool { return !now.Before(e.Until) })
	if len(m.Echoes) == 0 {
		m.Echoes, m.Written = nil, nil
	}
	return m
}

// overlookEcho plans from our own last write where the read shows what that replaced. Otherwise a
// lagging read would look like a hand edit, or like an abort that has nothing left to do.
func (b *balancer) overlookEcho() {
	*b.mem = b.mem.fade(b.in.Now)
	rule, written := b.View.Rule, b.mem.Written
	if rule == nil || !rule.Exists() || written == nil || sameForward(rule.Forward, *written) {
		return
	}
	for _, echo := range slices.Backward(b.mem.Echoes) {
		// Until the write has been read back once, any other answer is taken to be from before it.
		unconfirmed := b.mem.Writing != nil && b.mem.Writing.At.Add(staleWindow).Before(echo.Until)
		if unconfirmed || sameForward(echo.Forward, rule.Forward) {
			from, view, patched := *b.Balancer, *b.View, *rule
			patched.Forward, view.Rule, from.View = *written, &patched, &view
			b.Balancer, b.unread = &from, true
			b.strange = !slices.ContainsFunc(b.mem.Echoes, func(e Echo) bool { return sameForward(e.Forward, rule.Forward) })
			b.note(Stalled, ruleFit, "the write to set the weights of %s is not read back yet", rule.Label)
			return
		}
	}
}

// rejoined reports whether our writes took a group out of the forward action a moment ago. Its health
// checks start afresh, so a read that calls its targets healthy is from before.
func (b *balancer) rejoined(key string) bool {
	if b.mem.Written == nil {
		return false
	}
	wasIn := false
	for _, echo := range append(slices.Clone(b.mem.Echoes), Echo{Forward: *b.mem.Written}) {
		_, in := weightOf(echo.Forward, key)
		if wasIn && !in {
			return true
		}
		wasIn = wasIn || in
	}
	return false
}

// unsure reports whether a write of another weight may have landed without our hearing so, too
// recently for a read to rule it out.
func (b *balancer) unsure() bool {
	w, live := b.mem.Writing, b.out.GreenWeight
	return w != nil && live != nil && w.Percent != *live && b.in.Now.Sub(w.At) < staleWindow
}

// watchHealth notices a read that must not pass for a side's death: one that still shows removed
// targets, or that shows every target unchecked just after one was first seen healthy.
func (b *balancer) watchHealth(g *group) {
	healthy, starting := false, len(g.members) > 0
	for _, health := range g.members {
		healthy, starting = healthy || health.Serves(), starting && health == lb.Initial
	}
	young := starting && b.in.Now.Sub(g.mem.HealthySince) < staleWindow && !b.rejoined(g.Key)
	g.lagging = young || len(g.lingering) > 0
	g.mem.HealthySince = since(g.mem.HealthySince, healthy || g.lagging, b.in.Now)
}
