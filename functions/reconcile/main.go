// The reconcile function runs a route's passes, and delivers its notifications. It is the only one
// that reaches Consul or writes to a load balancer.
package main

import (
	"net/http"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"canarysync/internal/app/checks"
	"canarysync/internal/app/checkup"
	"canarysync/internal/app/pacing"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/lambda/wire"
	"canarysync/internal/lambda/work"
	"canarysync/internal/provider/aws/secrets"
	"canarysync/internal/provider/clouds"
	"canarysync/internal/provider/consul"
	"canarysync/internal/provider/metrics"
	"canarysync/internal/provider/nomad"
	"canarysync/internal/provider/notify"
	"canarysync/internal/provider/probe"
)

func main() {
	f := wire.New()
	c, web := f.Control, &http.Client{}
	cache := secrets.New(f.AWS, c.Clock)
	catalog := &consul.Deferred{
		Address: wire.Need("CONSUL_HTTP_ADDR"), Secrets: cache,
		TokenSecret: os.Getenv("CANARYSYNC_CONSUL_TOKEN_SECRET"), TLSSecret: os.Getenv("CANARYSYNC_CONSUL_TLS_SECRET"),
	}
	deployments := nomad.Client{Secrets: cache}
	checker := &checks.Checker{Prober: probe.Prober{Secrets: cache}, Nomad: deployments}
	checker.CloudWatch, checker.Meters = metrics.Readers(f.AWS, nil, cache)
	balancers, budget := clouds.New(f.AWS), pacing.Ledger{Records: c.Records, Clock: c.Clock, Rate: wire.DescribeRate()}
	reconciler := &reconcile.Reconciler{Consul: catalog, Clouds: balancers, Clock: c.Clock, Checks: checker, Nomad: deployments}
	lambda.Start(work.Handler{
		Worker:   &reconcile.Worker{Reconciler: reconciler, Records: c.Records, Work: c.Work, Inbox: c.Inbox, Budget: budget, Stack: f.Stack},
		Surveyor: reconcile.Surveyor{Consul: catalog, Listeners: balancers, Work: c.Work},
		Sender:   notify.New(f.AWS, wire.Need("CANARYSYNC_EVENT_BUS"), web, cache, c.Clock),
		Examiner: checkup.Examiner{Records: c.Records, Consul: catalog, Secrets: cache, Reconciler: reconciler, Stack: f.Stack, Clock: c.Clock},
		Log:      f.Log, Metrics: os.Stdout,
	}.Handle)
}
