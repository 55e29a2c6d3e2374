package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestMassFailureIsDoubted(t *testing.T) {
	sketch.Round(t, "forward blue=100", []sketch.Row{
		{"half of the targets may turn critical",
			"blue: ok ok critical critical", "writes: deregister blue b3 b4"},
		{"if more do, those that the load balancer calls healthy stay",
			"blue: ok critical critical critical", "writes: none; level mass_failure: stalled; says: 3 of 4"},
		{"those that it calls unhealthy go",
			"blue: ok critical critical dead", "writes: deregister blue b4"},
		{"panic_threshold sets the limit",
			"route panic_threshold=80; blue: ok critical critical critical", "writes: deregister blue b2 b3 b4"},
		{"critical instances that are not targets do not count",
			"blue: ok ok critical critical/out*5", "writes: deregister blue b3"},
		{"nor do instances in maintenance that are not targets",
			"blue: ok critical critical critical maint/out*4", "writes: none"},
		{"a target that left on purpose is never held",
			"blue: ok critical*5 gone maint", "writes: deregister blue b8 b7"},
		{"checks fail one after another, so those that are still draining count",
			"blue: ok ok critical critical/draining*3", "writes: none; says: 4 of 6"},
		{"an instance that may not have been registered does not outweigh them",
			"blue: ok critical critical new; sent register blue b4", "writes: register blue b4"},
	})
	sketch.Round(t, "blue: ok ok; green: ok ok; $ weight 30; pass; green: critical critical; pass", []sketch.Row{
		{"a side with no eligible instance keeps them for settle after its traffic",
			"wait 1m", "writes: none"},
		{"then the doubt ends",
			"wait 2m", "writes: deregister green g1 g2"},
	})
}

func TestTargetsThatCannotBeAskedAboutCountAsCritical(t *testing.T) {
	sketch.Round(t, "route two_datacenters; forward blue=100; dc2 is down", []sketch.Row{
		{"so one critical target of three stays", "blue: ok critical ok@dc2", "writes: none"},
		{"and one of four goes", "blue: ok ok critical ok@dc2", "writes: deregister blue b3"},
	})
}
