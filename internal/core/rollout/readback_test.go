package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestAHandEditToTheWeightIsRepaired(t *testing.T) {
	sketch.Pass(t, "route green_weight=30; blue: ok ok; green: ok ok; pass", []sketch.Row{
		{"and told", "wait 1m; live 80", "weight: 30; history: repair; says: changed to 80% outside canarysync"},
		{"so is a deleted rule", "wait 1m; rule is missing", "weight: 30; history: repair"},
		{"within the lag it is taken for a stale read", "live 80", "writes: none; history: none"},
		{"and dealt with afterwards", "live 80; pass; wait 15s", "weight: 30; history: repair"},
		{"a write of a pass that was killed is no hand edit", "wait 1m; sent shift blue=50 green=50; live 50; wait 1m", "weight: 30; history: weight weight"},
	})
}

// Rule 10.
func TestAWeightMovedTowardTheOldSidePausesARelease(t *testing.T) {
	sketch.Pass(t, "route steps=50,100; blue: ok ok; green: ok ok; $ start; pass; wait 4m", []sketch.Row{
		{"it stays where it was put", "live 10", "weight: 10; release: shifting 1 paused; level moved_back: blocked"},
		{"for as long as it takes", "live 0; pass; wait 24h", "weight: 0; release: shifting 1 paused"},
		{"also when the hold ends in the same moment", "live 0; wait 1m", "weight: 0"},
		{"resume gives the step its weight again", "live 10; pass; $ resume", "weight: 50; release: holding 1"},
		{"and its hold starts over", "live 10; pass; $ resume; pass; wait 4m", "release: holding 1"},
		{"a move toward the new side is drift", "live 90", "weight: 50; release: holding 1"},
		{"a move while the route was suspended counts too", "$ suspend; live 10; pass; $ unsuspend", "weight: 10; release: shifting 1 paused"},
	})
}

func TestAHandEditEarnsACandidateNothing(t *testing.T) {
	sketch.Round(t, "route steps=20,100; blue: ok ok; green: gone starting; pass; wait 1m; $ start; pass; wait 1m; live 100", []sketch.Row{
		{"it goes back to what it was given, not to the step", "", "writes: shift blue=100 green=0"},
	})
}

func TestARaiseDoesNotWaitForARepairThatCannotBeMade(t *testing.T) {
	sketch.Pass(t, "route steps=20,100; blue: ok ok; green: ok ok; $ start; pass; wait 1m; live 0; pass; blue: gone gone; wait 1m; live 65; pass", []sketch.Row{
		{"a promotion goes ahead", "$ promote", "weight: 100"},
		{"not onto targets that are not the side's", "green: gone gone new; $ promote", "weight: 65"},
	})
}

func TestAHandEditThatEndsAFailoverPartOfTheWayIsLeftThere(t *testing.T) {
	sketch.Pass(t, "route steps=20!,100; blue: ok ok; green: ok ok; $ start; pass; blue: sick sick; pass; wait 1m; blue: ok ok; pass; live 65; pass", []sketch.Row{
		{"while the old side has only just come back", "", "weight: 65"},
		{"and falls to the step after settle", "wait 2m", "weight: 20"},
	})
}

func TestAnAbortThatIsSupersededBeforeItIsReadBackStillCounts(t *testing.T) {
	sketch.Pass(t, "blue: ok ok; green: ok ok; pass; $ weight 100; pass; wait 1m; $ abort", []sketch.Row{
		{"the side stays aborted", "$ weight 0", "weight: 0; roles: serving aborted"},
		{"a write for it that was never stored is no hand edit", "live 0; $ weight 10; consul is down", "weight: 0; history: aborted command weight"},
	})
}

// Rule 10.
func TestARaiseThatIsUndoneBeforeItIsReadBackPausesARelease(t *testing.T) {
	sketch.Pass(t, "route steps=50,100; blue: ok ok; green: ok ok; pass; wait 1m; consul is down; $ start; pass; consul is up; wait 1s", []sketch.Row{
		{"all the way", "wrote shift blue=50 green=50; wait 1m", "weight: 0; release: shifting 1 paused"},
		{"until a read shows it after all", "wrote shift blue=50 green=50; after 1m; live 50", "writes: none; weight: 50; release: holding 1; says: now shows the raise"},
		{"unless the operator has paused it too", "wrote shift blue=50 green=50; after 1m; $ pause; live 50", "release: shifting 1 paused"},
		{"or part of it", "wrote shift blue=50 green=50; live 10; wait 1m", "weight: 10; release: shifting 1 paused"},
		{"not while the route is the operator's to edit", "wrote shift blue=50 green=50; $ suspend; wait 1m; pass; live 50; $ unsuspend", "weight: 50; release: holding 1"},
		{"a write that may never have landed is made again", "sent shift blue=50 green=50; wait 1m", "weight: 50; release: holding 1"},
	})
}

// Rule 7.
func TestAHandEditLetsNoUntriedVersionIntoASharedGroup(t *testing.T) {
	const idle = "route by_version steps=10,100; blue v1: ok ok; green v2: ok ok; pass; $ weight 10; pass; wait 1m; $ abort; pass; green is shared; $ weight 0; after 3m"
	sketch.Pass(t, idle+"; green v2: gone gone; next v3: new new; pass; $ start; pass; wait 1m", []sketch.Row{
		{"even with the old side dead", "live 65; blue v1: critical critical", "writes: none"},
	})
}
