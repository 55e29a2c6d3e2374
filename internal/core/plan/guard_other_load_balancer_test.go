package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestARaiseWaitsForEveryLoadBalancer(t *testing.T) {
	sketch.Round(t, "route two_balancers; blue: ok ok; green: ok ok; $ weight 10; pass; wait 1m", []sketch.Row{
		{"both rise together",
			"$ weight 50", "writes: first shift blue=50 green=50, second shift blue=50 green=50"},
		{"one that cannot be read holds the other",
			"second lb is unreadable; $ weight 50", "writes: none; notices: other_load_balancer; says: second cannot follow yet"},
		{"so does one that may not be written to",
			"second rule is another route's; $ weight 50", "writes: none; notices: not_ours other_load_balancer"},
		{"so does one on which the side is not fit",
			"route min_healthy=2; second green: ok starting; $ weight 50", "writes: none"},
		{"so does one whose last shift is not read back",
			"second sent shift blue=70 green=30; $ weight 50", "writes: none"},
		{"so does one on which no release can move",
			"$ weight 0; pass; route steps=10,100; second rule is shadowed; $ start", "writes: none"},
		{"so does one whose rule is parked until the other side is fit",
			"second forward parked blue=100 green=0; second blue: starting starting; $ weight 50", "writes: none"},
		{"one that is already there holds nothing",
			"$ weight 50; second wrote shift blue=50 green=50; second live 50", "writes: first shift blue=50 green=50"},
		{"unless it is there by a hand edit, on a side that is not fit",
			"route min_healthy=2; second green: ok starting; second live 100; $ weight 50", "writes: second shift blue=90 green=10"},
		{"targets do not wait",
			"second lb is unreadable; blue: ok ok new", "writes: first register blue b3"},
		{"an abort acts on each alone",
			"second lb is unreadable; $ abort", "writes: first urgent shift blue=100 green=0"},
		{"so does a failover",
			"second green: sick sick", "writes: second urgent shift blue=100 green=0"},
		{"so does the repair of a hand edit",
			"second lb is unreadable; first live 80", "writes: first shift blue=90 green=10"},
	})
}
