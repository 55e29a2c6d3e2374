package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"canarysync/internal/app/dryrun"
	"canarysync/internal/core/words"
	"canarysync/internal/provider/paced"
	"canarysync/internal/route"
)

// reviewFlags are those that apply and diff share, so that diff can say what that apply would do.
type reviewFlags struct {
	dryrun.Options
	files   fileNames
	noCheck bool
}

func (f *reviewFlags) add(cmd *cobra.Command) {
	fileFlag(cmd, &f.files, true)
	takeOverFlag(cmd, &f.Options)
	cmd.Flags().BoolVar(&f.Prune, "prune", false, "let apply delete the routes of the files' owners that the files lack")
	cmd.Flags().BoolVar(&f.SkipBusy, "skip-busy", false, "let apply pass over routes that cannot change yet, as during a release")
	cmd.Flags().BoolVar(&f.noCheck, "no-check", false, "do not read the load balancers of new and changed routes")
}

func takeOverFlag(cmd *cobra.Command, opts *dryrun.Options) {
	cmd.Flags().BoolVar(&opts.TakeOver, "take-over", false, "let the files replace routes of another owner")
}

// readToReview reads the files, and refuses a --prune that they cannot answer for.
func (a *app) readToReview(flags reviewFlags, names []string) (route.Set, error) {
	if flags.Prune && len(names) > 0 {
		return route.Set{}, usagef("--prune goes by all of the files' routes; leave out the route names, or use `canarysync delete ROUTE`")
	}
	set, err := a.readAndWarn(flags.files, names)
	if i := slices.IndexFunc(set.Files, func(f route.Source) bool { return f.Owner == "" }); flags.Prune && i >= 0 {
		return set, usagef("--prune deletes only an owner's routes, and %s has no owner; add owner: NAME at its top", set.Files[i].Name)
	}
	return set, err
}

// precheck adds to a review what its load balancers would refuse.
func (a *app) precheck(ctx context.Context, s *Stack, review *dryrun.Review) error {
	routes := review.ToCheck()
	if len(routes) == 0 {
		return nil
	}
	r, err := a.reconcilerWithoutConsul(ctx)
	if err != nil {
		return err
	}
	a.sayIfSlow(routes, "--no-check skips it")
	a.err.flash("Checking the load balancers...")
	return review.Precheck(ctx, r, s.Name)
}

func (a *app) warnOfUnchecked(warnings []string) {
	for _, warning := range warnings {
		a.err.say(yellow, "warning: %s", warning)
	}
}

const (
	// callsPerRead is about what it takes to read one of a route's AWS load balancers with nothing remembered.
	callsPerRead = 7
	// slow is the wait that is announced.
	slow = 30 * time.Second
)

// sayIfSlow tells how long the pacing will make it take to read some routes' load balancers.
func (a *app) sayIfSlow(routes []route.Route, remedy string) {
	calls := 0
	for _, def := range routes {
		for _, b := range def.LoadBalancers {
			if b.OnAWS() {
				calls += callsPerRead
			}
		}
	}
	if takes := paced.Takes(calls); takes >= slow {
		a.err.say(yellow, "note: reading the load balancers of %s takes about %s, at %d calls a second so that no stack is throttled; %s",
			words.Count(len(routes), "route"), words.Span(takes.Round(slow)), paced.Rate, remedy)
	}
}
