package rig

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"canarysync/internal/core/catalog"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
)

// Instance is a running app, and its registration.
type Instance struct {
	catalog.Instance
	App *app.App
}

// Target is the instance as the load balancer simulator names it.
func (i Instance) Target() string { return net.JoinHostPort(i.Address, strconv.Itoa(i.Port)) }

// Targets names instances as the load balancer simulator does.
func Targets(instances []Instance) []string {
	names := make([]string, len(instances))
	for i, instance := range instances {
		names[i] = instance.Target()
	}
	return names
}

// Boot starts n apps on fresh addresses without registering them. Each has its version as the meta
// key "version", and then the edits.
func (r *Rig) Boot(version string, n int, edits ...func(*catalog.Instance)) []Instance {
	instances := make([]Instance, n)
	for i := range instances {
		r.instances++
		one := Instance{App: app.New(Service, version), Instance: catalog.Instance{
			ID: fmt.Sprintf("%s-%d", Service, r.instances), Node: fmt.Sprintf("node-%d", r.instances), Status: catalog.Passing,
			Address: fmt.Sprintf("10.0.%d.%d", 1+r.instances/200, 10+r.instances%200), Port: 8080, Meta: map[string]string{"version": version},
		}}
		one.App.SetCapacity(r.Clock, r.Capacity)
		for _, edit := range edits {
			edit(&one.Instance)
		}
		for _, sim := range r.Regions {
			sim.SetHandler(one.Target(), one.App)
		}
		instances[i] = one
	}
	return instances
}

// Start boots n instances and registers them.
func (r *Rig) Start(version string, n int, edits ...func(*catalog.Instance)) []Instance {
	instances := r.Boot(version, n, edits...)
	r.Register(instances...)
	return instances
}

// Tagged is an edit that gives an instance tags.
func Tagged(tags ...string) func(*catalog.Instance) {
	return func(i *catalog.Instance) { i.Tags = tags }
}

// Register puts instances in Consul as Service, or replaces them there, all at once.
func (r *Rig) Register(instances ...Instance) {
	all := make([]catalog.Instance, len(instances))
	for i, instance := range instances {
		all[i] = instance.Instance
	}
	r.Consul.Register(Service, all...)
	r.watch()
}

// Drop takes instances out of Consul, and leaves their apps running.
func (r *Rig) Drop(instances ...Instance) {
	for _, instance := range instances {
		r.Consul.Deregister(instance.ID)
	}
	r.watch()
}

// Kill stops instances' apps, and leaves Consul as it is.
func (r *Rig) Kill(instances ...Instance) {
	for _, instance := range instances {
		for _, sim := range r.Regions {
			sim.SetUp(instance.Target(), false)
		}
	}
}

// Mark sets instances' health in Consul.
func (r *Rig) Mark(status catalog.Status, instances ...Instance) {
	for _, instance := range instances {
		r.Consul.SetStatus(instance.ID, status)
	}
	r.watch()
}

// AddBlue adds a target group that Consul does not feed, with n instances of v1, and returns its ARN.
func (r *Rig) AddBlue(n int) (string, []Instance) {
	instances := r.Boot("v1", n)
	arn := r.AWS.AddGroup(elbsim.Group{Name: fmt.Sprintf("blue-%d", r.instances)})
	r.AWS.AddTargets(arn, Targets(instances)...)
	return arn, instances
}

func (r *Rig) watch() {
	if !r.Watching {
		return
	}
	intents, _ := r.Control.Records.Intents(context.Background()) // a watch that fails is a lost wake
	for _, intent := range intents {
		r.Hook(intent.Route.Name)
	}
}
