package record

import (
	"slices"
	"time"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
)

type storedMemory struct {
	Fingerprint string                       `json:"fingerprint,omitempty"`
	Blue        storedSideMemory             `json:"blue,omitzero"`
	Green       storedSideMemory             `json:"green,omitzero"`
	Groups      map[string]storedGroupMemory `json:"groups,omitempty"`
	Writes      []storedWrite                `json:"writes,omitempty"`
}

type storedGroupMemory struct {
	IdleSince    time.Time `json:"idle_since,omitzero"`
	HadTraffic   bool      `json:"had_traffic,omitempty"`
	Pinned       bool      `json:"pinned,omitempty"`
	OutSince     time.Time `json:"out_since,omitzero"`
	CookiesUntil time.Time `json:"cookies_until,omitzero"`
	Digest       uint32    `json:"digest,omitempty"`
}

type storedSideMemory struct {
	FitSince  time.Time  `json:"fit_since,omitzero"`
	IdleSince time.Time  `json:"idle_since,omitzero"`
	Version   string     `json:"version,omitempty"`
	Targets   targetList `json:"targets,omitempty"`
	// Ineligible are some of Targets. NodeMeta is in their order, if any has some.
	Ineligible targetList          `json:"ineligible,omitempty"`
	NodeMeta   []map[string]string `json:"node_meta,omitempty"`
}

type storedWrite struct {
	Number   int           `json:"number"`
	At       time.Time     `json:"at"`
	Verb     lb.Verb       `json:"verb"`
	Resource string        `json:"resource,omitempty"`
	Targets  targetList    `json:"targets,omitempty"`
	Forward  storedForward `json:"forward,omitzero"`
	Before   storedForward `json:"before,omitzero"`
	Landed   bool          `json:"landed,omitempty"`
	Shown    bool          `json:"shown,omitempty"`
}

type storedForward struct {
	Shares []storedShare `json:"shares,omitempty"`
	Sticky time.Duration `json:"sticky,omitempty"`
	Parked bool          `json:"parked,omitempty"`
}

type storedShare struct {
	Group  string `json:"group"`
	Weight int    `json:"weight,omitempty"`
}

func storeMemory(m observe.Memory, targets *targetWriter) storedMemory {
	return storedMemory{
		Fingerprint: m.Fingerprint, Blue: storeSideMemory(m.Sides.Blue, targets), Green: storeSideMemory(m.Sides.Green, targets),
		Groups: eachValue(m.Groups, func(g observe.GroupMemory) storedGroupMemory { return storedGroupMemory(g) }),
		Writes: each(m.Writes, func(w observe.Write) storedWrite {
			return storedWrite{
				Number: w.Number, At: w.At, Verb: w.Verb, Resource: w.Resource, Targets: targets.write(w.Targets),
				Forward: storeForward(w.Forward), Before: storeForward(w.Before), Landed: w.Landed, Shown: w.Shown,
			}
		}),
	}
}

func (s storedMemory) load(targets *targetReader) observe.Memory {
	return observe.Memory{
		Fingerprint: s.Fingerprint, Sides: lb.BySide[observe.SideMemory]{Blue: s.Blue.load(targets), Green: s.Green.load(targets)},
		Groups: eachValue(s.Groups, func(g storedGroupMemory) observe.GroupMemory { return observe.GroupMemory(g) }),
		Writes: each(s.Writes, func(w storedWrite) observe.Write {
			return observe.Write{
				Number: w.Number, At: w.At, Verb: w.Verb, Resource: w.Resource, Targets: targets.read(w.Targets),
				Forward: w.Forward.load(), Before: w.Before.load(), Landed: w.Landed, Shown: w.Shown,
			}
		}),
	}
}

func storeSideMemory(m observe.SideMemory, targets *targetWriter) storedSideMemory {
	var all, ineligible []lb.Target
	for _, known := range m.Targets {
		if all = append(all, known.Target); known.Ineligible {
			ineligible = append(ineligible, known.Target)
		}
	}
	s := storedSideMemory{FitSince: m.FitSince, IdleSince: m.IdleSince, Version: m.Version, Targets: targets.write(all), Ineligible: targets.write(ineligible)}
	if slices.ContainsFunc(m.Targets, func(t observe.KnownTarget) bool { return len(t.NodeMeta) > 0 }) {
		s.NodeMeta = each(m.Targets, func(t observe.KnownTarget) map[string]string { return t.NodeMeta })
	}
	return s
}

func (s storedSideMemory) load(targets *targetReader) observe.SideMemory {
	ineligible := map[lb.Target]bool{}
	for _, target := range targets.read(s.Ineligible) {
		ineligible[target] = true
	}
	known := withNodeMeta(targets.read(s.Targets), s.NodeMeta)
	for i := range known {
		known[i].Ineligible = ineligible[known[i].Target]
	}
	return observe.SideMemory{FitSince: s.FitSince, IdleSince: s.IdleSince, Version: s.Version, Targets: known}
}

func withNodeMeta(targets []lb.Target, meta []map[string]string) []observe.KnownTarget {
	known := each(targets, func(t lb.Target) observe.KnownTarget { return observe.KnownTarget{Target: t} })
	for i := range min(len(known), len(meta)) {
		known[i].NodeMeta = meta[i]
	}
	return known
}

func storeForward(f lb.Forward) storedForward {
	return storedForward{Shares: each(f.Shares, func(s lb.Share) storedShare { return storedShare(s) }), Sticky: f.Sticky, Parked: f.Parked}
}

func (s storedForward) load() lb.Forward {
	return lb.Forward{Shares: each(s.Shares, func(s storedShare) lb.Share { return lb.Share(s) }), Sticky: s.Sticky, Parked: s.Parked}
}
