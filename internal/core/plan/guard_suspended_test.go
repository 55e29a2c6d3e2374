package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestASuspendedRouteWritesOnlyAnOperatorsAbort(t *testing.T) {
	sketch.Round(t, "route green_weight=30; blue: ok ok; green: ok ok; live 30; pass; $ suspend", []sketch.Row{
		{"no target comes or goes",
			"blue: ok new dead", "writes: none; notices: suspended"},
		{"no weight is set",
			"$ weight 50", "writes: none"},
		{"no hand edit is repaired",
			"live 80; green is misconfigured", "writes: none"},
		{"there is no failover",
			"green: sick sick", "writes: none; notices: degraded no_failover suspended"},
		{"an abort is written, and nothing beside it",
			"blue: ok new dead; $ abort", "writes: urgent shift blue=100 green=0"},
		{"except the instances that the way back needs",
			"blue: new new; green: ok ok new; $ abort", "writes: register blue b1 b2"},
		{"once the abort has landed, the load balancer is the operator's again",
			"$ abort; pass; wait 1m; live 30", "writes: none"},
		{"unsuspend lets it all go ahead",
			"blue: ok new dead; $ unsuspend", "writes: register blue b2, deregister blue b3"},
	})
}
