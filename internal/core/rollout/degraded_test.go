package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

// Rule 13.
func TestASideWithTrafficThatCannotServeItIsDegraded(t *testing.T) {
	const down = "blue: sick*5; pass; "
	sketch.Pass(t, "blue: ok*5; pass; wait 1m", []sketch.Row{
		{"with no healthy target", "blue: sick*5", "notified: degraded; level degraded: stalled"},
		{"over max_load", "blue: ok sick*4", "notified: degraded; says: 5.0 times the load"},
		{"not under it", "blue: ok ok sick*3", "notified: none"},
		{"with its rule deleted", "$ suspend; rule is missing", "notified: degraded"},
		{"even when suspended", "$ suspend; blue: sick*5", "notified: degraded"},
		{"even with Consul down", "consul is down; blue: sick*5", "notified: degraded"},
		{"it is not told on every pass", down + "wait 59m", "notified: none"},
		{"but again after an hour", down + "wait 1h", "notified: degraded"},
		{"recovered ends it", down + "blue: ok*5", "notified: recovered"},
		{"a load balancer that cannot be read does not", down + "lb is unreadable", "notified: none"},
		{"an idle side is not", "green: sick", "notified: none"},
		{"nor one that is only critical in Consul", "blue: critical*5", "notified: none"},
		{"nor one that the same pass fails over from", "green: ok ok; $ weight 30; pass; green: sick sick", "notified: failover"},
	})
	sketch.Pass(t, "", []sketch.Row{
		{"a hand edit away from the only side that has ever worked is",
			"route green_weight=100; green: ok ok; pass; blue: new; $ suspend; after 1m; forward blue=100 green=0", "notified: degraded"},
		{"nor a route that has never been live", "blue: new; rule is missing", "notified: none"},
		{"without weights, an empty group is", "route no_weights; blue: ok; pass; blue:", "notified: degraded"},
		{"and so is one that fails before Consul has ever been read",
			"route no_weights; consul is down; blue: sick sick", "notified: degraded"},
	})
}

func TestWithoutWeightsNoRequestFailsWhileATargetOfNeitherSideIsHealthy(t *testing.T) {
	sketch.Pass(t, "route no_weights; blue: ok; green: gone; pass; wait 1m", []sketch.Row{
		{"so the route is not called down", "blue: sick; green: gone", "notified: none"},
		{"as it is once that fails too", "blue: sick; green: gone/unhealthy", "notified: degraded"},
	})
}
