package plan

import (
	"cmp"
	"fmt"
	"slices"

	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
)

// cause is why a weight moves.
type cause string

const (
	byWant     cause = "wanted"
	byAbort    cause = "abort"
	byFailover cause = "failover"
	byRepair   cause = "repair"
)

// decision is the green weight that a load balancer should have after this round.
type decision struct {
	// cause is empty where the live weight stays.
	cause   cause
	percent int
	// aim is the weight that the load balancer is heading for, whether or not it may go there yet.
	aim int
	// again writes the weight even though the read shows it.
	again bool
}

func (d decision) urgent() bool { return d.cause == byAbort || d.cause == byFailover }

// decide applies rules 1, 3, 4 and 8 to the wanted weight.
func (b *balancer) decide(all []*balancer) decision {
	b.remember()
	d := decision{aim: b.aim()}
	if b.out.GreenWeight == nil {
		return b.open(d, all)
	}
	d.percent = *b.out.GreenWeight
	if gaining := b.gaining(d.aim); gaining != "" && b.mayMove(gaining, d.aim, all) {
		d.percent, d.cause = d.aim, b.causeOf(d.aim)
	} else if gaining == "" && b.unsure() {
		b.out.Reached = false
		if d.again = b.in.Want.Abort && b.fit(sideAt(d.aim)); d.again {
			d.cause = byAbort
		} else {
			b.noteUntil(b.mem.Writing.At.Add(staleWindow), ruleFit, "an earlier write of %d%% for green may have landed unseen; the weights are read again shortly", b.mem.Writing.Percent)
		}
	}
	for _, name := range bothSides {
		if name.Share(d.percent) > 0 && b.sides[name].carrier.dead() && b.mayFailOver(name) {
			d.percent, d.aim, d.cause = name.Share(0), name.Share(0), byFailover
			b.write(d, fmt.Sprintf("%s had %s", name, b.sides[name].carrier.plight()))
			return d
		}
		// A hand edit may have sent traffic to a dead side. Repeating our write is right either way.
		d.again = d.again || b.strange && d.cause == "" && name.Share(d.percent) == 0 && b.sides[name].carrier.dead() && b.fit(name.Other())
	}
	b.write(d, "")
	return d
}

// aim is the wanted weight, unless a failover still overrides it.
func (b *balancer) aim() int {
	want, failover := b.in.Want, b.mem.Failover
	if failover != nil {
		left := failover.To.Other()
		fitSince := b.mem.side(left).FitSince
		back := fitSince.Add(b.settle)
		switch {
		case want.Abort, failover.Epoch != want.Epoch, !want.Hold && left.Share(want.Percent) == 0:
			b.mem.Failover = nil
		case want.Stored:
			b.note(Blocked, ruleFailover, "%s failed over to %s and stays at 0%%; give it a weight again once it is mended", left, failover.To)
		case fitSince.IsZero():
			b.note(Stalled, ruleFailover, "%s failed over to %s; it gets its weight back once it has been fit for %s", left, failover.To, b.settle)
		case b.in.Now.Before(back):
			b.noteUntil(back, ruleFailover, "%s is fit again after a failover, and gets its weight back once it has been for %s", left, b.settle)
		default:
			b.mem.Failover = nil
		}
	}
	switch w := b.mem.Writing; {
	case b.unread && w != nil && w.Cause == byFailover && w.Epoch == want.Epoch:
		return w.Percent
	case b.mem.Failover != nil:
		b.out.FailedOver = failover.To
		return failover.To.Share(100)
	case want.Hold && b.out.GreenWeight != nil:
		return *b.out.GreenWeight
	case want.Hold:
		return *cmp.Or(b.mem.Weight, new(0))
	}
	return want.Percent
}

// gaining returns the side that gets more traffic at a weight, or "" if the live weight is that one.
func (b *balancer) gaining(percent int) lb.Side {
	blue, green := b.sides[lb.Blue].weight, b.sides[lb.Green].weight
	switch more := percent*(blue+green) - 100*green; {
	case more == 0, b.in.Want.Hold && percent == *b.out.GreenWeight:
		return ""
	case more > 0:
		return lb.Green
	}
	return lb.Blue
}

func (b *balancer) causeOf(percent int) cause {
	switch {
	case b.in.Want.Abort:
		return byAbort
	case b.mem.Weight != nil && *b.mem.Weight == percent:
		return byRepair
	}
	return byWant
}

// mayMove reports whether a side may gain traffic now, and notes why not.
func (b *balancer) mayMove(gaining lb.Side, percent int, all []*balancer) bool {
	cause := b.causeOf(percent)
	withheld := fmt.Sprintf("%s is not given %d%%", gaining, gaining.Share(percent))
	if level, why := b.unready(gaining); why != "" {
		if b.out.Stranded = cause == byAbort && level != Waiting; b.out.Stranded {
			b.note(Stalled, ruleFit, "there is no way back, so traffic stays where it is: %s is not fit: %s", gaining, why)
		} else {
			b.note(level, ruleFit, "%s: %s", withheld, why)
		}
		return false
	}
	if cause == byAbort {
		return true
	}
	if b.doubt() != "" {
		b.note(Blocked, ruleUnknown, "%s until Consul can be read", withheld)
		return false
	}
	if other := b.waitsFor(gaining, percent, all); other != nil && cause == byWant {
		b.note(Waiting, ruleContain, "%s until %s can follow; see its notices", withheld, other.Label)
		return false
	}
	return true
}

// unready says why a side may not gain weight on this load balancer, or is empty.
func (b *balancer) unready(name lb.Side) (Level, string) {
	g, least := b.sides[name].carrier, b.limits.MinHealthy
	switch {
	case !b.View.Capabilities.Weights && g != nil && g.eligible >= least:
		// Its targets are checked only once they join the one group, where rule 2 guards the change.
		return "", ""
	case !b.View.Capabilities.Weights || !g.fit(least):
		return g.unfit(least)
	case !b.clearing(g):
		return "", ""
	case g.ready < least && g.unhealthy > 0:
		return Stalled, fmt.Sprintf("%d of its new instances pass the load balancer's health check, and %d must; %s", g.ready, least, healthAdvice)
	case g.ready < least:
		return Waiting, fmt.Sprintf("%d of its new instances are healthy so far, and %d must be; waiting for health checks", g.ready, least)
	case len(g.strangers()) > 0:
		return Waiting, "the instances that it held before are being removed first"
	}
	return "", ""
}

// clearing reports whether a release is about to give a group its first traffic, which must reach
// the new instances only: what the group held before may be the version that was just aborted.
func (b *balancer) clearing(g *group) bool {
	want := b.in.Want
	return want.Release && !want.Hold && g.Side.Share(want.Percent) > 0 && g.fed && g.known && !g.Retired && b.sides[g.Side].weight == 0
}

// waitsFor returns another load balancer that could not follow a raise (rule 8).
func (b *balancer) waitsFor(gaining lb.Side, percent int, all []*balancer) *balancer {
	if !b.in.Route.HasBlue() {
		return nil
	}
	for _, other := range all {
		if other == b || other.Leave != Stay {
			continue
		}
		if !other.writable || other.doubt() != "" {
			return other
		}
		if live := other.out.GreenWeight; live != nil && gaining.Share(*live) >= gaining.Share(percent) && !other.sides[gaining].carrier.dead() {
			continue
		}
		if _, why := other.unready(gaining); why != "" {
			return other
		}
	}
	return nil
}

// mayFailOver reports whether a dead side that has traffic may hand it over, and notes why not.
func (b *balancer) mayFailOver(dead lb.Side) bool {
	to, g := dead.Other(), b.sides[dead].carrier
	var why string
	switch {
	case b.sides[to].carrier == nil:
		why = "there is no other side"
	case !b.limits.Failover:
		why = "safety.failover is off"
	case !b.fit(to):
		why = fmt.Sprintf("%s is not fit either", to)
	case b.sides[to].weight > 0:
		return true
	case g != nil && (g.healthy > 0 || g.lagging):
		why = "the load balancer still calls some of its targets healthy"
	case !b.mem.side(to).Served:
		why = fmt.Sprintf("%s is untried or was aborted (`canarysync weight %s %d` sends traffic there regardless)", to, b.in.Route.Name, to.Share(100))
	default:
		return true
	}
	level, remedy := g.unfit(b.limits.MinHealthy)
	b.note(level, ruleFailover, "%s keeps its traffic, because %s, though it is dead: %s", dead, why, remedy)
	return false
}

// open picks the first weight of a rule that carries no traffic yet. Until there is one that only
// fit sides share, the rule stays parked.
func (b *balancer) open(d decision, all []*balancer) decision {
	may := true
	for _, name := range bothSides {
		may = may && (name.Share(d.aim) == 0 || b.mayMove(name, d.aim, all))
	}
	switch {
	case may:
		d.percent, d.cause = d.aim, b.causeOf(d.aim)
	case b.fit(lb.Blue) && b.in.Want.Untried != lb.Blue && (d.aim < 100 || !b.Sides.Blue.Fed):
		d.percent, d.cause = 0, byWant
	}
	b.write(d, "")
	return d
}

// write remembers a weight that is about to be set, so that it is reported once it is read back,
// even by a later pass.
func (b *balancer) write(d decision, detail string) {
	if d.cause == "" {
		return
	}
	w := &Writing{Percent: d.percent, Cause: d.cause, By: b.in.Want.By, Detail: detail, At: b.in.Now, Epoch: b.in.Want.Epoch}
	if d.cause != byFailover && !d.again && b.mem.Weight != nil && *b.mem.Weight == d.percent {
		w.Cause, w.Detail = byRepair, "the rule was missing or sent no traffic"
		if live := b.out.GreenWeight; live != nil {
			w.Detail = fmt.Sprintf("green's weight had been changed to %d%% outside canarysync", *live)
		}
	}
	if d.percent != d.aim {
		w.By = "safety rule 3"
	}
	b.mem.Writing = w
}

// remember brings the memory up to what the read shows. A weight counts as set only here (rule 3).
func (b *balancer) remember() {
	want, live, mem := b.in.Want, b.out.GreenWeight, b.mem
	if !mem.Seen {
		mem.Seen, mem.Weight, mem.Blue.Served = true, live, true
		b.out.Inherited = slices.ContainsFunc(b.groups, func(g *group) bool { return g.Exists() && g.Owner.Route == b.in.Owner.Route })
	}
	if live != nil && !b.unread {
		b.out.Reached = !want.Hold && b.gaining(want.Percent) == ""
		switch {
		case mem.Writing != nil && mem.Writing.Percent == *live:
			b.confirm(*mem.Writing)
		case b.out.Reached && !b.unsure() && (mem.Weight == nil || *mem.Weight != *live):
			b.confirm(Writing{Percent: *live, Cause: byWant, By: want.By})
		case b.out.Reached && !b.unsure() && b.View.Capabilities.Weights:
			mem.Writing = nil // it never landed, and is no longer wanted
		}
	}
	for _, name := range bothSides {
		s := mem.side(name)
		_, unready := b.unready(name)
		s.FitSince = since(s.FitSince, unready == "" && b.doubt() == "", b.in.Now)
		switch {
		case want.Untried == name:
			s.Served = false
		case mem.Weight != nil && name.Share(*mem.Weight) > 0:
			s.Served = true
		}
	}
}

func (b *balancer) confirm(w Writing) {
	before := b.mem.Weight
	b.mem.Weight, b.mem.Writing = new(w.Percent), nil
	switch {
	case w.Cause == byFailover:
		to := sideAt(w.Percent)
		b.mem.Failover = &Failover{To: to, Epoch: w.Epoch}
		b.record(event.Failover, "safety rule 4", b.mem.Weight, "%s, so %s took all traffic", w.Detail, to)
		if before != nil && *before == w.Percent && b.View.Capabilities.Weights {
			b.record(event.Repair, "drift", b.mem.Weight, "the weights had been changed outside canarysync; green is back at %d%%", w.Percent)
		}
	case w.Cause == byRepair:
		b.record(event.Repair, "drift", b.mem.Weight, "%s; green is back at %d%%", w.Detail, w.Percent)
	case before == nil:
		b.record(event.Weight, w.By, b.mem.Weight, "the route went live with green at %d%%", w.Percent)
	case *before != w.Percent:
		b.record(event.Weight, w.By, b.mem.Weight, "green went from %d%% to %d%%", *before, w.Percent)
	}
}
