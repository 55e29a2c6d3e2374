package record

import (
	"maps"
	"slices"
	"strings"
	"time"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/rollout"
)

// format1ReadLag is how long format 1 took a read to trail a write.
const format1ReadLag = 15 * time.Second

// format1Memory leaves out "fingerprint". It says that every setting was right by an earlier build's
// standard, so whatever this build sets differently would pass for drift.
type format1Memory struct {
	Seen bool `json:"seen"`
	// Weight is the last one that was read back, and Writing one that is not yet.
	Weight  *int `json:"weight"`
	Writing *struct {
		Percent int       `json:"percent"`
		Cause   string    `json:"cause"`
		Detail  string    `json:"detail"`
		At      time.Time `json:"at"`
		Epoch   int       `json:"epoch"`
	} `json:"writing"`
	// Written is the last forward action that was accepted, and Echoes those before it, oldest first.
	Written *storedForward `json:"written"`
	Echoes  []struct {
		Forward storedForward `json:"forward"`
		Until   time.Time     `json:"until"`
	} `json:"echoes"`
	// BuiltAt is when something was last created, tagged or attached.
	BuiltAt      time.Time `json:"built_at"`
	KeepingSince time.Time `json:"keeping_since"`
	Failover     *struct {
		To    lb.Side `json:"to"`
		Epoch int     `json:"epoch"`
	} `json:"failover"`
	// Reached is the last epoch whose weight was carried out in full.
	Reached int                     `json:"reached"`
	Blue    format1Side             `json:"blue"`
	Green   format1Side             `json:"green"`
	Groups  map[string]format1Group `json:"groups"`
}

type format1Side struct {
	Served   bool                `json:"served"`
	FitSince time.Time           `json:"fit_since"`
	Targets  []format1Target     `json:"targets"`
	NodeMeta []map[string]string `json:"node_meta"`
}

type format1Group struct {
	IdleSince time.Time `json:"idle_since"`
	OutSince  time.Time `json:"out_since"`
	OutUntil  time.Time `json:"out_until"`
	Pinned    bool      `json:"pinned"`
	// Removals were planned, and may not have landed.
	Removals []struct {
		Targets []format1Target `json:"targets"`
		At      time.Time       `json:"at"`
	} `json:"removals"`
	// ChangedAt is when a change to the members was last planned, and Members their digest.
	ChangedAt time.Time `json:"changed_at"`
	Members   uint32    `json:"members"`
}

type format1Target struct {
	ID   string `json:"id"`
	Port int    `json:"port"`
}

func (t format1Target) load() lb.Target { return lb.Target(t) }

func (m format1Memory) side(name lb.Side) format1Side {
	if name == lb.Blue {
		return m.Blue
	}
	return m.Green
}

func (m format1Memory) mayHaveTraffic(side lb.Side) bool {
	return gives(m.Weight, side) || m.Writing != nil && side.Share(m.Writing.Percent) > 0
}

func (old format1State) memory(b format1Balancer, s rollout.State) observe.Memory {
	groups := old.groupKeys(b)
	memory := observe.Memory{Writes: old.writes(b.Memory, groups), Groups: eachValue(b.Memory.Groups, old.group)}
	for _, name := range lb.Sides {
		from, side := b.Memory.side(name), memory.Sides.Of(name)
		side.Targets = withNodeMeta(each(from.Targets, format1Target.load), from.NodeMeta)
		side.IdleSince = memory.Groups[*groups.Of(name)].IdleSince
		if !s.Suspended {
			side.FitSince = from.FitSince
		}
		// The group of a candidate that has had no traffic may still hold the version before it.
		mayHoldAnother := b.Config.Weighted() && s.Role(name) == rollout.Candidate && !b.Memory.mayHaveTraffic(name)
		if !mayHoldAnother {
			side.Version = s.Sides.Of(name).Version
		}
	}
	return memory
}

func (old format1State) group(g format1Group) observe.GroupMemory {
	// Format 1 guarded every group as if it had had traffic, and does not say which did.
	memory := observe.GroupMemory{HadTraffic: true, Pinned: g.Pinned, CookiesUntil: g.OutUntil}
	// Nothing was watched during a suspension, so its timers start again.
	if !old.Rollout.Suspended {
		memory.IdleSince, memory.OutSince = g.IdleSince, g.OutSince
	}
	// Which targets were added is not on record, so a read that lags could not be told from drift.
	if !old.recent(g.ChangedAt) {
		memory.Digest = g.Members
	}
	return memory
}

// recent reports whether a read could still lag behind a write when the last pass began.
func (old format1State) recent(at time.Time) bool {
	return !at.IsZero() && old.PassedAt.Before(at.Add(format1ReadLag))
}

func (old format1State) writes(m format1Memory, groups lb.BySide[string]) []observe.Write {
	writes := m.shifts(groups)
	for _, key := range slices.Sorted(maps.Keys(m.Groups)) {
		for _, removal := range m.Groups[key].Removals {
			writes = append(writes, observe.Write{At: removal.At, Verb: lb.Deregister, Resource: key, Targets: each(removal.Targets, format1Target.load)})
		}
	}
	if old.recent(m.BuiltAt) {
		writes = append(writes, observe.Write{At: m.BuiltAt, Verb: lb.Tag}) // a departure waits for it
	}
	slices.SortStableFunc(writes, func(a, b observe.Write) int { return a.At.Compare(b.At) })
	for i := range writes {
		writes[i].Number = i + 1
	}
	return writes
}

// shifts lists the forward actions that were accepted, and then one that was planned and may have landed unseen.
func (m format1Memory) shifts(groups lb.BySide[string]) (writes []observe.Write) {
	var last lb.Forward
	if m.Written != nil {
		last = m.Written.load()
		after := last
		for _, echo := range slices.Backward(m.Echoes) {
			before := echo.Forward.load()
			writes = append(writes, observe.Write{At: echo.Until.Add(-format1ReadLag), Verb: lb.Shift, Forward: after, Before: before, Landed: true})
			after = before
		}
		slices.Reverse(writes)
	}
	if m.Writing == nil || groups.Green == "" {
		return writes
	}
	if green, _ := last.Weight(groups.Green); last.Total() > 0 && !last.Parked && 100*green == m.Writing.Percent*last.Total() {
		return writes
	}
	if m.Written == nil && m.Weight != nil {
		last = forwardAt(*m.Weight, groups, 0)
	}
	return append(writes, observe.Write{At: m.Writing.At, Verb: lb.Shift, Forward: forwardAt(m.Writing.Percent, groups, last.Sticky), Before: last})
}

// forwardAt is the action that most likely stands for a weight, which is all that format 1 kept of a planned one.
func forwardAt(percent int, groups lb.BySide[string], sticky time.Duration) lb.Forward {
	forward := lb.Forward{Sticky: sticky}
	for _, side := range lb.Sides {
		if key := *groups.Of(side); key != "" {
			forward.Shares = append(forward.Shares, lb.Share{Group: key, Weight: side.Share(percent)})
		}
	}
	return forward
}

// format1GroupOutputs are the outputs that identify a side's group, with its key as a part of their path.
var format1GroupOutputs = lb.BySide[[]string]{
	Blue:  []string{"blue_target_group_arn", "blue_backend_service"},
	Green: []string{"target_group_arn", "green_backend_service"},
}

// groupKeys finds each side's group by the report. They are empty without weights, and where it was not read.
func (old format1State) groupKeys(b format1Balancer) (keys lb.BySide[string]) {
	i := slices.IndexFunc(old.Report.Balancers, func(r storedBalancerReport) bool { return r.Label == b.Config.Label() })
	if i < 0 || !b.Config.Weighted() {
		return keys
	}
	for _, side := range lb.Sides {
		for _, output := range *format1GroupOutputs.Of(side) {
			for part := range strings.SplitSeq(old.Report.Balancers[i].Outputs[output], "/") {
				if _, isGroup := b.Memory.Groups[part]; isGroup {
					*keys.Of(side) = part
				}
			}
		}
	}
	return keys
}
