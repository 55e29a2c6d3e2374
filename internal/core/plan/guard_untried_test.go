package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestUntriedInstancesWaitForAGroupsEarlierTrafficToLeave(t *testing.T) {
	sketch.Round(t, "route by_version; blue v1: ok ok; green v2: ok; look; $ weight 30; pass; $ abort; pass", []sketch.Row{
		{"the next version waits for settle",
			"wait 30s; next v3: new", "writes: none; level untried: waiting; timer untried: 1m30s"},
		{"then it joins",
			"wait 2m; next v3: new", "writes: register green n1"},
		{"it also waits while a hand edit gives the group traffic",
			"wait 2m; next v3: new; look; live 30", "writes: urgent shift blue=100 green=0; level untried: waiting"},
		{"also after a registration that got no answer",
			"wait 2m; next v3: new; look; sent register green n1; live 30", "writes: urgent shift blue=100 green=0"},
		{"and the group keeps the targets that answer it",
			"after 1m; green: gone*5; next v3: new; look; live 100", "writes: urgent shift blue=100 green=0; says: they alone answer"},
		{"unless they are being released, and the old side cannot take that traffic back",
			"route steps=10,100; after 3m; next v3: new; look; $ start; look; look; live 65; blue: gone gone", "writes: register green n1"},
		{"a weight that a person asks for ends the wait",
			"next v3: new; look; $ weight 10", "writes: register green n1"},
		{"the serving side's instances never wait",
			"blue v1: ok ok new", "writes: register blue b3"},
	})
	sketch.Round(t, "blue: ok ok", []sketch.Row{
		{"a group that never had traffic has none to wait for",
			"green: ok new", "writes: register green g2"},
		{"under stickiness, the group first leaves the forward action",
			"route sticky; green: ok; live 30; look; live 0; look; wait 1h; green: gone new", "writes: shift blue=100"},
	})
}
