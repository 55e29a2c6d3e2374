package plan

import (
	"hash/crc32"
	"time"

	"canarysync/internal/core/lb"
)

// Memory is what the planner keeps about one load balancer from pass to pass. The zero value is
// "no record", with which every timer starts now (rule 9).
type Memory struct {
	Seen bool `json:"seen,omitempty"`
	// Weight is the last green weight that was ours and was read back.
	Weight *int `json:"weight,omitempty"`
	// Writing is a weight that was planned and is not read back yet.
	Writing *Writing `json:"writing,omitempty"`
	// Written is the forward action that we wrote last, for as long as it has Echoes.
	Written *lb.Forward `json:"written,omitempty"`
	Echoes  []Echo      `json:"echoes,omitempty"`
	// BuiltAt is when a write was last planned that a departure would have to undo, and Leaving is
	// set once a departure has begun.
	BuiltAt time.Time `json:"built_at,omitzero"`
	Leaving bool      `json:"leaving,omitempty"`
	// KeepingSince is when the route began to let go of a load balancer that it leaves as it is.
	KeepingSince time.Time `json:"keeping_since,omitzero"`
	// Failover holds traffic away from a side that died.
	Failover *Failover `json:"failover,omitempty"`
	// Reached is the last Want.Epoch that was carried out in full.
	Reached int `json:"reached,omitempty"`
	// Fingerprint is that of the definition under which every setting was last seen right.
	Fingerprint string                 `json:"fingerprint,omitempty"`
	Blue        SideMemory             `json:"blue,omitzero"`
	Green       SideMemory             `json:"green,omitzero"`
	Groups      map[string]GroupMemory `json:"groups,omitempty"`
}

// Writing is a weight on its way to the load balancer.
type Writing struct {
	Percent int    `json:"percent"`
	Cause   cause  `json:"cause"`
	By      string `json:"by,omitempty"`
	// Detail is what was found: the dead side's state, or the weight that someone had set by hand.
	Detail string    `json:"detail,omitempty"`
	At     time.Time `json:"at,omitzero"`
	// Epoch is the Want.Epoch under which it was planned.
	Epoch int `json:"epoch,omitempty"`
}

// Failover is a completed hand-over.
type Failover struct {
	To lb.Side `json:"to"`
	// Epoch is the Want.Epoch that it overrides.
	Epoch int `json:"epoch"`
}

// SideMemory is one side's past.
type SideMemory struct {
	Served   bool      `json:"served,omitempty"`
	FitSince time.Time `json:"fit_since,omitzero"`
	// Targets are the side's last known ones. They are kept only where there are no weights: going
	// back then means registering them again, which must work with Consul down (rule 10).
	Targets []lb.Target `json:"targets,omitempty"`
	// NodeMeta holds, in the order of Targets, what the group needs to know of each one's node.
	NodeMeta []map[string]string `json:"node_meta,omitempty"`
}

// GroupMemory is one group's timers.
type GroupMemory struct {
	// IdleSince is when the group was first seen with neither weight nor pinned clients.
	IdleSince time.Time `json:"idle_since,omitzero"`
	// OutSince is when it was first seen outside the forward action.
	OutSince time.Time `json:"out_since,omitzero"`
	// OutUntil keeps it outside until its sticky cookies have expired.
	OutUntil time.Time `json:"out_until,omitzero"`
	// HealthySince is when it was first seen with a healthy target.
	HealthySince time.Time `json:"healthy_since,omitzero"`
	// Pinned is true while sticky clients may be held to it.
	Pinned bool `json:"pinned,omitempty"`
	// Removals are the latest deregistrations, whose targets a stale read may still call healthy.
	Removals []Removal `json:"removals,omitempty"`
	// ChangedAt is when a change to the members was last planned.
	ChangedAt time.Time `json:"changed_at,omitzero"`
	// Members is a digest of the members as the last pass left them, or 0.
	Members uint32 `json:"members,omitempty"`
}

// Removal is one planned deregistration. Each lapses by itself, so that steady churn cannot keep one
// that failed from being tried again.
type Removal struct {
	Targets []lb.Target `json:"targets"`
	At      time.Time   `json:"at"`
}

// staleWindow is how long a read may still show what a write has changed.
const staleWindow = 15 * time.Second

func (m *Memory) side(s lb.Side) *SideMemory {
	if s == lb.Blue {
		return &m.Blue
	}
	return &m.Green
}

// Restart returns the memory with its timers stopped, so that they start again on the next pass.
// A suspension ends with it.
func (m Memory) Restart() Memory {
	m.Blue.FitSince, m.Green.FitSince = time.Time{}, time.Time{}
	groups := make(map[string]GroupMemory, len(m.Groups))
	for key, g := range m.Groups {
		g.IdleSince, g.OutSince = time.Time{}, time.Time{}
		groups[key] = g
	}
	m.Groups = groups
	return m
}

// since runs a timer: it stands at zero while the condition is false.
func since(timer time.Time, condition bool, now time.Time) time.Time {
	switch {
	case !condition:
		return time.Time{}
	case timer.IsZero():
		return now
	}
	return timer
}

// digest sums the registered members in any order. It is never 0.
func digest(members map[lb.Target]lb.Health) uint32 {
	var sum uint32
	for target := range members {
		sum += crc32.ChecksumIEEE([]byte(target.String()))
	}
	return sum | 1<<31
}
