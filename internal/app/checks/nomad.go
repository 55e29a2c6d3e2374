package checks

import (
	"context"

	"canarysync/internal/core/judge"
	"canarysync/internal/route"
)

// deployment finds the Nomad deployment whose canaries the new side holds. judged is the one found before.
func (c *Checker) deployment(ctx context.Context, req Request, judged string) (string, []judge.Result) {
	latest, err := c.Nomad.Latest(ctx, *req.Nomad)
	result := latest.Judge(req.Nomad.Job, req.Canaries, judged)
	if err != nil {
		result = judge.Unread(err)
		result.Bars = true
	} else if latest.Placed(req.Canaries) {
		judged = latest.ID
	}
	result.Check = route.NomadCheck
	return judged, []judge.Result{result}
}
