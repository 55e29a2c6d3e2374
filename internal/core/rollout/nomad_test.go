package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

const nomadCanaries = "route steps=25 nomad; blue: ok ok ok; wait 1m; green: ok; pass; healthy; after 1m"

func TestNomadPromotesWhatHasPassed(t *testing.T) {
	const lent = "after 5m; healthy; "
	sketch.Pass(t, nomadCanaries, []sketch.Row{
		{"a canary starts a release", "", "weight: 25; release: holding 1; nomad: none"},
		{"after the last step it joins blue, and there is no step of 100%", "wait 5m", "writes: register blue g1; release: promoting 1; nomad: none; says: 0 of the 1 canaries are healthy in blue"},
		{"Nomad is asked once it is healthy there", lent, "nomad: promote; weight: 25"},
		{"not while a check lacks evidence", lent + "checks no_evidence", "nomad: none; level nomad: waiting"},
		{"nor while the release is paused", lent + "$ pause", "nomad: none"},
		{"nor while the route is suspended", lent + "$ suspend", "nomad: none"},
		{"nor while Consul is in doubt", lent + "consul is down", "nomad: none"},
		{"the retag ends the release", lent + "pass; retag g1", "weight: 0; release: promoted; nomad: none"},
		{"without one, the deadline does", lent + "pass; wait 1h", "weight: 0; says: Nomad did not promote its canaries"},
		{"promote skips the hold, and still goes through Nomad", "$ promote; pass; healthy", "nomad: promote; weight: 25"},
		{"a route that drops Nomad goes on to 100%", lent + "green: ok ok ok; route steps=25; pass; healthy; after 1m; after 5m", "weight: 100; nomad: none"},
	})
}

func TestNomadFailsWhatWasRolledBack(t *testing.T) {
	const lent = "after 5m; healthy; wait 1m; "
	sketch.Pass(t, nomadCanaries, []sketch.Row{
		{"after a failed check", "checks fail", "weight: 0; release: rolled_back; nomad: fail"},
		{"after an abort", "$ abort", "weight: 0; release: rolled_back; nomad: fail"},
		{"not before the traffic is back", "$ abort; lb is busy", "release: rolling_back; nomad: none"},
		{"nor while there is no way back", "blue: sick sick sick; $ abort", "abort: stranded; nomad: none"},
		{"canaries that have joined blue leave it", lent + "$ abort", "writes: urgent shift blue=100 green=0, deregister blue g1; release: rolled_back; nomad: fail"},
		{"once Nomad has been told, there is no way back", lent + "pass; told; $ abort", "writes: urgent shift blue=100 green=0; abort: stranded; nomad: fail"},
		{"unless the canaries have gone", lent + "pass; told; $ abort; pass; green: gone", "release: rolled_back"},
		{"leaving blue needs Consul, and is no rollback until then", lent + "consul is down; $ abort", "weight: 0; abort: stranded; nomad: none; says: Consul has to be read"},
	})
}
