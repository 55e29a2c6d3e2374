package observe_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestDriftIsWhatSomeoneElseChanged(t *testing.T) {
	sketch.Round(t, "blue: ok ok; green: ok; look", []sketch.Row{
		{"a setting",
			"green is misconfigured", "drift: 1; says: green had been changed outside canarysync: health_check_path"},
		{"a deleted group",
			"green is missing", "drift: 1; says: green had been deleted"},
		{"a removed target",
			"blue: ok new", "drift: 1; says: the targets of blue had been changed"},
		{"an added target",
			"blue: ok ok gone", "drift: 1"},
		{"it is reported once",
			"green is misconfigured; blue: ok new; look", "drift: 0"},
		{"an edit to the routes file is not drift",
			"route min_healthy=1; green is misconfigured", "drift: 0"},
		{"nor is a change of health, or one in Consul",
			"blue: sick gone new", "drift: 0"},
		{"nor our own write, however long ago",
			"wrote register blue b3; blue: ok ok ok; wait 1h", "drift: 0"},
		{"nor a read that lags our write to the members",
			"blue: ok ok new; wrote register blue b3", "drift: 0"},
		{"nor the read that catches up with it",
			"blue: ok ok new; wrote register blue b3; look; wait 20s; blue: ok ok ok", "drift: 0"},
		{"nor a read that lags our write to a setting",
			"wrote configure green; green is misconfigured", "drift: 0"},
		{"nor the targets of a group that someone else fills",
			"route unfed_blue; look; blue: gone", "drift: 0"},
		{"a suspended route is the operator's to edit",
			"$ suspend; green is misconfigured; blue: ok new", "drift: 0"},
	})
}
