package plan

import (
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/lb"
)

// maxWeight is the most that a load balancer takes for one group.
const maxWeight = 999

// shift returns the write that brings the forward action to a decision, or nil if it is there.
func (b *balancer) shift(d decision) *lb.Op {
	rule := b.View.Rule
	weights := map[lb.Side]int{lb.Blue: b.sides[lb.Blue].weight, lb.Green: b.sides[lb.Green].weight}
	forward := lb.Forward{Sticky: rule.WantSticky}
	switch {
	case d.cause != "":
		weights[lb.Blue], weights[lb.Green] = 100-d.percent, d.percent
	case b.out.GreenWeight != nil:
	case rule.Exists() && !rule.Forward.Parked:
		// Someone set every weight to 0. There is nothing safe to write until a side is fit.
		return nil
	default:
		forward.Parked = true
		if b.sides[lb.Blue].carrier != nil {
			weights[lb.Blue] = 100
		} else {
			weights[lb.Green] = 100
		}
		b.note(Warning, ruleOrder, "the new rule matches no real request until a side is fit")
	}

	for _, g := range b.groups {
		weight := 0
		if g == b.sides[g.Side].carrier {
			weight = min(weights[g.Side], maxWeight)
		}
		if g.planned = weight; forward.Parked {
			g.planned = 0
		}
		// An abort or a failover does not wait for a group to be created.
		if weight > 0 || b.staysAtZero(g, d) && (g.Exists() || !d.urgent()) {
			forward.Shares = append(forward.Shares, lb.Share{Group: g.Key, Weight: weight})
		}
	}
	if rule.Exists() && sameForward(rule.Forward, forward) && !d.again {
		return nil
	}
	if b.View.Capabilities.ZeroCloses {
		for _, g := range b.groups {
			if g.weight > 0 && g.planned == 0 {
				b.note(Warning, 0, "at weight 0 the load balancer also closes the connections open to %s", g.Label)
			}
		}
	}
	// A rule that has no traffic yet has none to save, so opening it is a raise even under an abort.
	raise := d.cause != "" && (!d.urgent() || b.out.GreenWeight == nil)
	return &lb.Op{
		Verb: lb.Shift, Resource: rule.Key, Label: rule.Label, Forward: &forward,
		Changes: b.describe(forward), Why: b.reason(d), Raise: raise, New: !rule.Exists(),
	}
}

// staysAtZero reports whether a group without weight belongs in the forward action, where its
// targets are health-checked. Sticky clients follow their cookie whatever the weight, so under
// stickiness a group that must get no traffic has to leave the action (rule 10).
func (b *balancer) staysAtZero(g *group, d decision) bool {
	rule := b.View.Rule
	if g.Retired && (g != b.sides[g.Side].carrier || b.sides[g.Side].current == nil) {
		return false
	}
	if rule.WantSticky == 0 || g.Side.Share(d.aim) > 0 {
		g.mem.OutUntil = time.Time{}
		return rule.WantSticky == 0 || !g.deserted
	}
	// A weight that was never read back may have pinned clients too.
	w := b.Memory.Writing
	pinned := g.mem.Pinned || g.attached && w != nil && g.Side.Share(w.Percent) > 0
	if pinned && (d.cause == byFailover || b.out.FailedOver == g.Side.Other() || b.in.Want.Untried == g.Side || g.dead() && g.initial == 0) {
		g.mem.OutUntil = b.in.Now.Add(rule.Forward.Sticky)
	}
	if b.in.Now.Before(g.mem.OutUntil) {
		b.note(Warning, ruleGoingBack, "%s is out of the forward action until %s, so that sticky clients leave it; giving it weight puts it back",
			g.Side, g.mem.OutUntil.UTC().Format(time.RFC3339))
		return false
	}
	g.mem.OutUntil = time.Time{}
	// While Consul is in doubt, a group that was taken out for being empty stays out.
	return !g.deserted && (g.attached || !g.fed || g.eligible > 0)
}

// sameForward compares proportions, since 1:1 and 50:50 are one split.
func sameForward(a, b lb.Forward) bool {
	if a.Sticky != b.Sticky || a.Parked != b.Parked || len(a.Shares) != len(b.Shares) {
		return false
	}
	for _, share := range a.Shares {
		other, ok := weightOf(b, share.Group)
		if !ok || share.Weight*total(b) != other*total(a) {
			return false
		}
	}
	return (total(a) == 0) == (total(b) == 0)
}

func weightOf(f lb.Forward, key string) (int, bool) {
	if i := slices.IndexFunc(f.Shares, func(s lb.Share) bool { return s.Group == key }); i >= 0 {
		return f.Shares[i].Weight, true
	}
	return 0, false
}

func total(f lb.Forward) (sum int) {
	for _, share := range f.Shares {
		sum += share.Weight
	}
	return sum
}

// describe lists how a forward action differs from the live one, for people.
func (b *balancer) describe(to lb.Forward) []lb.Change {
	rule := b.View.Rule
	from := rule.Forward
	var changes []lb.Change
	differ := func(key, before, after string) {
		if before != after {
			changes = append(changes, lb.Change{Key: key, From: before, To: after})
		}
	}
	share := func(f lb.Forward, key string) string {
		if weight, ok := weightOf(f, key); ok {
			return fmt.Sprintf("%.4g%%", 100*float64(weight)/float64(max(total(f), 1)))
		}
		return ""
	}
	for _, g := range b.groups {
		differ(fmt.Sprintf("%s (%s)", g.Side, g.Key), share(from, g.Key), share(to, g.Key))
	}
	stickiness := func(f lb.Forward) string {
		if f.Sticky == 0 {
			return "off"
		}
		return f.Sticky.String()
	}
	differ("stickiness", stickiness(from), stickiness(to))
	matches := map[bool]string{true: "no real request", false: "the route's requests"}
	if rule.Exists() {
		differ("matches", matches[from.Parked], matches[to.Parked])
		return changes
	}
	differ("matches", "", matches[to.Parked])
	return append(changes, rule.Settings...)
}

func (b *balancer) reason(d decision) string {
	switch w := b.mem.Writing; {
	case d.cause == "":
		return ""
	case w.Detail != "":
		return fmt.Sprintf("%s: %s", w.Cause, w.Detail)
	default:
		return w.By
	}
}

// shiftStandsAlone reports whether a shift needs no other write of the plan to come first.
func (b *balancer) shiftStandsAlone(shift lb.Op) bool {
	if b.View.Rule.Owner != b.in.Owner {
		return false
	}
	return !slices.ContainsFunc(b.groups, func(g *group) bool {
		_, named := weightOf(*shift.Forward, g.Key)
		return named && !g.Exists()
	})
}
