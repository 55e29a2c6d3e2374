package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestOnlyGoingBackRestsOnAnUnconfirmedFact(t *testing.T) {
	sketch.Round(t, "blue: ok ok; green: ok ok; $ weight 10; pass; wait 1m", []sketch.Row{
		{"a raise waits until the shift before it is read back",
			"wrote shift blue=70 green=30; $ weight 50", "writes: none; notices: stale_read"},
		{"then it goes ahead",
			"wrote shift blue=70 green=30; live 30; $ weight 50", "writes: shift blue=50 green=50; notices: none"},
		{"an accepted shift is not written twice",
			"$ weight 30; wrote shift blue=70 green=30", "writes: none; notices: stale_read"},
		{"one that got no answer is written again once the lag is over",
			"$ weight 30; sent shift blue=70 green=30; wait 15s", "writes: shift blue=70 green=30"},
		{"an abort does not wait",
			"wrote shift blue=70 green=30; $ abort", "writes: urgent shift blue=100 green=0"},
		{"an abort is written though the read shows nothing to undo",
			"$ weight 0; pass; wait 1m; sent shift blue=70 green=30; $ abort", "writes: urgent shift blue=100 green=0"},
		{"and again, if it got no answer",
			"$ abort; sent shift blue=100 green=0", "writes: urgent shift blue=100 green=0"},
		{"or if the read shows what no write of ours explains",
			"$ abort; wrote shift blue=100 green=0; live 50", "writes: urgent shift blue=100 green=0"},
		{"or if the read that showed it was from before the hand edit that it was to undo",
			"$ abort; pass; wait 1m; live 65; look; sent shift blue=100 green=0; live 0; look; live 65", "writes: urgent shift blue=100 green=0"},
		{"but not for a read that is only behind",
			"$ abort; wrote shift blue=100 green=0", "writes: none; abort: returning"},
		{"a failover does not wait",
			"wrote shift blue=70 green=30; green: sick sick", "writes: urgent shift blue=100 green=0"},
		{"nor for a side that a failed write may have taken out of the action",
			"sent shift green=100; green: sick sick", "writes: urgent shift blue=100 green=0"},
		{"unless the side that it leaves still has healthy targets",
			"sent shift green=100; green: critical critical", "writes: none"},
		{"targets still come and go",
			"wrote shift blue=70 green=30; $ weight 30; blue: ok new dead", "writes: register blue b2, deregister blue b3"},
		{"a removal that got no answer waits for a read",
			"blue: ok ok gone; sent deregister blue b3", "writes: none; notices: stale_read"},
		{"a target that reads as unchecked only because its group may have left the action stays",
			"green: ok maint; sent shift blue=100", "writes: none"},
		{"a group that may just have been given traffic is not deleted",
			"old-green:; sent shift blue=90 old-green=10", "writes: none"},
	})
}
