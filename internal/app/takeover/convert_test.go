package takeover_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/takeover"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

const arn = "arn:aws:elasticloadbalancing:us-east-1:123456789012:"

type services map[string][]catalog.Instance

// at is a passing instance at 10.0.0.n, on node 10.1.0.n.
func at(n int, edits ...func(*catalog.Instance)) catalog.Instance {
	i := catalog.Instance{ID: fmt.Sprint(n), Address: fmt.Sprint("10.0.0.", n), NodeAddress: fmt.Sprint("10.1.0.", n), Port: 80, Status: catalog.Passing}
	for _, edit := range edits {
		edit(&i)
	}
	return i
}

func critical(i *catalog.Instance) { i.Status = catalog.Critical }

func meta(pod, track string) func(*catalog.Instance) {
	return func(i *catalog.Instance) { i.Meta = map[string]string{"pod": pod, "track": track} }
}

func share(name string, weight int, targets ...string) takeover.Share {
	g := &takeover.Group{ARN: arn + "targetgroup/" + name + "/1", Name: name, TargetType: "ip", Accepts: lb.Accepts{Addressing: lb.IPv4}}
	for _, id := range targets {
		g.Members = append(g.Members, lb.Member{Target: lb.Target{ID: id, Port: 80}, Health: lb.Healthy})
	}
	return takeover.Share{Group: g, Weight: weight}
}

func convert(all services, shares ...takeover.Share) takeover.Result {
	answers := catalog.Answers{}
	for name, instances := range all {
		answers[catalog.Query{Service: name}] = catalog.Answer{Instances: instances}
	}
	return takeover.Convert(takeover.Source{ListenerARN: arn + "listener/app/edge/1/2"}, []takeover.Rule{{ARN: route.DefaultRule, Shares: shares}}, answers)
}

func TestAGroupIsMatchedByItsTargets(t *testing.T) {
	byID := share("a", 1, "i-0123abcd")
	byID.TargetType, byID.Accepts.Addressing = "instance", lb.InstanceID
	for name, c := range map[string]struct {
		services services
		group    takeover.Share
		want     route.Consul
	}{
		"beside another service":  {services{"web": {at(1)}, "api": {at(2)}}, share("a", 1, "10.0.0.1"), route.Consul{Service: "web"}},
		"without a critical one":  {services{"web": {at(1), at(2, critical)}}, share("a", 1, "10.0.0.1"), route.Consul{Service: "web"}},
		"by its nodes' addresses": {services{"web": {at(1)}}, share("a", 1, "10.1.0.1"), route.Consul{Service: "web", Address: "node"}},
		"by instance ID":          {services{"web": {at(1, func(i *catalog.Instance) { i.Node = "i-0123abcd" })}}, byID, route.Consul{Service: "web"}},
		"not by a sidecar's port": {services{"web": {at(1)}, "proxy": {at(1, func(i *catalog.Instance) { i.Port = 21000 })}}, share("a", 1, "10.0.0.1"), route.Consul{Service: "web"}},
		"by the key of fewest values": {
			services{"web": {at(1, meta("x", "canary")), at(2, meta("y", "stable")), at(3, meta("z", "stable"))}}, share("a", 1, "10.0.0.1"),
			route.Consul{Service: "web", Green: &route.Selector{Meta: map[string]string{"track": "canary"}}},
		},
	} {
		got := convert(c.services, c.group)
		require.Len(t, got.File.Routes, 1, "%s: %s", name, got.Notes)
		assert.Equal(t, c.want, got.File.Routes[0].Consul, name)
	}
}

func TestWhatIsInDoubtIsExplainedAndLeftOut(t *testing.T) {
	both, one := share("a", 1, "10.0.0.1", "10.0.0.2"), share("b", 1, "10.0.0.3")
	lambda, sick := share("fn", 1), share("sick", 1, "10.0.0.4")
	lambda.TargetType, sick.Members[0].Health = "lambda", lb.Unhealthy
	web := services{"web": {at(1), at(2)}}
	for want, got := range map[string]takeover.Result{
		"several services, web, www": convert(services{"web": {at(1), at(2)}, "www": {at(1), at(2), at(3)}}, both),
		"service web has only 1 of its 2 targets, and a route would remove 10.0.0.2:80": convert(services{"web": {at(1)}}, both),
		"critical or in maintenance, 10.0.0.2:80":                                       convert(services{"web": {at(1), at(2, critical)}}, both),
		"it holds 2 instances of the 3 that service web has":                            convert(services{"web": {at(1), at(2), at(3)}}, both),
		"no Consul service is matched to target group b or a":                           convert(services{"web": {at(1), at(2), at(3)}}, both, one),
		"no Consul service has any of its targets, 10.0.0.3:80":                         convert(web, one),
		"it has no targets":                            convert(web, share("empty", 1)),
		"it takes lambda targets":                      convert(web, lambda),
		"it forwards to 3 target groups":               convert(web, both, one, sick),
		"all its weights are 0":                        convert(web, share("a", 0, "10.0.0.1"), share("b", 0, "10.0.0.2")),
		"would fail over at once":                      convert(web, both, sick),
		"its route would not be valid (consul.service": convert(services{"we\x1bb": {at(3)}}, one),
	} {
		assert.Empty(t, got.File.Routes, want)
		assert.Equal(t, []string{route.DefaultRule}, got.Skipped, want)
		assert.Contains(t, strings.Join(got.Notes, "\n"), want)
	}
}

func TestGroupsThatShareTargetsAreNotBothFed(t *testing.T) {
	got := convert(services{"web": {at(1)}}, share("a", 1, "10.0.0.1"), share("b", 1, "10.0.0.1"))
	require.Len(t, got.File.Routes, 1)
	assert.False(t, got.File.Routes[0].FeedsBlue())
	assert.Equal(t, []string{"route web: target group a is its blue side and is not fed from Consul, so it keeps the targets that it has"}, got.Notes)
}
