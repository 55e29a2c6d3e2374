package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"canarysync/internal/app/record"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
)

// journalTimeout is the longest that a failing table can delay an abort or a failover.
const journalTimeout = 2 * time.Second

// attempt identifies a write within a pass: one target's, or any other whole.
type attempt struct {
	verb     lb.Verb
	resource string
	target   lb.Target
	content  string
}

func attempts(op lb.Op) []attempt {
	if len(op.Targets) == 0 {
		return []attempt{{verb: op.Verb, resource: op.Resource, content: fmt.Sprint(op.Changes, op.Forward)}}
	}
	all := make([]attempt, len(op.Targets))
	for i, target := range op.Targets {
		all[i] = attempt{verb: op.Verb, resource: op.Resource, target: target}
	}
	return all
}

func (l *lane) mark(op lb.Op, err error) {
	for _, a := range attempts(op) {
		l.tried[a] = err
	}
}

// writes holds a round's ops for each lane that has any.
type writes map[*lane][]lb.Op

func (w writes) any(test func(lb.Op) bool) bool {
	for _, ops := range w {
		if slices.ContainsFunc(ops, test) {
			return true
		}
	}
	return false
}

// withhold takes ops out of the round, as if they had failed.
func (w writes) withhold(test func(lb.Op) bool, err error) {
	for l, ops := range w {
		w[l] = slices.DeleteFunc(ops, func(op lb.Op) bool {
			if test(op) {
				l.mark(op, err)
			}
			return test(op)
		})
	}
}

// untried returns the part of a plan that this pass has not attempted. What failed, or is not read
// back yet, is left to the next pass.
func (p *pass) untried(current plan.Plan) writes {
	w := writes{}
	for i, l := range p.lanes {
		for _, op := range current.Balancers[i].Ops {
			var left []lb.Target
			fresh := false
			for _, a := range attempts(op) {
				if _, tried := l.tried[a]; !tried {
					fresh, left = true, append(left, a.target)
				}
			}
			if len(op.Targets) > 0 {
				op.Targets = left
			}
			if fresh {
				w[l] = append(w[l], op)
			}
		}
	}
	return w
}

// clear makes a round safe to apply. Intent is read again before a raise. The state is stored before
// traffic moves or a target goes, so that a pass that dies next leaves its timers behind. An abort or
// a failover goes ahead even if the table fails.
func (p *pass) clear(ctx context.Context, current plan.Plan, w writes) error {
	journal := p.job.Journal
	if journal == nil {
		p.commit(current)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, journalTimeout)
	defer cancel()
	raises := func(op lb.Op) bool { return op.Raise }
	if w.any(raises) {
		switch same, err := journal.Current(ctx); {
		case err != nil:
			w.withhold(raises, fmt.Errorf("the route's commands could not be read again: %w", err))
		case !same:
			p.tellReactions()
			return ErrSuperseded
		}
	}
	p.commit(current)
	if !w.any(func(op lb.Op) bool { return op.Raise || op.Verb == lb.Shift || op.Verb == lb.Deregister }) {
		return nil
	}
	switch err := journal.Checkpoint(ctx, &p.state); {
	case errors.Is(err, record.ErrConflict):
		return err
	case err != nil:
		aborting := p.want.Abort
		w.withhold(func(op lb.Op) bool { return op.Raise || op.Verb == lb.Deregister && !aborting }, fmt.Errorf("the route's state could not be stored first: %w", err))
	}
	return nil
}

// apply makes each lane's writes in order, and reads back what they touched.
func (p *pass) apply(ctx context.Context, w writes) {
	preview := p.previewSide()
	var wg sync.WaitGroup
	for l, ops := range w {
		wg.Go(func() {
			for _, op := range ops {
				l.apply(ctx, op)
			}
			l.request.Preview = preview
			l.read(ctx)
		})
	}
	wg.Wait()
	for l := range w {
		if b, known := p.state.Balancers[l.config.Key()]; known && l.shifted != nil {
			b.Memory = b.Memory.Shifted(l.shifted.read, l.shifted.written, p.Clock.Now())
			p.state.Balancers[l.config.Key()] = b
		}
		l.shifted = nil
	}
}

// shift is a write of the forward action that the load balancer accepted.
type shift struct{ read, written lb.Forward }

// errUnclaimed marks a write that was left out because of an earlier failure, which is the one to report.
var errUnclaimed = errors.New("its resource is not the route's yet")

func (l *lane) apply(ctx context.Context, op lb.Op) {
	if l.unclaimed[op.Resource] || op.Forward != nil && slices.ContainsFunc(op.Forward.Shares, func(s lb.Share) bool { return l.unclaimed[s.Group] }) {
		l.mark(op, errUnclaimed)
		return
	}
	err := l.session.Apply(ctx, op)
	l.count(err)
	var rejected lb.Rejected
	if errors.As(err, &rejected) {
		l.mark(op, nil)
		refused := map[lb.Target]bool{}
		for _, r := range rejected {
			refused[r.Target] = true
			l.tried[attempt{verb: op.Verb, resource: op.Resource, target: r.Target}] = err
		}
		if op.Targets = slices.DeleteFunc(slices.Clone(op.Targets), func(t lb.Target) bool { return refused[t] }); len(op.Targets) == 0 {
			return
		}
	} else if l.mark(op, err); err != nil {
		l.unclaimed[op.Resource] = op.Claim
		return
	}
	if op.Verb == lb.Shift && l.view.Rule != nil {
		l.shifted = &shift{l.view.Rule.Forward, *op.Forward}
	}
	l.applied = append(l.applied, Applied{LoadBalancer: l.config.Label(), Op: op})
}
