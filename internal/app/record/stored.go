package record

import (
	"encoding/json"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// The stored types are the format. A key may be added where its absence means what it should, and any other
// change needs a new format. Many convert to their in-memory type by a Go conversion, which stops compiling
// when only one of the two gains a field.

type storedHeader struct {
	Format int `json:"format"`
}

var current = storedHeader{Format}

type storedIntent struct {
	storedHeader
	Born        time.Time       `json:"born"`
	Route       route.Route     `json:"route"`
	Owner       string          `json:"owner,omitempty"`
	Leave       plan.Leave      `json:"leave,omitempty"`
	LeaveBy     string          `json:"leave_by,omitempty"`
	LeaveReason string          `json:"leave_reason,omitempty"`
	Commands    []storedCommand `json:"commands,omitempty"`
	Applies     []storedApply   `json:"applies,omitempty"`
	Seq         int64           `json:"seq,omitempty"`
	Recent      []string        `json:"recent,omitempty"`
	TrafficAt   time.Time       `json:"traffic_at,omitzero"`
	PauseAt     time.Time       `json:"pause_at,omitzero"`
}

type storedCommand struct {
	Seq         int64          `json:"seq"`
	Action      rollout.Action `json:"action"`
	Weight      int            `json:"weight,omitempty"`
	Version     string         `json:"version,omitempty"`
	Step        int            `json:"step,omitempty"`
	Force       bool           `json:"force,omitempty"`
	Hotfix      bool           `json:"hotfix,omitempty"`
	Until       time.Time      `json:"until,omitzero"`
	OnlyRunning bool           `json:"only_running,omitempty"`
	By          string         `json:"by,omitempty"`
	Reason      string         `json:"why,omitempty"`
	At          time.Time      `json:"at,omitzero"`
	Queued      bool           `json:"queued,omitempty"`
	Release     int            `json:"release,omitempty"`
	Finding     string         `json:"reason,omitempty"`
	Ignored     string         `json:"ignored,omitempty"`
}

type storedApply struct {
	Seq         int64     `json:"seq"`
	At          time.Time `json:"at,omitzero"`
	By          string    `json:"by,omitempty"`
	Reason      string    `json:"reason,omitempty"`
	Summary     string    `json:"summary"`
	Differences []string  `json:"differences,omitempty"`
}

func storeIntent(i Intent) storedIntent {
	return storedIntent{
		storedHeader: current, Born: i.Born, Route: i.Route, Owner: i.Route.Owner, Leave: i.Leave, LeaveBy: i.LeaveBy, LeaveReason: i.LeaveReason,
		Applies:  each(i.Applies, func(a Apply) storedApply { return storedApply(a) }),
		Commands: each(i.Commands, func(c rollout.Command) storedCommand { return storedCommand(c) }),
		Seq:      i.Seq, Recent: i.Recent, TrafficAt: i.TrafficAt, PauseAt: i.PauseAt,
	}
}

func decodeIntent(header Header, body []byte) (Intent, error) {
	var s storedIntent
	err := json.Unmarshal(body, &s)
	if header.Format < 2 {
		s.Commands = each(s.Commands, upgradeCommand)
	}
	s.Route.Owner = s.Owner
	return Intent{
		Header: header, Born: s.Born, Route: s.Route, Leave: s.Leave, LeaveBy: s.LeaveBy, LeaveReason: s.LeaveReason,
		Applies:  each(s.Applies, func(a storedApply) Apply { return Apply(a) }),
		Commands: each(s.Commands, func(c storedCommand) rollout.Command { return rollout.Command(c) }),
		Seq:      s.Seq, Recent: s.Recent, TrafficAt: s.TrafficAt, PauseAt: s.PauseAt,
	}, err
}

type storedEntry struct {
	storedHeader
	storedEvent
}

type storedEvent struct {
	ID           string     `json:"id"`
	At           time.Time  `json:"at"`
	Stack        string     `json:"stack,omitempty"`
	Route        string     `json:"route"`
	Kind         event.Kind `json:"kind"`
	Summary      string     `json:"summary"`
	NextStep     string     `json:"next_step,omitempty"`
	Ends         event.Kind `json:"ends,omitempty"`
	By           string     `json:"by,omitempty"`
	Reason       string     `json:"reason,omitempty"`
	LoadBalancer string     `json:"load_balancer,omitempty"`
	Region       string     `json:"region,omitempty"`
	GreenWeight  *int       `json:"green_weight,omitempty"`
	BlueVersion  string     `json:"blue_version,omitempty"`
	GreenVersion string     `json:"green_version,omitempty"`
	Release      int        `json:"release,omitempty"`
	Version      string     `json:"version,omitempty"`
	Figures      []string   `json:"figures,omitempty"`
}

func decodeEntry(header Header, body []byte) (Entry, error) {
	var s storedEntry
	err := json.Unmarshal(body, &s)
	return Entry{Header: header, Event: event.Event(s.storedEvent)}, err
}

type storedSeen struct {
	storedHeader
	Route string    `json:"route"`
	At    time.Time `json:"at"`
}

func decodeSeen(header Header, body []byte) (Seen, error) {
	var s storedSeen
	err := json.Unmarshal(body, &s)
	return Seen{Header: header, Route: s.Route, At: s.At}, err
}

type storedCheckup struct {
	storedHeader
	At       time.Time       `json:"at"`
	Findings []storedFinding `json:"findings,omitempty"`
}

type storedFinding struct {
	Route    string `json:"route,omitempty"`
	Check    string `json:"check"`
	OK       bool   `json:"ok,omitempty"`
	Doubtful bool   `json:"doubtful,omitempty"`
	Detail   string `json:"detail,omitempty"`
}

func storeCheckup(p Checkup) storedCheckup {
	return storedCheckup{current, p.At, each(p.Findings, func(f Finding) storedFinding { return storedFinding(f) })}
}

func decodeCheckup(header Header, body []byte) (Checkup, error) {
	var s storedCheckup
	err := json.Unmarshal(body, &s)
	return Checkup{Header: header, At: s.At, Findings: each(s.Findings, func(f storedFinding) Finding { return Finding(f) })}, err
}

// each converts a list's elements.
func each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, one := range list {
		converted[i] = convert(one)
	}
	return converted
}

// eachValue converts a map's values.
func eachValue[From, To any](values map[string]From, convert func(From) To) map[string]To {
	if len(values) == 0 {
		return nil
	}
	converted := make(map[string]To, len(values))
	for key, one := range values {
		converted[key] = convert(one)
	}
	return converted
}
