package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"canarysync/internal/core/judge"
	"canarysync/internal/route"
)

// How long a meter is left alone after a 429 that names no time, and at the most.
const usualBackOff, longestBackOff = time.Minute, time.Hour

// measure reads a prometheus, cloudwatch, datadog or webhook check if that is due, and judges it.
func measure(ctx context.Context, meter Meter, check route.Check, req Request, stage judge.Stage, tally judge.Tally) (judge.Tally, judge.Result) {
	q, err := question(check, req)
	if err != nil {
		return tally, judge.Unread(err)
	}
	gauge := gaugeOf(check)
	if waiting := gauge.Waiting(stage); waiting != nil {
		return tally, *waiting
	}
	if gauge.Due(tally, stage) {
		q.From, q.To = stage.Span().Fresh()
		samples, err := meter.Read(ctx, q)
		var quietUntil time.Time
		if limited, ok := errors.AsType[RateLimited](err); ok {
			quietUntil = req.Now.Add(min(cmp.Or(max(limited.Wait, 0), usualBackOff), longestBackOff))
			err = fmt.Errorf("%w, so it is not asked again before %s; if this lasts, have its limit raised", err, quietUntil.UTC().Format("15:04:05 MST"))
		}
		tally = gauge.Take(tally, samples, err, stage)
		tally.QuietUntil = quietUntil
	}
	return tally, gauge.Judge(tally, stage)
}

func question(check route.Check, req Request) (Question, error) {
	filled, key, err := check.Filled(req.values())
	if err != nil {
		return Question{}, fmt.Errorf("%s: %w", key, err)
	}
	q := Question{Check: filled, Now: req.Now, Began: req.Began, Release: req.Release}
	q.Place, _ = locate("", req.Sources)
	if check.Type == route.CheckWebhook {
		q.Targets, q.OldTargets = req.addresses(req.New), req.addresses(req.New.Other())
	}
	return q, nil
}

func gaugeOf(check route.Check) judge.Gauge {
	g := judge.Gauge{Kind: judge.Instant, Min: (*float64)(check.Min), Max: (*float64)(check.Max)}
	switch {
	case check.Type == route.CheckWebhook:
		g.Kind = judge.Opinion
	case check.ByTheMinute():
		g.Kind = judge.Minutely
	}
	return g
}
