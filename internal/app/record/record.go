// Package record is what a stack stores about its routes, and the typed way to read and write it.
//
// Intent is written by whoever commands a route, and State only by its passes, so neither can
// overwrite the other. Every record carries a format version.
package record

import (
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// Format is the version of every record that this build writes.
const Format = 1

// Header is common to all records.
type Header struct {
	Format int `json:"format"`
	// Rev is the stored revision, on which the next write is conditional. It is 0 for a new record.
	Rev int64 `json:"-"`
}

func (h *Header) header() *Header { return h }

// Intent is what operators want of a route.
type Intent struct {
	Header
	// Born tells this route from an earlier, deleted one of the same name.
	Born  time.Time   `json:"born"`
	Route route.Route `json:"route"`
	// Leave is set once the route is to be deleted.
	Leave   plan.Leave `json:"leave,omitempty"`
	LeaveBy string     `json:"leave_by,omitempty"`
	// Commands are those that a pass may not have seen yet, and Seq the number of the last one.
	Commands []rollout.Command `json:"commands,omitempty"`
	Seq      int64             `json:"seq,omitempty"`
	// Recent are digests of the latest messages' IDs, by which a repeat is known.
	Recent []string `json:"recent,omitempty"`
	// TrafficAt and PauseAt are the times of the newest commands about the weight and about
	// pausing. An older message of the same kind is passed over.
	TrafficAt time.Time `json:"traffic_at,omitzero"`
	PauseAt   time.Time `json:"pause_at,omitzero"`
}

// State is what the passes know of a route.
type State struct {
	Header
	Born time.Time `json:"born"`
	Name string    `json:"name"`
	// Consumed is the Seq of the last command that Rollout reflects.
	Consumed  int64               `json:"consumed,omitempty"`
	Rollout   rollout.State       `json:"rollout,omitzero"`
	Balancers map[string]Balancer `json:"load_balancers,omitempty"`
	Consul    catalog.Marks       `json:"consul,omitempty"`
	// Outbox holds events until the history and the notification queue have them, and Events counts
	// all that there have been.
	Outbox []event.Event `json:"outbox,omitempty"`
	Events int64         `json:"events,omitempty"`

	// Report is how the last finished pass left things, and IntentRev the intent that it read.
	Report    Report `json:"report,omitzero"`
	IntentRev int64  `json:"intent_rev,omitempty"`
	// PassedAt and SweptAt are when the last finished pass, and the last full one, began.
	PassedAt time.Time `json:"passed_at,omitzero"`
	SweptAt  time.Time `json:"swept_at,omitzero"`
	// FollowUpAt is when the pending follow-up is due.
	FollowUpAt time.Time `json:"follow_up_at,omitzero"`
	// PacedUntil runs ahead of the clock as passes are spent faster than they are allowed.
	PacedUntil time.Time `json:"paced_until,omitzero"`
	// TroubleSince is when the route stopped making progress, and StuckAt when that was last told.
	TroubleSince time.Time `json:"trouble_since,omitzero"`
	StuckAt      time.Time `json:"stuck_at,omitzero"`
}

// Balancer is what is remembered of one load balancer.
type Balancer struct {
	// Config is kept so that the load balancer can be let go of after it leaves the routes file.
	Config route.LoadBalancer `json:"config"`
	Memo   lb.Memo            `json:"memo,omitempty"`
	Memory plan.Memory        `json:"memory,omitzero"`
}

// For returns the state, or a fresh one if it belongs to an earlier route of the intent's name.
func (s State) For(intent Intent) State {
	if s.Born.Equal(intent.Born) && s.Name == intent.Route.Name {
		return s
	}
	return State{Header: s.Header, Born: intent.Born, Name: intent.Route.Name}
}

// Stuck reports whether the route has been told of as stuck, and still is.
func (s State) Stuck() bool { return !s.StuckAt.IsZero() }

// Entry is one event of a route's history.
type Entry struct {
	Header
	event.Event
}

// Seen is when a route's webhook was last called.
type Seen struct {
	Header
	Route string    `json:"route"`
	At    time.Time `json:"at"`
}

// Probe is the reconcile function's view of what it depends on, asked for by `doctor`.
type Probe struct {
	Header
	At       time.Time `json:"at"`
	Findings []Finding `json:"findings"`
}

// Finding is one check's outcome. A failure's Detail has its remedy.
type Finding struct {
	Route  string `json:"route,omitempty"`
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}
