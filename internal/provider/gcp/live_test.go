//go:build live

package gcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/provider/gcp"
	"canarysync/internal/route"
)

// live drives the adapter on a real project, a fresh session for every step.
type live struct {
	t     *testing.T
	cloud *gcp.Cloud
	route route.Route
	memo  lb.Memo
}

var liveOwner = lb.Owner{Route: "canarysync-live"}

// until reads until the view is as wanted, and meanwhile makes the write.
func (l *live) until(op lb.Op, reached func(lb.View) bool) lb.View {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	for ; ; time.Sleep(5 * time.Second) {
		s := l.cloud.Open(l.route, l.route.LoadBalancers[0], liveOwner, l.memo)
		// A departing route's view is busy until every operation has ended.
		v, err := s.Read(ctx, lb.Request{Full: true, Leaving: true})
		require.NoError(l.t, err)
		if len(v.Busy)+len(v.Refusals) == 0 && !reached(v) {
			err = s.Apply(ctx, op)
		}
		l.memo = s.Memo()
		require.Empty(l.t, v.Refusals)
		if !errors.Is(err, lb.ErrNotYet) && !errors.Is(err, lb.ErrThrottled) {
			require.NoError(l.t, err, "%s %s", op.Verb, op.Resource)
		}
		if len(v.Busy) == 0 && reached(v) {
			return v
		}
	}
}

// step makes a write, and has it undone when the test ends.
func (l *live) step(do, undo lb.Op, done func(lb.View) bool) {
	l.t.Helper()
	l.t.Cleanup(func() { l.until(undo, func(v lb.View) bool { return !done(v) }) })
	l.until(do, done)
}

// TestLive needs a spare load balancer; docs/gcp.md lists its settings. Green never gets traffic.
func TestLive(t *testing.T) {
	env := func(name string) string { return os.Getenv("CANARYSYNC_LIVE_GCP_" + name) }
	if env("PROJECT") == "" {
		t.Skip("CANARYSYNC_LIVE_GCP_PROJECT is not set")
	}
	address, err := netip.ParseAddrPort(env("TARGET"))
	require.NoError(t, err, "CANARYSYNC_LIVE_GCP_TARGET")
	cfg, err := config.LoadDefaultConfig(context.Background())
	require.NoError(t, err)
	l := &live{t: t, cloud: gcp.New(cfg, gcp.Options{}), route: route.Route{
		Name: liveOwner.Route, Consul: route.Consul{Service: "unused"},
		LoadBalancers: []route.LoadBalancer{route.NewLoadBalancer(route.GCP{
			Project: env("PROJECT"), WorkloadIdentityProvider: env("PROVIDER"), ServiceAccount: env("SERVICE_ACCOUNT"),
			URLMap: env("URL_MAP"), BlueBackendService: env("BLUE_SERVICE"), GreenBackendService: env("GREEN_SERVICE"), GreenEndpointGroups: []string{env("GREEN_GROUP")},
			ForwardingRule: &route.ForwardingRule{Name: fmt.Sprint("canarysync-live-", time.Now().Unix()), Target: env("PROXY"), PortRange: "8080"},
		})},
	}}
	require.NoError(t, route.Validate(l.route))

	v := l.until(lb.Op{}, func(lb.View) bool { return true })
	require.Len(t, v.Groups, 2, "CANARYSYNC_LIVE_GCP_BLUE_SERVICE")
	require.Len(t, v.Extras, 1)
	blue, green, front := v.Groups[0], v.Groups[1], v.Extras[0].Key
	onlyBlue := []lb.Share{{Group: blue.Key, Weight: 100}}
	require.Equal(t, onlyBlue, v.Rule.Forward.Shares, "the URL map must send everything to blue")
	require.Empty(t, v.Rule.Foreign, "the URL map must send everything to blue")
	require.True(t, green.Exists() && len(green.Members) == 0 && green.Owner.Route == "", "green must exist, and be empty and no route's")

	l.step(lb.Op{Verb: lb.Tag, Resource: green.Key}, lb.Op{Verb: lb.Disown, Resource: green.Key},
		func(v lb.View) bool { return v.Groups[1].Owner == liveOwner })
	targets := []lb.Target{{ID: address.Addr().String(), Port: int(address.Port())}}
	l.step(lb.Op{Verb: lb.Register, Resource: green.Key, Targets: targets}, lb.Op{Verb: lb.Deregister, Resource: green.Key, Targets: targets},
		func(v lb.View) bool {
			return slices.ContainsFunc(v.Groups[1].Members, func(m lb.Member) bool { return m.Target == targets[0] && m.Health != lb.Draining })
		})
	atZero := []lb.Share{onlyBlue[0], {Group: green.Key}}
	l.step(lb.Op{Verb: lb.Shift, Resource: v.Rule.Key, Forward: &lb.Forward{Shares: atZero}}, lb.Op{Verb: lb.Shift, Resource: v.Rule.Key, Forward: &lb.Forward{Shares: onlyBlue}},
		func(v lb.View) bool { return slices.Equal(v.Rule.Forward.Shares, atZero) })
	l.step(lb.Op{Verb: lb.Create, Resource: front}, lb.Op{Verb: lb.Delete, Resource: front},
		func(v lb.View) bool { return v.Extras[0].Exists() })
	v = l.until(lb.Op{Verb: lb.Tag, Resource: front}, func(v lb.View) bool { return len(v.Extras[0].Tags) == 0 })
	require.Empty(t, v.Problems, "what Google reads back must equal what was sent")
	require.Empty(t, v.Extras[0].Settings)
}
