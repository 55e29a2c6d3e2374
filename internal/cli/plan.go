package cli

import (
	"context"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// atOnce is how many routes are in a pass at one time, which keeps a large file under AWS's rate limits.
const atOnce = 4

// routesJSON is the document of every command that can act on several routes.
type routesJSON[T any] struct {
	Routes []T `json:"routes"`
}

type routePlan struct {
	Route        string         `json:"route"`
	Outcome      outcome        `json:"outcome"`
	WantedWeight *int           `json:"wanted_weight"`
	WeightFrom   string         `json:"weight_from"`
	Balancers    []plan.Outcome `json:"load_balancers"`
	Notices      []plan.Notice  `json:"notices"`
}

func (a *app) planCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "plan -f FILE [ROUTE...]", Short: "Show what the next pass would do", ValidArgsFunction: a.completeRoutes,
		Long: `Read Consul and the load balancers, and show the writes that the next pass would begin with
and what the safety rules hold back. Nothing is written.

Give --stack for routes that a stack runs: its stored weights then count, and what it owns is
not refused. Pending changes exit 0; something skipped or blocked exits 3, and a refusal 1.`,
		Example: `  canarysync plan -f routes.yaml
  canarysync plan -f routes.yaml --stack canarysync web`,
	}
	cmd.RunE = a.run(func(ctx context.Context, names []string) error {
		routes, err := a.loadAndWarn(file, names...)
		if err != nil {
			return err
		}
		job := func(def route.Route) (reconcile.Job, error) {
			return reconcile.Job{Intent: record.Intent{Route: def}}, nil
		}
		withStack := cmd.Flags().Changed("stack")
		if withStack {
			s, err := a.stack(ctx)
			if err != nil {
				return err
			}
			job = s.previewJob(ctx)
		}
		plans, err := a.plan(ctx, routes, job)
		if err != nil {
			return err
		}
		code, refused := exitDone, false
		for _, p := range plans {
			code, refused = code.and(p.Outcome.exit()), refused || len(p.refusals()) > 0
		}
		if refused && !withStack && a.stackVariable() != "" {
			a.err.say(yellow, "canarysync: plan does not go by CANARYSYNC_STACK; if that stack runs these routes, plan again with `--stack %s`", a.stackVariable())
		}
		return code
	})
	fileFlag(cmd, &file, true)
	return cmd
}

// jobFor gives the pass that a route is planned as.
type jobFor func(route.Route) (reconcile.Job, error)

// previewJob plans a route as the stack would run it once it is applied.
func (s *Stack) previewJob(ctx context.Context) jobFor {
	return func(def route.Route) (reconcile.Job, error) {
		applied, err := s.Control.Preview(ctx, def, "this plan")
		return reconcile.Job{Intent: applied.Intent, State: applied.State, Stack: s.Name}, err
	}
}

// plan makes and prints a dry run of each route.
func (a *app) plan(ctx context.Context, routes []route.Route, job jobFor) ([]routePlan, error) {
	r, err := a.reconciler(ctx)
	if err != nil {
		return nil, err
	}
	a.err.flash("Reading Consul and the load balancers...")
	plans, err := dryRun(ctx, r, routes, job)
	if err != nil {
		return nil, err
	}
	a.emit(routesJSON[routePlan]{plans}, func() { a.printPlans(plans) })
	return plans, nil
}

// dryRun plans each route. It fails only when it is interrupted.
func dryRun(ctx context.Context, r reconcile.Reconciler, routes []route.Route, job jobFor) ([]routePlan, error) {
	plans := make([]routePlan, len(routes))
	var wg sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for i, def := range routes {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			j, err := job(def)
			if err != nil {
				plans[i] = routePlan{Route: def.Name, Outcome: failed, Balancers: []plan.Outcome{}, Notices: []plan.Notice{{Level: plan.Refused, Message: err.Error()}}}
				return
			}
			j.DryRun, j.Sweep = true, true
			result, _ := r.Pass(ctx, j) // with no journal, nothing can supersede a pass
			if plans[i] = planOf(def.Name, result); j.Intent.Leave != plan.Stay {
				plans[i].WantedWeight, plans[i].WeightFrom = nil, ""
			}
		})
	}
	wg.Wait()
	return plans, ctx.Err()
}

func planOf(name string, result reconcile.Result) routePlan {
	report := result.State.Report
	p := routePlan{Route: name, Outcome: pending, WantedWeight: report.WantedWeight, WeightFrom: report.WeightFrom, Notices: list(report.Notices)}
	// The report adds failed reads to the plan's notices, and leaves out a dropped load balancer
	// that has nothing left to do.
	reported := report.Balancers
	for _, b := range result.Plan.Balancers {
		if len(reported) > 0 && reported[0].Label == b.Label {
			b.Ops, b.Notices, reported = list(b.Ops), list(reported[0].Notices), reported[1:]
			p.Balancers = append(p.Balancers, b)
		}
	}
	switch {
	case report.Converged:
		p.Outcome = converged
	case report.Failed():
		p.Outcome = failed
	case report.Has(func(l plan.Level) bool { return l == plan.Skipped || l == plan.Blocked }), slices.ContainsFunc(p.Balancers, unread):
		p.Outcome = notConverged
	}
	return p
}

// unread reports whether a load balancer has no plan because it did not answer, as under throttling.
func unread(b plan.Outcome) bool { return readFailure(b) != "" }

func (a *app) printPlans(plans []routePlan) {
	var adds, changes, removes, held int
	note := func(indent string, notices []plan.Notice) {
		a.printNotices(indent, notices)
		for _, n := range notices {
			if n.Level != plan.Warning {
				held++
			}
		}
	}
	for _, p := range plans {
		if p.WantedWeight != nil {
			a.out.say(bold, "route %s: green is wanted at %s (%s)", p.Route, percent(p.WantedWeight), p.WeightFrom)
		} else {
			a.out.say(bold, "route %s", p.Route)
		}
		for _, b := range p.Balancers {
			a.out.say(plain, "  %s", b.Label)
			for _, op := range b.Ops {
				printOp(a.out, "    ", "        ", op)
				switch op.Verb {
				case lb.Create, lb.Register:
					adds++
				case lb.Delete, lb.Deregister:
					removes++
				default:
					changes++
				}
			}
			if note("    ", b.Notices); len(b.Ops)+len(b.Notices) == 0 {
				a.out.say(faint, "    no changes")
			}
		}
		note("  ", p.Notices)
		a.out.say(plain, "")
	}
	if adds+changes+removes+held == 0 {
		a.out.say(green, "No changes: the load balancers are as the file wants them.")
		return
	}
	a.out.say(bold, "Plan: %d to add, %d to change, %d to remove; %d held back or skipped. Nothing was written.", adds, changes, removes, held)
}
