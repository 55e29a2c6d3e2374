package soak

import (
	"encoding/json"
	"slices"
	"time"
)

// papers are the route's stored records, from which the oracle learns what has been asked for.
type papers struct {
	intent    intentPaper
	state     statePaper
	intentRev int64
	// opening is the state that the running pass began with, and pending the commands it found.
	opening statePaper
	pending []commandPaper

	// lastWeight is what the newest command asked for, until a release, abort or failover overrides it.
	lastWeight *int
	lastAt     time.Time
}

type intentPaper struct {
	Leave    json.RawMessage
	Seq      int64
	Commands []commandPaper
}

type commandPaper struct {
	Seq    int64
	Action string
	Weight int
	At     time.Time
}

type statePaper struct {
	Consumed  int64
	IntentRev int64 `json:"intent_rev"`
	Outbox    []json.RawMessage
	Report    struct{ Converged bool }
	Rollout   struct {
		Stored *struct {
			Percent int
			Abort   bool
		}
		Base      string
		Suspended bool
		Release   *struct{ Phase, From string }
		Versions  map[string]string
	}
}

func (s statePaper) releasing() bool {
	r := s.Rollout.Release
	return r != nil && !slices.Contains([]string{"promoted", "rolling_back", "rolled_back"}, r.Phase)
}

// base is the side that an abort goes back to.
func (s statePaper) base() string {
	switch {
	case s.releasing() && s.Rollout.Release.From != "":
		return s.Rollout.Release.From
	case s.Rollout.Base != "":
		return s.Rollout.Base
	}
	return blue
}

func (p *papers) leaving() bool { return len(p.intent.Leave) > 0 }

func (p *papers) beginPass() {
	p.opening = p.state
	p.pending = slices.DeleteFunc(slices.Clone(p.intent.Commands), func(c commandPaper) bool { return c.Seq <= p.state.Consumed })
}

// stored follows a write to the table.
func (o *oracle) stored(partition string, body []byte) {
	p := &o.papers
	switch partition {
	case "state":
		was := p.state
		p.state = decode[statePaper](body)
		for _, l := range o.lanes {
			l.fresh = 0
		}
		if r, old := p.state.Rollout.Release, was.Rollout.Release; r != nil && (old == nil || old.Phase != r.Phase) {
			p.lastWeight = nil
			o.forgetFailovers()
			o.tally.add("releases " + r.Phase)
		}
	case "intent":
		seq := p.intent.Seq
		p.intentRev++
		p.intent = decode[intentPaper](body)
		for _, c := range p.intent.Commands {
			if c.Seq > seq {
				o.commanded(c)
			}
		}
	}
}

func (o *oracle) commanded(c commandPaper) {
	p := &o.papers
	p.pending = append(p.pending, c)
	o.tally.add("commands stored")
	if !slices.Contains([]string{"weight", "clear", "abort", "start", "promote"}, c.Action) {
		return
	}
	o.forgetFailovers()
	if p.lastWeight = nil; c.Action == "weight" {
		if p.lastWeight = &c.Weight; !c.At.After(p.lastAt) {
			o.found.add(0, "a weight command of %s was stored after a command of %s", c.At, p.lastAt)
		}
	}
	if c.At.After(p.lastAt) {
		p.lastAt = c.At
	}
}

func (o *oracle) forgetFailovers() {
	for _, l := range o.lanes {
		l.failedAt = time.Time{}
	}
}

func decode[T any](body []byte) (paper T) {
	if err := json.Unmarshal(body, &paper); err != nil {
		panic(err)
	}
	return paper
}

func (p *papers) has(actions ...string) bool {
	return slices.ContainsFunc(p.pending, func(c commandPaper) bool { return slices.Contains(actions, c.Action) })
}

// weight is green's, as the stored state and the file have it.
func (p *papers) weight(t terms) int {
	if stored := p.state.Rollout.Stored; stored != nil {
		return stored.Percent
	}
	return t.greenWeight
}

// asksFor reports whether the file, a command or a release could want a side to have a share.
func (p *papers) asksFor(t terms, side string, share int) bool {
	var greens []int
	for _, s := range []statePaper{p.opening, p.state} {
		if s.Rollout.Stored != nil {
			greens = append(greens, s.Rollout.Stored.Percent)
		} else {
			greens = append(greens, t.greenWeight)
		}
	}
	for _, c := range p.pending {
		switch c.Action {
		case "weight":
			greens = append(greens, c.Weight)
		case "clear":
			greens = append(greens, t.greenWeight)
		}
	}
	released := (p.opening.releasing() || p.state.releasing() || p.has("start") || t.auto) && slices.Contains(t.steps, share)
	return released || slices.ContainsFunc(greens, func(g int) bool { return shareOf(side, g) == share })
}

// mayRollBack reports whether a release could be giving up by itself.
func (p *papers) mayRollBack(side string, share int) bool {
	return share == 100 && p.opening.releasing() && p.opening.base() == side
}

// abortsTo reports whether an abort towards a side may be in force.
func (p *papers) abortsTo(side string) bool {
	return p.has("abort") && p.opening.base() == side || slices.ContainsFunc([]statePaper{p.opening, p.state}, func(s statePaper) bool {
		return s.Rollout.Stored != nil && s.Rollout.Stored.Abort && shareOf(side, s.Rollout.Stored.Percent) == 100
	}) || p.opening.releasing() && p.opening.base() == side
}

// freshAbort reports whether the last word that the pass found is an abort.
func (p *papers) freshAbort() bool {
	return len(p.pending) > 0 && p.pending[len(p.pending)-1].Action == "abort"
}

// mustAbortTo reports whether an abort towards a side is certainly in force.
func (p *papers) mustAbortTo(side string) bool {
	// An abort of a release that has not begun only calls it off.
	if r := p.opening.Rollout.Release; p.has("weight", "clear", "start", "promote") || r != nil && r.Phase == "pending" {
		return false
	}
	stored := p.state.Rollout.Stored
	return p.has("abort") && p.opening.base() == side || stored != nil && stored.Abort && shareOf(side, stored.Percent) == 100 && !p.state.releasing()
}
