package soak

import (
	"fmt"
	"net/http"
	"strings"

	"canarysync/internal/app/reconcile"
	"canarysync/internal/core/lb"
	"canarysync/internal/provider/azure"
	"canarysync/internal/provider/gcp"
	"canarysync/internal/route"
	"canarysync/internal/testkit/azuresim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/gcpsim"
	"canarysync/internal/testkit/rig"
	"canarysync/test/soak/oracle"
)

// site is one of a route's load balancers.
type site struct {
	*oracle.Balancer
	// aws is nil on another cloud.
	aws *oracle.AWS
	// keys are its entry in the routes file.
	keys []string
	// serve puts an app behind an address, and brings it up or takes it down.
	serve     func(address string, app http.Handler, up bool)
	leftovers func() []string
}

// addSites sets up the route's load balancers. blues are in a blue group that exists already.
func (w *service) addSites(blues []rig.Instance) {
	switch w.balancer {
	case googleMap, googleService:
		w.sites = append(w.sites, w.onGoogle())
	case azurePool:
		w.sites = append(w.sites, w.onAzure())
	case "":
		w.sites = append(w.sites, w.onAWS(w.AWS, oracle.ALB, blues))
	default:
		w.sites = append(w.sites, w.onAWS(w.AWS, w.balancer, blues))
	}
	if w.twoBalancers {
		w.sites = append(w.sites, w.onAWS(w.Regions[1], oracle.ALB, blues))
	}
}

func (w *service) onAWS(sim *elbsim.Sim, balancer string, blues []rig.Instance) *site {
	a := &oracle.AWS{
		Sim: sim, Type: balancer, Route: w.name, Listener: w.listeners[sim], Host: w.name + ".example.com",
		NamedGroups: map[string]oracle.Side{}, OthersTags: map[string]string{},
	}
	l, port := &site{aws: a, keys: []string{"type: " + balancer}, leftovers: a.Leftovers}, "8080"
	existing := func(side oracle.Side, protocol string) string {
		arn := sim.AddGroup(elbsim.Group{Name: "existing-" + w.name, Protocol: protocol, Tags: map[string]string{"team": "shop"}})
		a.NamedGroups[arn], a.OthersTags[arn] = side, "team"
		l.keys = append(l.keys, fmt.Sprintf("%s_target_group_arn: %s", side, arn))
		for _, i := range blues {
			sim.AddTargets(arn, i.Address+":"+port)
		}
		if w.kind == unfedBlue {
			a.Unfed = arn
		}
		return arn
	}
	// Each route on a listener has ten priorities.
	priority := 10 * len(w.services)
	addRule := func(group string) string {
		return sim.AddRule(a.Listener, elbsim.Rule{Priority: priority, Conditions: []elbsim.Condition{elbsim.Hosts(a.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
	}
	switch {
	case balancer == oracle.TargetGroup:
		addRule(existing(green, "HTTP"))
	case balancer == oracle.NLB:
		a.Listener = sim.AddListener(sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "net", Type: elbsim.NLB}), "TCP", 80, elbsim.ForwardTo(existing(blue, "TCP")))
	case balancer == oracle.GWLB:
		port = "6081"
		a.Listener = sim.AddListener(sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "gateway", Type: elbsim.GWLB}), "", 0, elbsim.ForwardTo(existing(green, "GENEVE")))
	case w.existingRule:
		a.NamedRule = addRule(existing(blue, "HTTP"))
		l.keys = append(l.keys, "listener_rule_arn: "+a.NamedRule)
	default:
		l.keys = append(l.keys, "hosts: ["+a.Host+"]", fmt.Sprint("listener_rule_priority: ", priority))
		if w.kind == unfedBlue {
			existing(blue, "HTTP")
		}
	}
	if balancer != oracle.TargetGroup {
		l.keys = append(l.keys, "listener_arn: "+a.Listener)
	}
	if w.stickiness {
		l.keys = append(l.keys, "enable_stickiness: true", "stickiness_duration: 90")
	}
	if w.preview {
		l.keys = append(l.keys, fmt.Sprintf("preview: {header: X-Preview, value: next, listener_rule_priority: %d}", priority-1))
	}
	l.serve = func(address string, app http.Handler, up bool) {
		if up {
			sim.SetHandler(address+":"+port, app)
		}
		sim.SetUp(address+":"+port, up)
	}
	for _, i := range blues {
		l.serve(i.Address, traced(i), true)
	}
	l.Balancer = w.oracle.Watch(sim.Region(), a)
	return l
}

// withCloud adds an adapter for one type of load balancer.
type withCloud struct {
	reconcile.Clouds
	balancer string
	adapter  reconcile.Clouds
}

func (c withCloud) Open(r route.Route, b route.LoadBalancer, owner lb.Owner, memo lb.Memo) lb.Session {
	if b.Type == c.balancer {
		return c.adapter.Open(r, b, owner, memo)
	}
	return c.Clouds.Open(r, b, owner, memo)
}

func (w *service) onGoogle() *site {
	const urlMap, proxy = "global/urlMaps/public", "global/targetTcpProxies/web"
	sim := gcpsim.New(w.Clock, gcpsim.Options{})
	g := oracle.Google{Sim: sim, Entry: proxy}
	l := &site{keys: []string{"type: gcp", "project: " + gcpsim.Project, "workload_identity_provider: " + gcpsim.Provider}, leftovers: sim.Marked}
	addService := func(side oracle.Side) {
		name := "web-" + string(side)
		groups := sim.AddService(name, "EXTERNAL_MANAGED", gcpsim.Hybrid, "us-central1-a")
		l.keys = append(l.keys, fmt.Sprintf("%s_backend_service: %s", side, name), fmt.Sprintf("%s_endpoint_groups: [%s]", side, strings.Join(groups, ", ")))
		if !w.weighted() {
			side = ""
		}
		g.Services = append(g.Services, oracle.Service{Name: name, Side: side, Groups: groups})
	}
	if addService(green); w.weighted() {
		addService(blue)
		g.Entry, g.URLMap, l.keys = urlMap, urlMap, append(l.keys, "url_map: public")
		sim.Put(urlMap, `{"defaultService": "~/global/backendServices/web-blue"}`)
	} else {
		sim.Put(proxy, `{"service": "~/global/backendServices/web-green"}`)
	}
	l.serve = func(address string, app http.Handler, up bool) {
		if !up {
			app = nil
		}
		sim.Serve(address+":8080", app)
	}
	l.Balancer = w.oracle.Watch("google", g)
	client := &http.Client{Transport: w.gated(l, sim.Client().Transport)}
	adapter := gcp.New(w.AWSConfig, gcp.Options{Endpoint: gcpsim.Endpoint, HTTPClient: client, Clock: w.Clock})
	w.Reconciler.Clouds = withCloud{w.Reconciler.Clouds, route.TypeGCP, adapter}
	return l
}

func (w *service) onAzure() *site {
	sim := azuresim.New(w.Clock)
	id := sim.AddLoadBalancer(azuresim.LoadBalancer{
		Name: "edge", Pools: []azuresim.Pool{{Name: "web"}}, Rules: []azuresim.Rule{{Name: "http", Pool: "web", BackendPort: 8080}},
	})
	served := map[string]bool{}
	l := &site{
		Balancer: w.oracle.Watch("azure", oracle.Azure{Sim: sim, ID: id, Rule: "http"}),
		keys:     []string{"type: azure", "load_balancer_id: " + id, "backend_pool: web", "tenant_id: " + azuresim.TenantID, "client_id: " + azuresim.ClientID},
		serve: func(address string, app http.Handler, up bool) {
			if !served[address] {
				served[address] = true
				sim.SetHandler(address+":8080", app)
			}
			sim.SetUp(address+":8080", up)
		},
		leftovers: func() []string {
			left := sim.Addresses(id, "web")
			for key := range sim.Tags(id) {
				left = append(left, key)
			}
			return left
		},
	}
	client := &http.Client{Transport: w.gated(l, sim.HTTPClient().Transport)}
	adapter := azure.New(sim.AWSConfig(), azure.Options{ManagementURL: azuresim.URL, LoginURL: azuresim.URL, HTTPClient: client, Clock: w.Clock})
	w.Reconciler.Clouds = withCloud{w.Reconciler.Clouds, route.TypeAzure, adapter}
	return l
}
