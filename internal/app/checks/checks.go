// Package checks gathers the measurements that a release's checks ask for and has them judged.
package checks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"canarysync/internal/core/judge"
	"canarysync/internal/route"
)

// Checker evaluates checks. It keeps nothing between calls, and calls its readers concurrently.
type Checker struct {
	CloudWatch CloudWatch
	// Meters are by type of check.
	Meters map[string]Meter
	Prober Prober
	Nomad  Deployments
}

// Evaluate returns the ledger to pass next time and one result for each check, in order, and then Nomad's.
// What cannot be read lacks evidence. All that is due is read side by side, so the call takes as long as the slowest.
func (c *Checker) Evaluate(ctx context.Context, req Request, ledger judge.Ledger) (judge.Ledger, []judge.Result) {
	results, tallies := make([]judge.Result, len(req.Checks)), make([]judge.Tally, len(req.Checks))
	var next judge.Ledger
	var wait sync.WaitGroup
	wait.Go(func() { next.Readings = c.traffic(ctx, req, ledger, results) })
	for i, check := range req.Checks {
		if !isOfTraffic(check) {
			wait.Go(func() { tallies[i], results[i] = c.one(ctx, check, req, ledger.Tally(digest(check))) })
		}
	}
	var ofNomad []judge.Result
	if req.Nomad != nil {
		wait.Go(func() { ofNomad = append(ofNomad, c.deployment(ctx, req)) })
	}
	wait.Wait()
	label(results, req.Checks)
	next.Tallies = slices.DeleteFunc(tallies, func(t judge.Tally) bool { return t.ReadAt.IsZero() })
	return next, append(results, ofNomad...)
}

func (c *Checker) one(ctx context.Context, check route.Check, req Request, tally judge.Tally) (judge.Tally, judge.Result) {
	stage := req.stage(check)
	switch meter := c.Meters[check.Type]; {
	case check.Type == route.CheckHTTP:
		return c.probe(ctx, check, req, stage, tally)
	case check.Type == route.CheckAlarm:
		return c.alarms(ctx, check.Names, req.Sources).Judge(tally, stage)
	case meter != nil:
		return measure(ctx, meter, check, req, stage, tally)
	}
	return tally, judge.Unread(fmt.Errorf("this version does not know the check type %q; upgrade the stack", check.Type))
}

// label gives each result its check's mode and name, numbering the later ones that would share a name.
func label(results []judge.Result, checks []route.Check) {
	uses := map[string]int{}
	for i, check := range checks {
		name := cmp.Or(check.Name, check.Type)
		if uses[name]++; uses[name] > 1 {
			name = fmt.Sprintf("%s #%d", name, uses[name])
		}
		results[i].Check, results[i].Mode = name, check.Mode
		results[i].Bars = results[i].Bars && check.Screens()
	}
}

// digest keeps what was read for one question from answering another.
func digest(question ...any) string {
	text, _ := json.Marshal(question) // checks, texts and times always encode
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}
