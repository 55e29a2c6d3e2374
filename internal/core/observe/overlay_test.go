package observe_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

// Rule 9. In these tables "live" and the targets are what the read shows, "wrote" is a write of ours that
// was accepted, and "sent" is one that got no answer.

func TestARecentShiftIsLaidOverTheRead(t *testing.T) {
	sketch.Round(t, "blue: ok ok; green: ok ok; live 0", []sketch.Row{
		{"with no recent write, the read is believed",
			"live 30", "weight: 30; confirmed: yes"},
		{"a read that shows the shift confirms it",
			"wrote shift blue=70 green=30; live 30", "weight: 30; confirmed: yes"},
		{"the same split in other numbers confirms it",
			"wrote shift blue=50 green=50; forward blue=1 green=1", "weight: 50; confirmed: yes"},
		{"an accepted shift outranks a read that lags",
			"wrote shift blue=70 green=30", "weight: 30; confirmed: no; green: sent, reachable"},
		{"it does so until the last second of the lag",
			"wrote shift blue=70 green=30; wait 14s", "weight: 30; confirmed: no"},
		{"once the lag is over, the read is believed",
			"wrote shift blue=70 green=30; wait 15s", "weight: 0; confirmed: yes; green: not reachable"},
		{"a read can go back in time after it has shown the shift",
			"wrote shift blue=70 green=30; live 30; look; wait 5s; live 0", "weight: 30; confirmed: no"},
		{"a shift with no answer may have given green traffic",
			"sent shift blue=70 green=30", "weight: 0; confirmed: no; green: not sent, reachable"},
		{"a read that shows it settles that",
			"sent shift blue=70 green=30; live 30", "weight: 30; confirmed: yes"},
		{"but a later read that lacks it may be the right one",
			"sent shift blue=70 green=30; live 30; look; live 0", "weight: 0; confirmed: no; green: reachable"},
		{"a side may have traffic until the shift that takes it away is read back",
			"live 30; wrote shift blue=100 green=0", "weight: 0; confirmed: no; green: not sent, reachable"},
		{"of two accepted shifts the later one counts",
			"wrote shift blue=90 green=10; wrote shift blue=50 green=50; live 10", "weight: 50; confirmed: no"},
		{"an accepted shift overrides an earlier one with no answer",
			"sent shift blue=90 green=10; wrote shift blue=50 green=50; live 50", "weight: 50; confirmed: yes"},
		{"a read from before a raise does not confirm its undoing, which had no answer",
			"wrote shift blue=70 green=30; sent shift blue=100 green=0", "weight: 30; confirmed: no; green: reachable"},
		{"a hand edit within the lag is taken for a lagging read, yet may be sending traffic",
			"live 30; wrote shift blue=100 green=0; live 100", "weight: 0; confirmed: no; blue: reachable; green: reachable"},
		{"a rule that was just created is there, though the read lacks it",
			"rule is missing; wrote shift blue=100 green=0", "weight: 0; confirmed: no"},
		{"a shift that the cloud is still carrying out may land however long that takes",
			"sent shift blue=70 green=30; lb is busy; wait 5m", "confirmed: no; green: reachable"},
		{"a shift that no read ever showed still restarts the wait for quiet",
			"look; wait 10m; sent shift blue=70 green=30; wait 1m", "green: not reachable; green quiet in: 2m0s"},
	})
}

func TestRecentChangesToMembersAreLaidOverTheRead(t *testing.T) {
	sketch.Round(t, "blue: ok ok; live 30", []sketch.Row{
		{"an accepted target is a member with no verdict yet",
			"green: ok new; wrote register green g2", "green members: g1=healthy g2=initial; green: not confirmed"},
		{"a target sent with no answer may be one",
			"green: ok new; sent register green g2", "green members: g1=healthy g2=initial?; green: not confirmed"},
		{"a read that shows it confirms it",
			"green: ok ok; sent register green g2", "green members: g1=healthy g2=healthy; green: confirmed"},
		{"once the lag is over, one that never showed is not a member",
			"green: ok new; wrote register green g2; wait 15s", "green members: g1=healthy; green: confirmed"},
		{"a removed target is no member, though the read shows it",
			"green: ok gone; wrote deregister green g2", "green members: g1=healthy; green: not confirmed; green capacity: 1"},
		{"a target that may have been removed does not count as healthy",
			"green: ok gone; sent deregister green g2", "green members: g1=healthy g2=initial?; green capacity: 1"},
		{"draining confirms a removal",
			"green: ok gone/draining; wrote deregister green g2", "green members: g1=healthy; green: confirmed"},
		{"a target removed and added again has to pass its health check again",
			"green: ok ok; wrote deregister green g2; wrote register green g2", "green members: g1=healthy g2=initial"},
		{"also where the read still shows it draining",
			"green: ok ok/draining; wrote deregister green g2; wrote register green g2", "green members: g1=healthy g2=initial; green: not confirmed"},
		{"a target added and removed again is no member",
			"green: ok gone/initial; wrote register green g2; wrote deregister green g2", "green members: g1=healthy"},
		{"unless its removal got no answer",
			"green: ok new; wrote register green g2; sent deregister green g2", "green members: g1=healthy g2=initial?"},
		{"a write to one group says nothing of the other",
			"green: ok new; wrote register green g2", "blue members: b1=healthy b2=healthy; blue: confirmed; confirmed: yes"},
	})
}

func TestHealthFromBeforeARecentWriteProvesNothing(t *testing.T) {
	sketch.Round(t, "blue: ok ok; live 0", []sketch.Row{
		{"a side just given traffic is not down for a read from before its health checks",
			"green: starting; wrote shift blue=90 green=10", "green: not down, not fit"},
		{"it is down if the load balancer calls its targets unhealthy",
			"green: sick; wrote shift blue=90 green=10", "green: down"},
		{"also beside a target that may never have been added",
			"green: sick new; sent register green g2; wrote shift blue=90 green=10", "green: down"},
		{"it is down if they still have no verdict after the lag",
			"green: starting; wrote shift blue=90 green=10; live 10; wait 15s", "green: down"},
		{"a group just taken out of the action is no longer known to be healthy",
			"green: ok; wrote shift blue=100", "green members: g1=initial; green: not fit, not down"},
		{"nor is it once it is put back",
			"green: ok; wrote shift blue=100; wrote shift blue=100 green=0", "green: not fit"},
	})
}
