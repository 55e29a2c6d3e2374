package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestARouteLeavesOnlyOnceReadsShowAllThatItMade(t *testing.T) {
	sketch.Round(t, "blue: ok; green: ok", []sketch.Row{
		{"a group that was just created holds it",
			"wrote create green; wait 5s; delete", "writes: none; gone: no; notices: recently_changed; timer recently_changed: 10s"},
		{"so does one whose creation got no answer, where the read shows nothing of ours",
			"blue is missing; green is missing; rule is missing; sent create green; delete", "gone: no"},
		{"so does a tag, also under --keep",
			"wrote tag rule; delete --keep", "writes: none; notices: recently_changed"},
		{"so does a group that has just joined the rule",
			"forward blue=100; wrote shift blue=100 green=0; live 0; delete", "writes: none; notices: recently_changed"},
		{"a target does not",
			"wrote register green g1; delete", "writes: delete rule"},
		{"the wait ends with the lag",
			"wrote create green; wait 15s; delete", "writes: delete rule"},
		{"a route that stays does not wait",
			"wrote create green; green: ok new", "writes: register green g2"},
	})
}
