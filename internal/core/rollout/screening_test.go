package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestSwappedInstancesAreScreenedAtZero(t *testing.T) {
	const swapped = "; blue: ok ok; green: ok ok; pass; $ start; pass; wait 1m; green: gone gone; next: new new"
	sketch.Pass(t, "route steps=25,100", []sketch.Row{
		{"with an http check", "route http" + swapped, "writes: shift blue=100 green=0; release: shifting 1"},
		{"they join at once where the old side cannot take the traffic back", "route http min_healthy=2" + swapped + "; blue: ok sick", "writes: register green n1 n2"},
		{"the traffic goes back though another load balancer cannot be read", "route http two_balancers" + swapped + "; second lb is unreadable", "first weight: 0"},
		{"a hand that ends a failover to them is not undone", "route http" + swapped + "; blue: sick sick; pass; blue: ok ok; after 20s; live 0", "weight: 0; says: lowered to 0%"},
		{"and not without", swapped, "weight: 25"},
	})
}

func TestACutOverBackToZeroIsNoHandEdit(t *testing.T) {
	sketch.Pass(t, "route no_weights steps=100 http; blue: ok ok; green: new new; pass; $ start; pass; healthy; after 1m; green: gone gone; next: new new; after 1m", []sketch.Row{
		{"when the old side's targets are back", "healthy; pass; wait 1m", "release: shifting 1"},
	})
}

func TestAStepOfZero(t *testing.T) {
	sketch.Pass(t, "route steps=0,25,100 http; blue: ok ok; green: ok ok; pass; $ start", []sketch.Row{
		{"holds with no write", "", "writes: none; release: holding 1"},
		{"and is followed by the next", "pass; wait 5m", "weight: 25; release: holding 2"},
		{"not without evidence", "checks no_evidence; pass; wait 5m", "weight: 0; release: holding 1"},
		{"a failure ends it", "pass; checks fail", "writes: none; release: rolled_back; roles: serving aborted"},
		{"its hold waits for healthy targets", "green: starting starting", "release: shifting 1"},
		{"a hand edit that gives it traffic is undone", "pass; wait 1m; live 30", "weight: 0"},
	})
	sketch.Pass(t, "route no_weights steps=0,100 http; blue: ok ok; green: new new; pass; $ start", []sketch.Row{
		{"without weights it goes by Consul, and registers nothing", "", "writes: none; release: holding 1"},
		{"a target that a hand has registered begins no cut-over", "pass; wait 1m; green: ok new", "writes: deregister pool g1"},
		{"the cut-over follows", "pass; wait 5m", "writes: register pool g1 g2"},
	})
}
