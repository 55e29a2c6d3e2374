package observe

import (
	"maps"

	"canarysync/internal/core/lb"
)

func (o *observer) hasNomad() bool { return o.Route.Rollout != nil && o.Route.Rollout.Nomad != nil }

// withCanaries adds green's instances to blue's.
func (r *reader) withCanaries(blues instances, g *Group) instances {
	all, _ := r.catalog.Green.Targets(r.Route.Consul, g.Accepts)
	maps.Copy(all, blues)
	return all
}

// lent marks and counts the members of blue's group that are green's canaries. While Consul is in doubt, any that is in both
// groups may be.
func (r *reader) lent() (c Count) {
	blue, green := r.Sides.Blue.Group, r.Sides.Green.Group
	if !r.hasNomad() || blue == nil || green == nil {
		return c
	}
	own, _ := r.catalog.Blue.Targets(r.Route.Consul, blue.Accepts)
	canaries := map[lb.Target]bool{}
	for _, t := range green.Targets {
		_, isBlues := own[t.Target]
		canaries[t.Target] = !isBlues && (t.Registered() || t.Wanted())
	}
	for i, t := range blue.Targets {
		if canaries[t.Target] && t.Registered() {
			blue.Targets[i].Lent = true
			c.addMember(t)
		}
	}
	return c
}
