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

// RefusesLeavingGroup keeps a route in its group while other members have yet to follow its abort.
func (c *Control) RefusesLeavingGroup(ctx context.Context, r Route) error {
	def, now := r.Intent.Route, c.Clock.Now()
	if state := r.Rollout(now); len(state.GroupAborts) > 0 && def.Group() != "" {
		if laggards := state.Laggards(c.Records.Fleet(ctx, def, now)); len(laggards) > 0 {
			return Refusal{def.Name, busy{fmt.Errorf("it has to stay in group %s until %s has followed its abort; try again in a minute, or run `canarysync rollout abort %[2]s`", def.Group(), laggards[0])}}
		}
	}
	return nil
}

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
