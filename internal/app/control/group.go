package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"canarysync/internal/app/record"
	"canarysync/internal/core/plan"
)

// Group returns the names of a group's routes, of which there is at least one.
func (c *Control) Group(ctx context.Context, group string) ([]string, error) {
	intents, err := c.Records.Intents(ctx)
	if err != nil {
		return nil, err
	}
	var names, groups []string
	for _, intent := range slices.DeleteFunc(intents, func(i record.Intent) bool { return i.Route.Group() == "" || i.Leave != plan.Stay }) {
		if groups = append(groups, intent.Route.Group()); intent.Route.Group() == group {
			names = append(names, intent.Route.Name)
		}
	}
	switch slices.Sort(groups); {
	case len(groups) == 0:
		return nil, errors.New("no route of the stack has a rollout.group; add it to the routes that release together, and apply them")
	case len(names) == 0:
		return nil, fmt.Errorf("no route of the stack is in group %.80q; its groups are: %.400s", group, strings.Join(slices.Compact(groups), ", "))
	}
	return names, nil
}
