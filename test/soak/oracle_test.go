package soak

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"canarysync/internal/testkit/elbsim"
)

// The oracle is the files named oracle*. It is written from the safety rules, and knows the product
// only by its writes and by the JSON of its records.

const (
	blue  = "blue"
	green = "green"

	pathByHand = "/by-hand"

	passing     = "passing"
	warning     = "warning"
	critical    = "critical"
	maintenance = "maintenance"
)

var sides = []string{blue, green}

func other(side string) string {
	if side == blue {
		return green
	}
	return blue
}

// shareOf turns green's percentage into a side's.
func shareOf(side string, greens int) int {
	if side == blue {
		return 100 - greens
	}
	return greens
}

// terms are the parts of a routes file that the rules depend on.
type terms struct {
	feedsBlue, byVersion, weightless bool
	sticky, releases, auto           bool
	minHealthy, greenWeight          int
	settle                           time.Duration
	steps                            []int
}

// listing is an instance as Consul has it. Its pool is a colour, or under version_meta a version.
type listing struct{ pool, status string }

func (l listing) eligible() bool { return l.status == passing || l.status == warning }

// breach is a broken rule. Rule 0 is a promise that the design makes outside the numbered rules.
type breach struct {
	rule int
	text string
}

func (b breach) String() string { return fmt.Sprintf("broke rule %d: %s", b.rule, b.text) }

type breaches []breach

func (b *breaches) add(rule int, format string, args ...any) {
	*b = append(*b, breach{rule, fmt.Sprintf(format, args...)})
}

type oracle struct {
	terms
	now    func() time.Time
	lanes  []*lane
	consul map[string]listing // by target
	papers papers
	// placed is the pool of the target last registered on each side.
	placed map[string]string
	// aborted is the side that was last aborted, until it is given weight again.
	aborted string

	// blind is set for a pass in which no read of Consul succeeds.
	blind bool
	// overtaken is set once an abort has been stored while the pass was still reading.
	overtaken bool
	// unrecorded is set once the table has failed the pass.
	unrecorded bool
	// interrupted is when a pass was last killed, or failed by the table or in a removal.
	interrupted time.Time

	found breaches
	tally tally
}

// forward is a listener rule, as far as traffic goes.
type forward struct {
	arn     string
	parked  bool
	weights map[string]int
	// actions are the types of the actions that are not the forward.
	actions []string
}

// share is the percentage of real traffic that some groups get.
func (f forward) share(of func(arn string) bool) int {
	total, part := 0, 0
	for arn, weight := range f.weights {
		if total += weight; of(arn) {
			part += weight
		}
	}
	if f.parked || total == 0 {
		return 0
	}
	return 100 * part / total
}

func (f forward) groupShare(arn string) int {
	return f.share(func(one string) bool { return one == arn })
}

func (f forward) live() bool { return f.share(func(string) bool { return true }) > 0 }

// members are a group's targets and their states, without the draining ones.
type members map[string]string

func (m members) healthy() int {
	n := 0
	for _, state := range m {
		if state == elbsim.Healthy {
			n++
		}
	}
	return n
}

// picture is one account of a load balancer: the truth, or what a pass was told.
type picture struct {
	*oracle
	told   bool
	lane   *lane
	rule   forward
	groups map[string]members
	pools  map[string]string // by side
}

func (p picture) share(side string) int { return p.lane.share(p.rule, side) }

func (o *oracle) feeds(side string) bool { return side == green || o.feedsBlue }

// census counts a side's instances: all, the eligible and the critical.
func (p picture) census(side string) (all, eligible, failing int) {
	for _, l := range p.consul {
		if l.pool != p.pools[side] {
			continue
		}
		if all++; l.eligible() {
			eligible++
		} else if l.status == critical {
			failing++
		}
	}
	return all, eligible, failing
}

// deserted reports whether Consul is known to have no eligible instance for a side that it feeds.
func (p picture) deserted(side string) bool {
	_, eligible, _ := p.census(side)
	return p.feeds(side) && !p.blind && eligible == 0
}

func (p picture) groupFit(arn string) bool {
	return p.groups[arn].healthy() >= p.minHealthy && !p.deserted(p.lane.side(arn))
}

// healthy counts the healthy targets of a side's groups that have traffic, or else of its best group.
func (p picture) healthy(side string) int {
	best := 0
	for arn, group := range p.groups {
		if p.lane.side(arn) == side && (p.share(side) == 0 || p.rule.groupShare(arn) > 0) {
			best = max(best, group.healthy())
		}
	}
	return best
}

func (p picture) fit(side string) bool { return p.healthy(side) >= p.minHealthy && !p.deserted(side) }

// dead does not go by an answer that the pass can tell is out of date.
func (p picture) dead(side string) bool {
	for arn, outdated := range p.lane.outdated {
		if p.told && outdated && p.lane.side(arn) == side {
			return p.deserted(side)
		}
	}
	return p.healthy(side) == 0 || p.deserted(side)
}

// pictures returns every account of a load balancer by which a write may be judged, the truth first.
func (o *oracle) pictures(l *lane) []picture {
	pools := []map[string]string{{blue: blue, green: green}}
	if o.byVersion {
		pools = []map[string]string{o.papers.state.Rollout.Versions}
		if !maps.Equal(pools[0], o.placed) {
			pools = append(pools, maps.Clone(o.placed))
		}
	}
	truth := picture{oracle: o, lane: l, rule: l.rule(), groups: l.groups()}
	told := truth
	told.told = true
	if told.groups = maps.Clone(truth.groups); l.toldRule != nil {
		told.rule = *l.toldRule
	}
	maps.Copy(told.groups, l.toldGroups)
	var all []picture
	for _, pool := range pools {
		truth.pools, told.pools = pool, pool
		all = append(all, truth, told)
	}
	return all
}

// judge reports each rule that is broken in every picture.
func (o *oracle) judge(pictures []picture, check func(picture) breaches) {
	found := check(pictures[0])
	for _, p := range pictures[1:] {
		if len(found) == 0 {
			return
		}
		again := check(p)
		found = slices.DeleteFunc(found, func(b breach) bool {
			return !slices.ContainsFunc(again, func(a breach) bool { return a.rule == b.rule })
		})
		if len(found) == 0 {
			o.tally.add("writes excused by what the pass was told")
		}
	}
	o.found = append(o.found, found...)
}

// wrote judges a write that took effect. before are the pictures from just ahead of it.
func (o *oracle) wrote(l *lane, call elbsim.Call, before []picture) {
	o.tally.add("writes judged")
	o.checkOwnership(l, call)
	arn := ""
	if len(call.Resources) > 0 {
		arn = call.Resources[0]
	}
	switch call.Action {
	case "RegisterTargets":
		for target := range l.groups()[arn] {
			if _, was := before[0].groups[arn][target]; !was {
				o.registered(l, arn, target)
			}
		}
	case "DeregisterTargets":
		left := l.groups()[arn]
		gone := slices.DeleteFunc(slices.Sorted(maps.Keys(before[0].groups[arn])), func(t string) bool { return left[t] != "" })
		o.judge(before, func(p picture) breaches { return p.checkRemoval(arn, gone) })
		l.removed(arn, gone, call)
	case "DeleteTargetGroup":
		if since := o.now().Sub(l.lostAt[arn]); since < l.sim.Delay() {
			o.found.add(5, "%s was deleted %s after it lost its traffic", label(arn), since)
		}
	case "CreateRule", "ModifyRule", "ModifyListener", "DeleteRule":
		after := l.rule()
		if call.Action != "DeleteRule" || !o.papers.leaving() {
			o.judge(before, func(p picture) breaches { return p.checkShift(after) })
		}
		o.shifted(before[0], before[1], after, call)
	}
}

func (o *oracle) registered(l *lane, arn, target string) {
	side, listed := l.side(arn), o.consul[target]
	if o.placed[side] = listed.pool; !listed.eligible() || !o.byVersion && listed.pool != side {
		o.found.add(0, "%s was registered in %s, and Consul has it as %+v", target, label(arn), listed)
	}
}

// checkOwnership is rule 7.
func (o *oracle) checkOwnership(l *lane, call elbsim.Call) {
	api := l.sim.API()
	for arn, key := range l.foreignTags {
		if tags := api.Tags(arn); len(tags) > 0 && tags[key] == "" {
			o.found.add(7, "somebody's tag on %s is gone", label(arn))
		}
	}
	if slices.ContainsFunc(call.Resources, func(arn string) bool { return slices.Contains(l.bystanders, arn) }) {
		o.found.add(7, "%s touched a resource that the route does not name", call.Action)
	}
	if len(call.Resources) == 0 {
		return
	}
	arn := call.Resources[0]
	switch {
	case strings.HasPrefix(call.Action, "Delete"):
		if arn == l.namedRule || l.named[arn] != "" {
			o.found.add(7, "%s was deleted, and the route did not create it", label(arn))
		}
		return
	case strings.HasSuffix(call.Action, "Tags"):
		return
	case strings.HasPrefix(call.Action, "Create"):
		arn = call.Resources[len(call.Resources)-1]
		if call.Action == "CreateRule" {
			arn = l.rule().arn
		}
	case l.named[arn] == blue && !o.feedsBlue:
		o.found.add(7, "%s changed blue, which Consul does not feed", call.Action)
	}
	if tags := api.Tags(arn); !o.papers.leaving() && (tags["canarysync:route"] == "" || tags["canarysync:stack"] == "") {
		o.found.add(7, "%s wrote to %s, which does not carry the route's marks", call.Action, label(arn))
	}
}

// label shortens an ARN to its kind and name.
func label(arn string) string {
	parts := strings.Split(arn[strings.LastIndexByte(arn, ':')+1:], "/")
	if parts[0] == "targetgroup" {
		return parts[1]
	}
	return parts[0]
}
