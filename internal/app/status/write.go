package status

import (
	"time"

	"canarysync/internal/core/lb"
)

// Write is one write to a load balancer, planned or made.
type Write struct {
	Verb     lb.Verb  `json:"verb"`
	Resource string   `json:"resource"`
	Label    string   `json:"label"`
	Changes  []Change `json:"changes,omitempty"`
	Targets  []Target `json:"targets,omitempty"`
	Forward  *Forward `json:"forward,omitempty"`
	Why      string   `json:"why,omitempty"`
	// New marks a shift that creates its rule.
	New bool `json:"new,omitempty"`
}

// Change is one setting or tag. An empty To removes a tag, unless Set says that the empty value is meant.
type Change struct {
	Key  string `json:"key"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	Set  bool   `json:"set,omitempty"`
}

// Target is an address or an instance ID, and a port.
type Target struct {
	ID   string `json:"id"`
	Port int    `json:"port,omitempty"`
}

func (t Target) String() string { return lb.Target{ID: t.ID, Port: t.Port}.String() }

// Forward is where a rule sends its traffic.
type Forward struct {
	Shares []Share       `json:"shares"`
	Sticky time.Duration `json:"sticky,omitempty"`
	Parked bool          `json:"parked,omitempty"`
}

// Share is a group's place in a forward action.
type Share struct {
	Group  string `json:"group"`
	Weight int    `json:"weight"`
}

// WriteOf describes a write.
func WriteOf(op lb.Op) Write {
	w := Write{
		Verb: op.Verb, Resource: op.Resource, Label: op.Label, Why: op.Why, New: op.New,
		Changes: each(op.Changes, func(c lb.Change) Change { return Change{Key: c.Key, From: c.From, To: c.To, Set: c.Set} }),
		Targets: each(op.Targets, func(t lb.Target) Target { return Target{ID: t.ID, Port: t.Port} }),
	}
	if f := op.Forward; f != nil {
		w.Forward = &Forward{Sticky: f.Sticky, Parked: f.Parked, Shares: each(f.Shares, func(s lb.Share) Share { return Share{Group: s.Group, Weight: s.Weight} })}
	}
	return w
}

// WritesOf describes writes, in a list that is empty rather than nil.
func WritesOf(ops []lb.Op) []Write { return each(ops, WriteOf) }
