package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"canarysync/test/soak/oracle"
)

const (
	blue  = oracle.Blue
	green = oracle.Green
)

// kind is where a route's sides come from.
type kind string

const (
	unfedBlue kind = "unfed blue"
	byTags    kind = "blue by tags"
	// retagged is Nomad's way: green has a tag, blue is the rest, and a promotion takes the tag away.
	retagged  kind = "blue by retagging"
	versioned kind = "version_meta"
	greenOnly kind = "no blue"
)

// The types of load balancer that are not on AWS.
const (
	googleMap     = "gcp with a URL map"
	googleService = "gcp without a URL map"
	azurePool     = "azure"
)

// Where weight_from reads.
const (
	fromKV   = "kv"
	fromMeta = "meta"
)

// shape is what a route's file says. The zero value of a field is the plainest choice.
type shape struct {
	kind kind
	// balancer is the type of the first load balancer; the default is an ALB. A second one is an ALB.
	balancer                     string
	twoBalancers, twoDatacenters bool
	existingRule, stickiness     bool
	preview, notifies            bool
	// http2 is a setting that a group cannot change.
	http2                  bool
	floor, weight, maxLoad int
	weightFrom             string
	rollout, autoStarts    bool
	// gates is how many steps need an approval.
	gates int
	// probes adds an http check, and fromZero a first step of 0%.
	probes, fromZero bool
}

func (s shape) onALB() bool { return s.balancer == "" || s.balancer == oracle.ALB }

func (s shape) weighted() bool {
	return s.onALB() || s.balancer == oracle.NLB || s.balancer == googleMap
}

func randomShape(dice *rand.Rand) shape {
	balancer := oracle.ALB
	if dice.IntN(20) < 7 {
		balancer = pick(dice, oracle.TargetGroup, oracle.TargetGroup, oracle.GWLB, oracle.NLB, oracle.NLB, googleMap, googleService, azurePool)
	}
	s := randomShapeOn(dice, balancer)
	s.twoBalancers = dice.IntN(6) == 0
	return s
}

func randomShapeOn(dice *rand.Rand, balancer string) shape {
	one := func(in int) bool { return dice.IntN(in) == 0 }
	s := shape{balancer: balancer, floor: 1 + dice.IntN(2), twoDatacenters: one(5), notifies: one(5)}
	switch {
	case !s.weighted():
		s.kind = pick(dice, byTags, byTags, byTags, greenOnly)
	case s.balancer == googleMap:
		s.kind = pick(dice, byTags, retagged, versioned)
	case s.balancer == oracle.NLB:
		s.kind = pick(dice, unfedBlue, byTags, retagged, versioned)
	default:
		s.kind = pick(dice, unfedBlue, unfedBlue, unfedBlue, byTags, byTags, byTags, retagged, retagged, versioned, versioned, versioned, greenOnly)
	}
	if s.kind == greenOnly {
		return s
	}
	if s.onALB() {
		s.stickiness, s.existingRule = one(3), s.kind != versioned && one(3)
		s.preview = !s.existingRule && one(4)
	}
	if s.rollout = s.kind == versioned || one(2); s.rollout {
		s.autoStarts = (s.kind == versioned || s.kind == retagged) && one(2)
		s.gates, s.maxLoad = pick(dice, 0, 0, 1, 2), pick(dice, 0, 2)
		s.probes, s.fromZero = slices.Contains([]string{oracle.ALB, oracle.NLB, oracle.TargetGroup}, balancer) && one(3), one(5)
		return s
	}
	s.weight = s.someWeight(dice)
	if s.kind != retagged && s.weighted() && one(3) {
		s.weightFrom = pick(dice, fromKV, fromMeta)
	}
	return s
}

func (s shape) someWeight(dice *rand.Rand) int {
	if !s.weighted() {
		return pick(dice, 0, 100)
	}
	return pick(dice, 0, 10, 25, 50, 50, 75, 100)
}

// terms are the file's settings, with the defaults that docs/routes.md gives.
func (s shape) terms() oracle.Terms {
	t := oracle.Terms{
		OneSided: s.kind == greenOnly, FeedsBlue: s.kind != unfedBlue && s.kind != greenOnly, ByVersion: s.kind == versioned,
		Sticky: s.stickiness, Preview: s.preview, GreenWeight: s.weight,
		MinHealthy: max(s.floor, 1), Settle: 40 * time.Second, MaxLoad: 4,
	}
	if s.maxLoad > 0 {
		t.MaxLoad = s.maxLoad
	}
	if s.balancer == googleMap {
		t.Settle = 5 * time.Minute
	}
	if !s.rollout {
		return t
	}
	const hold = 20 * time.Second
	t.Auto, t.Deadline = s.autoStarts, t.Settle+80*time.Second
	t.Steps = []oracle.Step{{Weight: 100, Hold: hold, Approve: s.gates > 0}}
	if s.weighted() {
		t.Steps = []oracle.Step{{Weight: 20, Hold: hold, Approve: s.gates > 1}, {Weight: 60, Hold: hold, Approve: s.gates > 0}, {Weight: 100, Hold: hold}}
	}
	if t.Probes = s.probes; s.fromZero {
		t.Steps = slices.Insert(t.Steps, 0, oracle.Step{Hold: hold})
	}
	return t
}

// lines builds a piece of YAML.
type lines struct{ strings.Builder }

func (b *lines) add(when bool, format string, args ...any) {
	if when {
		fmt.Fprintf(b, format+"\n", args...)
	}
}

// file is the route's own routes file.
func (w *service) file() string {
	var b lines
	t := w.terms()
	b.add(true, "version: 1\nroutes:\n- name: %s\n  safety:\n    min_healthy: %d\n    settle: %s", w.name, t.MinHealthy, t.Settle)
	b.add(w.maxLoad > 0, "    max_load: %d", w.maxLoad)
	b.add(true, "  consul:\n    service: %s", w.name)
	b.add(w.twoDatacenters, "    datacenters: [%s]", strings.Join(datacenters, ", "))
	b.add(w.kind == byTags, "    blue: {tags: [blue]}\n    green: {tags: [green]}")
	b.add(w.kind == retagged, "    blue: {}\n    green: {tags: [green]}")
	b.add(w.kind == versioned, "    version_meta: version")
	b.add(w.weight > 0, "  green_weight: %d", w.weight)
	b.add(w.weightFrom != "", "  weight_from: {%s: %s}", w.weightFrom, w.weightKey())
	b.add(w.rollout, "  rollout:\n    deadline: %s\n    auto: %t", t.Deadline, t.Auto)
	b.add(w.hasAlarm(), "    checks:\n    - {type: alarm, names: [%s]}", w.alarm())
	b.add(w.probes, "    - {type: http}")
	b.add(w.rollout, "    steps:")
	for _, step := range t.Steps {
		b.add(true, "    - {weight: %d, hold: %s, approve: %t}", step.Weight, step.Hold, step.Approve)
	}
	b.add(w.notifies, "  notify: [{type: slack, url_secret: deploys/slack}]")
	b.add(true, "  load_balancers:")
	for _, l := range w.sites {
		b.add(true, "  - name: %s", l.Name)
		b.add(true, "    %s", strings.Join(slices.Concat(l.keys, w.changingKeys(l)), "\n    "))
	}
	return b.String()
}

func (w *service) changingKeys(l *site) []string {
	if w.http2 && l.aws != nil && l.aws.Type == oracle.ALB {
		return []string{"protocol_version: HTTP2"}
	}
	return nil
}

// hasAlarm reports whether releases are judged by an alarm, which is in the first load balancer's region.
func (w *service) hasAlarm() bool { return w.rollout && w.sites[0].aws != nil }

func (w *service) alarm() string     { return w.name + "-errors" }
func (w *service) weightKey() string { return w.name + "-weight" }
