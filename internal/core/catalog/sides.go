package catalog

import (
	"cmp"
	"slices"
	"strings"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// Answers holds the answer to each of a route's Queries.
type Answers map[Query]Answer

// Standing is whether an instance should be a target. A lower value is a better one.
type Standing int

// The standings.
const (
	Eligible Standing = iota
	Failing
	InMaintenance
	// Absent is the standing of a target that is none of the side's instances.
	Absent
)

// Candidate is an instance that belongs to a side.
type Candidate struct {
	*Instance
	Standing Standing
	// Unverified is true where the answer of the instance's own datacenter cannot be relied on.
	Unverified bool
}

// Pool is one side's instances, as far as they are known.
type Pool struct {
	// Fed is false for a side whose members do not come from Consul.
	Fed bool
	// WhyUnknown, when set, says why instances may be missing.
	WhyUnknown string
	Candidates []Candidate
	// Apps are the application's instances. They are the Candidates unless a gateway fronts them.
	Apps []Candidate
}

// Sides is both sides' pools.
type Sides struct {
	Blue, Green Pool
	// Unversioned names instances that are on neither side because they lack the version_meta key.
	Unversioned []string
}

// Of returns one side's pool.
func (s *Sides) Of(side lb.Side) *Pool {
	if side == lb.Blue {
		return &s.Blue
	}
	return &s.Green
}

// WhyUnknown says why either side's instances may be missing, or is empty.
func (s *Sides) WhyUnknown() string { return cmp.Or(s.Green.WhyUnknown, s.Blue.WhyUnknown) }

// Versions is the version_meta value that each side follows. An empty one has no instances.
type Versions = lb.BySide[string]

// Datacenters returns those that feed one load balancer. The empty name is the agent's own.
func Datacenters(r route.Route, b route.LoadBalancer) []string {
	switch {
	case len(b.Datacenters) > 0:
		return b.Datacenters
	case len(r.Consul.Datacenters) > 0:
		return r.Consul.Datacenters
	}
	return []string{""}
}

// AllDatacenters returns those that feed any of the route's load balancers.
func AllDatacenters(r route.Route) []string {
	var all []string
	for _, b := range r.LoadBalancers {
		all = append(all, Datacenters(r, b)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Queries lists the reads that a route needs, each once. A side's filter is a read of its own, so
// that no user's expression is ever spliced into another.
func Queries(r route.Route) []Query {
	c := r.Consul
	var all []Query
	add := func(q Query) {
		if !slices.Contains(all, q) {
			all = append(all, q)
		}
	}
	for _, dc := range AllDatacenters(r) {
		for _, service := range services(c) {
			add(query(c, service, dc, c.Filter))
		}
		for _, s := range []*route.Selector{c.Green, c.Blue} {
			if s != nil && s.Filter != "" {
				add(query(c, serviceOf(c, s), dc, s.Filter))
			}
		}
		if c.ServiceKind != "" {
			add(gatewayQuery(c, dc))
		}
	}
	return all
}

// Torn reports whether two reads of one service show different moments, so that reading again helps.
func (a Answers) Torn() bool {
	seen := map[Query]uint64{}
	for q, answer := range a {
		if answer.WhyUnknown != "" {
			continue
		}
		q.Filter = ""
		if index, ok := seen[q]; ok && index != answer.Index {
			return true
		}
		seen[q] = answer.Index
	}
	return false
}

// Listed returns the targets of all the instances in the answers, whichever side they are on, if any.
func (a Answers) Listed(c route.Consul, accepts lb.Accepts) map[lb.Target]bool {
	listed := map[lb.Target]bool{}
	for _, answer := range a {
		for i := range answer.Instances {
			if target, err := targetOf(c, accepts, &answer.Instances[i]); err == nil {
				listed[target] = true
			}
		}
	}
	return listed
}

// Resolve sorts the instances of some datacenters into sides.
func Resolve(r route.Route, datacenters []string, answers Answers, versions Versions) Sides {
	c := r.Consul
	sides := Sides{Blue: Pool{Fed: r.FeedsBlue()}, Green: Pool{Fed: true}}
	for _, dc := range datacenters {
		apps := sorter{c: c, dc: dc, answers: answers, versions: versions}.sort()
		sides.Unversioned = append(sides.Unversioned, apps.Unversioned...)
		for _, side := range lb.Sides {
			if pool := sides.Of(side); pool.Fed {
				pool.add(c, *apps.Of(side), answers[gatewayQuery(c, dc)])
			}
		}
	}
	return sides
}

// add takes in one datacenter's instances, or the gateways in front of them.
func (p *Pool) add(c route.Consul, found Pool, gateways Answer) {
	whyUnknown, candidates := found.WhyUnknown, found.Apps
	if c.ServiceKind != "" {
		whyUnknown, candidates = cmp.Or(whyUnknown, gateways.WhyUnknown), fronting(c, gateways.Instances, found.Apps)
	}
	for i := range candidates {
		candidates[i].Unverified = whyUnknown != ""
	}
	p.WhyUnknown, p.Apps = cmp.Or(p.WhyUnknown, whyUnknown), append(p.Apps, found.Apps...)
	if c.ServiceKind == "" {
		p.Candidates = p.Apps
	} else {
		p.Candidates = append(p.Candidates, candidates...)
	}
}

// fronting returns the gateways of one datacenter, which stand no better than the application's
// best instance there.
func fronting(c route.Consul, gateways []Instance, apps []Candidate) []Candidate {
	if len(apps) == 0 {
		return nil
	}
	best := slices.MinFunc(apps, func(a, b Candidate) int { return cmp.Compare(a.Standing, b.Standing) }).Standing
	var found []Candidate
	for i := range gateways {
		if g := &gateways[i]; g.Kind == c.ServiceKind {
			found = append(found, Candidate{Instance: g, Standing: max(standing(c, g), best)})
		}
	}
	return found
}

func standing(c route.Consul, i *Instance) Standing {
	switch {
	case i.Status == Passing, i.Status == Warning && route.Or(c.AllowWarning, true):
		return Eligible
	case i.Status == Maintenance:
		return InMaintenance
	}
	return Failing
}

// services lists the application's services: the route's, unless both sides name their own.
func services(c route.Consul) []string {
	names := []string{serviceOf(c, c.Green)}
	if c.Blue != nil && serviceOf(c, c.Blue) != names[0] {
		names = append(names, serviceOf(c, c.Blue))
	}
	return names
}

// serviceOf is in lower case, because Consul ignores case in service names.
func serviceOf(c route.Consul, s *route.Selector) string {
	if s != nil && s.Service != "" {
		return strings.ToLower(s.Service)
	}
	return strings.ToLower(c.Service)
}

func query(c route.Consul, service, dc, filter string) Query {
	return Query{Service: service, Datacenter: dc, Namespace: c.Namespace, Partition: c.Partition, Peer: c.Peer, Filter: filter}
}

func gatewayQuery(c route.Consul, dc string) Query {
	return query(c, cmp.Or(c.Gateway, c.ServiceKind), dc, "")
}
