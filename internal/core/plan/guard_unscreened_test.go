package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestAReleasesFirstTrafficWaitsForItsChecks(t *testing.T) {
	const barring = "checks no_evidence barring; "
	sketch.Round(t, "route steps=25,100 http; blue: ok ok; green: ok ok; pass", []sketch.Row{
		{"no weight is written before they have been read", "$ start", "writes: none; level unscreened: waiting"},
	})
	sketch.Pass(t, "route steps=25,100 http; blue: ok ok; green: ok ok; pass", []sketch.Row{
		{"they let it in within the same pass", "$ start", "weight: 25; release: holding 1"},
		{"one that bars keeps it out", barring + "$ start", "weight: 0; release: shifting 1; says: check error_rate"},
		{"until the deadline", barring + "$ start; pass; wait 1h", "weight: 0; release: rolled_back; says: did not get 25%"},
		{"one that only lacks traffic does not", "checks no_evidence; $ start", "weight: 25"},
		{"one that fails ends the release with no write", "checks fail; $ start", "writes: none; release: rolled_back"},
		{"a pass of an earlier turn is not enough", "green: starting starting; $ start; pass; healthy; " + barring, "weight: 0; notices: unscreened"},
		{"targets are registered meanwhile", barring + "$ start; pass; green: ok ok new", "writes: register green g3"},
		{"promote goes past them", barring + "$ start; pass; $ promote", "weight: 100"},
		{"they bar nothing once there is traffic", "$ start; pass; " + barring + "wait 1m; live 60", "weight: 25"},
	})
	sketch.Pass(t, "route no_weights steps=100 http; blue: ok ok; green: new new; pass", []sketch.Row{
		{"without weights, its targets are not registered", barring + "$ start", "writes: none; level unscreened: waiting"},
		{"until they let it in", "$ start", "writes: register pool g1 g2"},
	})
}
