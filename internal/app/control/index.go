package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"canarysync/internal/app/record"
	"canarysync/internal/route"
)

// enrol lists a route in the indexes of its group and its leaders. Call it before the intent is stored, so that
// the route is never missed, and again after, since another route's enrol may have dropped it meanwhile.
func (c *Control) enrol(ctx context.Context, def route.Route) error {
	for _, name := range record.IndexesOf(def) {
		if _, err := retryConflicts(ctx, func() (record.Index, error) { return c.list(ctx, name, def.Name) }); err != nil {
			return fmt.Errorf("route %q could not be listed with the routes that it releases with: %w; apply it again", def.Name, err)
		}
	}
	return nil
}

// list adds a route to an index. Once that has grown long, it also drops those that no longer belong there.
func (c *Control) list(ctx context.Context, name record.IndexName, routeName string) (record.Index, error) {
	index, err := c.Records.Index(ctx, name)
	if err != nil || slices.Contains(index.Routes, routeName) {
		return index, err
	}
	if len(index.Routes)%route.MaxCompany == 0 {
		index.Routes = slices.DeleteFunc(index.Routes, func(listed string) bool {
			intent, err := c.Records.Intent(ctx, listed)
			return errors.Is(err, record.ErrNotFound) || err == nil && !slices.Contains(record.IndexesOf(intent.Route), name)
		})
	}
	index.Routes = append(index.Routes, routeName)
	return index, c.Records.SaveIndex(ctx, &index)
}
