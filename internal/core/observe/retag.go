package observe

import (
	"slices"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
)

// Nomad promotes by retagging green's instances as blue's. Until they are healthy in blue they go on
// counting as green's too, so that green neither looks dead nor loses them.

// retagged returns the targets of the retagged instances in a group. Behind a gateway, those are the gateways.
func (r *reader) retagged(g *Group) instances {
	if len(r.consul.Retagged) == 0 || g == nil {
		return nil
	}
	pool := r.catalog.Blue
	if r.Route.Consul.ServiceKind == "" {
		pool.Candidates = slices.DeleteFunc(slices.Clone(pool.Candidates), func(c catalog.Candidate) bool { return !r.consul.Retagged.Has(c.Identity()) })
	}
	targets, _ := pool.Targets(r.Route.Consul, g.Accepts)
	return targets
}

// withRetagged adds to green's instances its retagged members. During a promotion it also leaves out the
// next canaries that are not members yet, since they must start from 0%.
func (r *reader) withRetagged(wanted instances, g *Group) instances {
	if r.consul.Promoting {
		wanted = wanted.among(r.members[g.Key].members)
	}
	moved, arrived := r.retagged(g), r.healthyInBlue()
	for _, m := range r.members[g.Key].members {
		if c, ok := moved[m.Target]; ok && !m.unconfirmed && (r.consul.Promoting || !arrived[m.Target]) {
			wanted[m.Target], r.Retagging = c, true
		}
	}
	return wanted
}

func (r *reader) healthyInBlue() map[lb.Target]bool {
	healthy := map[lb.Target]bool{}
	for _, g := range r.Groups {
		if len(r.consul.Retagged) == 0 || r.Weighted() && g.Side != lb.Blue {
			continue
		}
		for _, m := range r.members[g.Key].members {
			healthy[m.Target] = m.Health.Serves()
		}
	}
	return healthy
}

// adopted reports whether blue is fit, with a retagged instance healthy in it and none still on its way.
// A load balancer whose datacenters have none has nothing to wait for.
func (r *reader) adopted(blue *Group) bool {
	if !r.consul.Promoting || !blue.Fit(r.limits.MinHealthy) {
		return false
	}
	moved, healthy := r.retagged(blue), false
	for _, t := range blue.Targets {
		if _, ok := moved[t.Target]; !ok || !t.Wanted() {
			continue
		}
		if t.Health == lb.Initial || !t.Registered() && t.Refusal == nil {
			return false
		}
		healthy = healthy || t.Health.Serves()
	}
	return healthy || len(moved) == 0
}
