package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestASideWithTrafficKeepsMinHealthyTargets(t *testing.T) {
	sketch.Round(t, "forward blue=100", []sketch.Row{
		{"whatever Consul says",
			"route min_healthy=2; blue: ok gone gone", "writes: deregister blue b2; level min_healthy: blocked"},
		{"maintenance is no exception",
			"blue: maint starting", "writes: none; level min_healthy: waiting"},
		{"with no eligible instance it keeps every healthy target",
			"blue: gone gone gone", "writes: none"},
		{"except those in maintenance",
			"blue: gone gone maint", "writes: deregister blue b3"},
		{"with no healthy target, the unhealthy ones are better than none",
			"blue: dead dead", "writes: none; says: an empty group would fail every request"},
		{"one that is gone and unhealthy always goes, since addresses get reused",
			"blue: gone/unhealthy", "writes: deregister blue b1"},
	})
	sketch.Round(t, "route by_version; blue v1: ok; green v2: ok ok; $ weight 30; pass; $ abort; pass; next v3: new; pass; after 20s", []sketch.Row{
		{"one that Consul lists as another version is not gone",
			"member green g1 unhealthy; member green g2 unhealthy; live 100", "writes: urgent shift blue=100 green=0"},
	})
}

func TestASideKeepsThemWhileRequestsMayStillReachIt(t *testing.T) {
	sketch.Round(t, "blue: ok ok; green: ok; $ weight 30; pass; $ weight 0; pass; green: gone", []sketch.Row{
		{"for settle after losing its traffic",
			"wait 119s", "writes: none; level min_healthy: waiting; timer min_healthy: 1s"},
		{"and no longer",
			"wait 2m", "writes: deregister green g1"},
		{"for as long as another rule forwards to it",
			"green is shared; wait 1h", "writes: none; level min_healthy: blocked; says: rule 7 also forwards"},
		{"after a hand edit has given it traffic",
			"wait 1h; live 30", "writes: urgent shift blue=100 green=0"},
		{"after a shift with no answer may have",
			"wait 1h; sent shift blue=70 green=30", "writes: urgent shift blue=100 green=0"},
	})
	sketch.Round(t, "route sticky; blue: ok ok; green: ok; $ weight 100; pass; wait 1h; blue: gone gone", []sketch.Row{
		{"under stickiness the group leaves the forward action first",
			"", "writes: urgent shift green=100"},
		{"and settle counts from then",
			"pass; wait 1m", "writes: none; timer min_healthy: 1m0s"},
		{"after which they go",
			"pass; wait 2m", "writes: deregister blue b1 b2"},
	})
}
