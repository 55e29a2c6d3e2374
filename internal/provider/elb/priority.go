package elb

import (
	"slices"

	"canarysync/internal/route"
)

// givenPriority is the file's listener_rule_priority, which may be auto.
func (sp spec) givenPriority() route.Priority { return route.Or(sp.entry.ListenerRulePriority, 1) }

func (sp spec) autoRule() bool { return sp.createsRule() && sp.givenPriority() == route.AutoPriority }

func (sp spec) autoPreview() bool {
	return sp.entry.Preview != nil && sp.entry.Preview.ListenerRulePriority == route.AutoPriority
}

// isAuto reports whether the rule with a key has its priority chosen for it.
func (sp spec) isAuto(key string) bool {
	return key == keyRule && sp.autoRule() || key == keyPreview && sp.autoPreview()
}

// priority is where a created rule is to be, or 0 where auto finds no place. Nothing stores a choice: it
// is the priority of the rule that carries the route's marks. A parked rule may still move, since it takes
// no request, and the routes that came meanwhile could not see what it is going to match.
func (c comparison) priority() int {
	r := &c.live.Rule
	switch {
	case !c.autoRule():
		return int(c.givenPriority())
	case c.serving():
		return r.priority
	}
	p := c.placement()
	if r.exists() && p.allows(r.priority) {
		return r.priority
	}
	return p.choose()
}

func (c comparison) placement() placement {
	neighbours, preview := c.neighbours(), c.entry.Preview
	taken := map[int]bool{c.live.Preview.priority: true}
	for _, r := range neighbours {
		taken[r.priority] = true
	}
	usable := func(n int) bool {
		switch {
		case taken[n]:
			return false
		case c.autoPreview():
			return previewPlace(c.withPreviewHeader(c.conditions()), n, neighbours) != 0
		}
		return preview == nil || n > int(preview.ListenerRulePriority)
	}
	return placement{conditions: c.conditions(), neighbours: neighbours, usable: usable, seed: c.placeHash()}
}

// placementRefusal says why auto finds no place for a rule that does not serve yet.
func (c comparison) placementRefusal() string {
	if c.autoRule() && c.priority() == 0 {
		return c.placement().whyNone()
	}
	return ""
}

// beforeDefaultAction is where the preview of a default action starts to look, which leaves room for
// rules after it.
const beforeDefaultAction = 49000

// previewPriority is where the preview rule is to be, or 0 where auto finds no place.
func (c comparison) previewPriority(matches conditions) int {
	if !c.autoPreview() {
		return int(c.entry.Preview.ListenerRulePriority)
	}
	main, live, neighbours := &c.live.Rule, &c.live.Preview, c.neighbours()
	behind := c.intended().priority
	switch {
	case main.Default:
		behind = pastLastPriority
	case main.exists() && c.createsRule():
		behind = min(main.priority, c.priority()) // it makes way for a main rule that is moving forward
	}
	if c.serving() && live.exists() && live.priority < behind {
		return live.priority
	}
	if main.Default && !slices.ContainsFunc(neighbours, func(r *rule) bool { return r.priority >= beforeDefaultAction }) {
		return beforeDefaultAction
	}
	return previewPlace(matches, behind, neighbours)
}

func (sp spec) withPreviewHeader(main conditions) conditions {
	return append(main.writable(), headerCondition(sp.entry.Preview.Header, sp.entry.Preview.Value))
}
