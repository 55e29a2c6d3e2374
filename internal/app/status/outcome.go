// Package status says how a route stands and how a command has left it, for every front door.
//
// Each answer comes from what the last pass read on the load balancers, never from the release's record
// alone (safety rule 13). The answers are pure functions of a route's records, and Waiter polls them.
// The types with JSON tags are the --json documents: their fields are never renamed or removed.
package status

import (
	"fmt"
	"strings"
	"time"

	"canarysync/internal/core/notice"
)

// Outcome is how a command left one route.
type Outcome string

// The outcomes.
const (
	Accepted     Outcome = "accepted" // stored, and not waited for
	Converged    Outcome = "converged"
	Pending      Outcome = "pending" // a plan with changes to make, or something to wait for
	Deleted      Outcome = "deleted"
	Promoted     Outcome = "promoted"
	RolledBack   Outcome = "rolled_back"
	NotConverged Outcome = "not_converged"
	TimedOut     Outcome = "timed_out"
	Interrupted  Outcome = "interrupted"
	NoWayBack    Outcome = "no_way_back"
	Failed       Outcome = "failed"
)

// Result is how a command left a route.
type Result struct {
	Route   string  `json:"route"`
	Outcome Outcome `json:"outcome"`
	// Detail is the reason, or what to do next.
	Detail string `json:"detail,omitempty"`
	// Report is the last pass's, if the command waited for one.
	Report *Report `json:"report,omitempty"`
}

// Answer is an outcome, or else what is being waited for.
type Answer struct {
	Outcome Outcome
	// Detail is the reason for the outcome. Without one, it is what to say if time runs out.
	Detail  string
	Waiting []Step
	// RefreshAt is when to ask for another pass, where none may come by itself.
	RefreshAt time.Time
}

// Step is something being waited for. Until is zero where no timer runs.
type Step struct {
	Text  string
	Until time.Time
}

func ends(outcome Outcome, format string, args ...any) Answer {
	return Answer{Outcome: outcome, Detail: fmt.Sprintf(format, args...)}
}

func waits(format string, args ...any) Answer {
	text := fmt.Sprintf(format, args...)
	return Answer{Detail: text, Waiting: []Step{{Text: text}}}
}

// Holds returns the notices that keep a route from converging.
func Holds(notices []notice.Notice) []Step {
	var steps []Step
	for _, n := range NoticesOf(notices) {
		if n.Level != notice.Warning {
			steps = append(steps, Step{n.String(), n.Until})
		}
	}
	return steps
}

// Words writes a name such as rolled_back for people.
func Words[T ~string](name T) string { return strings.ReplaceAll(string(name), "_", " ") }
