package dryrun

import (
	"bytes"
	"context"
	"errors"

	"canarysync/internal/app/control"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/route"
)

// Admit is Compare for ownerless routes that came from no file. It returns those that are new or changed, or
// else all that the stack's records refuse.
func Admit(ctx context.Context, c *control.Control, routes []route.Route, by string) (changed []route.Route, err error) {
	set, err := route.LoadSet([]string{route.Stdin}, bytes.NewReader(route.Marshal(route.File{Version: route.Version, Routes: routes})))
	if err != nil {
		return nil, err
	}
	review, err := Compare(ctx, c, set, Options{Author: control.Author{By: by}})
	if err != nil {
		return nil, err
	}
	for _, one := range review.Routes {
		if one.Stores() {
			changed = append(changed, one.Definition)
		}
	}
	return changed, review.Refused("no route was stored")
}

// InStack is Review.InStack for routes that have had no review. It reads each one's records.
func InStack(c *control.Control, stack string) JobFor {
	return func(ctx context.Context, def route.Route) (reconcile.Job, error) {
		stored, err := c.Route(ctx, def.Name)
		if err != nil && !errors.Is(err, control.ErrUnknownRoute) {
			return reconcile.Job{}, err
		}
		applied, err := control.Change{Route: def}.Preview(stored, c.Clock.Now())
		return reconcile.Job{Intent: applied.Intent, State: applied.State, Stack: stack}, err
	}
}
