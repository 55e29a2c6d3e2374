package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

// Rule 12.
func TestARetagIsAPromotion(t *testing.T) {
	const retagged = "retag g1 g2; pass; "
	sketch.Pass(t, "route steps=10!,100; blue: ok ok; green: ok ok; pass", []sketch.Row{
		{"the instances serve from green until they are healthy in blue",
			"$ start; pass; retag g1 g2", "writes: register blue g1 g2; weight: 10; release: holding 1; level retagging: stalled"},
		{"then the weight becomes 0, which ends the release",
			"$ start; pass; " + retagged + "healthy", "weight: 0; release: promoted; notified: promoted; roles: serving empty"},
		{"not before that is read back",
			"$ start; pass; " + retagged + "healthy; lb is busy", "release: draining; notified: none"},
		{"it needs no release",
			"$ weight 30; pass; " + retagged + "healthy", "weight: 0; notified: promoted"},
		{"nor any traffic",
			retagged + "healthy", "weight: 0; notified: promoted"},
		{"it holds when the old instances are stopped at once",
			"$ start; pass; blue: gone gone; " + retagged + "healthy", "weight: 0; release: promoted"},
		{"and when the instances are retagged one by one",
			"$ start; pass; retag g1; pass; healthy; pass; retag g2; pass; healthy", "weight: 0; release: promoted"},
		{"a stopped canary is not promoted, whatever comes to blue",
			"$ start; pass; green: gone gone; blue: ok*4", "release: rolled_back"},
		{"the next canary starts from 0%",
			"$ weight 30; pass; next: new; retag g1 g2", "writes: register blue g1 g2"},
		{"blue's earlier instances are named for as long as they get requests",
			"retag g1 g2; pass; healthy", "notified: promoted; level older_version_serves: warning; says: do not stop them"},
		{"an abort cannot undo it",
			"$ start; pass; " + retagged + "healthy; pass; $ abort", "abort: stranded; notified: stuck"},
		{"nor one that is under way",
			"$ start; pass; " + retagged + "$ abort", "abort: stranded; notified: stuck"},
		{"and that abort is not lost when the instances turn healthy",
			"$ start; pass; " + retagged + "$ abort; pass; healthy", "abort: stranded; notified: none"},
		{"nor is one that had no way back already",
			"$ start; $ promote; pass; after 5m; blue: - - ok ok; pass; $ abort; pass; " + retagged + "healthy; pass", "weight: 0; abort: stranded"},
		{"until the aborted instances have left blue",
			"$ start; pass; " + retagged + "$ abort; pass; healthy; pass; green: gone gone", "release: superseded; notified: recovered"},
	})
	sketch.Pass(t, "route no_weights; blue: ok ok; green: new new; pass", []sketch.Row{
		{"without weights, no target moves", "$ weight 100; pass; healthy; pass; wait 1m; blue:; retag g1 g2", "writes: none; notified: promoted"},
		{"and a canary that had no traffic is added first", "blue: gone gone; " + retagged + "healthy", "writes: deregister pool b1 b2; notified: promoted"},
	})
	sketch.Pass(t, "route version_meta steps=10,100 auto; blue v1: ok ok; green v2: ok ok; look; pass; "+retagged+"healthy", []sketch.Row{
		{"the version moves to blue", "blue:", "versions: v2 -; release: promoted"},
		{"and the next canary is a new release", "blue:; pass; wait 2m; next v3: new", "versions: v2 v3; release: shifting 1"},
	})
}

// Rule 12.
func TestAReleaseJudgesRetaggedInstancesThatGotItsFirstTraffic(t *testing.T) {
	sketch.Pass(t, "route steps=20!,60; blue: ok ok; green: ok ok; pass; wait 1m; consul is down; $ start; pass; consul is up; retag g1 g2; pass; $ approve; pass", []sketch.Row{
		{"so those that come after them inherit no approval", "green: gone gone; next: new new; pass; healthy; after 10m; after 10m", "weight: 20"},
	})
}
