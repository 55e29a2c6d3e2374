//go:build live

package elb_test

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"testing"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/plan"
	"canarysync/internal/provider/consul"
	"canarysync/internal/provider/elb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/consulsim"
)

// TestLive makes a rule and two groups on a real listener, moves the weight, and deletes them.
// docs/testing.md lists its settings.
func TestLive(t *testing.T) {
	setting := func(name string) string { return os.Getenv("CANARYSYNC_LIVE_AWS_" + name) }
	if setting("LISTENER_ARN") == "" {
		t.Skip("CANARYSYNC_LIVE_AWS_LISTENER_ARN is not set")
	}
	server, err := netip.ParseAddrPort(setting("TARGET"))
	require.NoError(t, err, "set CANARYSYNC_LIVE_AWS_TARGET to the IP:PORT of a server that answers GET / with 200")
	ctx := context.Background() // the test's own ends before its clean-up
	cfg, err := awsconfig.LoadDefaultConfig(ctx)
	require.NoError(t, err)

	catalogue := consulsim.New()
	for _, side := range []string{"blue", "green"} {
		catalogue.Register("web", catalog.Instance{ID: side, Tags: []string{side}, Address: server.Addr().String(), Port: int(server.Port())})
	}
	client, err := consul.New(consul.Config{Address: consulsim.Address, HTTPClient: catalogue.HTTPClient()})
	require.NoError(t, err)
	reconciler := reconcile.Reconciler{Consul: client, Clouds: elb.New(cfg), Clock: clock.Real{}}

	sync := func(weight int, leave plan.Leave) reconcile.Result {
		file, err := route.Parse("live", fmt.Appendf(nil, `{version: 1, routes: [{name: canarysync-live, green_weight: %d,
  consul: {service: web, green: {tags: [green]}, blue: {}}, safety: {settle: 30s},
  load_balancers: [{type: alb, listener_arn: %q, listener_rule_priority: %q, hosts: [canarysync-live.example.com], health_check_path: /}]}]}`,
			weight, setting("LISTENER_ARN"), cmp.Or(setting("PRIORITY"), "49999")))
		require.NoError(t, err)
		job := reconcile.Job{Intent: record.Intent{Route: file.Routes[0], Leave: leave}}
		return reconciler.Sync(ctx, job, 8*time.Minute, func(reconcile.Result) {})
	}
	t.Cleanup(func() {
		result := sync(0, plan.Remove)
		require.True(t, result.Gone, "%+v", result.State.Report.AllNotices())
	})
	for _, weight := range []int{10, 60} {
		report := sync(weight, plan.Stay).State.Report
		require.True(t, report.Converged, "%+v", report.AllNotices())
		require.Equal(t, &weight, report.Balancers[0].GreenWeight)
	}
	require.Empty(t, sync(60, plan.Stay).Applied)
}
