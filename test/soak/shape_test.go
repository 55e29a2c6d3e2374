package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// kind is where a route's sides come from.
type kind string

const (
	unfedBlue   kind = "unfed blue"
	byTags      kind = "blue by tags"
	versioned   kind = "version_meta"
	greenOnly   kind = "no blue"
	targetGroup kind = "target_group"
)

const alarm = "web-errors"

// shape is what a route's file says.
type shape struct {
	kind                            kind
	twoBalancers, existingRule      bool
	stickiness, rollout, autoStarts bool
	// http2 is a setting that a group cannot change.
	http2         bool
	floor, weight int
}

func randomShape(dice *rand.Rand) shape {
	one := func(in int) bool { return dice.IntN(in) == 0 }
	s := shape{
		kind:  []kind{unfedBlue, unfedBlue, unfedBlue, byTags, byTags, byTags, versioned, versioned, greenOnly, targetGroup}[dice.IntN(10)],
		floor: 1 + dice.IntN(2), twoBalancers: one(5),
	}
	if s.kind == greenOnly || s.kind == targetGroup {
		return s
	}
	s.stickiness, s.existingRule = one(3), s.kind != versioned && one(3)
	s.rollout, s.autoStarts = s.kind == versioned || one(3), s.kind == versioned && one(2)
	if !s.rollout {
		s.weight = []int{0, 10, 50, 50, 100}[dice.IntN(5)]
	}
	return s
}

func (s shape) terms() terms {
	return terms{
		feedsBlue: s.kind == byTags || s.kind == versioned, byVersion: s.kind == versioned, weightless: s.kind == greenOnly || s.kind == targetGroup,
		sticky: s.stickiness, releases: s.rollout, auto: s.autoStarts,
		minHealthy: max(s.floor, 1), greenWeight: s.weight, settle: 40 * time.Second, steps: []int{20, 60, 100},
	}
}

// build sets up the load balancers, with a neighbour on each, and the first instances.
func (w *world) build() {
	var blues []rig.Instance
	switch w.kind {
	case unfedBlue:
		w.unfed = w.Boot("v1", 3)
		blues = w.unfed
	case byTags:
		blues = w.start(blue, 3)
	}
	if w.byVersion {
		w.start("v1", 3)
	} else {
		w.start(green, 3)
	}
	for i, sim := range w.Regions {
		l := &lane{
			name: sim.Region(), sim: sim, now: w.now, listener: w.Listener, weightless: w.kind == targetGroup,
			pinned: map[string]bool{}, named: map[string]string{}, foreignTags: map[string]string{}, lostAt: map[string]time.Time{}, served: map[string]bool{blue: true},
		}
		if i > 0 {
			l.listener = sim.AddListener(sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "edge"}), "HTTPS", 443)
		}
		addRule := func(priority int, host, group string) string {
			return sim.AddRule(l.listener, elbsim.Rule{Priority: priority, Conditions: []elbsim.Condition{elbsim.Hosts(host)}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
		}
		neighbour := sim.AddGroup(elbsim.Group{Name: "neighbour"})
		l.bystanders = []string{neighbour, addRule(50, "neighbour.example.com", neighbour)}
		if w.kind == unfedBlue || w.existingRule || l.weightless {
			arn := sim.AddGroup(elbsim.Group{Name: "existing", Tags: map[string]string{"team": "shop"}})
			sim.AddTargets(arn, rig.Targets(blues)...)
			l.named[arn], l.foreignTags[arn] = blue, "team"
			if l.weightless {
				l.named[arn], l.bystanders = green, append(l.bystanders, addRule(5, rig.Host, arn))
			} else if w.existingRule {
				l.namedRule = addRule(5, rig.Host, arn)
				l.ours = new(l.rule())
			}
		}
		l.past = []pastRule{{forward: l.rule()}}
		w.lanes = append(w.lanes, l)
	}
	w.AWS.SetAlarm(elbsim.Alarm{Name: alarm, State: "OK"})
}

func (w *world) file() string {
	var b strings.Builder
	line := func(when bool, format string, args ...any) {
		if when {
			fmt.Fprintf(&b, format+"\n", args...)
		}
	}
	line(true, "version: 1\nroutes:\n- name: web\n  safety: {min_healthy: %d, settle: %s}\n  consul:\n    service: web", w.minHealthy, w.settle)
	line(w.kind == byTags, "    blue: {tags: [blue]}\n    green: {tags: [green]}")
	line(w.byVersion, "    version_meta: version")
	line(w.greenWeight > 0, "  green_weight: %d", w.greenWeight)
	line(w.rollout, "  rollout:\n    steps: [{weight: 20, hold: 20s}, {weight: 60, hold: 20s, approve: %t}, {weight: 100, hold: 20s}]", w.seed%4 == 1)
	line(w.rollout, "    deadline: 2m\n    auto: %t\n    checks: [{type: alarm, names: [%s]}]", w.auto, alarm)
	line(true, "  load_balancers:")
	for _, l := range w.lanes {
		line(l.weightless, "  - type: target_group")
		line(!l.weightless, "  - type: alb\n    listener_arn: %s", l.listener)
		line(!l.weightless && l.namedRule == "", "    hosts: [%s]", rig.Host)
		line(l.namedRule != "", "    listener_rule_arn: %s", l.namedRule)
		line(true, "    name: %s", l.name)
		line(w.sticky, "    enable_stickiness: true\n    stickiness_duration: 90")
		line(w.http2, "    protocol_version: HTTP2")
		for arn, side := range l.named {
			line(true, "    %s_target_group_arn: %s", side, arn)
		}
	}
	return b.String()
}

// start registers new instances of a colour or a version.
func (w *world) start(pool string, n int) []rig.Instance {
	started := w.Start(pool, n, rig.Tagged(pool))
	for _, i := range started {
		w.consul[i.Target()] = listing{pool, passing}
	}
	w.fleet = append(w.fleet, started...)
	w.logf("start %s: %s", pool, names(started))
	return started
}

func (w *world) drop(instances ...rig.Instance) {
	w.logf("deregister from Consul: %s", names(instances))
	w.Drop(instances...)
	for _, i := range instances {
		delete(w.consul, i.Target())
	}
	w.fleet = slices.DeleteFunc(slices.Clone(w.fleet), func(i rig.Instance) bool { return w.consul[i.Target()] == listing{} })
}

func (w *world) mark(status string, instances ...rig.Instance) {
	w.logf("mark %s: %s", status, names(instances))
	w.Mark(catalog.Status(status), instances...)
	for _, i := range instances {
		if l, listed := w.consul[i.Target()]; listed {
			w.consul[i.Target()] = listing{l.pool, status}
		}
	}
}

// power starts or stops apps, which the load balancers notice and Consul does not.
func (w *world) power(up bool, instances ...rig.Instance) {
	w.logf("apps up=%t: %s", up, names(instances))
	for _, i := range instances {
		w.down[i.Target()] = !up
		for _, sim := range w.Regions {
			sim.SetUp(i.Target(), up)
		}
	}
}

func (w *world) pool(name string) []rig.Instance {
	return slices.DeleteFunc(slices.Clone(w.fleet), func(i rig.Instance) bool { return w.consul[i.Target()].pool != name })
}

func names(instances []rig.Instance) string {
	var all []string
	for _, i := range instances {
		all = append(all, short(i.Target()))
	}
	return strings.Join(all, " ")
}
