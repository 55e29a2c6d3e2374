package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestADeletedRouteTakesAwayOnlyWhatItCreated(t *testing.T) {
	sketch.Pass(t, "blue: ok; green: ok; live 30; delete", []sketch.Row{
		{"the rules go first",
			"route preview", "writes: delete preview, delete rule; gone: no; notices: recently_in_use"},
		{"the groups follow after settle",
			"pass; wait 2m", "writes: delete blue, delete green; gone: yes"},
		{"also where the rule was deleted just after a shift",
			"wrote shift blue=70 green=30; pass; after 15s; wait 2m", "writes: delete blue, delete green; gone: yes"},
		{"a group that it did not create is only untagged",
			"blue is existing; pass; wait 2m", "writes: delete green, disown blue; gone: yes"},
		{"another route's group is passed over",
			"green is another route's; pass; wait 2m", "writes: delete blue; gone: yes"},
		{"nothing is deleted while the route is suspended",
			"$ suspend", "writes: none; gone: no"},
		{"it is not gone from a load balancer that cannot be read",
			"lb is unreadable", "gone: no"},
	})
}

func TestAnExistingRuleGoesBackToBlue(t *testing.T) {
	sketch.Pass(t, "rule is existing; blue is existing; blue: ok; green: ok; live 30; delete", []sketch.Row{
		{"blue gets all the traffic",
			"", "writes: shift blue=100; gone: no"},
		{"the rule's tags go last",
			"pass; wait 2m", "writes: delete green, disown blue, disown rule; gone: yes"},
		{"not while blue is unfit",
			"blue: sick", "writes: none; level not_fit: stalled; says: delete --keep"},
		{"blue is fed and health-checked to that end",
			"blue: new; forward green=100", "writes: register blue b1, shift blue=0 green=100"},
		{"a stranger's share of the rule is not taken away",
			"rule is forwarding elsewhere", "writes: none; level not_ours: refused"},
		{"without blue, the rule and its group go on serving",
			"route no_blue", "writes: disown green, disown rule; gone: yes"},
	})
}

func TestWhatIsKeptOnlyLosesTheStacksTag(t *testing.T) {
	sketch.Pass(t, "blue: ok new; green: ok; live 30", []sketch.Row{
		{"delete --keep",
			"delete --keep", "writes: unstack blue, unstack green, unstack rule; gone: yes; forward: blue=70 green=30"},
		{"also on a suspended route",
			"$ suspend; delete --keep", "gone: yes"},
		{"a load balancer that has left the routes file",
			"route two_balancers; second lb is dropped; blue: ok; green: ok; live 0", "writes: second unstack blue, second unstack green, second unstack rule"},
	})
}
