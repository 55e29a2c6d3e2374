package checks

import (
	"context"

	"canarysync/internal/core/judge"
	"canarysync/internal/route"
)

// deployment judges the Nomad deployment whose canaries the new side should hold.
func (c *Checker) deployment(ctx context.Context, req Request) judge.Result {
	latest, err := c.Nomad.Latest(ctx, *req.Nomad)
	result := latest.Judge(req.Nomad.Job, req.Canaries, req.Judged)
	if err != nil {
		result = judge.Unread(err)
		result.Bars = true
	}
	result.Check = route.NomadCheck
	return result
}
