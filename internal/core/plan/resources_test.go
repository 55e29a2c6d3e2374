package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestResourcesAreBroughtToTheRoutesFile(t *testing.T) {
	sketch.Round(t, "blue: ok; green: ok", []sketch.Row{
		{"a named group is tagged before anything else touches it",
			"green is existing; green is untagged; green is misconfigured; green: ok new", "writes: tag green, configure green, register green g2"},
		{"a target's stickiness comes after the rule's",
			"route wants_sticky; green is misconfigured", "writes: shift blue=100 green=0, configure green"},
		{"a preview comes after the shift",
			"route preview green_weight=30; preview is missing", "writes: shift blue=70 green=30, create preview"},
		{"a preview that is no longer asked for is deleted",
			"route preview; preview is retired", "writes: delete preview"},
		{"an earlier group that the route did not create is only untagged",
			"old-green: ok; old-green is existing", "writes: disown old-green"},
	})
}
