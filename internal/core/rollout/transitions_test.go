package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

// One table for each phase that the rows of transitions lead from. Each step is held for 5m.

func TestFromPending(t *testing.T) {
	sketch.Pass(t, "route by_version steps=10,100; blue v1: ok ok; pass; wait 1m", []sketch.Row{
		{"to shifting, once a new version is registered",
			"green v2: new; $ start", "release: shifting 1; notified: started; versions: v1 v2"},
		{"it waits for one",
			"$ start", "release: pending"},
		{"it waits for the version that was asked for",
			"green v2: new; $ start --version=v3", "release: pending"},
		{"it waits for Consul",
			"green v2: new; pass; consul is down; $ start", "release: pending"},
		{"it waits for every load balancer",
			"green v2: new; pass; lb is unreadable; $ start", "release: pending"},
		{"to rolled back, at the deadline",
			"$ start; pass; wait 1h", "release: rolled_back; says: no instance of a new version"},
		{"to promoted, if that version already serves",
			"wait 2m; $ start --version=v1", "release: promoted; writes: none"},
		{"not while it has no healthy target",
			"wait 2m; blue v1: sick sick; $ start --version=v1", "release: pending"},
		{"to shifting, for a version that has all the traffic by a weight",
			"green v2: ok ok; $ weight 100; after 1m; wait 5m; $ start --version=v2", "release: holding 1; weight: 10"},
		{"or because its abort had no way back",
			"green v2: ok ok; $ start; pass; after 5m; blue v1: sick sick; checks fail; after 3m; checks pass; $ start --version=v2", "release: holding 1; notified: recovered started step; says: all traffic wherever v1 (blue) cannot take its share"},
		{"to rolling back, at the deadline, if the version has traffic",
			"green v2: ok ok; $ weight 30; pass; consul is down; $ start --version=v2; pass; wait 1h", "weight: 0; release: rolled_back; says: could not begin"},
		{"and no further while that cannot go back",
			"green v2: ok ok; $ weight 30; pass; consul is down; $ start --version=v2; pass; lb is busy; wait 1h", "weight: 30; release: rolling_back"},
		{"or by an abort, which may have no way back",
			"green v2: ok ok; $ weight 100; pass; blue v1: sick sick; $ start --version=v2; $ abort", "release: rolling_back; notified: stuck"},
	})
}

func TestFromShifting(t *testing.T) {
	sketch.Pass(t, "route steps=10,100; blue: ok ok; green: starting; $ start; pass", []sketch.Row{
		{"it waits for the new side to be fit", "wait 59m", "release: shifting 1; weight: 0"},
		{"to holding, once the weight is read back", "healthy", "release: holding 1; weight: 10; notified: step"},
		{"to rolling back, at the deadline", "wait 1h", "release: rolled_back; says: green did not get 10% within the deadline"},
	})
	sketch.Round(t, "route steps=10,100 two_balancers; blue: ok ok; green: ok; $ start; look; wrote shift blue=90 green=10", []sketch.Row{
		{"an accepted write is not enough", "", "release: shifting 1"},
		{"nor is one load balancer of two", "first live 10", "release: shifting 1"},
		{"both are", "live 10", "release: holding 1"},
	})
}

func TestFromHolding(t *testing.T) {
	sketch.Pass(t, "route steps=10,50!,100; blue: ok ok; green: ok ok; $ start; pass", []sketch.Row{
		{"it stays until the hold is over", "wait 299s", "release: holding 1"},
		{"to the next step, if every check passes", "wait 5m", "release: holding 2; weight: 50"},
		{"to waiting for approval, where the step has a gate", "after 5m; wait 5m", "release: waiting_for_approval 2; notified: waiting_for_approval; says: --step 2"},
		{"missing evidence never passes", "checks no_evidence; wait 64m", "release: holding 1"},
		{"to rolling back, a deadline after the hold", "checks no_evidence; wait 65m", "release: rolled_back; says: the evidence did not come"},
		{"a pass that comes late still asks the checks first", "wait 24h", "release: holding 2"},
		{"no step passes while Consul is down", "consul is down; wait 5m", "release: holding 1"},
		{"nor while a load balancer cannot be read", "lb is unreadable; wait 5m", "release: holding 1"},
		{"nor while no request reaches the rule", "rule is shadowed; wait 5m", "release: holding 1"},
		{"nor while the new side is unfit", "route min_healthy=2; green: ok sick; wait 5m", "release: holding 1"},
		{"to rolling back, as soon as a check fails", "checks fail", "release: rolled_back; weight: 0; notified: rolled_back; says: error_rate failed"},
		{"or the new side is down", "green: sick sick", "release: rolled_back; says: target_health failed"},
		{"or dead by Consul's word", "green: critical critical", "release: rolled_back"},
		{"or has been stopped", "green: gone gone", "release: rolled_back; weight: 0"},
		{"which is told as a rollback, and not as a failover too", "green: gone gone", "notified: rolled_back"},
	})
	sketch.Pass(t, "route steps=50; blue: ok ok; green: ok ok; $ start; pass", []sketch.Row{
		{"a last step under 100 is followed by 100", "wait 5m", "weight: 100; says: step 2 of 2"},
		{"the steps are those of the start", "route steps=50,60,100; wait 5m", "weight: 100"},
	})
}

func TestFromWaitingForApproval(t *testing.T) {
	sketch.Pass(t, "route steps=10!,100; blue: ok ok; green: ok ok; $ start; pass; after 5m", []sketch.Row{
		{"it asks only once", "wait 59m", "release: waiting_for_approval 1; notified: none"},
		{"to the next step, once approved", "$ approve", "release: holding 2"},
		{"only if the checks still pass", "checks no_evidence; $ approve", "release: waiting_for_approval 1"},
		{"to rolling back, if one fails", "checks fail", "release: rolled_back"},
		{"or at the deadline", "wait 1h", "release: rolled_back; says: no approval came"},
	})
}

func TestFromTheLastStep(t *testing.T) {
	const draining = "$ promote; pass; "
	sketch.Pass(t, "route steps=100; blue: ok ok; green: ok ok; $ start; pass", []sketch.Row{
		{"all the traffic is not yet a promotion", "wait 4m", "release: holding 1; roles: serving candidate"},
		{"the last hold counts toward settle", "wait 5m", "release: promoted; notified: promoted; roles: previous serving"},
		{"draining lasts for the rest of it", draining + "wait 119s", "release: draining; timer draining: 1s"},
		{"to promoted, once the old side is quiet", draining + "wait 2m", "release: promoted"},
		{"to rolling back, if the new side dies first", draining + "green: sick sick; wait 2m", "release: rolled_back; weight: 0"},
		{"another rule that forwards to the old side is warned of", "blue is shared; wait 5m", "release: promoted; says: do not stop blue yet"},
	})
	sketch.Pass(t, "route no_weights steps=100; blue: ok ok; pass; green: new new; $ start; pass", []sketch.Row{
		{"without weights, the hold begins once the old side's targets have gone", "healthy", "release: holding 1; writes: deregister pool b1 b2"},
		{"and a new side that never turns healthy is taken out again", "green: sick sick; pass; wait 1h", "release: rolled_back; writes: urgent deregister pool g1 g2"},
	})
	sketch.Pass(t, "route steps=100 sticky; blue: ok ok; green: ok ok; $ start; pass", []sketch.Row{
		{"under stickiness the old side first leaves the forward action", "wait 5m", "release: draining; forward: green=100"},
		{"and settle counts from then", "after 5m; wait 2m", "release: promoted"},
		{"the checks must still pass", "after 5m; checks no_evidence; wait 2m", "release: draining"},
		{"and can still fail", "after 5m; wait 1m; checks fail", "release: rolled_back; forward: blue=100"},
	})
}

// Rule 12.
func TestAReleaseBelongsToWhatItJudged(t *testing.T) {
	const approvedEarly = "$ start; pass; after 5m; $ approve; "
	sketch.Pass(t, "route steps=10,50!,100; blue: ok ok; green: ok ok; "+approvedEarly, []sketch.Row{
		{"it goes on while one judged instance is left",
			"green: ok - ok ok; wait 5m", "release: holding 3"},
		{"once none is, it starts again",
			"green: - - ok ok; wait 5m", "release: holding 1; weight: 10; says: starts again"},
		{"without its approvals",
			"green: - - ok ok; pass; after 5m; wait 5m", "release: waiting_for_approval 2"},
		{"also when they are replaced one by one",
			"green: ok - ok; pass; green: - - ok ok", "release: holding 1"},
		{"also while it is paused",
			"$ pause; green: - - ok ok", "release: shifting 1 paused; weight: 10"},
		{"or has been told to promote",
			"$ promote; pass; green: - - ok ok", "release: holding 1; weight: 10"},
		{"the targets that are left do not start the new instances' hold",
			"green: gone gone starting starting", "release: shifting 1"},
	})
	sketch.Pass(t, "route version_meta steps=10,50!,100; blue v1: ok ok; green v2: ok ok; look; "+approvedEarly, []sketch.Row{
		{"with a version, its instances may all be replaced",
			"green v2: - - ok ok; wait 5m", "release: holding 3"},
		{"no step passes beside a second version",
			"green v2: ok ok ok@v3; wait 5m", "release: holding 2"},
		{"a release whose version has been replaced is rolled back",
			"green v3: ok ok", "release: rolled_back; weight: 0"},
	})
}
