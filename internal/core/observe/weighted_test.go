package observe_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestASideIsFitDownOrDead(t *testing.T) {
	sketch.Round(t, "blue: ok ok; live 30", []sketch.Row{
		{"one healthy target is fit",
			"green: ok sick dead", "green: fit, not down, not dead; green capacity: 1"},
		{"registered counts as healthy where nothing is checked",
			"green: ok/unchecked", "green: fit"},
		{"fewer healthy targets than min_healthy is unfit, and alive",
			"route min_healthy=2; green: ok starting", "green: not fit, not dead; green obstacle: waiting"},
		{"no healthy target is down",
			"green: sick sick", "green: down, dead; green obstacle: stalled; says: 2 of its 2 targets fail"},
		{"a draining target does not count",
			"green: ok/draining", "green: down; green members: none"},
		{"critical in Consul is dead, but not down",
			"green: critical critical", "green: dead, not down, not fit, not vacated; green obstacle: blocked"},
		{"instances that left on purpose have vacated it",
			"green: gone maint", "green: dead, not down, vacated"},
		{"one critical target among them may be Consul's fault",
			"green: gone critical", "green: dead, not vacated"},
		{"instances that cannot be targets have not left",
			"green: gone skipped", "green: dead, not vacated; says: see why they are skipped"},
		{"unknown is not empty",
			"green: ok; consul is down", "green: fit, not dead"},
		{"nor is one datacenter's answer, while another is unknown",
			"route two_datacenters; green: critical ok@dc2; dc2 is down", "green: fit, not dead"},
		{"a side that Consul does not feed needs only healthy targets",
			"route unfed_blue; blue: gone", "blue: fit, not dead"},
		{"too few instances for min_healthy will not mend by itself",
			"route min_healthy=3; green: ok ok", "green obstacle: blocked; says: lower safety.min_healthy"},
		{"targets in a zone that is off are never checked",
			"green: ok/unused", "green obstacle: stalled; says: zones"},
		{"refused instances stall it",
			"green: refused", "green obstacle: stalled; says: refused its instances"},
		{"an empty group that someone else fills blocks it",
			"route unfed_blue; blue:", "blue obstacle: blocked; says: blue is empty"},
		{"a side without a group is never fit",
			"route no_blue; green: ok", "blue: not fit, not sent; weight: 100"},
	})
}

func TestTheWeightIsGreensPartOfTheForwardAction(t *testing.T) {
	sketch.Round(t, "blue: ok; green: ok", []sketch.Row{
		{"weights are relative", "forward blue=1 green=2", "weight: 67"},
		{"a trickle to green is not 0", "forward blue=999 green=1", "weight: 1; green: sent"},
		{"a trickle to blue is not 100", "forward blue=1 green=999", "weight: 99; blue: sent"},
		{"a group alone has everything", "forward green=100", "weight: 100; blue: not reachable"},
		{"all weights 0 is no weight", "forward blue=0 green=0", "weight: none"},
		{"a parked rule sends nothing", "forward blue=100 green=0 parked", "weight: none; blue: not sent"},
		{"nor does a missing one", "rule is missing", "weight: none; blue: not sent"},
		{"an earlier group counts for its side", "old-green: ok; forward blue=50 green=20 old-green=30", "weight: 50"},
		{"nothing is known of an unreadable load balancer", "lb is unreadable", "weight: none; confirmed: no; writable: no"},
	})
}

func TestRequestsReachASideForSettleAfterItsTraffic(t *testing.T) {
	sketch.Round(t, "blue: ok; green: ok", []sketch.Row{
		{"with no record, the timer starts now",
			"live 0", "green quiet in: 2m0s"},
		{"it runs from the first read without traffic",
			"live 30; look; wait 10m; live 0; look; wait 30s", "green quiet in: 1m30s"},
		{"traffic resets it",
			"live 0; look; wait 10m; live 30; look; live 0", "green quiet in: 2m0s"},
		{"a slow load balancer lengthens it",
			"lb is slow; live 0", "green quiet in: 5m0s"},
		{"sticky cookies reach a side at weight 0",
			"route sticky; live 30; look; live 0; look; wait 1h", "green: not sent, reachable; green quiet in: none"},
		{"with no record, any group in a sticky action may have cookies",
			"route sticky; live 0", "green: reachable"},
		{"they do not reach a side outside the action",
			"route sticky; live 30; look; forward blue=100", "green: not reachable; green quiet in: 2m0s"},
		{"they reach it again if it is back while they last",
			"route sticky; live 30; look; forward blue=100; look; wait 9m; live 0", "green: reachable"},
		{"and not once they have expired",
			"route sticky; live 30; look; forward blue=100; look; wait 10m; live 0", "green: not reachable"},
	})
}

func TestANewOccupantIsNotFitBesideTheTargetsOfTheOneBefore(t *testing.T) {
	sketch.Round(t, "route by_version; blue v1: ok ok; green v2: ok; pass; green: gone", []sketch.Row{
		{"their health is not the new version's",
			"next v3: starting", "green: leftovers, not fit; green obstacle: waiting; says: 0 of its new instances are healthy"},
		{"once it is healthy they have to go first",
			"next v3: ok", "green: leftovers, not fit; says: being removed first"},
		{"a new version that fails its health check stalls",
			"next v3: sick", "green obstacle: stalled"},
		{"it is fit once they have gone",
			"next v3: ok; look; green: gone/draining", "green: not leftovers, fit"},
		{"but not before a read shows that",
			"next v3: ok; look; wrote deregister green g1", "green: leftovers, not fit"},
		{"they are not forgotten while Consul is down",
			"next v3: ok; look; consul is down", "green: leftovers, not fit; green obstacle: stalled"},
	})
}

func TestAReplacementGroupTakesOverOnceItIsAsHealthy(t *testing.T) {
	sketch.Round(t, "blue: ok; old-green: ok ok; forward blue=70 green=0 old-green=30", []sketch.Row{
		{"not with fewer healthy targets", "green: ok starting", "green group: old-green"},
		{"with as many", "green: ok ok", "green group: green"},
		{"with all the instances that are left", "green: ok", "green group: green"},
		{"not while Consul is down", "green: ok ok; consul is down", "green group: old-green"},
		{"at once if the earlier group is dead", "green: ok starting; old-green: sick sick", "green group: green"},
		{"an idle earlier group stands in while it alone is fit", "green: starting starting; forward blue=100 green=0 old-green=0", "green group: old-green; green: fit"},
		{"of two with traffic, the one that works counts", "green: sick sick; forward blue=10 green=60 old-green=30", "green group: old-green; green: not down"},
	})
}
