package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

// Rules 10 and 13.
func TestAnAbortIsRolledBackOnlyOnceTheTrafficIsBack(t *testing.T) {
	const releasing = "route steps=50,100; blue: ok ok; green: ok ok; $ start; pass; wait 1m; "
	sketch.Round(t, releasing+"$ abort", []sketch.Row{
		{"not when it is planned", "", "release: rolling_back; history: aborted; notified: none"},
		{"not when it is accepted", "wrote shift blue=100 green=0", "release: rolling_back"},
		{"when it is read back", "wrote shift blue=100 green=0; live 0", "release: rolled_back; notified: rolled_back"},
		{"not while sticky cookies reach the side", "route sticky; live 0", "release: rolling_back"},
		{"a weight that comes first supersedes it", "$ weight 50", "release: superseded; notified: none"},
	})
	sketch.Pass(t, releasing, []sketch.Row{
		{"it needs neither Consul nor the metrics", "consul is down; checks no_evidence; $ abort", "weight: 0; release: rolled_back"},
		{"it is never too old", "$ abort --sent=720h", "weight: 0"},
		{"nor too new", "$ abort --sent=-720h", "weight: 0"},
		{"a second one does not undo the first", "$ abort; pass; $ abort", "weight: 0; roles: serving aborted"},
		{"a second one puts right a hand edit, even when suspended", "$ abort; pass; $ suspend; wait 1m; live 50; $ abort", "weight: 0"},
		{"the copy of an abort that could not be stored is carried out", "$ abort --release=1", "weight: 0"},
		{"but not on a later release", "$ abort; pass; $ start; pass; $ abort --release=1", "answer: ignored; weight: 50"},
	})
	sketch.Pass(t, "route two_balancers; "+releasing+"second lb is unreadable; $ abort", []sketch.Row{
		{"not while a load balancer cannot be read", "", "first weight: 0; release: rolling_back"},
		{"but once it follows", "pass; second lb is readable", "weight: 0; release: rolled_back"},
	})
}

func TestAnAbortWithNoWayBack(t *testing.T) {
	sketch.Pass(t, "route by_version steps=100 auto; blue v1: ok ok; pass; wait 1m; green v2: ok ok; pass", []sketch.Row{
		{"leaves the traffic where it is, and says so",
			"blue v1: sick sick; $ abort", "weight: 100; abort: stranded; release: rolling_back; notified: stuck; level no_way_back: stalled"},
		{"says so once",
			"blue v1: sick sick; $ abort; pass", "notified: none"},
		{"goes back as soon as the old side is fit",
			"blue v1: sick sick; $ abort; pass; blue v1: ok sick", "weight: 0; notified: recovered rolled_back"},
		{"health checks that are under way are not that",
			"blue v1: starting; $ abort", "abort: returning; notified: none"},
		{"another rule that forwards to the aborted side is",
			"green is shared; $ abort", "weight: 0; abort: stranded; says: rule 7 also forwards"},
		{"with the rule deleted it has landed, and does not claim that the old side serves",
			"wait 1m; rule is missing; blue v1: sick sick; $ abort", "notified: rolled_back degraded; says: does not serve everywhere yet"},
		{"a fix can take the side of a version that has left",
			"blue:; $ abort; pass; blue v3: - - new", "versions: v3 v2; release: shifting 1; weight: 100; notified: recovered started"},
		{"but not of one that is only sick",
			"blue v1: sick sick; $ abort; pass; next v3: new", "versions: v1 v2; abort: stranded"},
	})
}

func TestAnAbortStraightAfterAPromotion(t *testing.T) {
	const promoted = "blue v1: ok ok; green v2: ok ok; look; $ start; pass; after 5m; "
	sketch.Pass(t, "route by_version steps=100; "+promoted, []sketch.Row{
		{"goes back to the version before",
			"$ abort", "weight: 0; release: rolled_back; roles: serving aborted"},
		{"and only once",
			"$ abort; pass; $ abort", "weight: 0"},
		{"not to a new version that has taken its side",
			"next v3: new; pass; healthy; pass; $ abort", "weight: 100; versions: v1 v2; writes: register blue b1 b2"},
		{"whose targets go before the traffic comes",
			"next v3: new new; pass; healthy; pass; wait 1m; $ abort; pass; healthy", "writes: deregister blue n1 n2, urgent shift blue=100 green=0"},
		{"an abort of the next release leaves the promotion alone",
			"next v3: new; $ start; pass; $ abort", "weight: 100; roles: aborted serving"},
		{"also if that has not begun",
			"$ start --version=v3; pass; $ abort", "weight: 100; release: rolled_back"},
	})
	sketch.Pass(t, "route by_version steps=100 auto; blue v1: ok ok; pass; wait 1m; green v2: ok ok; pass; next v3: new new; after 5m; healthy; wait 1m", []sketch.Row{
		{"one that was sent before it ends the next release, and goes back all the same",
			"$ abort --sent=2m", "versions: v1 v2; roles: serving aborted; release: superseded; weight: 0"},
		{"the next one's targets go before its side gets all the traffic",
			"after 2m; healthy; pass; wait 1m; $ abort --sent=5m", "versions: v1 v2; weight: 100; abort: returning"},
		{"one that was sent since ends only the next",
			"$ abort --sent=30s", "versions: v3 v2; release: rolled_back"},
	})
	sketch.Pass(t, "route steps=100; "+promoted, []sketch.Row{
		{"with selectors it goes back to the same instances", "$ abort", "weight: 0"},
		{"and never to new ones", "blue: - - ok ok; pass; $ abort", "weight: 100; abort: stranded"},
		{"even if no pass has seen them yet", "blue: - - ok ok; $ abort", "weight: 100; abort: stranded"},
	})
}

func TestAnAbortWithoutWeightsAndWithoutRecords(t *testing.T) {
	sketch.Pass(t, "route no_weights; blue: ok ok; green: new new", []sketch.Row{
		{"lands once Consul shows whose the targets are",
			"$ abort", "abort: landed"},
		{"and not while they could be the aborted side's",
			"consul is down; $ abort", "abort: returning"},
	})
}

func TestAnAbortWithNowhereToGoLeavesASuspendedRouteAlone(t *testing.T) {
	sketch.Pass(t, "blue: ok ok; green: ok ok; pass; retag g1 g2; pass; healthy; pass; wait 1m; $ abort; pass", []sketch.Row{
		{"so a hand can take traffic from the aborted side", "$ suspend; live 65", "abort: stranded; writes: none; weight: 65"},
	})
}

func TestAnAbortOnASuspendedRouteEndsAFailoverOnceItCan(t *testing.T) {
	sketch.Pass(t, "route green_weight=30; blue: ok ok; green: ok ok; pass; blue: sick sick; $ abort; pass; $ suspend", []sketch.Row{
		{"not while the old side is down", "", "weight: 100; abort: stranded"},
		{"but when that is fit again", "blue: ok ok", "weight: 0; abort: landed"},
	})
}

func TestWithoutWeightsAnAbortHasNotLandedWhileOnlyUnknownTargetsServe(t *testing.T) {
	sketch.Pass(t, "route no_weights green_weight=100; green: gone new; $ abort", []sketch.Row{
		{"it waits for the other side's health checks", "blue: new new", "abort: returning"},
		{"and has landed once they pass", "blue: new new; pass; healthy", "abort: landed"},
		{"with no instance there, it has no way back", "blue: critical/out", "abort: stranded"},
	})
}

func TestWithoutWeightsAnAbortDoesNotWaitForAFailoverToTheAbortedSide(t *testing.T) {
	sketch.Pass(t, "route no_weights; blue: ok; green: new new; pass; wait 1m; blue:; pass; $ weight 100; after 1m; wait 1m; $ abort; pass", []sketch.Row{
		{"once the other side has instances", "wait 1m; blue: - new new", "writes: urgent register pool b2 b3"},
	})
}

func TestAWeightCanBeTheWayBackThatAnAbortLacked(t *testing.T) {
	const stranded = "route steps=100; blue: ok ok; green: ok ok; $ start; pass; wait 10m; pass; wait 10m; pass; blue: gone gone new new; pass; $ abort; pass; blue: - - ok ok; pass"
	sketch.Pass(t, stranded, []sketch.Row{
		{"the aborted side serves until then", "", "weight: 100; roles: candidate serving"},
		{"it is no longer where an abort goes", "$ weight 0; pass; $ abort", "weight: 0; roles: serving aborted"},
		{"also if it lost its traffic in steps", "$ weight 70; pass; wait 1m; $ weight 0; pass; wait 1m; $ abort", "weight: 0; roles: serving aborted"},
		{"a weight that never took effect changes no role", "blue: - - sick sick; pass; $ weight 0; pass; $ weight 100; pass; blue: - - ok ok; after 5m; $ weight 90; pass; wait 1m; $ abort", "weight: 100"},
		{"a part of the traffic is a canary, which an abort takes back", "$ weight 70; pass; $ abort", "weight: 100; roles: aborted serving"},
	})
}

func TestOnASuspendedRouteAnAbortDoesNotRepeatAFailover(t *testing.T) {
	sketch.Pass(t, "route green_weight=10; blue: ok ok; green: ok ok; pass; wait 1m; blue: sick sick; $ abort; pass; $ suspend; pass; wait 1m", []sketch.Row{
		{"a hand edit stays", "live 65", "weight: 65"},
		{"and the abort lands once it can", "live 65; blue: ok ok", "weight: 0"},
	})
	sketch.Pass(t, "route sticky green_weight=10; blue: ok ok; green: ok ok; pass; wait 1m; blue: sick sick; $ abort; pass; after 1m", []sketch.Row{
		{"one that is in effect goes on keeping sticky clients from the dead side", "$ suspend", "forward: green=100; writes: none"},
	})
}

func TestAWeightForAnEmptySideIsNoWayBack(t *testing.T) {
	const stranded = "route green_weight=10; blue: ok ok; green: ok ok; pass; retag g1 g2; pass; healthy; pass; blue: gone gone; after 5m; after 5m; $ abort; pass"
	sketch.Pass(t, stranded, []sketch.Row{
		{"an abort cancels it", "$ weight 100; pass; $ abort; after 5m; next: new new; pass; healthy; after 1m", "weight: 0"},
	})
}

func TestCallingOffAReleaseAbortsNoVersionThatComesLater(t *testing.T) {
	sketch.Pass(t, "route by_version steps=10,100; blue v1: ok ok; pass; wait 1m; live 40; blue v1: sick sick; pass; $ start; $ abort; pass", []sketch.Row{
		{"however long the load balancer takes to have its weight", "wait 1m; green v2: new new; pass; blue v1: ok ok; pass; wait 1m", "roles: serving candidate"},
	})
}

func TestWithoutWeightsAnAbortLandsOnlyOnceTargetsOfNeitherSideAreOut(t *testing.T) {
	sketch.Pass(t, "route no_weights green_weight=100; blue: ok starting; green: gone; $ abort", []sketch.Row{
		{"they may be the aborted side's", "", "history: aborted"},
		{"and then they are gone", "pass; blue: ok ok", "notified: rolled_back"},
	})
}

func TestAnAbortDoesNotWaitToReadBackThatALaterVersionHasLeftItsSide(t *testing.T) {
	const promoted = "route by_version steps=100; blue v1: ok ok; green v2: ok ok; $ start; pass; after 10m; after 10m; next v3: new; pass; wait 1m"
	sketch.Round(t, promoted, []sketch.Row{
		{"once the removal has been accepted", "blue v1: ok ok; $ abort; look; wrote deregister blue n1", "writes: urgent shift blue=100 green=0"},
		{"one that may have failed is not enough", "blue v1: ok ok; $ abort; look; sent deregister blue n1", "notices: not_fit stale_read version_waiting"},
	})
}
