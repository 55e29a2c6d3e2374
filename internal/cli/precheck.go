package cli

import (
	"context"
	"errors"

	"canarysync/internal/app/control"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/plan"
	"canarysync/internal/provider/clouds"
	"canarysync/internal/route"
)

// precheck returns what `plan --stack` would refuse in routes that are about to be stored. It warns
// of each load balancer that it cannot read, since the stack may have rights that the operator lacks.
func (a *app) precheck(ctx context.Context, s *Stack, routes []route.Route) (refusals []error, err error) {
	if len(routes) == 0 {
		return nil, nil
	}
	cfg, err := a.aws(ctx)
	if err != nil {
		return nil, err
	}
	a.err.flash("Checking the load balancers...")
	r := reconcile.Reconciler{Consul: unreadConsul{}, Clouds: clouds.New(cfg), Clock: a.Clock}
	plans, err := dryRun(ctx, r, routes, s.previewJob(ctx))
	if err != nil {
		return nil, err
	}
	for _, p := range plans {
		for _, why := range p.refusals() {
			refusals = append(refusals, control.Refusal{Route: p.Route, Err: errors.New(why)})
		}
		for _, b := range p.Balancers {
			if cause := readFailure(b); cause != "" {
				a.err.say(yellow, "warning: %s: %s is not checked, and `canarysync status %[1]s` will show whether the stack can use it: %[3]s", p.Route, b.Label, cause)
			}
		}
	}
	return refusals, nil
}

// refusals returns the reasons why a plan allows no write.
func (p routePlan) refusals() (reasons []string) {
	add := func(prefix string, notices []plan.Notice) {
		for _, n := range notices {
			if n.Level == plan.Refused {
				reasons = append(reasons, prefix+n.Message)
			}
		}
	}
	add("", p.Notices)
	for _, b := range p.Balancers {
		add(b.Label+": ", b.Notices)
	}
	return reasons
}

// readFailure says why a load balancer has no plan, and is empty for one that was read.
func readFailure(b plan.Outcome) string {
	if b.Blue != nil || b.Green != nil {
		return ""
	}
	for _, n := range b.Notices {
		if n.Level == plan.Failed || n.Level == plan.Stalled {
			return n.Message
		}
	}
	return ""
}

// unreadConsul leaves every answer unknown. No refusal rests on Consul, which an operator may be
// unable to reach.
type unreadConsul struct{}

var errConsulUnread = errors.New("this check does not read Consul")

func (unreadConsul) Instances(context.Context, catalog.Query) catalog.Answer {
	return catalog.Answer{Doubt: errConsulUnread.Error()}
}

func (unreadConsul) Key(context.Context, catalog.KeyQuery) (string, bool, error) {
	return "", false, errConsulUnread
}
