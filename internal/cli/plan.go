package cli

import (
	"context"

	"github.com/spf13/cobra"

	"canarysync/internal/app/dryrun"
	"canarysync/internal/app/status"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// routesJSON is the document of every command that can act on several routes.
type routesJSON[T any] struct {
	Routes []T `json:"routes"`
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
		job := dryrun.Alone(plan.Stay)
		withStack := cmd.Flags().Changed("stack")
		if withStack {
			s, err := a.stack(ctx)
			if err != nil {
				return err
			}
			job = dryrun.InStack(s.Control, s.Name)
		}
		plans, err := a.plan(ctx, routes, job)
		if err != nil {
			return err
		}
		code, refused := exitDone, false
		for _, p := range plans {
			code, refused = code.and(exitOf(p.Outcome)), refused || len(p.Refusals()) > 0
		}
		if refused && !withStack && a.stackVariable() != "" {
			a.err.say(yellow, "canarysync: plan does not go by CANARYSYNC_STACK; if that stack runs these routes, plan again with `--stack %s`", a.stackVariable())
		}
		return code
	})
	fileFlag(cmd, &file, true)
	return cmd
}

// plan makes and prints a dry run of each route.
func (a *app) plan(ctx context.Context, routes []route.Route, job dryrun.JobFor) ([]dryrun.Plan, error) {
	r, err := a.reconciler(ctx)
	if err != nil {
		return nil, err
	}
	a.err.flash("Reading Consul and the load balancers...")
	plans, err := dryrun.Run(ctx, r, routes, job)
	if err != nil {
		return nil, err
	}
	a.emit(routesJSON[dryrun.Plan]{plans}, func() { a.printPlans(plans) })
	return plans, nil
}

func (a *app) printPlans(plans []dryrun.Plan) {
	var adds, changes, removes, held int
	note := func(indent string, notices []status.Notice) {
		a.printNotices(indent, notices)
		for _, n := range notices {
			if n.Level != notice.Warning {
				held++
			}
		}
	}
	for _, p := range plans {
		if p.WantedWeight != nil {
			a.out.say(bold, "route %s: %s is wanted at %s (%s)", p.Route, p.Versions.Name(lb.Green), percent(p.WantedWeight), p.WeightFrom)
		} else {
			a.out.say(bold, "route %s", p.Route)
		}
		for _, b := range p.Balancers {
			a.out.say(plain, "  %s", b.Name)
			for _, op := range b.Writes {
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
			if note("    ", b.Notices); len(b.Writes)+len(b.Notices) == 0 {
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
