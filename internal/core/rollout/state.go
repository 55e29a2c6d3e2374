// Package rollout decides which weight a route should have: from commands, from a release, or from
// its configuration. It is a pure state machine. Apply takes in a command, Advance takes in what a
// pass saw, and neither changes the State that it is called on.
package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// State is stored with the route. The zero value is a route that nobody has commanded.
type State struct {
	// Stored outranks the configured weight.
	Stored *Stored `json:"stored,omitempty"`
	// Epoch counts the decisions about the weight.
	Epoch int `json:"epoch,omitempty"`
	// Base is where an abort goes back to. Empty is blue.
	Base lb.Side `json:"base,omitempty"`
	// Untried is a side holding something new or aborted.
	Untried lb.Side `json:"untried,omitempty"`
	// PromotedSince is when the side last promoted first had traffic in its release.
	PromotedSince time.Time `json:"promoted_since,omitzero"`
	Suspended     bool      `json:"suspended,omitempty"`
	// Release is the running release, or else the last one.
	Release *Release `json:"release,omitempty"`

	// Versions are the sides' values of the meta key VersionKey, and Past those that are not new.
	VersionKey string           `json:"version_key,omitempty"`
	Versions   catalog.Versions `json:"versions,omitzero"`
	Past       []PastVersion    `json:"past,omitempty"`
	// Emptied is, without version_meta, the idle side once it has been seen with no instances:
	// whatever comes there next is new.
	Emptied lb.Side `json:"emptied,omitempty"`
}

// Stored is a weight set by a command or a release.
type Stored struct {
	Percent int    `json:"percent"`
	By      string `json:"by"`
	Abort   bool   `json:"abort,omitempty"`
	// ByOperator is true for an abort that a person or a message asked for.
	ByOperator bool `json:"by_operator,omitempty"`
	// Stranded is true once it has been reported that the abort has no way back.
	Stranded bool `json:"stranded,omitempty"`
}

// Phase is where a release stands.
type Phase string

// The phases, in their usual order.
const (
	Pending     Phase = "pending"  // asked for; the sides and the version are not settled yet
	Shifting    Phase = "shifting" // waiting for every load balancer to have the step's weight
	Holding     Phase = "holding"
	Approval    Phase = "waiting_for_approval"
	Promoted    Phase = "promoted"
	RollingBack Phase = "rolling_back"
	RolledBack  Phase = "rolled_back"
)

// Release is one move of all traffic from one side to the other.
type Release struct {
	Number int     `json:"number"`
	Phase  Phase   `json:"phase"`
	By     string  `json:"by"`
	From   lb.Side `json:"from,omitempty"`
	To     lb.Side `json:"to,omitempty"`
	// Version and OldVersion are the sides' under version_meta.
	Version    string       `json:"version,omitempty"`
	OldVersion string       `json:"old_version,omitempty"`
	Steps      []route.Step `json:"steps"`
	// Step indexes Steps.
	Step     int  `json:"step"`
	Paused   bool `json:"paused,omitempty"`
	Approved bool `json:"approved,omitempty"`
	// Skipping is set by promote: there is no hold, check or approval left.
	Skipping bool `json:"skipping,omitempty"`
	// CalledOff is set by an abort before the version was settled, until a pass has seen which was meant.
	CalledOff bool `json:"called_off,omitempty"`
	// Reason says why it ended.
	Reason string `json:"reason,omitempty"`

	StartedAt time.Time `json:"started_at"`
	StepAt    time.Time `json:"step_at,omitzero"`
	// ExposedAt is when the new side first had traffic, and HeldAt when the step's hold began.
	ExposedAt time.Time `json:"exposed_at,omitzero"`
	HeldAt    time.Time `json:"held_at,omitzero"`
	// Clock is when the phase began, moved on by the length of every pause. FrozenAt is when it
	// was stopped, while the release is paused or the route suspended.
	Clock    time.Time `json:"clock"`
	FrozenAt time.Time `json:"frozen_at,omitzero"`

	// Checks are the latest verdicts, and Ledger the evidence behind them.
	Checks []judge.Result `json:"checks,omitempty"`
	Ledger judge.Ledger   `json:"ledger,omitzero"`
}

// Active reports whether the release is still heading for the new side.
func (r *Release) Active() bool {
	return r != nil && r.Phase != Promoted && r.Phase != RollingBack && r.Phase != RolledBack
}

// Judged reports whether the route's checks apply now.
func (r *Release) Judged() bool { return r.Active() && !r.ExposedAt.IsZero() && !r.Skipping }

// Name is what messages call the release.
func (r *Release) Name() string {
	if r.Version != "" {
		return fmt.Sprintf("release %d (%s)", r.Number, r.Version)
	}
	return fmt.Sprintf("release %d", r.Number)
}

// Timers returns when the hold ends (zero outside one) and when the release is aborted for having
// waited too long. While its clock is stopped, both move on with now.
func (r *Release) Timers(rollout route.Rollout, now time.Time) (holdEnds, deadline time.Time) {
	start := r.Clock
	if !r.FrozenAt.IsZero() {
		start = start.Add(now.Sub(r.FrozenAt))
	}
	if r.Phase == Holding {
		holdEnds = start.Add(r.Steps[r.Step].Hold.Std())
		start = holdEnds
	}
	return holdEnds, start.Add(rollout.Patience())
}

// Want returns the weight to plan for. consul is what weight_from yields, if the route has it.
func (s State) Want(r route.Route, consul catalog.Weight) plan.Want {
	want := plan.Want{Epoch: s.Epoch, Untried: s.Untried}
	switch {
	case !r.HasBlue():
		want.Percent, want.By, want.Untried = 100, "the route has no blue side", ""
	case s.Stored != nil:
		want.Percent, want.By, want.Stored = s.Stored.Percent, s.Stored.By, true
		want.Abort, want.ByOperator = s.Stored.Abort, s.Stored.ByOperator
		want.Release = s.Release.Active() && s.Release.Phase != Pending
		want.Hold = want.Release && s.Release.Paused && s.Release.Phase == Shifting
	case consul.Problem != "":
		want.Hold, want.By = true, "weight_from"
	case consul.Found:
		want.Percent, want.By = consul.Percent, "weight_from"
	default:
		want.Percent, want.By = route.Or(r.GreenWeight, 0), "green_weight"
	}
	return want
}

// change is a State being changed, with the events that this causes.
type change struct {
	State
	route  route.Route
	now    time.Time
	events []event.Event
}

func (s State) change(r route.Route, now time.Time) *change {
	if s.Stored != nil {
		s.Stored = new(*s.Stored)
	}
	if s.Release != nil {
		s.Release = new(*s.Release)
	}
	s.Past = slices.Clone(s.Past)
	return &change{State: s, route: r, now: now}
}

func (c *change) base() lb.Side { return cmp.Or(c.Base, lb.Blue) }

func (c *change) store(stored *Stored) {
	c.Stored = stored
	c.Epoch++
}

// distrust marks a side as no fallback, which leaves the other as the one to go back to.
func (c *change) distrust(side lb.Side) { c.Untried, c.Base = side, side.Other() }

func (c *change) tell(kind event.Kind, by, format string, args ...any) *event.Event {
	c.events = append(c.events, event.Event{Kind: kind, By: by, Summary: fmt.Sprintf(format, args...)})
	return &c.events[len(c.events)-1]
}

// tellRelease records an event of the release, with the verdicts as they stand.
func (c *change) tellRelease(kind event.Kind, by, format string, args ...any) {
	e := c.tell(kind, by, "%s %s", c.Release.Name(), fmt.Sprintf(format, args...))
	e.Release, e.Version = c.Release.Number, c.Release.Version
	if c.Stored != nil {
		e.GreenWeight = new(c.Stored.Percent)
	}
	for _, r := range c.Release.Checks {
		e.Figures = append(e.Figures, fmt.Sprintf("%s: %s: %s", r.Check, r.Verdict, r.Detail))
	}
}
