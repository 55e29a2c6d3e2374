package oracle

import (
	"maps"
	"slices"
	"time"
)

// Claim is an event from the route's history or notifications.
type Claim struct {
	ID, Word, Version string
	At                time.Time
	// Ends is the word whose end a "recovered" reports.
	Ends string
}

// The words that the oracle checks.
const (
	promoted   = "promoted"
	rolledBack = "rolled_back"
	degraded   = "degraded"
	// CalledOff is a rolled_back which says that its release never moved any traffic.
	CalledOff = "called off"
)

// requests is how many are sent to see where traffic goes. The simulators take targets in turn.
const requests = 20

// moment is how a pass left the route: for each outcome that it could report, what is false about that.
type moment struct {
	began    time.Time
	verdicts map[outcome]Breaches
	holds    map[Side]string
}

// outcome is a word, said of a release's candidate.
type outcome struct {
	word string
	side Side
}

// owes returns the outcome that an account could report with a word. Its side is empty if there is none.
func (a account) owes(word string) outcome {
	if word == promoted {
		return outcome{word, a.promoted}
	}
	if a.rolledBack == "" && a.goingBack {
		return outcome{word, a.base.Other()}
	}
	return outcome{word, a.rolledBack}
}

// retag stands for the candidate of a release that was promoted by retagging.
const retag Side = "retagged"

func (o *Oracle) noteMoment() {
	if !o.pass.readConsul && !slices.ContainsFunc(o.accounts, func(a account) bool { return a.owes(rolledBack).side != "" }) {
		return
	}
	m := moment{began: o.pass.began, verdicts: map[outcome]Breaches{}, holds: maps.Clone(o.holds)}
	for _, a := range o.accounts {
		later := a
		later.rolledBack = ""
		for _, owed := range []outcome{a.owes(promoted), a.owes(rolledBack), later.owes(rolledBack)} {
			if _, judged := m.verdicts[owed]; !judged && owed.side != "" {
				m.verdicts[owed] = o.checkOutcome(owed)
			}
		}
	}
	o.moments = append(o.moments, m)
}

// noteRound keeps what the pass may have decided and said on its answers so far, before one of them changes.
func (o *Oracle) noteRound() {
	o.advance()
	for _, side := range sides {
		o.noteOutcomes(side)
	}
}

// noteOutcomes keeps what the pass could rightly have said so far, before a write or an answer shows a side with traffic.
func (o *Oracle) noteOutcomes(side Side) {
	o.noteClear(side)
	owesPromoted := func(a account) bool { return a.promoted == side.Other() }
	if slices.ContainsFunc(o.accounts, owesPromoted) && len(o.checkOutcome(outcome{promoted, side.Other()})) == 0 {
		o.pass.wasPromoted = side.Other()
	}
}

// noteClear keeps that a side has no traffic, before the pass gives it some.
func (o *Oracle) noteClear(side Side) {
	if len(o.checkOutcome(outcome{rolledBack, side})) == 0 {
		o.pass.wasClear = append(o.pass.wasClear, side)
	}
}

// checkOutcome is rule 13, on every load balancer.
func (o *Oracle) checkOutcome(said outcome) (found Breaches) {
	for _, b := range o.balancers {
		views := b.views()
		switch {
		case said.side == retag && o.pass.wasRetagged:
		case said.side == retag:
			found = append(found, either(views, view.checkRetagged)...)
		case said.word == promoted && said.side == o.pass.wasPromoted:
		case said.word == promoted:
			found = append(found, b.checkPromoted(views, said.side)...)
		case !slices.Contains(o.pass.wasClear, said.side):
			found = append(found, either(views, func(v view) Breaches { return v.checkRolledBack(said.side) })...)
		}
	}
	return found
}

func (v view) checkRolledBack(side Side) Breaches {
	if v.Weight(side) > 0 || v.pins(v.Rule, side) || !v.Weighted() && v.healthy(side) > 0 {
		return breach(13, "it says rolled_back, and %s still sends requests to %s", v.Name, side)
	}
	return nil
}

func (v view) checkRetagged() Breaches {
	inBlue := func(address string) bool {
		return v.o.instances[address].retagged && v.targetsOf(Blue)[address] == Healthy
	}
	if v.Weight(Green) > 0 || !slices.ContainsFunc(v.targetsOf(Blue).without(nil), inBlue) {
		return breach(13, "it says promoted, and on %s the retagged instances do not serve from blue", v.Name)
	}
	return nil
}

// checkPromoted requires that the old side can be stopped: by the weights, by the time since it lost them,
// and by where requests go.
func (b *Balancer) checkPromoted(views [2]view, side Side) Breaches {
	o, old := b.o, side.Other()
	found := either(views, func(v view) Breaches {
		if v.share(side) < 100 || v.share(old) > 0 || v.pins(v.Rule, old) {
			return breach(13, "it says promoted, and %s has %d%% on %s (sticky clients on %s: %t)", side, v.share(side), b.Name, old, v.pins(v.Rule, old))
		}
		return nil
	})
	// No pass can know of a hand edit that came and went between two reads.
	if len(found) > 0 || o.now().Sub(b.editedAt) < o.terms.Settle+staleWindow {
		return found
	}
	for _, name := range views[0].GroupsOf(old) {
		if since := o.now().Sub(b.lostAt[name]); since < o.terms.Settle {
			return breach(13, "it says promoted, and %s had traffic on %s only %s ago", old, b.Name, since)
		}
	}
	for range requests {
		address := b.Request()
		// One that was retagged and left before it had joined blue is only draining from green.
		if i := o.instances[address]; address != "" && o.sideOf(address) == old && (i.listed || !i.retagged || old == Green) {
			return breach(13, "it says promoted, and a request to %s reached %s of the old side", b.Name, address)
		}
	}
	return nil
}

// Claim notes an event. It is judged by the pass in which it is dated, however late it is delivered.
func (o *Oracle) Claim(c Claim) {
	if o.heard[c.ID] {
		return
	}
	o.heard[c.ID] = true
	switch c.Word {
	case degraded:
		o.count("claims of " + c.Word)
		o.degraded = true
	case "recovered":
		o.degraded = o.degraded && c.Ends != degraded
	case promoted, rolledBack, CalledOff:
		o.count("claims of " + c.Word)
		o.pass.claims = append(o.pass.claims, c)
	}
}

// judgeClaims judges what has been heard during the pass. What it has said itself is then no longer owed.
func (o *Oracle) judgeClaims() {
	for _, c := range o.pass.claims {
		o.judgeClaim(c)
	}
	for _, c := range o.pass.claims {
		if c.At.Before(o.pass.began) || o.pass.overtaken || o.deleted {
			continue
		}
		o.rewrite(func(a account) account {
			switch c.Word {
			case promoted:
				a.promoted = ""
			case rolledBack:
				a.rolledBack = ""
			case CalledOff:
				a.calledOff = a.calledOff && o.pass.interrupted() // it may have had more than one to report
			}
			return a
		})
	}
}

func checkCalledOff(a account) (account, Breaches) {
	if !a.calledOff {
		return a, breach(13, "it says that a release ended before it moved any traffic, and none can have")
	}
	return a, nil
}

func (o *Oracle) judgeClaim(c Claim) {
	if c.Word == CalledOff {
		o.narrow(checkCalledOff)
		return
	}
	at := len(o.moments) - 1
	for at > 0 && o.moments[at].began.After(c.At) {
		at--
	}
	if at < 0 {
		o.Found.add(13, "it says %s before any pass has read Consul", c.Word)
		return
	}
	m := o.moments[at]
	o.narrow(func(a account) (account, Breaches) {
		owed := a.owes(c.Word)
		found, possible := m.verdicts[owed]
		switch {
		case !possible:
			return a, breach(0, "it says %s, and no release can have ended so", c.Word)
		case c.Word == promoted && o.terms.ByVersion && c.Version != m.holds[owed.side]:
			return a, breach(13, "it says that %q is promoted, and %s serves", c.Version, m.holds[owed.side])
		}
		return a, found
	})
	if c.Word == promoted {
		o.promotedAt = c.At
	}
	if found, owed := m.verdicts[outcome{promoted, retag}]; c.Word == promoted && owed && len(found) == 0 {
		o.retagging = false
	}
}

// ClaimConverged judges a report of the running pass that calls the route converged, with green at a weight here.
func (b *Balancer) ClaimConverged(greens *int) {
	o := b.o
	if o.count("claims of converged"); o.deleted || o.pass.overtaken {
		return
	}
	o.Found = append(o.Found, either(b.views(), func(v view) Breaches {
		switch {
		case !v.live():
			return breach(13, "it says converged, and no request reaches the route on %s", b.Name)
		case greens != nil && !o.terms.OneSided && *greens != v.share(Green):
			return breach(13, "it says converged with green at %d%% on %s, which has %d%%", *greens, b.Name, v.share(Green))
		case o.blind():
			return breach(13, "it says converged, and could not read Consul")
		}
		return nil
	})...)
}
