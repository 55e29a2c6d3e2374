package checks

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// traffic judges error_rate and latency checks on each load balancer alone, so that a busy region
// that is well cannot hide a quiet one that is not.
func (c *Checker) traffic(ctx context.Context, checks []route.Check, req Request, ledger judge.Ledger) (judge.Ledger, []judge.Result) {
	if len(checks) == 0 {
		return judge.Ledger{}, nil
	}
	readings := make([]judge.Reading, len(req.Sources))
	verdicts := make([][]judge.Result, len(req.Sources))
	var wait sync.WaitGroup
	for s, source := range req.Sources {
		wait.Go(func() { readings[s], verdicts[s] = c.judgeSource(ctx, checks, source, req, ledger) })
	}
	wait.Wait()

	results := make([]judge.Result, len(checks))
	for i := range checks {
		var parts []judge.Result
		for s, source := range req.Sources {
			part := verdicts[s][i]
			part.Figures = slices.Clone(part.Figures)
			for f := range part.Figures {
				part.Figures[f].Source = source.LoadBalancer.Label()
			}
			if len(req.Sources) > 1 {
				part.Detail = source.LoadBalancer.Label() + ": " + part.Detail
			}
			parts = append(parts, part)
		}
		results[i] = judge.Worst(parts)
	}
	return judge.Ledger{Readings: slices.DeleteFunc(readings, func(r judge.Reading) bool { return r.Key == "" })}, results
}

// judgeSource returns the reading to keep, if there is one, and each check's result.
func (c *Checker) judgeSource(ctx context.Context, checks []route.Check, source Source, req Request, ledger judge.Ledger) (judge.Reading, []judge.Result) {
	span, key := judge.NewSpan(req.Since, req.Hold, req.Now), readingKey(checks, source, req)
	span.Old = req.OldSince
	var last judge.Reading
	if i := slices.IndexFunc(ledger.Readings, func(r judge.Reading) bool { return r.Key == key && len(r.Results) == len(checks) }); i >= 0 {
		last = ledger.Readings[i]
	}
	// Without a new reading, an earlier failure stands and an earlier pass does not.
	without := func(cause judge.Result) (judge.Reading, []judge.Result) {
		results := slices.Repeat([]judge.Result{cause}, len(checks))
		for i, earlier := range last.Results {
			if earlier.Verdict == judge.Fail {
				results[i] = earlier
			}
		}
		return last, results
	}
	current := last.End.Equal(span.End)
	switch {
	case !span.Begun(), current && !span.Held():
		return without(span.Waiting())
	case current && last.Step.Equal(span.Step):
		return last, last.Results
	}
	traffic, err := c.read(ctx, checks, source, req.New, span)
	if err != nil {
		return without(judge.Unread(err))
	}
	reading := judge.Reading{Key: key, Step: span.Step, End: span.End}
	for _, check := range checks {
		if check.Type == route.CheckErrorRate {
			reading.Results = append(reading.Results, errorRate(check).Judge(traffic.Windows, span))
		} else {
			limit := latency(check)
			reading.Results = append(reading.Results, limit.Judge(traffic.Timings[limit.Percentile], span))
		}
	}
	return reading, reading.Results
}

// read asks only for what the checks use, since CloudWatch charges by the metric.
func (c *Checker) read(ctx context.Context, checks []route.Check, source Source, side lb.Side, span judge.Span) (Traffic, error) {
	groups := map[lb.Side]string{lb.Green: source.Outputs["target_group_arn"], lb.Blue: source.Outputs["blue_target_group_arn"]}
	q := TrafficQuery{
		RoleARN: source.LoadBalancer.AWS().RoleARN, LoadBalancer: source.Outputs["load_balancer_arn"],
		New: groups[side], From: span.Start, To: span.End,
	}
	if q.LoadBalancer == "" || groups[lb.Green] == "" || groups[lb.Blue] == "" {
		return Traffic{}, errors.New("the load balancer and its target groups have not been read; `canarysync status` says why")
	}
	for _, check := range checks {
		if check.Type == route.CheckErrorRate {
			q.Old, q.From = groups[side.Other()], span.From()
		} else if percentile := latency(check).Percentile; !slices.Contains(q.Percentiles, percentile) {
			q.Percentiles = append(q.Percentiles, percentile)
		}
	}
	return c.cloudWatch.Traffic(ctx, q)
}

func errorRate(check route.Check) judge.ErrorRate {
	return judge.ErrorRate{MaxPercent: route.Or(check.MaxPercent, 1), MaxRatio: route.Or(check.MaxRatio, 1)}
}

func latency(check route.Check) judge.Latency {
	return judge.Latency{Percentile: route.Or(check.Percentile, 99), Max: float64(route.Or(check.Max, 0))}
}

// readingKey keeps a reading from answering for another release, load balancer or limit.
func readingKey(checks []route.Check, source Source, req Request) string {
	hash := sha256.New()
	fmt.Fprintln(hash, source.LoadBalancer.Key(), source.Outputs["target_group_arn"], source.Outputs["blue_target_group_arn"], req.New, req.Since.Unix())
	for _, check := range checks {
		fmt.Fprintln(hash, check.Type, errorRate(check), latency(check))
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}
