package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"canarysync/internal/app/dryrun"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/app/status"
	"canarysync/internal/clock"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/words"
	"canarysync/internal/route"
)

type syncResult struct {
	status.Result
	Writes []syncWrite `json:"writes"`
}

type syncWrite struct {
	LoadBalancer string `json:"load_balancer"`
	status.Write
}

func (a *app) syncCommand() *cobra.Command {
	var files fileNames
	var limit time.Duration
	cmd := &cobra.Command{
		Use: "sync -f FILE [ROUTE...]", Short: "Bring the load balancers in line, from this machine", ValidArgsFunction: a.completeRoutes,
		Long: `Run passes from this machine until every route has converged, waiting cannot help, or time
runs out. It needs no stack, runs no release, and refuses whatever a stack owns.`,
		Example: `  canarysync sync -f routes.yaml
  canarysync sync -f routes.yaml --timeout 10m web api`,
	}
	cmd.RunE = a.run(func(ctx context.Context, names []string) error {
		if cmd.Flags().Changed("stack") {
			return usagef("sync works without a stack; to hand routes to one, use `canarysync apply`")
		}
		set, err := a.readAndWarn(files, names)
		if err != nil {
			return err
		}
		a.sayIfSlow(set.Routes, "name only the routes that you need, or hand them to a stack")
		results, err := a.sync(ctx, set.Routes, plan.Stay, limit)
		if err != nil {
			return err
		}
		code := exitDone
		for _, r := range results {
			code = code.and(exitOf(r.Outcome))
		}
		a.emit(routesJSON[syncResult]{results}, func() {
			for _, r := range results {
				a.printResult(r.Result)
			}
		})
		return code
	})
	fileFlag(cmd, &files, true)
	timeoutFlag(cmd, &limit, defaultTimeout)
	return cmd
}

// turn is a route's place among the few that may be in a pass at once. It is the route's clock as
// well, so that a route that waits for health checks holds up no other.
type turn struct {
	clock.Clock
	slots chan struct{}
	held  bool
}

func (t *turn) take() {
	if !t.held {
		t.slots <- struct{}{}
		t.held = true
	}
}

func (t *turn) yield() {
	<-t.slots
	t.held = false
}

func (t *turn) Sleep(ctx context.Context, d time.Duration) error {
	if err := t.Clock.Sleep(ctx, d); err != nil {
		return err
	}
	t.take()
	return nil
}

// sync runs each route to its end, and tells of writes and waits as they come.
func (a *app) sync(ctx context.Context, routes []route.Route, leave plan.Leave, limit time.Duration) ([]syncResult, error) {
	shared, err := a.reconciler(ctx)
	if err != nil {
		return nil, err
	}
	results := make([]syncResult, len(routes))
	slots := make(chan struct{}, dryrun.AtOnce)
	var wg sync.WaitGroup
	var telling sync.Mutex // keeps the lines of one write together
	for i, def := range routes {
		wg.Go(func() {
			r, t, p := shared, &turn{Clock: a.Clock, slots: slots}, a.progress(def.Name)
			r.Clock = t
			t.take()
			last := r.Sync(ctx, reconcile.Job{Intent: record.Intent{Route: def, Leave: leave}}, limit, func(pass reconcile.Result) {
				t.yield()
				telling.Lock()
				defer telling.Unlock()
				for _, write := range pass.Applied {
					printOp(a.err, fmt.Sprintf("%s: %s: ", def.Name, write.LoadBalancer), "    ", status.WriteOf(write.Op))
				}
				if report := pass.State.Report; status.MayClear(report) && ctx.Err() == nil {
					p.show(status.Holds(report.AllNotices())...)
				}
			})
			results[i] = syncResultOf(ctx, def, last, limit)
		})
	}
	wg.Wait()
	return results, nil
}

func syncResultOf(ctx context.Context, def route.Route, last reconcile.Result, limit time.Duration) syncResult {
	report := last.State.Report
	verdict := status.Verdict(last.State)
	r := syncResult{Result: status.Result{Route: def.Name, Outcome: verdict.Outcome, Detail: verdict.Detail, Report: new(status.ReportOf(def, last.State))}, Writes: []syncWrite{}}
	for _, write := range last.Applied {
		r.Writes = append(r.Writes, syncWrite{write.LoadBalancer, status.WriteOf(write.Op)})
	}
	switch {
	case last.Gone:
		r.Outcome, r.Report, r.Detail = status.Deleted, nil, ""
	case report.Converged:
		r.Detail = strings.TrimSuffix(words.Count(len(r.Writes), "write")+"; "+r.Detail, "; ")
	case ctx.Err() != nil:
		r.Outcome, r.Report, r.Detail = status.Interrupted, nil, "what was written is safe to leave; run the command again to finish"
	case r.Outcome == status.NotConverged && status.MayClear(report):
		r.Outcome, r.Detail = status.TimedOut, fmt.Sprintf("still waiting after %s; run it again with a longer --timeout, as timers start anew", words.Span(limit))
	}
	return r
}
