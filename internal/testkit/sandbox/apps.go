package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"

	"canarysync/internal/core/catalog"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
)

// The sample service, the host of its route, and the version that the existing blue group serves.
const (
	Service     = "web"
	Host        = "web.example.com"
	BlueVersion = "v1"
)

// InstanceSpec describes a sample instance. Every field may be left out.
type InstanceSpec struct {
	Service string // default Service
	// Version is what the app answers with, and its "version" meta. The default is v2.
	Version string
	Tags    []string
	Meta    map[string]string
	// Address is never dialled: the simulator maps it to the app. The default is the next free one.
	Address string
	Port    int // default 8080
	// TCP runs an echo server for a Network Load Balancer in place of the HTTP app.
	TCP bool
	// Behavior and ErrorShare break the HTTP app from its start.
	Behavior   app.Behavior
	ErrorShare float64
}

// Instance is a running sample app.
type Instance struct {
	InstanceSpec
	// ID is its service ID and its node's name.
	ID string
	// Target is its address and port, as the simulator writes them.
	Target string
	// App is nil with TCP.
	App *app.App

	sandbox *Sandbox
	stop    func()
}

type instances struct {
	mu      sync.Mutex
	started int
	listed  []*Instance
}

func (s *Sandbox) startLoadBalancer() error {
	for _, opts := range append([]elbsim.Options{s.opts.Sim}, s.opts.OtherSims...) {
		sim := elbsim.New(s.opts.Clock, opts)
		s.onClose(sim.Close)
		s.Sims = append(s.Sims, sim)
	}
	s.Sim = s.Sims[0]
	s.LoadBalancerARN = s.Sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "sandbox"})
	s.BlueGroupARN = s.Sim.AddGroup(elbsim.Group{Name: "blue", Port: 8080})
	s.ListenerARN = s.Sim.AddListener(s.LoadBalancerARN, "HTTP", 80, elbsim.ForwardTo(s.BlueGroupARN))
	for range 2 {
		blue, err := s.StartApp(InstanceSpec{Version: BlueVersion})
		if err != nil {
			return err
		}
		s.Sim.AddTargets(s.BlueGroupARN, blue.Target)
	}
	front, err := s.listen()
	if err != nil {
		return err
	}
	s.URL = s.serve(front, s.Sim.Handler(s.ListenerARN))
	proxy, err := s.listen()
	if err == nil {
		s.proxyURL = s.serve(proxy, elbsim.Network{Sim: s.Sim})
	}
	return err
}

// Routes returns a routes file that makes Service the green side of Host.
func (s *Sandbox) Routes(greenWeight int) string {
	return fmt.Sprintf(`version: 1
routes:
  - name: %[1]s
    consul: {service: %[1]s}
    green_weight: %d
    load_balancers:
      - type: alb
        listener_arn: %s
        blue_target_group_arn: %s
        hosts: [%s]
`, Service, greenWeight, s.ListenerARN, s.BlueGroupARN, Host)
}

// Traffic returns a driver of real requests for Host.
func (s *Sandbox) Traffic() app.Driver { return app.Driver{URL: s.URL, Host: Host} }

// AddInstance starts an app and registers it in Consul as passing.
func (s *Sandbox) AddInstance(spec InstanceSpec) (*Instance, error) {
	i, err := s.StartApp(spec)
	if err != nil {
		return nil, err
	}
	return i, i.Register(catalog.Passing)
}

// StartApp starts an app behind its address in every simulator, without telling Consul.
func (s *Sandbox) StartApp(spec InstanceSpec) (*Instance, error) {
	s.instances.mu.Lock()
	s.instances.started++
	n := s.instances.started
	s.instances.mu.Unlock()

	spec.Service, spec.Version, spec.Port = cmp.Or(spec.Service, Service), cmp.Or(spec.Version, "v2"), cmp.Or(spec.Port, 8080)
	spec.Address = cmp.Or(spec.Address, fmt.Sprintf("10.0.%d.%d", 1+n/200, 10+n%200))
	i := &Instance{InstanceSpec: spec, sandbox: s, ID: fmt.Sprintf("%s-%d", spec.Service, n), Target: net.JoinHostPort(spec.Address, strconv.Itoa(spec.Port))}
	backend, err := i.serve()
	if err != nil {
		return nil, err
	}
	s.onClose(i.stop)
	for _, sim := range s.Sims {
		if err := sim.SetBackend(i.Target, backend); err != nil {
			return nil, err
		}
	}
	return i, nil
}

func (i *Instance) serve() (addr string, err error) {
	if i.TCP {
		server, err := app.ServeTCP(i.Version)
		if err != nil {
			return "", err
		}
		i.stop = sync.OnceFunc(server.Close)
		return server.Addr, nil
	}
	i.App = app.New(i.Service, i.Version)
	i.App.SetBehavior(i.Behavior)
	i.App.SetErrorShare(i.ErrorShare)
	server, err := app.Serve(i.App)
	if err != nil {
		return "", err
	}
	i.stop = sync.OnceFunc(server.Close)
	return server.Addr, nil
}

// Instances returns those that are registered in Consul, oldest first.
func (s *Sandbox) Instances() []*Instance {
	s.instances.mu.Lock()
	defer s.instances.mu.Unlock()
	return slices.Clone(s.instances.listed)
}

// Register writes the instance to Consul's catalog with its present Tags and Meta. The check keeps
// the given status, so Consul never dials the address.
func (i *Instance) Register(status catalog.Status) error {
	meta := map[string]string{"version": i.Version}
	maps.Copy(meta, i.Meta)
	err := i.sandbox.Consul.Register(i.Service, catalog.Instance{Node: i.ID, ID: i.ID, Address: i.Address, Port: i.Port, Tags: i.Tags, Meta: meta, Status: status})
	if err == nil {
		i.setListed(true)
	}
	return err
}

// Deregister takes the instance out of Consul. The app goes on serving, as in a graceful shutdown.
func (i *Instance) Deregister() error {
	err := i.sandbox.Consul.Deregister(i.ID)
	if err == nil {
		i.setListed(false)
	}
	return err
}

// Kill stops the app as a crash would. Consul is not told.
func (i *Instance) Kill() {
	i.stop()
	for _, sim := range i.sandbox.Sims {
		sim.SetUp(i.Target, false)
	}
}

func (i *Instance) setListed(listed bool) {
	all := &i.sandbox.instances
	all.mu.Lock()
	defer all.mu.Unlock()
	if !listed {
		all.listed = slices.DeleteFunc(all.listed, func(other *Instance) bool { return other == i })
	} else if !slices.Contains(all.listed, i) {
		all.listed = append(all.listed, i)
	}
}
