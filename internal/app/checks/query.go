package checks

import (
	"context"
	"errors"

	"canarysync/internal/core/judge"
	"canarysync/internal/route"
	"canarysync/internal/route/promql"
)

func (c *Checker) query(ctx context.Context, check route.Check, req Request) judge.Result {
	text, err := promql.Fill(check.Query, promql.Values{
		Route: req.Route, Version: req.Version, OldVersion: req.OldVersion, Side: string(req.New), OldSide: string(req.New.Other()),
	})
	if err != nil {
		return judge.Unread(err)
	}
	// Until then, whatever the query finds is left over from an earlier release.
	if req.Since.IsZero() {
		return judge.Unread(errors.New("waiting for the new side to get traffic"))
	}
	value, err := c.prometheus.Value(ctx, Query{URL: check.URL, TokenSecret: check.TokenSecret, Text: text})
	if err != nil {
		return judge.Unread(err)
	}
	return judge.Limits{Min: (*float64)(check.Min), Max: (*float64)(check.Max)}.Judge(value, req.Hold, req.Now)
}
