package observe

import (
	"fmt"

	"canarysync/internal/core/lb"
)

// Markable lists every resource that can carry the route's owner tags.
func Markable(view *lb.View) []lb.Resource {
	var all []lb.Resource
	for _, g := range view.Groups {
		all = append(all, g.Resource)
	}
	if view.Rule != nil {
		all = append(all, view.Rule.Resource)
	}
	for _, extra := range view.Extras {
		if !extra.Shared {
			all = append(all, extra)
		}
	}
	return all
}

// conflicts lists what is in the route's way and is not its own (rule 7).
func conflicts(view *lb.View, us lb.Owner, leaving bool) (found []string) {
	for _, r := range Markable(view) {
		if why := conflict(r, us, leaving); why != "" {
			found = append(found, why)
		}
	}
	if rule := view.Rule; rule != nil && !leaving {
		for _, foreign := range rule.Foreign {
			found = append(found, fmt.Sprintf("%s forwards to %s, which is not this route's; name it as the route's blue or green group, or take it out of the rule", rule.Label, foreign))
		}
	}
	return found
}

// conflict says why a resource is not ours to write to, or is empty. A route that is leaving passes over
// what is not its own, except that the CLI must not pull a route from under its stack.
func conflict(r lb.Resource, us lb.Owner, leaving bool) string {
	switch {
	case !r.Exists():
	case r.Owner.Route == us.Route && r.Owner.Stack != "" && us.Stack == "":
		return fmt.Sprintf("%s belongs to stack %q; use plan, apply and delete with --stack %[2]s", r.Label, r.Owner.Stack)
	case leaving:
	case r.Owner.Route != "" && r.Owner.Route != us.Route:
		return fmt.Sprintf("%s belongs to route %q; use another, or delete that route first; after `delete --keep`, apply it under that name", r.Label, r.Owner.Route)
	case r.Owner.Stack != "" && r.Owner.Stack != us.Stack:
		return fmt.Sprintf("%s belongs to stack %q; use another, or hand it over with `canarysync delete %s --keep --stack %s`", r.Label, r.Owner.Stack, us.Route, r.Owner.Stack)
	case r.Owner.Route == "" && !r.Named:
		return fmt.Sprintf("%s exists and is not marked as this route's; name it in the routes file to take it over, or delete it", r.Label)
	}
	return ""
}
