package azure_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/provider/azure"
	"canarysync/internal/route"
	"canarysync/internal/testkit/azuresim"
	"canarysync/internal/testkit/rig"
)

// fixture runs the real pass over the real SDK, against a load balancer with the pool web.
type fixture struct {
	*rig.Rig
	t   *testing.T
	sim *azuresim.Sim
	id  string
	job reconcile.Job
}

func newFixture(t *testing.T, edits ...func(*azuresim.LoadBalancer)) *fixture {
	t.Parallel()
	f := &fixture{Rig: rig.New(rig.Options{}), t: t}
	f.sim = azuresim.New(f.Clock)
	spec := azuresim.LoadBalancer{Name: "edge", Pools: []azuresim.Pool{{Name: "web"}}, Rules: []azuresim.Rule{{Name: "http", Pool: "web", BackendPort: 8080}}}
	for _, edit := range edits {
		edit(&spec)
	}
	f.id = f.sim.AddLoadBalancer(spec)
	f.Reconciler.Clouds = azure.New(f.sim.AWSConfig(), azure.Options{
		ManagementURL: azuresim.URL, LoginURL: azuresim.URL, HTTPClient: f.sim.HTTPClient(), Clock: f.Clock, RetryDelay: time.Nanosecond,
	})
	f.define("", "")
	return f
}

// define sets the route, with further keys for consul and for the load balancer.
func (f *fixture) define(consulKeys, keys string) {
	file, err := route.Parse("routes.yaml", fmt.Appendf(nil, "version: 1\nroutes:\n- {name: web, consul: {service: web, %s}, load_balancers: "+
		"[{type: azure, load_balancer_id: %s, backend_pool: web, tenant_id: %s, client_id: %s, %s}]}", consulKeys, f.id, azuresim.TenantID, azuresim.ClientID, keys))
	require.NoError(f.t, err)
	f.job.Intent.Route = file.Routes[0]
}

func (f *fixture) entry() *route.LoadBalancer { return &f.job.Intent.Route.LoadBalancers[0] }

func (f *fixture) start(n int) []rig.Instance {
	instances := f.Start("v1", n)
	for _, i := range instances {
		f.sim.SetHandler(i.Target(), i.App)
	}
	return instances
}

// pass runs one pass, and returns its notices.
func (f *fixture) pass() string {
	result, err := f.Reconciler.Pass(context.Background(), f.job)
	require.NoError(f.t, err)
	f.job.State = result.State
	return f.notices()
}

func (f *fixture) notices() string {
	var lines []string
	for _, n := range f.job.State.Report.AllNotices() {
		lines = append(lines, fmt.Sprintf("%s: %s", n.Level, strings.TrimPrefix(n.Message, f.entry().Label()+": ")))
	}
	return strings.Join(lines, "\n")
}

func (f *fixture) sync() reconcile.Result {
	result := f.Reconciler.Sync(context.Background(), f.job, 5*time.Minute, func(reconcile.Result) {})
	f.job.State = result.State
	return result
}

// converge requires that the route converges, and that one more pass writes nothing.
func (f *fixture) converge() {
	f.t.Helper()
	require.True(f.t, f.sync().State.Report.Converged, f.notices())
	writes := len(f.sim.Writes())
	f.pass()
	require.Len(f.t, f.sim.Writes(), writes)
}

// leave deletes the route with no record of it, as the CLI does.
func (f *fixture) leave(how plan.Leave) {
	f.t.Helper()
	f.job.Intent.Leave, f.job.State = how, record.State{}
	require.True(f.t, f.sync().Gone, f.notices())
	f.job.Intent.Leave, f.job.State = plan.Stay, record.State{}
}

func (f *fixture) holds(instances ...rig.Instance) {
	f.t.Helper()
	var want []string
	for _, i := range instances {
		want = append(want, i.Address)
	}
	require.ElementsMatch(f.t, want, f.sim.Addresses(f.id, "web"))
}

func (f *fixture) health() map[lb.Health]int { return f.job.State.Report.Balancers[0].Green.Targets }

// fail gives the next n calls of an action a fault.
func (f *fixture) fail(action azuresim.Action, n int, fault azuresim.Fault) {
	f.sim.Before(func(c azuresim.Call) azuresim.Fault {
		if c.Action != action || n == 0 {
			return azuresim.Fault{}
		}
		n--
		return fault
	})
}

// meddle runs someone else's write just before the next call of an action.
func (f *fixture) meddle(action azuresim.Action, write func()) {
	f.sim.Before(func(c azuresim.Call) azuresim.Fault {
		if c.Action == action {
			f.sim.Before(nil)
			write()
		}
		return azuresim.Fault{}
	})
}

const always = -1
