package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Side is blue or green.
type Side string

// The sides.
const (
	Blue  Side = "blue"
	Green Side = "green"
)

var sides = []Side{Blue, Green}

// Other returns the opposite side.
func (s Side) Other() Side {
	if s == Blue {
		return Green
	}
	return Blue
}

// Share turns green's percentage into this side's, and this side's into green's.
func (s Side) Share(percent int) int {
	if s == Blue {
		return 100 - percent
	}
	return percent
}

// Health is what a load balancer says of a target.
type Health string

// The states of a target. One that is draining is no target any more.
const (
	Healthy   Health = "healthy"
	Initial   Health = "initial"
	Unhealthy Health = "unhealthy"
	Unused    Health = "unused"
)

// Targets are a group's members, by IP address.
type Targets map[string]Health

func (t Targets) healthy() int {
	n := 0
	for _, health := range t {
		if health == Healthy {
			n++
		}
	}
	return n
}

// without lists the targets that others lacks.
func (t Targets) without(others Targets) (missing []string) {
	for address := range t {
		if others[address] == "" {
			missing = append(missing, address)
		}
	}
	slices.Sort(missing)
	return missing
}

// Group is a target group, a backend service or a backend pool. Without weights it has no Side.
type Group struct {
	Side    Side
	Targets Targets
}

// Rule is what holds a load balancer's weights.
type Rule struct {
	// Parked is true while it matches no real request.
	Parked bool
	// Weights has each group in the forward action, by name.
	Weights map[string]int
	// Actions are the types of its other actions.
	Actions []string
}

// Share is the percentage of real requests that some groups get.
func (r Rule) Share(groups ...string) int {
	total, part := 0, 0
	for name, weight := range r.Weights {
		if total += weight; slices.Contains(groups, name) {
			part += weight
		}
	}
	if r.Parked || total == 0 {
		return 0
	}
	return 100 * part / total
}

// Live reports whether real requests reach any group.
func (r Rule) Live() bool {
	for _, weight := range r.Weights {
		if weight > 0 {
			return !r.Parked
		}
	}
	return false
}

func (r Rule) forwardsTo(group string) bool {
	_, named := r.Weights[group]
	return named
}

func (r Rule) equal(other Rule) bool {
	return r.Parked == other.Parked && maps.Equal(r.Weights, other.Weights) && slices.Equal(r.Actions, other.Actions)
}

// Picture is a route's part of one load balancer at one moment, on any cloud.
type Picture struct {
	Rule   Rule
	Groups map[string]Group
	// Preview is the group that the preview rule reaches, if there is one.
	Preview string
}

// GroupsOf lists a side's groups. It has two while one replaces the other.
func (p Picture) GroupsOf(side Side) (names []string) {
	for name, g := range p.Groups {
		if g.Side == side {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Weight is the percentage of real requests that the rule gives a side.
func (p Picture) Weight(side Side) int { return p.Rule.Share(p.GroupsOf(side)...) }

// Forwards reports whether the forward action names a side, at any weight.
func (p Picture) Forwards(side Side) bool {
	return slices.ContainsFunc(p.GroupsOf(side), p.Rule.forwardsTo)
}

func (p Picture) names() []string { return slices.Sorted(maps.Keys(p.Groups)) }

func (p Picture) String() string {
	var b strings.Builder
	if p.Rule.Parked {
		b.WriteString("parked ")
	}
	for _, name := range p.names() {
		b.WriteString(name)
		if p.Rule.forwardsTo(name) {
			fmt.Fprintf(&b, "=%d", p.Rule.Weights[name])
		}
		b.WriteString("[")
		targets := p.Groups[name].Targets
		for _, address := range slices.Sorted(maps.Keys(targets)) {
			b.WriteString(" " + Short(address) + strings.TrimSuffix(":"+string(targets[address]), ":healthy"))
		}
		b.WriteString(" ] ")
	}
	if p.Preview != "" {
		b.WriteString("preview: " + p.Preview + " ")
	}
	return b.String() + strings.Join(p.Rule.Actions, " ")
}

// Short is the last part of an address, which is enough to tell instances apart in a trace.
func Short(address string) string { return address[strings.LastIndexByte(address, '.'):] }
