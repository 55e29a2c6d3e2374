package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"canarysync/internal/app/record"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
)

const (
	// stuckAfter is how long a route may make no progress before someone is told.
	stuckAfter = 15 * time.Minute
	// remindEvery keeps an alert from expiring while the route stays stuck.
	remindEvery = time.Hour
)

// report writes down how the pass leaves the route.
func (p *pass) report(last plan.Plan) {
	report := record.Report{At: p.Clock.Now(), WeightFrom: p.want.By, Notices: p.routeNotices()}
	if !p.want.Hold {
		report.WantedWeight = new(p.want.Percent)
	}
	pending := false
	for i, l := range p.lanes {
		outcome := last.Balancers[i]
		if i >= len(p.route.LoadBalancers) && outcome.Gone {
			continue
		}
		notices := outcome.Notices
		if l.readErr != nil {
			notices = append(notices, failure("it could not be read", l.readErr))
			if l.leave == plan.Remove && p.job.Stack != "" {
				notices = append(notices, plan.Notice{Level: plan.Warning, Message: fmt.Sprintf("if it is gone for good, `canarysync delete %s --keep` forgets it", p.route.Name)})
			}
		}
		if !p.job.DryRun {
			notices = append(l.unfinished(outcome.Ops), notices...)
		}
		pending = pending || len(outcome.Ops) > 0
		report.Balancers = append(report.Balancers, record.BalancerReport{Status: outcome.Status, Notices: notices})
	}
	report.Converged = !pending && !report.Has(func(l plan.Level) bool { return l != plan.Warning })
	p.state.Report = report
	p.watchStuck()
}

func (p *pass) routeNotices() []plan.Notice {
	var notices []plan.Notice
	note := func(level plan.Level, format string, args ...any) {
		notices = append(notices, plan.Notice{Level: level, Message: fmt.Sprintf(format, args...)})
	}
	state := p.state.Rollout
	switch {
	case p.job.Intent.Leave != plan.Stay:
		return nil
	case state.Suspended:
		note(plan.Skipped, "the route is suspended, so nothing is written; `canarysync unsuspend %s` ends that", p.route.Name)
	case p.want.Stored:
	case p.weight.Problem != "":
		note(plan.Blocked, "the live weight is kept, because weight_from cannot be read: %s", p.weight.Problem)
	case p.weight.Warning != "":
		note(plan.Warning, "%s", p.weight.Warning)
	}
	if p.route.Consul.VersionMeta != "" {
		census, _ := catalog.Census(p.route, p.answers)
		if waiting := state.Waiting(census); len(waiting) > 0 {
			note(plan.Warning, "waiting for the idle side to be free: version %.200s", strings.Join(waiting, ", "))
		}
	}
	return notices
}

// unfinished explains each write that is still planned at the end of the pass. One that reported a
// failure but landed is not among them.
func (l *lane) unfinished(ops []lb.Op) []plan.Notice {
	var notices []plan.Notice
	for _, op := range ops {
		what := fmt.Sprintf("%s %s", verbs[op.Verb], op.Label)
		n := plan.Notice{Level: plan.Stalled, Message: "the write to " + what + " is not read back yet"}
		all := attempts(op)
		if i := slices.IndexFunc(all, func(a attempt) bool { return l.tried[a] != nil }); i >= 0 {
			if errors.Is(l.tried[all[i]], errUnclaimed) {
				continue
			}
			n = failure("could not "+what, l.tried[all[i]])
		} else if _, tried := l.tried[all[0]]; !tried {
			n.Message = "the pass ended before it could " + what + "; the next one goes on"
		}
		notices = append(notices, n)
	}
	return notices
}

var verbs = map[lb.Verb]string{
	lb.Create: "create", lb.Tag: "tag", lb.Configure: "configure", lb.Register: "register targets in",
	lb.Deregister: "deregister targets from", lb.Shift: "set the weights of", lb.Delete: "delete",
	lb.Disown: "let go of", lb.Unstack: "let go of",
}

// failure grades an error by whether waiting can help.
func failure(what string, err error) plan.Notice {
	level := plan.Failed
	var rejected lb.Rejected
	switch {
	case errors.As(err, &rejected):
		level = plan.Skipped
	case errors.Is(err, lb.ErrThrottled), errors.Is(err, lb.ErrNotYet):
		level = plan.Stalled
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return plan.Notice{Level: plan.Stalled, Message: what + ": no answer came in time; the next pass tries again, and if it lasts, check the network path to the cloud's API"}
	}
	return plan.Notice{Level: level, Message: fmt.Sprintf("%s: %.600v", what, err)}
}

// watchStuck tells of a route that has long made no progress, and of its recovery.
func (p *pass) watchStuck() {
	s, now := &p.state, p.Clock.Now()
	notices := s.Report.AllNotices()
	i := slices.IndexFunc(notices, func(n plan.Notice) bool { return n.Level.Sticks() })
	switch {
	case i < 0 || s.Rollout.Suspended:
		if s.Stuck() {
			p.tell(event.Event{Kind: event.Recovered, By: "canarysync", Summary: "the route is no longer stuck"})
		}
		s.TroubleSince, s.StuckAt = time.Time{}, time.Time{}
	case s.TroubleSince.IsZero():
		s.TroubleSince = now
	case now.Sub(s.TroubleSince) >= stuckAfter && now.Sub(s.StuckAt) >= remindEvery:
		s.StuckAt = now
		p.tell(event.Event{Kind: event.Stuck, By: "canarysync", Summary: fmt.Sprintf("stuck for %s: %s", now.Sub(s.TroubleSince).Round(time.Minute), notices[i].Message)})
	}
}
