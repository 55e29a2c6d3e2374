package sketch

import (
	"time"

	"canarysync/internal/core/lb"
)

// setCondition takes "SUBJECT is CONDITION".
func (w *world) setCondition(on []*balancer, subject, condition string) {
	switch subject {
	case "consul":
		w.setDatacenter("dc1", condition)
		w.setDatacenter("dc2", condition)
	case "dc1", "dc2":
		w.setDatacenter(subject, condition)
	case "lb":
		for _, b := range on {
			w.setBalancer(b, condition)
		}
	default:
		for _, b := range on {
			w.setResource(b, subject, condition)
		}
	}
}

func (w *world) setDatacenter(dc, condition string) {
	switch condition {
	case "down":
		w.doubts[dc] = dc + " has no leader"
	case "up":
		delete(w.doubts, dc)
	default:
		w.t.Fatalf("Consul cannot be %q", condition)
	}
}

func (w *world) setBalancer(b *balancer, condition string) {
	switch view := &b.view; condition {
	case "unreadable", "readable":
		b.unreadable = condition == "unreadable"
	case "dropped": // from the routes file
		b.dropped = true
	case "refusing":
		view.Refusals = []string{"the listener is not HTTP"}
	case "busy":
		view.Busy = []string{"an update"}
	case "lacking": // something that the routes file asks for
		view.Problems = []string{"the preview cannot be made"}
	case "slow": // edits take 5m to reach its nodes
		view.Capabilities.MinSettle = 5 * time.Minute
	case "closing": // weight 0 closes connections
		view.Capabilities.ZeroCloses = true
	default:
		w.t.Fatalf("a load balancer cannot be %q", condition)
	}
}

func (w *world) setResource(b *balancer, key, condition string) {
	untagged := []lb.Change{{Key: "canarysync:route", To: "web"}}
	switch r := w.resource(b, key); condition {
	case "missing":
		r.ID, r.Owner = "", lb.Owner{}
	case "existing": // named in the routes file, and not created by the route
		r.Named, r.Created = true, false
	case "untagged":
		r.Owner, r.Tags = lb.Owner{}, untagged
	case "another route's":
		r.Owner, r.Tags = lb.Owner{Route: "api", Stack: "prod"}, untagged
	case "another stack's":
		r.Owner, r.Tags = lb.Owner{Route: "web", Stack: "staging"}, untagged
	case "no stack's":
		r.Owner.Stack = ""
	case "misconfigured":
		r.Settings = []lb.Change{{Key: "health_check_path", From: "/", To: "/health"}}
	case "retired": // the routes file no longer asks for it
		r.Retired = true
	case "shared": // another rule forwards to the group
		w.group(b, key).UsedBy = []string{"rule 7"}
	case "shadowed":
		b.view.Rule.ShadowedBy = "rule 1"
	case "forwarding elsewhere":
		b.view.Rule.Foreign = []string{"target group api"}
	default:
		w.t.Fatalf("a resource cannot be %q", condition)
	}
}
