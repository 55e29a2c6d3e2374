package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestVersionsWithNoRecord(t *testing.T) {
	sketch.Pass(t, "route by_version steps=10,100 auto", []sketch.Row{
		{"the version in the serving group serves", "blue v2: ok; green v1: ok; live 100", "versions: v2 v1; roles: previous serving; writes: none"},
		{"or else the one registered first", "blue v7: new; green v1: new new", "versions: v7 v1"},
		{"one in the idle group waits for a start", "blue v1: ok; green v2: ok", "versions: v1 v2; release: none"},
		{"of two that share the one group evenly, the older", "route no_weights; blue v1: ok; green v2: ok; look", "versions: v1 v2"},
		{"nothing is assumed of an unreadable load balancer", "blue v1: ok; lb is unreadable", "versions: - -"},
		{"an instance without a version is on neither side", "blue v1: ok; green: new", "versions: v1 -; notices: instance_skipped"},
		{"without weights, the one group holds the serving version", "route no_weights steps=100; blue v1: new; green v2: ok", "versions: v2 -; writes: none"},
	})
}

func TestVersionsTakeTurnsOnTheIdleSide(t *testing.T) {
	const (
		released = "green v2: ok ok; pass; "
		promoted = released + "after 5m; after 5m; "
		aborted  = released + "$ abort; pass; "
	)
	sketch.Pass(t, "route by_version steps=10,100 auto; blue v1: ok ok; pass; wait 1m", []sketch.Row{
		{"a new version fills it",
			"green v2: new", "versions: v1 v2; release: shifting 1"},
		{"a third waits its turn",
			released + "next v3: new", "versions: v1 v2; writes: none; notices: version_waiting"},
		{"and then takes the old side, after settle",
			released + "next v3: new new; after 5m; wait 5m", "versions: v3 v2; writes: register blue n1 n2; notified: promoted started"},
		{"one that leaves before its first traffic gives way to the next",
			"green v2: starting; pass; green:; next v3: new", "versions: v1 v3; notified: rolled_back started"},
		{"an aborted version is not tried again",
			aborted + "wait 24h", "release: rolled_back; roles: serving aborted"},
		{"not even after a long absence",
			aborted + "green:; pass; after 24h; green v2: ok ok", "release: rolled_back"},
		{"unless start asks for it",
			aborted + "$ start --version=v2", "release: holding 1"},
		{"a weight gives it traffic, with a warning",
			aborted + "$ weight 10", "weight: 10; notices: aborted_version_serves"},
		{"a superseded version is the way back, and is not released again",
			promoted + "wait 24h", "release: promoted; versions: v1 v2; roles: previous serving"},
		{"nor after a short absence",
			promoted + "blue:; pass; after 9m; blue v1: ok ok", "release: promoted"},
		{"after 10 minutes' absence it counts as new",
			promoted + "blue:; pass; after 10m; blue v1: ok ok", "release: holding 1; weight: 90"},
		{"an outage of Consul is no absence",
			promoted + "consul is down; pass; after 1h; consul is up", "release: promoted"},
		{"a side that has traffic by a weight keeps its version",
			aborted + "$ weight 10; pass; next v3: new", "versions: v1 v2"},
	})
}

func TestAnAbortedVersionIsNoWayBackForHavingHadAWeight(t *testing.T) {
	sketch.Pass(t, "route by_version; blue v1: ok ok; pass; green v2: ok ok; $ weight 10; pass; $ abort; pass; $ weight 10; pass; $ weight 0; pass", []sketch.Row{
		{"it is aborted again at 0%", "", "roles: serving aborted"},
		{"so no failover goes to it", "blue v1: sick sick", "weight: 0"},
	})
}

func TestAReleaseWarnsOfInstancesThatReplacedSomeOfThoseItJudged(t *testing.T) {
	sketch.Pass(t, "route steps=10!,100; blue: ok ok; green: ok ok; $ start; pass", []sketch.Row{
		{"when some have left and others come", "green: ok - ok ok", "says: 2 of the 3 instances of green joined"},
		{"not when the side only grows", "green: ok ok ok", "notices: none"},
	})
}
