package oracle

import (
	"net/http"
	"net/http/httptest"
	"strings"

	"canarysync/internal/testkit/azuresim"
	"canarysync/internal/testkit/gcpsim"
)

// Simulator is the truth about a route's part of one load balancer.
type Simulator interface {
	// Look reads the control plane.
	Look() Picture
	// Request sends one request through the data plane, and returns the address that it reached, or "".
	Request() string
	// Weighted is false where one group holds the serving side.
	Weighted() bool
}

// InstanceHeader is where an app must put its address, so that a request can be traced to it.
const InstanceHeader = "X-Instance"

func request(host string) *http.Request {
	r, _ := http.NewRequest(http.MethodGet, "http://"+host+"/", http.NoBody) // the URL is a test's own
	r.RemoteAddr = "127.0.0.1:1024"
	return r
}

func answerer(dataPlane http.Handler, r *http.Request) string {
	w := httptest.NewRecorder()
	dataPlane.ServeHTTP(w, r)
	return w.Header().Get(InstanceHeader)
}

func ip(target string) string {
	address, _, _ := strings.Cut(target, ":")
	return address
}

// Google is a backend service for each side behind a URL map, or without one a single service.
type Google struct {
	Sim *gcpsim.Sim
	// Entry is the link at which requests come in.
	Entry, URLMap string
	Services      []Service
}

// Service is a backend service and the links of its endpoint groups.
type Service struct {
	Name   string
	Side   Side
	Groups []string
}

// Weighted reports whether there is a URL map.
func (g Google) Weighted() bool { return g.URLMap != "" }

// Request implements Simulator.
func (g Google) Request() string { return answerer(g.Sim.Handler(g.Entry), request("web.example.com")) }

// Look implements Simulator.
func (g Google) Look() Picture {
	p := Picture{Groups: map[string]Group{}}
	for _, service := range g.Services {
		targets := Targets{}
		for target, state := range g.Sim.Health(service.Groups...) {
			targets[ip(target)] = map[string]Health{"HEALTHY": Healthy, "UNHEALTHY": Unhealthy, "": Initial}[state]
		}
		p.Groups[service.Name] = Group{service.Side, targets}
	}
	if !g.Weighted() {
		return p
	}
	if p.Rule.Weights = g.Sim.Weights(g.URLMap, request("web.example.com")); len(p.Rule.Weights) == 0 {
		only := g.Sim.Field(g.URLMap, "defaultService")
		p.Rule.Weights[only[strings.LastIndexByte(only, '/')+1:]] = 1
	}
	return p
}

// Azure is one backend pool, behind one rule.
type Azure struct {
	Sim      *azuresim.Sim
	ID, Rule string
}

// Weighted is false.
func (Azure) Weighted() bool { return false }

// Request implements Simulator.
func (a Azure) Request() string {
	return answerer(a.Sim.Handler(a.ID, a.Rule), request("web.example.com"))
}

// Look implements Simulator.
func (a Azure) Look() Picture {
	targets := Targets{}
	for address, reason := range a.Sim.Probes(a.ID, a.Rule) {
		switch {
		case strings.HasPrefix(reason, "Up_"):
			targets[address] = Healthy
		case reason == "NA", reason == "Down_Probe_ApproachingHealthyThreshold":
			targets[address] = Initial
		default:
			targets[address] = Unhealthy
		}
	}
	return Picture{Groups: map[string]Group{"pool": {Targets: targets}}}
}
