package observe_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestWithoutWeightsASideIsItsPartOfTheOneGroup(t *testing.T) {
	sketch.Round(t, "route no_weights", []sketch.Row{
		{"blue alone is 0",
			"blue: ok ok; green: new", "weight: 0; blue: sent; green: not reachable"},
		{"in between, the weight is green's part of the healthy targets",
			"blue: ok ok ok; green: ok starting", "weight: 25; blue: sent; green: sent"},
		{"a target with no verdict can be reached, and is sent nothing yet",
			"blue: ok; green: starting", "weight: 0; green: reachable, not sent, not down"},
		{"with no healthy target, the load balancer tries them all",
			"blue: sick sick; green: new", "weight: none; blue: sent, down"},
		{"but a registration that may have failed has given its side nothing",
			"blue: sick sick; green: new; sent register pool g1", "green: reachable, not sent"},
		{"an idle side is fit on its eligible instances, since nothing checks them yet",
			"blue: ok; green: new new", "green: fit, not dead; green capacity: 2"},
		{"it is not fit without any",
			"blue: ok; green: critical/out", "green: not fit, dead"},
		{"a target that left Consul is still its side's",
			"blue: ok ok; green: new; look; blue: gone gone", "weight: 0; blue: sent, dead, not down"},
		{"with Consul down, both sides are remembered",
			"blue: new new; green: ok; look; consul is down", "weight: 100; blue: fit; blue capacity: 2"},
		{"so is what one datacenter showed while another was down",
			"route two_datacenters; green: ok; look; dc2 is down; green: sick ok; look; consul is down", "green: not down"},
		{"an instance that was critical is not remembered as a way back",
			"blue: critical/out; green: ok; look; consul is down", "blue: not fit"},
		{"with Consul down and no record, no side can take over",
			"blue: ok; green: new; consul is down", "green: not fit; green obstacle: stalled"},
		{"a change to the members leaves the weight unconfirmed",
			"blue: ok; green: new; wrote register pool g1", "confirmed: no; green: reachable"},
		{"a route without blue is all green",
			"route no_blue; green: ok gone", "weight: 100; green: sent, fit; green capacity: 2"},
	})
}
