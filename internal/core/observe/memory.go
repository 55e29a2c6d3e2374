package observe

import (
	"time"

	"canarysync/internal/core/lb"
)

// Memory is what is kept of one load balancer from round to round. The zero value is "no record",
// with which every timer starts now (rule 9).
type Memory struct {
	// Writes are the recent ones, oldest first.
	Writes []Write
	// Fingerprint is that of the definition under which every setting was last seen right.
	Fingerprint string
	// Groups are by key.
	Groups map[string]GroupMemory
	Sides  lb.BySide[SideMemory]
}

// GroupMemory is one group's past.
type GroupMemory struct {
	// IdleSince is when requests were first seen to have no way to the group.
	IdleSince time.Time
	// HadTraffic is true once they have been seen to have one.
	HadTraffic bool
	// Pinned is true while sticky cookies can take clients to it.
	Pinned bool
	// OutSince is when it was first seen outside the forward action, and CookiesUntil when the last
	// cookie for it expires.
	OutSince, CookiesUntil time.Time
	// Digest sums the members as last confirmed, or is 0.
	Digest uint32
}

// SideMemory is one side's past.
type SideMemory struct {
	FitSince, IdleSince time.Time
	// Version is the one that the side's targets were last seen to run.
	Version string
	// Targets are kept only where there are no weights. Going back then means registering them again,
	// which must work with Consul down (rule 10).
	Targets []KnownTarget
}

// KnownTarget is a target of one side, as Consul last showed it.
type KnownTarget struct {
	lb.Target
	// NodeMeta is what the group needs to know of its node.
	NodeMeta map[string]string
	// Ineligible is true for one that is remembered only because it is still in the group.
	Ineligible bool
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
