package dryrun

import (
	"context"
	"errors"
	"fmt"

	"canarysync/internal/app/control"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/core/catalog"
	"canarysync/internal/route"
)

// Findings are what Precheck makes of some routes.
type Findings struct {
	Refusals []error
	// Warnings name the load balancers that could not be read. The stack may have rights that the caller lacks.
	Warnings []string
}

// Precheck returns what a plan would refuse in routes that are about to be stored. It never reads Consul.
func Precheck(ctx context.Context, r reconcile.Reconciler, routes []route.Route, jobFor JobFor) (Findings, error) {
	r.Consul = unreadConsul{}
	plans, err := Run(ctx, r, routes, jobFor)
	if err != nil {
		return Findings{}, err
	}
	var found Findings
	for _, p := range plans {
		for _, why := range p.Refusals() {
			found.Refusals = append(found.Refusals, control.Refusal{Route: p.Route, Err: errors.New(why)})
		}
		for _, b := range p.Balancers {
			if cause := b.readFailure(); cause != "" {
				found.Warnings = append(found.Warnings, fmt.Sprintf("%s: %s is not checked, and `canarysync status %[1]s` will show whether the stack can use it: %[3]s", p.Route, b.Name, cause))
			}
		}
	}
	return found, nil
}

// unreadConsul leaves every answer unknown. No refusal rests on Consul, which an operator may be
// unable to reach.
type unreadConsul struct{}

var errConsulUnread = errors.New("this check does not read Consul")

func (unreadConsul) Instances(context.Context, catalog.Query) catalog.Answer {
	return catalog.Answer{WhyUnknown: errConsulUnread.Error()}
}

func (unreadConsul) Key(context.Context, catalog.KeyQuery) (string, bool, error) {
	return "", false, errConsulUnread
}
