// Package checks gathers the measurements that a release's checks ask for and has them judged.
package checks

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// Source is one load balancer. Outputs holds load_balancer_arn, target_group_arn (green's) and
// blue_target_group_arn; without them the load balancer counts as unreadable.
type Source struct {
	LoadBalancer route.LoadBalancer
	Outputs      map[string]string
}

// Request is a release as it stands.
type Request struct {
	Checks []route.Check
	// Sources are all of the route's load balancers, in the file's order.
	Sources                    []Source
	New                        lb.Side
	Route, Version, OldVersion string
	// Since is when the new side first had traffic in this release, and zero before that.
	Since time.Time
	// OldSince is when the old side first had traffic in its own release, and zero if it had none.
	OldSince time.Time
	// Hold is when every load balancer had the current step's weight, and zero before that.
	Hold time.Time
	Now  time.Time
}

// Checker evaluates checks. It keeps nothing between calls.
type Checker struct {
	cloudWatch CloudWatch
	prometheus Prometheus
}

// New returns a Checker that reads from these.
func New(cloudWatch CloudWatch, prometheus Prometheus) *Checker {
	return &Checker{cloudWatch: cloudWatch, prometheus: prometheus}
}

// Evaluate returns the ledger to pass next time and one result for each check, in order. What cannot
// be read lacks evidence. Traffic is read once for each minute that closes, and alarms and queries on
// every call; all are read side by side, so the call takes as long as the slowest.
func (c *Checker) Evaluate(ctx context.Context, req Request, ledger judge.Ledger) (judge.Ledger, []judge.Result) {
	results := make([]judge.Result, len(req.Checks))
	var ofTraffic []int
	var wait sync.WaitGroup
	for i, check := range req.Checks {
		switch check.Type {
		case route.CheckErrorRate, route.CheckLatency:
			ofTraffic = append(ofTraffic, i)
		case route.CheckAlarm:
			wait.Go(func() { results[i] = c.alarms(ctx, check.Names, req.Sources) })
		case route.CheckPrometheus:
			wait.Go(func() { results[i] = c.query(ctx, check, req) })
		default:
			results[i] = judge.Unread(fmt.Errorf("this version does not know the check type %q; upgrade the stack", check.Type))
		}
	}
	var trafficChecks []route.Check
	for _, i := range ofTraffic {
		trafficChecks = append(trafficChecks, req.Checks[i])
	}
	next, judged := c.traffic(ctx, trafficChecks, req, ledger)
	for j, i := range ofTraffic {
		results[i] = judged[j]
	}
	wait.Wait()
	name(results, req.Checks)
	return next, results
}

// name calls each result after its check, numbering the later ones that would share a name.
func name(results []judge.Result, checks []route.Check) {
	uses := map[string]int{}
	for i, check := range checks {
		label := cmp.Or(check.Name, check.Type)
		if uses[label]++; uses[label] > 1 {
			label = fmt.Sprintf("%s #%d", label, uses[label])
		}
		results[i].Check = label
	}
}
