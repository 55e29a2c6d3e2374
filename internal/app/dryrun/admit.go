package dryrun

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"canarysync/internal/app/control"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// Admit returns the routes that are new or changed, or else all that the stack's records refuse.
func Admit(ctx context.Context, c *control.Control, routes []route.Route, by string) (changed []route.Route, err error) {
	stored, err := c.Routes(ctx)
	if err != nil && len(stored) == 0 {
		return nil, err
	}
	refusals := Clashes(stored, routes)
	for _, def := range routes {
		applied, err := c.Preview(ctx, def, control.Author{By: by})
		switch _, refused := errors.AsType[control.Refusal](err); {
		case refused:
			refusals = append(refusals, err)
		case err != nil:
			return nil, err
		case applied.Created || applied.Changed:
			changed = append(changed, def)
		}
	}
	if len(refusals) > 0 {
		return nil, errors.Join(append(refusals, errors.New("no route was stored"))...)
	}
	return changed, nil
}

// Clashes finds what the routes want that another of the stack's routes has.
func Clashes(stored []control.Route, routes []route.Route) (found []error) {
	applied := func(name string) bool {
		return slices.ContainsFunc(routes, func(r route.Route) bool { return r.Name == name })
	}
	together := route.File{Version: route.Version}
	for _, r := range stored {
		if def := r.Intent.Route; r.Intent.Leave == plan.Stay && !applied(def.Name) {
			together.Routes = append(together.Routes, def)
		}
	}
	together.Routes = append(together.Routes, routes...)
	problems, _ := errors.AsType[route.Problems](route.ValidateFile(together))
	for _, p := range problems {
		if applied(p.Route) {
			found = append(found, control.Refusal{Route: p.Route, Err: fmt.Errorf("in the stack, %s", p.Message)})
		}
	}
	return found
}
