package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

// At max_load 4, the traffic of 12 targets needs 3.
func TestACutOverLeavesEnoughTargetsToCarryTheTraffic(t *testing.T) {
	sketch.Round(t, "route no_weights steps=100; blue: ok*12; green: new*3; pass; $ start; pass; wait 1m", []sketch.Row{
		{"one old target stays beside two new ones",
			"green: ok ok sick", "writes: deregister pool b1 b2 b3 b4 b5 b6 b7 b8 b9 b10 b11; says: pool keeps 10.0.0.112:80"},
		{"for as long as the third is sick",
			"green: ok ok sick; pass; wait 30m", "writes: none; release: shifting 1; level capacity: stalled"},
		{"it goes once that is healthy",
			"green: ok ok sick; pass; green: ok ok ok", "writes: deregister pool b12"},
		{"or by promote --force",
			"green: ok ok sick; pass; $ promote --force", "writes: deregister pool b12"},
		{"an abort is not held",
			"green: ok ok sick; pass; wait 1m; blue: -*11 ok; $ abort", "writes: urgent deregister pool g1 g2 g3"},
	})
}
