package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestAGroupWithTargetsIsDeletedOnlyAfterSettle(t *testing.T) {
	sketch.Round(t, "blue: ok; green: ok; old-green: ok", []sketch.Row{
		{"with no record, the wait starts now",
			"", "writes: none; level recently_in_use: waiting; timer recently_in_use: 2m0s"},
		{"it counts from when the group left the forward action",
			"forward blue=100 green=0 old-green=0; look; wait 1h; live 0; look; wait 1m", "writes: none; timer recently_in_use: 1m0s"},
		{"then the group is deleted",
			"look; wait 2m", "writes: delete old-green"},
		{"an empty group does not wait",
			"old-green:", "writes: delete old-green"},
	})
}
