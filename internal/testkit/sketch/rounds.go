package sketch

import (
	"slices"
	"strconv"

	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// maxRounds is more than a pass needs, unless it goes in circles.
const maxRounds = 20

func (w *world) definition() route.Route {
	r := w.route
	for _, b := range w.balancers {
		if !b.dropped {
			r.LoadBalancers = append(r.LoadBalancers, b.config)
		}
	}
	return r
}

// look plans one round, and writes nothing.
func (w *world) look() {
	w.last, w.unseen = outcome{events: w.unseen}, nil
	w.round(rollout.Evidence{})
	w.eachOp(func(*balancer, lb.Op) {})
}

// pass runs rounds as package reconcile does: the writes first, then the checks, until neither is left.
func (w *world) pass() {
	w.last, w.unseen = outcome{events: w.unseen}, nil
	var evidence rollout.Evidence
	for range maxRounds {
		if w.round(evidence); w.eachOp(w.carryOut) > 0 {
			continue
		}
		if r := w.state.Release; r.UnderJudgement() && !w.state.Suspended && evidence.For != r.Hold() {
			evidence = rollout.Evidence{For: r.Hold(), Results: []judge.Result{{Check: "error_rate", Verdict: w.verdict, Bars: w.bars}}}
			continue
		}
		w.last.errand = w.state.Errand(w.last.facts, evidence)
		state, events := w.state.Conclude(w.last.facts)
		w.state, w.last.events = state, append(w.last.events, events...)
		return
	}
	w.t.Fatalf("the pass does not end; it wrote %q", w.last.writes)
}

// eachOp notes and visits the ops of the last plan, and counts them.
func (w *world) eachOp(visit func(*balancer, lb.Op)) (count int) {
	for i, b := range w.inPlanOrder() {
		for _, op := range w.last.plan.Balancers[i].Ops {
			w.last.writes = append(w.last.writes, w.opText(b, op))
			visit(b, op)
			count++
		}
	}
	return count
}

// inPlanOrder lists the route's load balancers, and then those that have left it.
func (w *world) inPlanOrder() []*balancer {
	own := slices.DeleteFunc(slices.Clone(w.balancers), func(b *balancer) bool { return b.dropped })
	return append(own, slices.DeleteFunc(slices.Clone(w.balancers), func(b *balancer) bool { return !b.dropped })...)
}

// round makes a plan. It observes again for as long as a side gets a new occupant.
func (w *world) round(evidence rollout.Evidence) {
	r := w.definition()
	for range maxRounds {
		lineup := w.state.Lineup(r)
		facts := w.observe(r, lineup)
		if w.leave != plan.Stay {
			w.last.plan = plan.Depart(facts, w.leave, w.state.Suspended)
			return
		}
		state, events := w.state.Advance(facts, evidence, rollout.Fleet{})
		w.state, w.last.events = state, append(w.last.events, events...)
		if state.Lineup(r).Equal(lineup) {
			w.last.desired = state.Desired(facts, evidence, rollout.Fleet{})
			w.last.plan = plan.Make(facts, w.last.desired)
			return
		}
	}
	w.t.Fatal("the sides' occupants keep changing")
}

func (w *world) observe(r route.Route, lineup observe.Lineup) observe.Facts {
	in := observe.Input{
		Route: r, Owner: w.owner, Now: w.now, Fingerprint: strconv.Itoa(w.revision), Suspended: w.state.Suspended,
		Lineup: lineup, Answers: w.answers(r), KeyWeight: w.keyWeight,
	}
	for _, b := range w.balancers {
		read := observe.Read{Config: b.config, View: b.read(), Memory: b.memory, Leaving: b.dropped || w.leave != plan.Stay}
		if b.dropped {
			in.Dropped = append(in.Dropped, read)
		} else {
			in.Reads = append(in.Reads, read)
		}
	}
	w.last.facts = observe.Observe(in)
	observed := slices.Concat(w.last.facts.Balancers, w.last.facts.Dropped)
	for i, b := range w.inPlanOrder() {
		b.memory, w.last.drift = observed[i].Memory, append(w.last.drift, observed[i].Drift...)
	}
	return w.last.facts
}
