package elb_test

import (
	"maps"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
)

const delay = "deregistration_delay.timeout_seconds"

func (w *world) userTags(arn string) map[string]string {
	tags := w.sim.API().Tags(arn)
	maps.DeleteFunc(tags, func(key, _ string) bool { return strings.HasPrefix(key, "canarysync:") })
	return tags
}

func TestTheMoreSpecificTagWinsAndOnlyDroppedTagsGo(t *testing.T) {
	w := newALB(t)
	w.route.Tags = map[string]string{"a": "route", "b": "route", "c": "route"}
	w.entry.TargetGroupTags = map[string]string{"b": "groups", "c": "groups"}
	w.entry.GreenTags = map[string]string{"c": "green", "empty": ""}
	view := w.converge()
	green := greenOf(view)
	assert.Equal(t, map[string]string{"Name": green.Key, "a": "route", "b": "groups", "c": "green", "empty": ""}, w.userTags(green.ID))
	assert.Equal(t, map[string]string{"b": "groups", "c": "groups"}, w.userTags(w.blue))
	assert.Equal(t, map[string]string{"Name": "web", "a": "route", "b": "route", "c": "route"}, w.userTags(view.Rule.ID))

	w.sim.AddTags(green.ID, map[string]string{"cost": "theirs"})
	w.route.Tags, w.entry.TargetGroupTags, w.entry.GreenTags, w.memo = nil, nil, nil, nil
	w.converge()
	assert.Equal(t, map[string]string{"Name": green.Key, "cost": "theirs"}, w.userTags(green.ID))
	assert.Equal(t, map[string]string{"canarysync:route": "web", "canarysync:stack": "prod", "canarysync:role": "blue"}, w.sim.API().Tags(w.blue))

	w.do(lb.Unstack, "legacy")
	assert.Equal(t, lb.Owner{Route: "web"}, w.wake().Groups[0].Owner)
}

func TestRoutesShareTheLoadBalancersTags(t *testing.T) {
	w := newALB(t)
	shop := w.other("shop", entryOn(route.TypeALB, w.listener, ""))
	shop.entry.Hosts = []string{"shop.example.com"}
	team := func(name string) map[string]string { return map[string]string{"team": name} }
	w.entry.LBTags, shop.entry.LBTags = team("edge"), team("edge")
	w.converge()
	shop.converge()

	shop.entry.LBTags = team("core")
	shop.converge()
	assert.Contains(t, shop.wake().Problems[0], `route web holds it at "edge"`)
	assert.Equal(t, team("edge"), w.userTags(w.balancer))

	w.entry.LBTags = team("core")
	w.converge()
	assert.Empty(t, shop.converge().Problems)

	w.entry.LBTags = nil
	assert.Empty(t, w.converge().Extras)
	assert.Equal(t, team("core"), w.userTags(w.balancer))
	shop.entry.LBTags = nil
	shop.converge()
	assert.Empty(t, w.sim.API().Tags(w.balancer))
}

func TestTwoListenersShareABlueGroupWithoutFlapping(t *testing.T) {
	w := newALB(t)
	second := *w.entry
	second.ListenerARN = w.sim.AddListener(w.balancer, "HTTP", 80)
	w.entry.BlueTags, second.BlueTags = map[string]string{"a": "1"}, map[string]string{"a": "2", "b": "2"}
	w.route.LoadBalancers = append(w.route.LoadBalancers, balancerOf(second))
	plain := w.other("web", second)
	plain.route = w.route
	assert.NotEqual(t, greenOf(w.converge()).Key, greenOf(plain.converge()).Key)
	assert.Empty(t, outstanding(w.sweep()))
	assert.Equal(t, map[string]string{"a": "1", "b": "2"}, w.userTags(w.blue))
}

func TestAFedGroupKeepsWhatTheFileNeverGaveAndLosesWhatItDrops(t *testing.T) {
	w := newALB(t)
	arn := w.sim.AddGroup(elbsim.Group{Name: "fed", HealthCheck: elbsim.HealthCheck{Path: "/theirs"}, Attributes: map[string]string{"slow_start.duration_seconds": "60"}})
	original := w.sim.API().Group(arn)
	w.entry.GreenTargetGroupARN, w.entry.DeregistrationDelay, w.entry.HealthCheckInterval = arn, seconds(15), seconds(10)
	w.converge()
	assert.Equal(t, "15", w.sim.API().Group(arn).Attributes[delay])
	assert.Equal(t, 10, w.sim.API().Group(arn).HealthCheck.Interval)

	w.entry.DeregistrationDelay, w.entry.HealthCheckInterval, w.memo = nil, nil, nil
	w.converge()
	assert.Equal(t, original.Attributes, w.sim.API().Group(arn).Attributes)
	assert.Equal(t, original.HealthCheck, w.sim.API().Group(arn).HealthCheck)

	require.NoError(t, w.sim.SetAttributes(arn, map[string]string{delay: "99"}))
	assert.Empty(t, outstanding(w.sweep()))
}

// everyType builds each type with settings and tags of every kind.
var everyType = map[string]func(*testing.T) *world{
	"alb": func(t *testing.T) *world {
		w := newALB(t)
		w.addPreview(5)
		w.entry.SlowStart, w.entry.HealthCheckPath, w.entry.HealthCheckMatcher = seconds(30), "/up", "200-299"
		return w.tuned()
	},
	"alb with gRPC": func(t *testing.T) *world {
		w := newALB(t)
		w.entry.ProtocolVersion, w.entry.BlueTargetGroupARN, w.entry.HealthCheckMatcher = "GRPC", "", "0"
		return w.tuned()
	},
	"nlb": func(t *testing.T) *world {
		w := newNLB(t, "TCP", "TCP")
		w.entry.PreserveClientIP, w.entry.HealthCheckProtocol, w.entry.HealthCheckPath = new(true), "HTTP", "/up"
		return w.tuned()
	},
	"gwlb": func(t *testing.T) *world {
		w := newGWLB(t, elbsim.Options{RefuseGeneveTags: true})
		w.entry.TargetFailover, w.entry.StickinessType, w.entry.HealthCheckProtocol = "rebalance", "source_ip_dest_ip", "HTTP"
		return w.tuned()
	},
}

func (w *world) tuned() *world {
	b := w.entry
	b.DeregistrationDelay, b.HealthCheckInterval, b.HealthCheckPort, b.HealthCheckHealthyThreshold = seconds(15), seconds(20), "9000", new(3)
	b.TargetGroupTags, b.LBTags = map[string]string{"tier": "app"}, map[string]string{"team": "edge"}
	return w
}

// untune drops every setting and tag.
func (w *world) untune() {
	b := *w.entry
	*w.entry = entryOn(b.Type, b.ListenerARN, b.BlueTargetGroupARN)
	w.entry.ProtocolVersion = b.ProtocolVersion
	w.entry.ALBRule = route.ALBRule{Hosts: b.Hosts, ListenerRulePriority: b.ListenerRulePriority, Preview: b.Preview}
}

// outcome is what a world has come to, but for identifiers.
func (w *world) outcome() (groups []elbsim.Group, tags []map[string]string) {
	for _, g := range w.sim.API().Groups() {
		g.ARN = ""
		groups = append(groups, g)
	}
	for _, r := range w.sim.API().Rules(w.listener) {
		tags = append(tags, r.Tags)
	}
	return groups, append(tags, w.sim.API().Tags(w.listener), w.sim.API().Tags(w.balancer))
}

func TestDroppedSettingsEndAsIfNeverGiven(t *testing.T) {
	for name, build := range everyType {
		t.Run(name, func(t *testing.T) {
			never, dropped := build(t), build(t)
			never.untune()
			never.converge()
			dropped.converge()
			dropped.untune()
			dropped.converge()
			wantGroups, wantTags := never.outcome()
			groups, tags := dropped.outcome()
			assert.Equal(t, wantGroups, groups)
			assert.Equal(t, wantTags, tags)
		})
	}
}

// cutOff runs a pass whose calls all fail after the nth write, loses its memo, and reports whether
// it got that far.
func (w *world) cutOff(n int32) bool {
	var writes atomic.Int32
	w.sim.Before(func(c elbsim.Call) elbsim.Fault {
		if writes.Load() >= n {
			return elbsim.Fault{Code: "AccessDenied"}
		}
		if c.Write {
			writes.Add(1)
		}
		return elbsim.Fault{}
	})
	for _, op := range outstanding(w.sweep()) {
		if w.try(op) != nil {
			break
		}
	}
	w.sim.Before(nil)
	w.memo = nil
	return writes.Load() >= n
}

func TestAPassCutOffAfterAnyWriteIsFinishedByTheNext(t *testing.T) {
	for name, build := range everyType {
		t.Run(name, func(t *testing.T) {
			whole := build(t)
			same := func(w *world, n int32) {
				wantGroups, wantTags := whole.outcome()
				groups, tags := w.outcome()
				require.Equal(t, wantGroups, groups, "cut after write %d", n)
				require.Equal(t, wantTags, tags, "cut after write %d", n)
			}
			for n, cut := int32(1), true; cut; n++ {
				whole = build(t)
				w := build(t)
				whole.converge()
				cut = w.cutOff(n)
				w.converge()
				same(w, n)

				whole.untune()
				whole.converge()
				w.untune()
				cut = w.cutOff(n) || cut
				w.converge()
				same(w, n)
			}
		})
	}
}

func TestEveryWriteCanBeRepeated(t *testing.T) {
	for name, build := range everyType {
		t.Run(name, func(t *testing.T) {
			once, twice := build(t), build(t)
			once.converge()
			for range 2 {
				for _, op := range outstanding(twice.sweep()) {
					require.NoError(t, twice.try(op))
					require.NoError(t, twice.try(op))
				}
			}
			wantGroups, wantTags := once.outcome()
			groups, tags := twice.outcome()
			assert.Equal(t, wantGroups, groups)
			assert.Equal(t, wantTags, tags)
		})
	}
}

func TestSomeoneElsesGroupWithOurNameIsNotTaken(t *testing.T) {
	w := newALB(t)
	name := greenOf(w.wake()).Key
	w.sim.AddGroup(elbsim.Group{Name: name})
	require.ErrorContains(t, w.try(lb.Op{Verb: lb.Create, Resource: name}), "already exists and is not managed by canarysync")
	assert.Empty(t, w.sim.Writes())
	green := greenOf(w.read())
	assert.True(t, green.Exists())
	assert.False(t, green.Named || green.Created)
	assert.Zero(t, green.Owner)
}

func TestAGroupThatAWSDoesNotShowYetIsNotYet(t *testing.T) {
	w := newALB(t)
	name := greenOf(w.wake()).Key
	w.do(lb.Create, name)
	w.fail("RegisterTargets", elbsim.Fault{Code: "TargetGroupNotFound"})
	require.ErrorIs(t, w.try(lb.Op{Verb: lb.Register, Resource: name, Targets: []lb.Target{target("10.0.1.5")}}), lb.ErrNotYet)
}

func TestEveryGWLBStickinessTransition(t *testing.T) {
	modes := map[string]map[string]string{
		"":                        {"stickiness.enabled": "false"},
		"source_ip_dest_ip":       {"stickiness.enabled": "true", "stickiness.type": "source_ip_dest_ip"},
		"source_ip_dest_ip_proto": {"stickiness.enabled": "true", "stickiness.type": "source_ip_dest_ip_proto"},
	}
	for from, before := range modes {
		for to, after := range modes {
			if from == to {
				continue
			}
			created := newGWLB(t, elbsim.Options{})
			created.entry.StickinessType = from
			created.converge()

			// The file never gave this group its mode.
			existing := newGWLB(t, elbsim.Options{})
			existing.entry.GreenTargetGroupARN, existing.entry.BlueTargetGroupARN = existing.blue, ""
			require.NoError(t, existing.sim.SetAttributes(existing.blue, before))

			for _, w := range []*world{created, existing} {
				w.entry.StickinessType = to
				assert.Subset(t, w.sim.API().Group(greenOf(w.converge()).ID).Attributes, after, "from %q to %q", from, to)
			}
		}
	}
}
