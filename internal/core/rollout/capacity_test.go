package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

// Rule 11. With 50 old targets and max_load 4, each new target carries up to 8%.
func TestAReleasesWeightFollowsCapacity(t *testing.T) {
	sketch.Pass(t, "route steps=20,100; blue: ok*50; pass; wait 1m; $ start", []sketch.Row{
		{"a side that can carry the step gets it",
			"green: ok*5", "weight: 20; release: holding 1; notices: none"},
		{"above twice the baseline there is a warning",
			"green: ok*3", "weight: 20; notices: high_load"},
		{"one that cannot gets the most that it can, and the hold has not begun",
			"green: ok*2", "weight: 16; release: shifting 1; level capacity: stalled; says: can carry 16% and not 20%"},
		{"targets on their way are waited for",
			"green: ok*2 starting", "weight: 16; level capacity: waiting"},
		{"the hold begins when they are healthy",
			"green: ok*2 starting; pass; wait 10m; healthy", "weight: 20; release: holding 1"},
		{"if none come, the deadline ends it",
			"green: ok*2; pass; wait 1h", "release: rolled_back; says: raise safety.max_load"},
		{"the weight falls again with the targets, and the hold starts over",
			"green: ok*3; pass; green: ok*2 sick", "weight: 16; release: shifting 1"},
		{"unless the old side cannot carry the rest",
			"green: ok*3; pass; green: ok*2 sick; blue: ok*10 sick*40", "weight: 20"},
		{"no weight rises until half of the instances are healthy targets",
			"green: ok*5 sick*3 critical/out*3", "weight: 0; says: only 5 of the 11 instances"},
		{"those in maintenance do not count",
			"green: ok*5 sick*5 maint/out*9", "weight: 20"},
		{"the baseline is from before the release",
			"green: ok*2; pass; blue: ok*20", "weight: 16"},
		{"but it rises until the first traffic",
			"green: starting*2; pass; blue: ok*100; pass; green: ok*2", "weight: 8"},
		{"max_load sets the limit",
			"route max_load=5; green: ok*2", "weight: 20"},
		{"0 turns it off",
			"route max_load=0; green: ok", "weight: 20; notices: none"},
		{"promote keeps to the rule",
			"green: ok*2; $ promote", "weight: 16"},
		{"a stray instance of a retired version gets no further",
			"route auto; green: ok; pass; after 30m", "weight: 8; release: shifting 1"},
		{"promote --force does not",
			"green: ok*2; $ promote --force", "weight: 100; notices: degraded draining"},
		{"the weakest load balancer sets the weight for all",
			"route two_balancers; blue: ok*50; green: ok*3; second green: ok*2 sick", "weight: 16"},
	})
}

func TestOtherWeightsGoAheadWithAWarning(t *testing.T) {
	sketch.Pass(t, "blue: ok*50; green: ok; pass", []sketch.Row{
		{"a person's", "$ weight 50", "weight: 50; level degraded: warning"},
		{"the file's", "route green_weight=6", "weight: 6; notices: high_load"},
		{"an abort's", "green: ok*50; $ weight 100; pass; blue: ok sick*49; $ abort", "weight: 0; notified: rolled_back degraded"},
	})
}

func TestTheBaselineFollowsTheServingSide(t *testing.T) {
	sketch.Pass(t, "route steps=100; blue: ok*10; pass; wait 1m", []sketch.Row{
		{"up", "blue: ok*20; pass; green: ok; $ start", "weight: 20"},
		{"down, as instances leave Consul", "blue: ok*5; pass; green: ok; $ start", "weight: 80"},
		{"not as they turn critical", "blue: ok*5 dead*5; pass; green: ok; $ start", "weight: 40"},
		{"nor as a new version takes their place", "blue: ok*8; green: ok ok; pass; $ start", "weight: 80"},
		{"nor while Consul is down", "consul is down; blue: ok*5; pass; consul is up; blue: ok*5 sick*5; green: ok; $ start", "weight: 40"},
	})
}

func TestWithoutWeightsAReleaseNeedsRoomForAllTheTraffic(t *testing.T) {
	sketch.Pass(t, "route no_weights steps=100; blue: ok*8; pass; wait 1m; $ start", []sketch.Row{
		{"too few instances are not added", "green: new", "writes: none; level capacity: stalled"},
		{"enough are", "green: new new", "writes: register pool g1 g2"},
		{"and take over once they are healthy", "green: new new; pass; healthy", "weight: 100; release: holding 1"},
	})
}

func TestACutOverThatHasBegunIsNotTurnedBackForCapacity(t *testing.T) {
	sketch.Round(t, "route no_weights steps=100; blue: ok*8; pass; wait 1m; $ start; green: new*4; pass; wait 1m", []sketch.Row{
		{"the new side's targets stay, and so do the old side's", "green: sick sick sick starting", "writes: none"},
	})
}
