package checks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"canarysync/internal/core/judge"
	"canarysync/internal/route"
)

// Rehearse tries each check outside a release, with the serving side as the request's new one. A result passes if
// the check can be read. There is none for those of the load balancer's own metrics, which need no setting up.
func (c *Checker) Rehearse(ctx context.Context, req Request) (results []judge.Result) {
	var tried []route.Check
	for _, check := range req.Checks {
		if !isOfTraffic(check) {
			tried, results = append(tried, check), append(results, c.rehearse(ctx, check, req))
		}
	}
	label(results, tried)
	if req.Nomad != nil {
		latest, err := c.Nomad.Latest(ctx, *req.Nomad)
		result := latest.Rehearse(req.Nomad.Job)
		if err != nil {
			result = judge.Unread(err)
		}
		result.Check = route.NomadCheck
		results = append(results, result)
	}
	return results
}

func (c *Checker) rehearse(ctx context.Context, check route.Check, req Request) judge.Result {
	switch meter := c.Meters[check.Type]; {
	case check.Type == route.CheckWebhook:
		return judge.Result{Verdict: judge.Skipped, Detail: "it is not tried, since a call may set something off; a first step of 0% tries it with no user at risk"}
	case check.Type == route.CheckAlarm:
		return c.alarms(ctx, check.Names, req.Sources).Result
	case check.Type == route.CheckHTTP:
		s := surveyOf(check, req)
		sample, _ := s.Pick(judge.Tally{}, judge.Stage{Now: req.Now})
		answers, err := c.ask(ctx, check, s, sample)
		if err != nil {
			return judge.Unread(err)
		}
		return s.Rehearse(answers)
	case meter != nil:
		return rehearseMeter(ctx, meter, check, req)
	}
	return judge.Unread(fmt.Errorf("this version does not know the check type %q; upgrade the stack", check.Type))
}

func rehearseMeter(ctx context.Context, meter Meter, check route.Check, req Request) judge.Result {
	q, err := question(check, req)
	if err != nil {
		return judge.Unread(errors.New("the serving side has no version yet to try it with; run this again once it has"))
	}
	q.From, q.To = judge.NewSpan(req.Now.Add(-time.Hour), time.Time{}, req.Now).Fresh()
	samples, err := meter.Read(ctx, q)
	if err != nil {
		return judge.Unread(err)
	}
	return gaugeOf(check).Rehearse(samples)
}
