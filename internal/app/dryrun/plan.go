// Package dryrun says what applying routes would do, and whether it would be refused. It writes nothing.
package dryrun

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/app/status"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// AtOnce is how many routes are in a pass at one time, which keeps a large file under AWS's rate limits.
const AtOnce = 4

// Plan is what a route's next pass would begin with. It is a --json document.
type Plan struct {
	Route        string          `json:"route"`
	Outcome      status.Outcome  `json:"outcome"`
	WantedWeight *int            `json:"wanted_weight"`
	WeightFrom   string          `json:"weight_from"`
	Versions     status.Versions `json:"versions,omitzero"`
	Balancers    []Balancer      `json:"load_balancers"`
	Notices      []status.Notice `json:"notices"`
}

// Balancer is one load balancer as it is, with the writes planned for it.
type Balancer struct {
	status.Balancer
	Writes []status.Write `json:"changes"`
	// Notices are a list even where there are none.
	Notices []status.Notice `json:"notices"`
}

// JobFor gives the pass that a route is planned as.
type JobFor func(context.Context, route.Route) (reconcile.Job, error)

// Alone plans a route that no stack runs.
func Alone(leave plan.Leave) JobFor {
	return func(_ context.Context, def route.Route) (reconcile.Job, error) {
		return reconcile.Job{Intent: record.Intent{Route: def, Leave: leave}}, nil
	}
}

// InStack plans the review's routes as a stack would run them once they are applied.
func (r Review) InStack(stack string) JobFor {
	jobs, refusals := map[string]reconcile.Job{}, map[string]error{}
	for _, one := range r.Routes {
		jobs[one.Definition.Name] = reconcile.Job{Intent: one.Intent, State: one.State, Stack: stack, Peers: r.peers}
	}
	for _, refusal := range r.Refusals {
		refusals[refusal.Route] = errors.Join(refusals[refusal.Route], refusal)
	}
	return func(_ context.Context, def route.Route) (reconcile.Job, error) {
		return jobs[def.Name], refusals[def.Name]
	}
}

// Run plans each route. It fails only when it is interrupted.
func Run(ctx context.Context, r reconcile.Reconciler, routes []route.Route, jobFor JobFor) ([]Plan, error) {
	plans := make([]Plan, len(routes))
	var group errgroup.Group
	group.SetLimit(AtOnce)
	for i, def := range routes {
		group.Go(func() error {
			job, err := jobFor(ctx, def)
			if err != nil {
				plans[i] = refused(def.Name, err)
				return ctx.Err()
			}
			job.DryRun, job.Sweep = true, true
			result, _ := r.Pass(ctx, job) // with no journal, nothing can supersede a pass
			plans[i] = planOf(job.Intent, result)
			return ctx.Err()
		})
	}
	return plans, group.Wait()
}

// AwaitApply marks as pending the plans that have nothing to write, but whose definition is not stored yet.
func (r Review) AwaitApply(plans []Plan) {
	for i, one := range r.Routes {
		if !one.Unchanged() && plans[i].Outcome == status.Converged {
			plans[i].Outcome = status.Pending
		}
	}
}

// refused has a notice for each line of the error.
func refused(name string, why error) Plan {
	p := Plan{Route: name, Outcome: status.Failed, Balancers: []Balancer{}}
	for line := range strings.SplitSeq(why.Error(), "\n") {
		p.Notices = append(p.Notices, status.Notice{Level: notice.Refused, Code: notice.Unusable, Message: line})
	}
	return p
}

func planOf(intent record.Intent, result reconcile.Result) Plan {
	report := status.ReportOf(intent.Route, result.State)
	p := Plan{Route: intent.Route.Name, Versions: status.VersionsOf(result.State.Rollout), Balancers: []Balancer{}, Notices: report.Notices}
	if intent.Leave == plan.Stay {
		p.WantedWeight, p.WeightFrom = report.WantedWeight, report.WeightFrom
	}
	for i, b := range report.Balancers {
		p.Balancers = append(p.Balancers, Balancer{Balancer: b, Writes: status.WritesOf(result.Planned[i]), Notices: append([]status.Notice{}, b.Notices...)})
	}
	unread := slices.ContainsFunc(p.Balancers, func(b Balancer) bool { return b.readFailure() != "" })
	switch report := result.State.Report; {
	case report.Converged:
		p.Outcome = status.Converged
	case report.Failed():
		p.Outcome = status.Failed
	case unread, report.Has(func(l notice.Level) bool { return l == notice.Skipped || l == notice.Blocked }):
		p.Outcome = status.NotConverged
	default:
		p.Outcome = status.Pending
	}
	return p
}

// Refusals returns the reasons why a plan allows no write.
func (p Plan) Refusals() (reasons []string) {
	add := func(prefix string, notices []status.Notice) {
		for _, n := range notices {
			if n.Level == notice.Refused {
				reasons = append(reasons, prefix+n.Message)
			}
		}
	}
	add("", p.Notices)
	for _, b := range p.Balancers {
		add(b.Name+": ", b.Notices)
	}
	return reasons
}

// readFailure says why a load balancer has no plan, as under throttling, and is empty for one that was read.
func (b Balancer) readFailure() string {
	if b.Blue != nil || b.Green != nil {
		return ""
	}
	for _, n := range b.Notices {
		if n.Level == notice.Failed || n.Level == notice.Stalled {
			return n.Message
		}
	}
	return ""
}
