package reconcile

import (
	"cmp"
	"context"
	"time"

	"canarysync/internal/app/checks"
	"canarysync/internal/app/record"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
)

const (
	// maxTransitions bounds what one read can set off: find the versions, start, begin, reach a step.
	maxTransitions = 12
	checksTimeout  = 8 * time.Second
)

// stepKey identifies the step and hold that verdicts were given for.
type stepKey struct {
	release, step int
	held          time.Time
}

// decide plans for the wanted weight, lets the release react to what the plan saw, and plans again
// until the two agree.
func (p *pass) decide() plan.Plan {
	for transition := 0; ; transition++ {
		in := p.input()
		current := plan.Make(in)
		if p.job.Intent.Leave != plan.Stay || transition == maxTransitions {
			return current
		}
		next, events, moved := p.state.Rollout.Advance(p.route, p.observation(in, current))
		p.state.Rollout = next
		p.reactions = append(p.reactions, events...)
		if !moved {
			return current
		}
	}
}

func (p *pass) input() plan.Input {
	state := p.state.Rollout
	p.weight = p.kv
	if from := p.route.WeightFrom; from != nil && from.Meta != "" {
		everywhere := catalog.Resolve(p.route, catalog.AllDatacenters(p.route), p.answers, state.Versions)
		p.weight = everywhere.Green.MetaWeight(from.Meta, p.route.Weighted())
	}
	p.want = state.Want(p.route, p.weight)
	in := plan.Input{
		Route: p.route, Owner: lb.Owner{Route: p.route.Name, Stack: p.job.Stack}, Now: p.Clock.Now(), Want: p.want,
		Fingerprint: p.fingerprint, Suspended: state.Suspended && p.job.Intent.Leave != plan.Keep,
	}
	for _, l := range p.lanes {
		key := l.config.Key()
		in.Balancers = append(in.Balancers, plan.Balancer{
			Key: key, Label: l.config.Label(), View: l.view, Memory: p.state.Balancers[key].Memory, Leave: l.leave,
			Sides: catalog.Resolve(p.route, catalog.Datacenters(p.route, l.config), p.answers, state.Versions),
		})
	}
	return in
}

func (p *pass) observation(in plan.Input, current plan.Plan) rollout.Observation {
	// Load balancers that have left the route come after its own.
	own := len(p.route.LoadBalancers)
	seen := rollout.Observation{Now: in.Now, Want: in.Want, Balancers: current.Balancers[:own], Manual: p.Checks == nil}
	for _, b := range in.Balancers[:own] {
		seen.Doubt = cmp.Or(seen.Doubt, b.Sides.Doubt())
	}
	if p.judged == p.step() {
		seen.Checks, seen.Ledger = p.verdicts, p.ledger
	}
	if p.route.Consul.VersionMeta == "" {
		return seen
	}
	seen.Census, seen.CensusKnown = catalog.Census(p.route, p.answers)
	if versions := p.state.Rollout.Versions; versions.Blue != "" && versions.Green != "" {
		return seen
	}
	for _, b := range in.Balancers[:own] {
		if b.View == nil || !b.View.Capabilities.Weights {
			continue
		}
		for _, g := range b.View.Groups {
			held := seen.Held.Of(g.Side)
			*held = cmp.Or(*held, catalog.VersionIn(p.route, p.answers, g))
		}
	}
	return seen
}

func (p *pass) step() stepKey {
	r := p.state.Rollout.Release
	if r == nil {
		return stepKey{}
	}
	return stepKey{r.Number, r.Step, r.HeldAt}
}

// judge runs the release's checks if they are due, and reports whether it did. It comes after the
// writes, so that slow metrics never delay traffic.
func (p *pass) judge(ctx context.Context) bool {
	r := p.state.Rollout.Release
	if p.Checks == nil || p.route.Rollout == nil || !r.Judged() || p.state.Rollout.Suspended || p.judged == p.step() {
		return false
	}
	req := checks.Request{
		Checks: p.route.Rollout.Checks, New: r.To, Route: p.route.Name, Version: r.Version, OldVersion: r.OldVersion,
		Since: r.ExposedAt, OldSince: p.state.Rollout.PromotedSince, Hold: r.HeldAt, Now: p.Clock.Now(),
	}
	for _, l := range p.lanes[:len(p.route.LoadBalancers)] {
		source := checks.Source{LoadBalancer: l.config}
		if l.view != nil {
			source.Outputs = l.view.Outputs
		}
		req.Sources = append(req.Sources, source)
	}
	ctx, cancel := context.WithTimeout(ctx, checksTimeout)
	defer cancel()
	ledger, verdicts := p.Checks.Evaluate(ctx, req, r.Ledger)
	p.judged, p.ledger, p.verdicts = p.step(), ledger, append([]judge.Result{}, verdicts...)
	return true
}

// commit takes a plan's memory and events into the state.
func (p *pass) commit(current plan.Plan) {
	p.state.Balancers = make(map[string]record.Balancer, len(p.lanes))
	for i, l := range p.lanes {
		outcome := current.Balancers[i]
		if dropped := i >= len(p.route.LoadBalancers); !dropped || !outcome.Gone {
			p.state.Balancers[outcome.Key] = record.Balancer{Config: l.config, Memo: l.session.Memo(), Memory: outcome.Memory}
		}
		p.tell(outcome.Events...)
	}
	p.tellReactions()
}

// tellReactions records what the release made of a read, after what the read itself showed.
func (p *pass) tellReactions() {
	p.tell(p.reactions...)
	p.reactions = nil
}
