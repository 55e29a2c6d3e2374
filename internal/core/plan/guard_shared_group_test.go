package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestAnUntriedVersionNeverJoinsAGroupThatAnotherRuleUses(t *testing.T) {
	sketch.Round(t, "route steps=10,100; blue: ok ok; green: new; green is shared", []sketch.Row{
		{"its instances stay out, and the other rule is named",
			"", "writes: none; level shared_group: blocked; says: rule 7 also forwards"},
		{"a release does not let them in",
			"$ start", "writes: none; notices: not_fit shared_group"},
		{"a person's weight does",
			"$ weight 30", "writes: register green g1"},
		{"the serving side's instances join its shared group",
			"blue is shared; blue: ok ok new", "writes: register blue b3"},
	})
}

func TestAGroupThatAnotherRuleUsesIsNotDeleted(t *testing.T) {
	sketch.Round(t, "blue: ok; green: ok", []sketch.Row{
		{"when it has been replaced",
			"old-green: ok; old-green is shared; look; wait 1h", "writes: none; level shared_group: stalled"},
		{"nor with its route",
			"green is shared; delete; pass; wait 1h", "writes: delete blue; gone: no; says: rule 7 also forwards"},
	})
}
