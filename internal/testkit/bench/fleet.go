package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

const (
	targetsPerRoute = 20
	// routesPerALB leaves room for replacements under the quotas of 100 groups and 1,000 targets.
	routesPerALB = 40
	// One route in splitEvery has traffic on both sides.
	splitEvery = 10
)

// fleet is a rig with many converged routes, each with a service, two groups and a rule of its own.
type fleet struct {
	*rig.Rig
	names []string
	// passes holds when each of a route's passes began, since the fleet converged.
	passes map[string][]time.Time
	// booted counts the instances that there have been.
	booted int
}

func isSplit(index int) bool { return index%splitEvery == splitEvery-1 }

// newFleet returns at a whole minute, with empty queues and AWS's rate limits on.
func newFleet(ctx context.Context, routes int, opts rig.Options) (*fleet, error) {
	f := &fleet{Rig: rig.New(opts), passes: map[string][]time.Time{}}
	f.Reconciler.Clouds = passLog{f.Reconciler.Clouds, f}
	f.Scheduled = false
	var listener string
	for i := range routes {
		if i%routesPerALB == 0 {
			listener = f.AWS.AddListener(f.AWS.AddLoadBalancer(elbsim.LoadBalancer{Name: fmt.Sprintf("edge-%d", i)}), "HTTPS", 443)
		}
		name, weight := fmt.Sprintf("service-%03d", i), 100
		if isSplit(i) {
			weight = 25
		}
		f.names = append(f.names, name)
		for n := range targetsPerRoute {
			f.boot(name, sideOf(n))
		}
		if err := f.Apply(routeFile(name, listener, 1+i%routesPerALB, weight)); err != nil {
			return nil, err
		}
	}
	if err := f.run(ctx, 3*time.Minute); err != nil {
		return nil, err
	}
	f.Scheduled = true
	f.AWS.ResetCalls()
	f.AWS.Throttle(true)
	clear(f.passes)
	return f, f.converged(ctx)
}

// boot starts an instance and registers it.
func (f *fleet) boot(service, side string) catalog.Instance {
	i := instance(f.booted, side)
	f.booted++
	f.AWS.SetUp(target(i), true)
	f.Consul.Register(service, i)
	return i
}

// run is Run, but can be interrupted.
func (f *fleet) run(ctx context.Context, d time.Duration) error {
	f.RunUntil(d, func() bool { return ctx.Err() != nil })
	return ctx.Err()
}

func (f *fleet) converged(ctx context.Context) error {
	routes, err := f.Control.Routes(ctx)
	if i := slices.IndexFunc(routes, func(r control.Route) bool { return !r.State.Report.Converged }); i >= 0 {
		return fmt.Errorf("route %s has not converged: %v", routes[i].Intent.Route.Name, routes[i].State.Report.AllNotices())
	}
	return err
}

// outputs returns the ARNs of a route's rule and groups.
func (f *fleet) outputs(ctx context.Context, name string) (map[string]string, error) {
	r, err := f.Control.Route(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.State.Report.Balancers[0].Outputs, nil
}

// passLog notes passes by the load balancer that each one opens.
type passLog struct {
	reconcile.Clouds
	fleet *fleet
}

func (p passLog) Open(r route.Route, b route.LoadBalancer, owner lb.Owner, memo lb.Memo) lb.Session {
	p.fleet.passes[r.Name] = append(p.fleet.passes[r.Name], p.fleet.Clock.Now())
	return p.Clouds.Open(r, b, owner, memo)
}
