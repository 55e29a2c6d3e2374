package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/record"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/core/words"
)

// stuckAfter is how long a route may make no progress before someone is told.
const stuckAfter = 15 * time.Minute

// report writes down how the pass leaves the route, and returns the writes that are still planned on each
// load balancer in it.
func (p *pass) report(last round) (planned [][]lb.Op) {
	wanted := last.desired.Wanted
	report := record.Report{At: p.Clock.Now(), WeightFrom: wanted.By, Notices: slices.Concat(p.notices, last.desired.Notices, p.departureNotices())}
	if p.leave == plan.Stay {
		var events []event.Event
		p.state.Rollout, events = p.state.Rollout.Conclude(last.facts)
		p.tell(events...)
	}
	if !wanted.Keep {
		report.WantedWeight = &wanted.Percent
	}
	for i, b := range p.balancers {
		facts, outcome := last.balancer(i), last.plan.Balancers[i]
		if p.letGo(b, outcome); b.gone && b.dropped {
			continue
		}
		part := p.describe(facts)
		if !p.job.DryRun {
			part.Notices = b.unfinished(facts, outcome.Ops)
		}
		part.Notices = slices.Concat(part.Notices, outcome.Notices, p.unreadNotices(b))
		report.Balancers, planned = append(report.Balancers, part), append(planned, outcome.Ops)
	}
	nothingPlanned := !last.outdated && !slices.ContainsFunc(planned, func(ops []lb.Op) bool { return len(ops) > 0 })
	report.Converged = nothingPlanned && !report.Has(func(l notice.Level) bool { return l != notice.Warning })
	p.state.Report = report
	p.watchStuck()
	return planned
}

func (p *pass) describe(b *observe.Balancer) record.BalancerReport {
	if b.View == nil {
		return record.BalancerReport{Label: b.Label}
	}
	least := p.route.Safety.Limits().MinHealthy
	return record.BalancerReport{
		Label: b.Label, GreenWeight: p.state.Rollout.LiveWeight(b), Outputs: b.View.Outputs,
		Blue: describeSide(b.Sides.Blue, least), Green: describeSide(b.Sides.Green, least),
	}
}

func describeSide(side observe.Side, minHealthy int) *record.SideReport {
	g := side.Group
	if g == nil {
		return nil
	}
	r := &record.SideReport{
		Fit: g.Fit(minHealthy), Dead: g.Dead(), Reachable: side.Reachable || len(side.UsedBy) > 0 && g.Count.Members > 0, QuietAt: side.QuietAt,
		OnlyLeftovers: side.OnlyLeftovers(), Instances: g.Count.Instances, Targets: map[lb.Health]int{},
	}
	if g.Fed && g.Known {
		r.Wanted = new(g.Count.Eligible)
	}
	for _, m := range g.Members {
		r.Targets[m.Health]++
	}
	return r
}

func (p *pass) unreadNotices(b *balancer) []notice.Notice {
	if b.readErr == nil {
		return nil
	}
	notices := []notice.Notice{failure("it could not be read", b.readErr)}
	switch {
	case b.leave == plan.Remove && p.job.Stack != "":
		return append(notices, notice.New(notice.Warning, notice.Advice, "if it is gone for good, `canarysync delete %s --keep` forgets it", p.route.Name))
	case b.leave == plan.Keep && !b.gone:
		return append(notices, notice.New(notice.Waiting, notice.Advice, "it is forgotten after %s even if it cannot be reached", words.Span(departurePatience)).Ending(b.keepingSince.Add(departurePatience)))
	}
	return notices
}

// unfinished explains each write that failed, unless the read shows that it landed all the same, and each
// other one that is still planned at the end of the pass.
func (b *balancer) unfinished(facts *observe.Balancer, planned []lb.Op) (notices []notice.Notice) {
	unconfirmed := facts.View == nil || !facts.Confirmed || slices.ContainsFunc(facts.Groups, func(g *observe.Group) bool { return !g.Confirmed })
	for _, f := range b.failures {
		if unconfirmed || slices.ContainsFunc(planned, func(op lb.Op) bool { return op.Verb == f.op.Verb && op.Resource == f.op.Resource }) {
			notices = append(notices, failure("could not "+describeOp(f.op), f.err))
		}
	}
	for _, op := range planned {
		switch err, tried := b.tried[attempts(op)[0]]; {
		case !tried:
			notices = append(notices, notice.New(notice.Stalled, notice.Unfinished, "the pass ended before it could %s; the next one goes on", describeOp(op)))
		case err == nil:
			notices = append(notices, notice.New(notice.Stalled, notice.StaleRead, "the write to %s is not read back yet", describeOp(op)))
		}
	}
	return notices
}

func describeOp(op lb.Op) string { return verbs[op.Verb] + " " + op.Label }

var verbs = map[lb.Verb]string{
	lb.Create: "create", lb.Tag: "tag", lb.Configure: "configure", lb.Register: "register targets in",
	lb.Deregister: "deregister targets from", lb.Shift: "set the weights of", lb.Delete: "delete",
	lb.Disown: "let go of", lb.Unstack: "let go of",
}

// failure grades an error by whether waiting can help.
func failure(what string, err error) notice.Notice {
	level := notice.Failed
	var rejected lb.Rejected
	switch {
	case errors.As(err, &rejected):
		level = notice.Skipped
	case errors.Is(err, lb.ErrThrottled), errors.Is(err, lb.ErrNotYet):
		level = notice.Stalled
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return notice.New(notice.Stalled, notice.CallFailed, "%s: no answer came in time; the next pass tries again, and if it lasts, check the network path to the cloud's API", what)
	}
	return notice.New(level, notice.CallFailed, "%s: %.600v", what, err)
}

// watchStuck tells of a route that has long made no progress, and of its recovery.
func (p *pass) watchStuck() {
	s, now := &p.state, p.Clock.Now()
	notices := s.Report.AllNotices()
	i := slices.IndexFunc(notices, func(n notice.Notice) bool { return n.Level.Serious() })
	switch {
	case i < 0 || s.Rollout.Suspended:
		summary := "the route is no longer stuck"
		if s.Rollout.Suspended {
			summary = "the route was stuck, and is now suspended; no more is said of that until it is unsuspended"
		}
		if s.Stuck() {
			p.tell(event.Event{Kind: event.Recovered, Ends: event.Stuck, By: "canarysync", Summary: summary})
		}
		s.TroubleSince, s.StuckAt = time.Time{}, time.Time{}
	case s.TroubleSince.IsZero():
		s.TroubleSince = now
	case now.Sub(s.TroubleSince) >= stuckAfter && now.Sub(s.StuckAt) >= rollout.RemindEvery:
		s.StuckAt = now
		p.tell(event.Event{Kind: event.Stuck, By: "canarysync", Summary: fmt.Sprintf("stuck for %s: %s", words.Span(now.Sub(s.TroubleSince).Round(time.Minute)), notices[i].Message)})
	}
}
