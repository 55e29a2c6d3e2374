package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestTheDiffWithWeights(t *testing.T) {
	sketch.Round(t, "blue: ok ok; green: ok ok", []sketch.Row{
		{"a converged route makes no writes",
			"", "writes: none; notices: none"},
		{"the same split in other numbers is converged",
			"route green_weight=50; forward blue=1 green=1", "writes: none"},
		{"the order is add, shift, remove",
			"route green_weight=30; blue: ok ok dead; green: ok ok new", "writes: register green g3, shift blue=70 green=30, deregister blue b3"},
		{"an abort goes ahead of the additions, and is no raise",
			"live 30; blue: ok ok new; green is misconfigured; $ abort", "writes: urgent shift blue=100 green=0, configure green, register blue b3; raises: no"},
		{"only the tag that gives it the right comes before it",
			"live 30; rule is existing; rule is untagged; $ abort", "writes: urgent tag rule, urgent shift blue=100 green=0"},
		{"a group that someone else fills is not fed",
			"route unfed_blue; blue: gone gone/unhealthy", "writes: none"},
		{"a route without blue only registers targets",
			"route no_blue; green: ok new", "writes: register green g2"},
		{"an idle group with nothing to check leaves the forward action",
			"green:", "writes: shift blue=100; raises: no"},
		{"it comes back for its first instance, and is filled then",
			"green: new; forward blue=100", "writes: shift blue=100 green=0, register green g1"},
		{"a rule with every weight at 0 gets its weight back",
			"forward blue=0 green=0", "writes: shift blue=100 green=0"},
		{"unless no side is fit",
			"forward blue=0 green=0; blue: sick", "writes: none"},
		{"connections that weight 0 closes are warned of",
			"lb is closing; live 30", "writes: shift blue=100 green=0; notices: advice"},
		{"nothing is planned for a load balancer that cannot be read",
			"lb is unreadable; blue: new", "writes: none"},
		{"one bad instance stops only itself",
			"blue: ok skipped refused sick new", "writes: register blue b5; notices: instance_skipped target_refused targets_unhealthy"},
		{"a fault that skips every instance is not told in full",
			"blue: ok skipped*13", "says: 3 more instances are skipped"},
		{"nor is a long list of targets",
			"blue: ok starting*6", "says: 10.0.0.105:80 and 2 more"},
	})
}

func TestANewRuleGetsTrafficOnlyOnceASideIsFit(t *testing.T) {
	sketch.Pass(t, "blue: new; green: new; blue is missing; green is missing; rule is missing", []sketch.Row{
		{"it is created parked, so that health checks start",
			"", "writes: create blue, create green, register blue b1, register green g1, shift blue=100 green=0 parked; notices: not_fit rule_parked targets_starting"},
		{"it opens with the wanted weight",
			"route green_weight=30; pass; healthy", "writes: shift blue=70 green=30"},
		{"or on the serving side alone, while the other is not fit",
			"route green_weight=30; pass; member blue b1 healthy", "writes: shift blue=100 green=0"},
		{"an untried side does not open it",
			"pass; member green g1 healthy", "writes: none"},
	})
}

func TestStickyClientsAreMadeToLeave(t *testing.T) {
	sketch.Pass(t, "route sticky; blue: ok ok; green: ok ok; $ weight 30; pass; wait 1m", []sketch.Row{
		{"weight 0 leaves them where they are",
			"$ weight 0", "writes: shift blue=100 green=0"},
		{"an abort takes the side out of the forward action",
			"$ abort", "writes: urgent shift blue=100; level sticky_clients: warning"},
		{"so does a failover",
			"green: sick sick", "writes: urgent shift blue=100"},
		{"it stays out while the cookies last",
			"$ abort; pass; wait 9m", "writes: none"},
		{"then it is back, to be health-checked",
			"$ abort; pass; wait 10m", "writes: shift blue=100 green=0"},
		{"a weight puts it back sooner",
			"$ abort; pass; wait 1m; $ weight 10", "forward: blue=90 green=10"},
	})
}

func TestAGroupIsReplacedWithoutAGap(t *testing.T) {
	sketch.Round(t, "route green_weight=30; blue: ok ok; old-green: ok ok; forward blue=70 old-green=30", []sketch.Row{
		{"the new group joins at weight 0",
			"green: new new; green is missing", "writes: create green, shift blue=70 green=0 old-green=30, register green g1 g2"},
		{"the earlier one is kept up meanwhile",
			"green: starting starting starting; forward blue=70 green=0 old-green=30", "writes: register old-green g3; notices: group_replacing targets_starting"},
		{"the traffic moves once the new one is as healthy",
			"green: ok ok; forward blue=70 green=0 old-green=30", "writes: shift blue=70 green=30"},
		{"an abort does not wait for a group to be created",
			"green: new new; green is missing; $ abort", "writes: urgent shift blue=100 old-green=0, create green, register green g1 g2"},
	})
}

func TestAnAbortNamesNoGroupThatAStaleReadLacks(t *testing.T) {
	sketch.Round(t, "blue: ok ok; green: new new; green is missing; old-green: ok ok; forward blue=90 old-green=10; look; wrote shift blue=90 old-green=10 green=0", []sketch.Row{
		{"though a write of ours has named it", "$ abort", "writes: urgent shift blue=100 old-green=0, create green, register green g1 g2"},
	})
}
