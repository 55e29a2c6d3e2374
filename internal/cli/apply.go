package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"canarysync/internal/app/control"
	"canarysync/internal/app/dryrun"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/status"
	"canarysync/internal/provider/clouds"
	"canarysync/internal/route"
)

type applyResult struct {
	status.Result
	// Change is created, changed or unchanged. It is empty for a route that could not be stored.
	Change    string   `json:"change,omitempty"`
	Cleared   bool     `json:"cleared_weight"`
	Dropped   []string `json:"dropped_load_balancers"`
	Suspended bool     `json:"suspended"`
	rev       int64
}

type applyFlags struct {
	waitFlags
	noCheck bool
}

func (a *app) applyCommand() *cobra.Command {
	var file string
	var flags applyFlags
	cmd := &cobra.Command{
		Use: "apply -f FILE [ROUTE...]", Short: "Store routes in the stack", ValidArgsFunction: a.completeRoutes,
		Long: `Store a file's routes in the stack, which then keeps them in step. If any route is refused,
none is stored. Routes that the stack has and the file lacks are left alone: see delete.

The load balancers of new and changed routes are read first, with your rights, and what plan
would refuse is refused. One that you cannot read gets a warning. Consul is not read.`,
		Example: `  canarysync apply -f routes.yaml
  canarysync apply -f routes.yaml --wait --timeout 10m`,
		RunE: a.run(func(ctx context.Context, names []string) error {
			routes, err := a.loadAndWarn(file, names...)
			if err != nil {
				return err
			}
			return a.apply(ctx, routes, flags)
		}),
	}
	fileFlag(cmd, &file, true)
	cmd.Flags().BoolVar(&flags.noCheck, "no-check", false, "store the routes without reading their load balancers")
	flags.add(cmd, "wait until every route has converged", defaultTimeout)
	return cmd
}

func (a *app) apply(ctx context.Context, routes []route.Route, flags applyFlags) error {
	s, err := a.stack(ctx)
	if err != nil {
		return err
	}
	by := s.Caller(ctx)
	changed, err := dryrun.Admit(ctx, s.Control, routes, by)
	if err != nil {
		return err
	}
	if !flags.noCheck && len(changed) > 0 {
		if err := a.precheck(ctx, s, changed); err != nil {
			return err
		}
	}

	results := make([]applyResult, len(routes))
	for i, def := range routes {
		if results[i] = a.store(ctx, s, def, by); ctx.Err() != nil {
			return ctx.Err()
		}
		if !a.json {
			a.printApplied(results[i])
		}
	}
	code, since := exitDone, a.Clock.Now()
	for i := range results {
		r := &results[i]
		if flags.wait && r.Outcome == status.Accepted {
			r.Result = a.waiter(s, r.Route, r.rev, since, flags.timeout).Await(ctx, status.When(status.Settled))
			if !a.json {
				a.printResult(r.Result)
			}
		}
		code = code.and(exitOf(r.Outcome))
	}
	a.emit(routesJSON[applyResult]{results}, func() {})
	return code
}

// precheck refuses what `plan --stack` would, and warns of what it cannot read.
func (a *app) precheck(ctx context.Context, s *Stack, routes []route.Route) error {
	cfg, err := a.aws(ctx)
	if err != nil {
		return err
	}
	a.err.flash("Checking the load balancers...")
	found, err := dryrun.Precheck(ctx, reconcile.Reconciler{Clouds: clouds.New(cfg), Clock: a.Clock}, routes, dryrun.InStack(s.Control, s.Name))
	for _, warning := range found.Warnings {
		a.err.say(yellow, "warning: %s", warning)
	}
	if len(found.Refusals) > 0 {
		return errors.Join(append(found.Refusals, errors.New("no route was stored; correct that, or add --no-check to store them all the same"))...)
	}
	return err
}

func (a *app) store(ctx context.Context, s *Stack, def route.Route, by string) applyResult {
	applied, err := a.control(s).Apply(ctx, def, control.Author{By: by})
	if err != nil {
		return applyResult{Result: status.Result{Route: def.Name, Outcome: status.Failed, Detail: err.Error()}, Dropped: []string{}}
	}
	r := applyResult{
		Result: status.Result{Route: def.Name, Outcome: status.Accepted}, Change: "unchanged", Cleared: applied.Cleared, Dropped: list(applied.Dropped),
		Suspended: applied.Rollout(a.Clock.Now()).Suspended, rev: applied.Intent.Rev,
	}
	switch {
	case applied.Created:
		r.Change = "created"
	case applied.Changed:
		r.Change = "changed"
	}
	return r
}

func (a *app) printApplied(r applyResult) {
	if r.Outcome == status.Failed {
		a.printResult(r.Result)
		return
	}
	a.out.say(plain, "%s: %s", r.Route, r.Change)
	if r.Cleared {
		a.out.say(yellow, "  green_weight changed, so the stored weight is cleared")
	}
	for _, label := range r.Dropped {
		a.out.say(yellow, "  %s has left the route; it goes on serving as it is, and no longer follows Consul", label)
	}
	if r.Suspended {
		a.printSuspended(r.Route)
	}
}
