package cli

import (
	"fmt"
	"time"

	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// releaseView is a release as status shows it.
type releaseView struct {
	Number     int           `json:"number"`
	Phase      rollout.Phase `json:"phase"`
	By         string        `json:"by"`
	From       lb.Side       `json:"from,omitempty"`
	To         lb.Side       `json:"to,omitempty"`
	Version    string        `json:"version,omitempty"`
	OldVersion string        `json:"old_version,omitempty"`
	// Step counts from 1, and Weights are the new side's at each.
	Step      int       `json:"step"`
	Weights   []int     `json:"step_weights"`
	Paused    bool      `json:"paused"`
	Reason    string    `json:"reason,omitempty"`
	StartedAt time.Time `json:"started_at"`
	HoldEnds  time.Time `json:"hold_ends,omitzero"`
	Deadline  time.Time `json:"deadline,omitzero"`

	Checks []judge.Result `json:"checks"`

	name              string
	active, suspended bool
	holding           bool
}

func releaseViewOf(def route.Route, state rollout.State, now time.Time) *releaseView {
	r := state.Release
	if r == nil {
		return nil
	}
	v := &releaseView{
		Number: r.Number, Phase: r.Phase, By: r.By, From: r.From, To: r.To, Version: r.Version, OldVersion: r.OldVersion,
		Step: r.Step + 1, Paused: r.Paused, Reason: r.Reason, StartedAt: r.StartedAt, Checks: list(r.Checks),
		name: r.Name(), active: r.Active(), suspended: state.Suspended,
	}
	for _, s := range r.Steps {
		v.Weights = append(v.Weights, s.Weight)
	}
	if v.active {
		v.HoldEnds, v.Deadline = r.Timers(route.Or(def.Rollout, route.Rollout{}), now)
		v.holding = v.HoldEnds.After(now)
	}
	return v
}

// step says where the release stands, with the timer that matters now.
func (v *releaseView) step(name string) step {
	at := fmt.Sprintf("%s is at step %d of %d, %s at %d%%", v.name, v.Step, len(v.Weights), v.To, v.Weights[v.Step-1])
	if v.Phase == rollout.Pending {
		at = v.name + " has not begun"
	}
	switch {
	case !v.active:
		return step{text: fmt.Sprintf("%s is %s: %s", v.name, outcome(v.Phase), v.Reason)}
	case v.suspended:
		return step{text: fmt.Sprintf("%s: stopped until `canarysync unsuspend %s`", at, name)}
	case v.Paused:
		return step{text: fmt.Sprintf("%s: paused until `canarysync rollout resume %s`", at, name)}
	case v.Phase == rollout.Pending:
		return step{at + ": waiting for the new side", v.Deadline}
	case v.Phase == rollout.Shifting:
		return step{at + ": waiting for the load balancers to take the weight", v.Deadline}
	case v.Phase == rollout.Approval:
		return step{fmt.Sprintf("%s: waiting for `canarysync rollout approve %s`", at, name), v.Deadline}
	case v.holding:
		return step{at + ": holding", v.HoldEnds}
	}
	return step{at + ": the hold is over, and every check must pass", v.Deadline}
}
