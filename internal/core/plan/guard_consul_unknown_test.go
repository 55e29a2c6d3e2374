package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestUnknownIsNotEmpty(t *testing.T) {
	sketch.Round(t, "route green_weight=30 two_datacenters; blue: ok ok ok@dc2; green: ok ok@dc2; live 30; pass", []sketch.Row{
		{"a failed read removes nothing",
			"consul is down", "writes: none; notices: consul_unknown; level consul_unknown: blocked"},
		{"not even an unhealthy target",
			"blue: ok ok sick; consul is down", "writes: none"},
		{"no weight moves",
			"consul is down; $ weight 50", "writes: none; says: Consul has to be read first"},
		{"one unknown datacenter is enough for that",
			"dc2 is down; $ weight 50", "writes: none"},
		{"an abort goes ahead",
			"consul is down; $ abort", "writes: urgent shift blue=100 green=0"},
		{"so does a failover, on the load balancer's health alone",
			"consul is down; green: sick sick", "writes: urgent shift blue=100 green=0"},
		{"a readable datacenter's maintenance is acted on",
			"dc2 is down; blue: ok maint ok@dc2", "writes: deregister blue b2"},
		{"so are its critical and its new instances",
			"dc2 is down; blue: ok dead ok@dc2 new", "writes: register blue b4, deregister blue b2"},
		{"a target that it does not list may be the other datacenter's",
			"dc2 is down; blue: ok gone ok@dc2", "writes: none"},
		{"it goes once that can be read",
			"dc2 is down; blue: ok gone ok@dc2; look; dc2 is up", "writes: deregister blue b2"},
	})
}

func TestACutOverGoesNoFurtherWhileConsulIsUnknown(t *testing.T) {
	sketch.Round(t, "route no_weights; blue: ok ok; green: dead new; look; $ weight 100", []sketch.Row{
		{"though the side still has a target from before", "consul is down", "writes: none"},
		{"and goes on once it is read", "", "writes: register pool g2"},
	})
}
