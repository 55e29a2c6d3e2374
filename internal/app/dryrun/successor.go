package dryrun

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"canarysync/internal/route"
)

// refuseSuccessors keeps a route from being pruned until a later one with a rule for its requests can take them, as in a
// rename. The old rule would go at once, and the new one has no healthy target yet.
func (r *Review) refuseSuccessors() {
	going, born := map[string][]rule{}, map[string]time.Time{}
	for _, l := range r.Lacking {
		if born[l.Intent.Route.Name] = l.Intent.Born; l.Pruned {
			for _, old := range rulesOf(l.Intent.Route) {
				going[old.ListenerARN] = append(going[old.ListenerARN], old)
			}
		}
	}
	for _, one := range r.Routes {
		had := rulesOf(one.Before)
		for _, added := range rulesOf(one.Definition) {
			i := slices.IndexFunc(going[added.ListenerARN], added.overlaps)
			if i < 0 {
				continue
			}
			switch old := going[added.ListenerARN][i].route; {
			case !slices.ContainsFunc(had, func(old rule) bool { return old.ListenerARN == added.ListenerARN }):
				r.refuse(r.set.Problem(added.route, "load_balancers", fmt.Sprintf(
					"it would take the requests of route %s, which is to be pruned, and they would fail until it has healthy targets; first apply both, this one at a later priority, and prune once its targets are healthy", old)))
			case one.Intent.Born.After(born[old]) && !one.State.Report.CanServe():
				r.refuse(r.set.Problem(added.route, "load_balancers", fmt.Sprintf(
					"it would take the requests of route %s, which is to be pruned, and has no healthy target for them yet; see `canarysync status %s`, or if they are meant to stop, run `canarysync delete %[1]s`", old, added.route)))
			}
		}
	}
}

// rule is a route's entry for an ALB's listener.
type rule struct {
	route string
	route.ALB
}

func rulesOf(def route.Route) (rules []rule) {
	for _, b := range def.LoadBalancers {
		if alb, ok := b.Settings.(route.ALB); ok {
			rules = append(rules, rule{def.Name, alb})
		}
	}
	return rules
}

// overlaps reports whether two rules name a host or a path in common, and the other of the two does not keep them apart.
func (r rule) overlaps(other rule) bool {
	host, path := share(r.Hosts, other.Hosts), share(r.Paths, other.Paths)
	anyHost, anyPath := len(r.Hosts) == 0 || len(other.Hosts) == 0, len(r.Paths) == 0 || len(other.Paths) == 0
	return host && (path || anyPath) || path && anyHost
}

func share(a, b []string) bool {
	return slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool { return strings.EqualFold(x, y) })
	})
}
