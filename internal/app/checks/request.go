package checks

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/observe"
	"canarysync/internal/route"
	"canarysync/internal/route/placeholder"
)

// Request is a release as it stands.
type Request struct {
	Checks []route.Check
	Nomad  *route.Nomad
	Release
	// Sources are all of the route's load balancers, in the file's order.
	Sources []Source
	// Canaries are the service IDs of the new side's instances, where Nomad runs them and Consul could be read.
	// Judged are those that the release is about.
	Canaries, Judged []string

	// Screening is true while no request can have been sent to the new side.
	Screening bool
	// Began is when the present step was entered.
	Began time.Time
	// Since is when the new side first had traffic in this release, and zero before that.
	Since time.Time
	// OldSince is when the old side first had traffic in its own release, and zero if it had none.
	OldSince time.Time
	// Hold is when every load balancer had the current step's weight, and zero before that.
	Hold time.Time
	// Until is the end of the last step's hold, and zero at any other time.
	Until time.Time
	Now   time.Time
}

// Release says what is being judged.
type Release struct {
	Route, Version, OldVersion string
	// Step counts from 1, and Weight is the new side's at that step.
	Number, Step, Weight int
	New                  lb.Side
}

func (r Release) values() placeholder.Values {
	return placeholder.Values{Route: r.Route, Version: r.Version, OldVersion: r.OldVersion, Side: string(r.New), OldSide: string(r.New.Other())}
}

func (r Request) stage(check route.Check) judge.Stage {
	return judge.Stage{
		Screening: r.Screening, Idle: r.Weight == 0, Began: r.Began, Since: r.Since, Hold: r.Hold, Until: r.Until, Now: r.Now,
		Warmup: check.Warmup.Std(), Failures: check.FailuresInARow(), Guard: check.Mode == route.ModeGuard,
	}
}

// Source is one load balancer.
type Source struct {
	LoadBalancer route.LoadBalancer
	// Outputs holds load_balancer_arn, target_group_arn (green's) and blue_target_group_arn. It is nil where the
	// load balancer could not be read.
	Outputs map[string]string
	// Targets are those that have or may get each side's requests.
	Targets lb.BySide[[]Target]
}

// Target is a side's target on one load balancer.
type Target struct {
	lb.Target
	// Health is empty for an instance that is not registered.
	Health lb.Health
	// Accepted is false for one that is about to be registered, which the load balancer may yet refuse.
	Accepted bool
}

// SourceOf describes a load balancer by what a round has observed of it.
func SourceOf(config route.LoadBalancer, b *observe.Balancer) Source {
	source := Source{LoadBalancer: config}
	if b.View == nil {
		return source
	}
	if source.Outputs = b.View.Outputs; source.Outputs == nil {
		source.Outputs = map[string]string{}
	}
	for _, side := range lb.Sides {
		g := b.Side(side).Group
		if g == nil {
			continue
		}
		targets := source.Targets.Of(side)
		for _, t := range g.Targets {
			// One that has left Consul may be stopping, and an unhealthy one gets no request.
			belongs := t.Wanted() && t.Refusal == nil || t.Health.Serves() && (!g.Fed || t.Unverified)
			if belongs && t.Health != lb.Unhealthy {
				// Without weights, to register a target is to give it traffic.
				accepted := t.Registered() && !t.Unconfirmed || !b.Weighted()
				*targets = append(*targets, Target{lb.Target{ID: t.ID, Port: cmp.Or(t.Port, g.Accepts.OnlyPort)}, t.Health, accepted})
			}
		}
		slices.SortFunc(*targets, func(a, b Target) int { return a.Compare(b.Target) })
	}
	return source
}

// endpoint is where and how a probe asks a target of this load balancer.
func (s Source) endpoint(check route.Check, t Target) Endpoint {
	settings := s.LoadBalancer.AWS()
	e := Endpoint{Address: net.JoinHostPort(t.ID, strconv.Itoa(route.Or(check.Port, t.Port))), Scheme: cmp.Or(check.Scheme, "http"), Host: check.Host}
	if check.Scheme == "" && (settings.Protocol == "HTTPS" || settings.Protocol == "TLS") {
		e.Scheme = "https"
	}
	if i := slices.IndexFunc(settings.Hosts, func(host string) bool { return !strings.ContainsAny(host, "*?") }); i >= 0 && e.Host == "" {
		e.Host = settings.Hosts[i]
	}
	return e
}

// addresses lists a side's targets on all load balancers.
func (r Request) addresses(side lb.Side) (all []string) {
	for _, source := range r.Sources {
		for _, t := range *source.Targets.Of(side) {
			all = append(all, t.String())
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
