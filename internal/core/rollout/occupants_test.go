package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestRolesWhereSelectorsChooseTheSides(t *testing.T) {
	const promoted = "green: ok ok; $ start; pass; after 5m; "
	sketch.Pass(t, "route steps=100; blue: ok ok; pass; wait 1m", []sketch.Row{
		{"blue serves at first", "", "roles: serving empty; preview: green"},
		{"new instances are a candidate", "green: new", "roles: serving candidate"},
		{"a weight does not change that", "green: ok ok; $ weight 100", "roles: serving candidate"},
		{"what had traffic by a weight is previous", "green: ok; $ weight 30; pass; $ weight 0", "roles: serving previous"},
		{"what an abort took it from is aborted", "green: ok; $ weight 30; pass; $ abort", "roles: serving aborted"},
		{"until it is given a weight", "green: ok; $ weight 30; pass; $ abort; pass; $ weight 10", "roles: serving candidate"},
		{"or something new takes its place", "green: ok; $ weight 30; pass; $ abort; pass; green: gone new", "roles: serving candidate"},
		{"one more instance is nothing new", "green: ok; $ weight 30; pass; $ abort; pass; green: ok new", "roles: serving aborted"},
		{"a promotion swaps the roles", promoted, "roles: previous serving; preview: blue"},
		{"the old side is empty once its instances have left", promoted + "blue: gone gone", "roles: empty serving"},
		{"not when Consul is down", promoted + "consul is down", "roles: previous serving"},
		{"every second release goes to blue", promoted + "blue: - - ok ok; $ start; pass; wait 5m", "release: promoted; weight: 0; roles: serving previous"},
	})
}

func TestAutoStartsAReleaseForWhatIsNew(t *testing.T) {
	const aborted = "green: ok; pass; $ abort; pass; "
	sketch.Pass(t, "route steps=10,100 auto; blue: ok ok; pass; wait 1m", []sketch.Row{
		{"a passing instance on the empty side", "green: new", "release: shifting 1; notified: started"},
		{"not a critical one", "green: critical/out", "release: none"},
		{"not on a suspended route", "$ suspend; green: new", "release: none"},
		{"not while a weight splits the traffic", "$ weight 30; green: ok", "release: none"},
		{"not what was aborted", aborted + "wait 1h", "release: rolled_back"},
		{"nor what was aborted before it could begin", "$ start; green: ok; $ abort; pass; wait 1h", "release: rolled_back; weight: 0"},
		{"but its successor", aborted + "wait 2m; green: - ok", "release: holding 1"},
		{"not the old side after a promotion", "green: ok ok; pass; after 5m; after 5m; wait 1h", "release: promoted"},
		{"a side that a weight has left empty is free for the next", "green: ok ok; $ weight 100; pass; blue:; pass; blue: - - new", "release: shifting 1; roles: candidate serving"},
	})
}

func TestTheOldSideStaysTheWayBack(t *testing.T) {
	sketch.Pass(t, "", []sketch.Row{
		{"though it empties at a release's last step",
			"route steps=100 auto; blue: ok ok; green: ok ok; pass; blue: gone gone; pass; $ abort", "roles: serving aborted; abort: stranded"},
		{"and outside a release, though it is redeployed just before the abort",
			"blue: ok ok; green: ok ok; $ weight 100; pass; wait 1m; blue: - - ok ok; $ abort", "weight: 0"},
	})
}
