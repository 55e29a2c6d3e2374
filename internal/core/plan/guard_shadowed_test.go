package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestNoReleaseMovesOnARuleThatNoRequestReaches(t *testing.T) {
	sketch.Round(t, "route steps=10,100; blue: ok ok; green: ok ok; pass; rule is shadowed", []sketch.Row{
		{"the route is blocked, and names the earlier rule",
			"", "notices: shadowed; level shadowed: blocked; says: rule 1 comes first"},
		{"a release takes no step",
			"$ start", "writes: none; release: shifting 1"},
		{"a person's weight is set",
			"$ weight 30", "writes: shift blue=70 green=30"},
		{"so is an abort's",
			"$ weight 30; pass; $ abort", "writes: urgent shift blue=100 green=0"},
		{"targets are kept in step",
			"$ start; blue: ok ok new", "writes: register blue b3"},
	})
}
