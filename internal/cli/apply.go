package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"canarysync/internal/app/control"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

type applyResult struct {
	result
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
	changed, err := admit(ctx, s, routes, by)
	if err != nil {
		return err
	}
	if !flags.noCheck {
		refusals, err := a.precheck(ctx, s, changed)
		if err != nil {
			return err
		}
		if len(refusals) > 0 {
			return errors.Join(append(refusals, errors.New("no route was stored; correct that, or add --no-check to store them all the same"))...)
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
		if flags.wait && r.Outcome == accepted {
			r.result = a.awaitKept(ctx, wait{stack: s, route: r.Route, rev: r.rev, since: since, limit: flags.timeout, check: settled})
			if !a.json {
				a.printResult(r.result)
			}
		}
		code = code.and(r.Outcome.exit())
	}
	a.emit(routesJSON[applyResult]{results}, func() {})
	return code
}

// admit returns the routes that are new or changed, or else all that the stack's records refuse.
func admit(ctx context.Context, s *Stack, routes []route.Route, by string) (changed []route.Route, err error) {
	stored, err := s.Control.Routes(ctx)
	if err != nil && len(stored) == 0 {
		return nil, err
	}
	refusals := clashes(stored, routes)
	for _, def := range routes {
		applied, err := s.Control.Preview(ctx, def, by)
		switch _, refused := errors.AsType[control.Refusal](err); {
		case refused:
			refusals = append(refusals, err)
		case err != nil:
			return nil, err
		case applied.Created || applied.Changed:
			changed = append(changed, def)
		}
	}
	if len(refusals) > 0 {
		return nil, errors.Join(append(refusals, errors.New("no route was stored"))...)
	}
	return changed, nil
}

// clashes finds what the routes want that another of the stack's routes has.
func clashes(stored []control.Route, routes []route.Route) (found []error) {
	applied := func(name string) bool {
		return slices.ContainsFunc(routes, func(r route.Route) bool { return r.Name == name })
	}
	together := route.File{Version: route.Version}
	for _, r := range stored {
		if def := r.Intent.Route; r.Intent.Leave == plan.Stay && !applied(def.Name) {
			together.Routes = append(together.Routes, def)
		}
	}
	together.Routes = append(together.Routes, routes...)
	problems, _ := errors.AsType[route.Problems](route.ValidateFile(together))
	for _, p := range problems {
		if applied(p.Route) {
			found = append(found, control.Refusal{Route: p.Route, Err: fmt.Errorf("in the stack, %s", p.Message)})
		}
	}
	return found
}

func (a *app) store(ctx context.Context, s *Stack, def route.Route, by string) applyResult {
	applied, err := a.control(s).Apply(ctx, def, by)
	if err != nil {
		return applyResult{result: result{Route: def.Name, Outcome: failed, Detail: err.Error()}, Dropped: []string{}}
	}
	r := applyResult{
		result: result{Route: def.Name, Outcome: accepted}, Change: "unchanged", Cleared: applied.Cleared, Dropped: list(applied.Dropped),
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
	if r.Outcome == failed {
		a.printResult(r.result)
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
