package gcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/plan"
	"canarysync/internal/provider/gcp"
	"canarysync/internal/route"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/gcpsim"
	"canarysync/internal/testkit/rig"
)

const (
	zoneA, zoneB = "us-central1-a", "us-central1-b"
	urlMap       = "global/urlMaps/public"
	blueService  = "global/backendServices/web-blue"
	greenService = "global/backendServices/web-green"
	rule         = "global/forwardingRules/web"

	attach, detach = "networkEndpointGroups.attachNetworkEndpoints", "networkEndpointGroups.detachNetworkEndpoints"
	update         = "urlMaps.update"

	weighted = "url_map: public, blue_backend_service: web-blue"
	// futureField is one that neither the SDK nor its discovery document knows.
	futureField = "newerThanTheSdk"
)

// project runs the real planner and adapter, pass by pass, on a simulated project. Its URL map sends
// everything to web-blue, which holds one v1; web-green has an empty group in each of two zones.
type project struct {
	*rig.Rig
	t      *testing.T
	sim    *gcpsim.Sim
	groups []string
	job    reconcile.Job
}

func newProject(t *testing.T, kind string, opts gcpsim.Options) *project {
	t.Parallel()
	p := &project{Rig: rig.New(rig.Options{}), t: t, job: reconcile.Job{Stack: "prod"}}
	p.sim = gcpsim.New(p.Clock, opts)
	p.Reconciler.Clouds = gcp.New(p.AWSConfig, gcp.Options{Endpoint: gcpsim.Endpoint, HTTPClient: p.sim.Client(), Clock: p.Clock})
	t.Cleanup(func() { assert.NoError(t, gcpsim.CheckDiscovery(p.sim.Calls(), futureField)) })

	p.groups = p.sim.AddService("web-green", "EXTERNAL_MANAGED", kind, zoneA, zoneB)
	p.sim.AddEndpoints(p.sim.AddService("web-blue", "EXTERNAL_MANAGED", gcpsim.Hybrid, zoneA)[0], "10.9.0.1:80")
	p.sim.Serve("10.9.0.1:80", app.New("web", "v1"))
	p.sim.Put(urlMap, `{"defaultService": "~/`+blueService+`"}`)
	p.sim.Put("global/targetHttpProxies/web", `{"urlMap": "~/`+urlMap+`"}`)
	return p
}

// canary returns a converged project with two v2 at 10%.
func canary(t *testing.T, opts gcpsim.Options) *project {
	p := newProject(t, gcpsim.Hybrid, opts)
	p.start(2)
	p.define("green_weight: 10", weighted)
	p.converge()
	return p
}

func (p *project) start(n int, edits ...func(*catalog.Instance)) []rig.Instance {
	instances := p.Start("v2", n, edits...)
	for _, i := range instances {
		p.sim.Serve(i.Target(), i.App)
	}
	return instances
}

func (p *project) onVM(zone string) func(*catalog.Instance) {
	return func(i *catalog.Instance) {
		i.NodeMeta = map[string]string{"gcp-instance": i.Node, "gcp-zone": zone}
		p.sim.AddVM(zone, i.Node, i.Address)
	}
}

func (p *project) file(routeKeys, entryKeys string) string {
	return fmt.Sprintf("{version: 1, routes: [{name: web, consul: {service: web}, load_balancers: [{type: gcp, project: %s, workload_identity_provider: %s, "+
		"green_backend_service: web-green, green_endpoint_groups: [%s], %s}], %s}]}", gcpsim.Project, gcpsim.Provider, strings.Join(p.groups, ", "), entryKeys, routeKeys)
}

// define sets the route for the passes to come, with pairs of texts replaced.
func (p *project) define(routeKeys, entryKeys string, replace ...string) {
	p.t.Helper()
	file, err := route.Parse("routes.yaml", []byte(strings.NewReplacer(replace...).Replace(p.file(routeKeys, entryKeys))))
	require.NoError(p.t, err)
	p.job.Intent = record.Intent{Route: file.Routes[0]}
}

// pass runs one pass, and returns its notices.
func (p *project) pass() string {
	p.t.Helper()
	result, err := p.Reconciler.Pass(context.Background(), p.job)
	require.NoError(p.t, err)
	p.job.State = result.State
	return p.notices()
}

func (p *project) sync() reconcile.Result {
	result := p.Reconciler.Sync(context.Background(), p.job, 15*time.Minute, func(reconcile.Result) {})
	p.job.State = result.State
	return result
}

func (p *project) converge() {
	p.t.Helper()
	require.True(p.t, p.sync().State.Report.Converged, p.notices())
	require.Empty(p.t, p.writesOf(func() { p.pass() }))
}

func (p *project) leave(how plan.Leave) {
	p.t.Helper()
	p.job.Intent.Leave = how
	require.True(p.t, p.sync().Gone, p.notices())
}

func (p *project) notices() string {
	var lines []string
	for _, n := range p.job.State.Report.AllNotices() {
		lines = append(lines, fmt.Sprintf("%s: %s", n.Level, n.Message))
	}
	return strings.Join(lines, "\n")
}

func (p *project) writesOf(do func()) []string {
	before := len(p.sim.Writes())
	do()
	return p.sim.Writes()[before:]
}

func (p *project) weights() map[string]int {
	return p.sim.Weights(urlMap, httptest.NewRequest(http.MethodGet, "/", http.NoBody))
}

func (p *project) endpoints() []string { return p.sim.Endpoints(p.groups...) }

// traffic sends 100 requests once the data plane has caught up, and counts who answered.
func (p *project) traffic(entry string) map[string]int {
	p.t.Helper()
	p.Clock.Advance(gcpsim.Delay)
	got := app.Driver{Handler: p.sim.Handler(entry)}.Send(100)
	require.Zero(p.t, got.Failed, got.Statuses)
	return got.Versions
}

// inject gives the next n calls of a method a fault.
func (p *project) inject(method string, n int, fault gcpsim.Fault) {
	turns := make(chan gcpsim.Fault, n)
	for range n {
		turns <- fault
	}
	close(turns)
	p.sim.Before(func(c gcpsim.Call) gcpsim.Fault {
		if c.Method != method {
			return gcpsim.Fault{}
		}
		return <-turns
	})
}
