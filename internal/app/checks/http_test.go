package checks_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

func (r *release) Probe(_ context.Context, _ route.Check, targets []checks.Endpoint) ([]judge.Answer, error) {
	r.probed = append(r.probed, targets...)
	return make([]judge.Answer, len(targets)), nil
}

func target(id string, port int, health lb.Health) checks.Target {
	return checks.Target{Target: lb.Target{ID: id, Port: port}, Health: health, Accepted: health != ""}
}

func TestWhoIsProbedAndHow(t *testing.T) {
	one := []checks.Target{target("10.0.1.5", 8080, lb.Healthy)}
	for name, c := range map[string]struct {
		check       route.Check
		green, blue []checks.Target
		want        []checks.Endpoint
		lacks       string
	}{
		"the new side, and the old side's healthy targets": {
			green: one, blue: []checks.Target{target("10.0.1.6", 80, lb.Healthy), target("10.0.1.7", 80, lb.Initial)},
			want: []checks.Endpoint{{Scheme: "http", Address: "10.0.1.5:8080"}, {Scheme: "http", Address: "10.0.1.6:80"}}},
		"with the check's own scheme, port and host": {
			check: route.Check{Scheme: "https", Port: new(9443), Host: "admin"}, green: one,
			want: []checks.Endpoint{{Scheme: "https", Address: "10.0.1.5:9443", Host: "admin"}}},
		"at an IPv6 address": {
			green: []checks.Target{target("2001:db8::5", 80, lb.Healthy)}, want: []checks.Endpoint{{Scheme: "http", Address: "[2001:db8::5]:80"}}},
		"not an address that the load balancer has yet to accept": {
			green: []checks.Target{target("203.0.113.9", 80, "")}, lacks: "waiting for 203.0.113.9:80 to be registered"},
		"nor a target that has no address": {
			green: []checks.Target{target("i-0abc", 80, lb.Healthy)}, lacks: "has no IP address and port"},
	} {
		t.Run(name, func(t *testing.T) {
			c.check.Type = route.CheckHTTP
			r := newRelease(t, c.check)
			r.Sources[0].Targets = lb.BySide[[]checks.Target]{Green: c.green, Blue: c.blue}
			got := r.at(start)[0]
			assert.Equal(t, c.want, r.probed)
			assert.Equal(t, c.lacks == "", got.Verdict == judge.Pass, got.Detail)
			assert.Contains(t, got.Detail, c.lacks)
		})
	}
}

func TestALoadBalancerThatWasNotReadKeepsAProbeFromPassing(t *testing.T) {
	r := newRelease(t, route.Check{Type: route.CheckHTTP})
	r.Sources[0].Targets.Green = []checks.Target{target("10.0.1.5", 8080, lb.Healthy)}
	r.Sources = append(r.Sources, checks.Source{LoadBalancer: west.LoadBalancer})
	r.expect(start, judge.Lacking, "west could not be read")
}
