package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestOnlyAFitSideGainsWeight(t *testing.T) {
	sketch.Round(t, "blue: ok ok; $ weight 30", []sketch.Row{
		{"a fit side gets its weight",
			"green: ok sick", "writes: shift blue=70 green=30; raises: yes"},
		{"targets are registered first",
			"green: new new", "writes: register green g1 g2; level not_fit: waiting; says: green is not given 30%"},
		{"then their health checks are waited for",
			"green: starting", "writes: none; notices: not_fit targets_starting"},
		{"failing health checks stall it",
			"green: sick", "writes: none; level not_fit: stalled"},
		{"healthy targets are not enough without an eligible instance",
			"green: critical", "writes: none; level not_fit: blocked"},
		{"it takes min_healthy of them",
			"route min_healthy=2; green: ok starting", "writes: none"},
		{"an unfit side may lose weight",
			"route min_healthy=2; green: ok starting; live 50", "writes: shift blue=70 green=30"},
		{"lowering green is a raise of blue",
			"route min_healthy=2; blue: ok starting; green: ok ok; live 50", "writes: none; says: blue is not given 70%"},
		{"a rollback is no exception",
			"green: ok; $ weight 100; pass; blue: sick sick; $ abort", "writes: none; notices: no_way_back not_fit targets_unhealthy"},
		{"a rule's first weight needs both sides that it names",
			"blue: starting; green: ok; forward blue=100 green=0 parked", "writes: none; says: blue, which is to have the rest, is not fit"},
	})
}
