package lb

import (
	"context"
	"sync/atomic"
)

type callsKey struct{}

// CountingCalls returns a context under which adapters count every attempt at a call to the load balancer's API.
func CountingCalls(ctx context.Context, calls *atomic.Int64) context.Context {
	return context.WithValue(ctx, callsKey{}, calls)
}

// CountCall counts one attempt, if anyone has asked for that.
func CountCall(ctx context.Context) {
	if calls, ok := ctx.Value(callsKey{}).(*atomic.Int64); ok {
		calls.Add(1)
	}
}

// RuleWeight is what a survey expects of one rule of a listener.
type RuleWeight struct {
	Rule string `json:"rule"`
	// Green is the group that should have Percent of the rule's traffic.
	Green   string `json:"green"`
	Percent int    `json:"percent"`
}
