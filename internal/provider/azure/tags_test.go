package azure_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
	"canarysync/internal/testkit/azuresim"
)

// plainTags leaves the marks out.
func (f *fixture) plainTags() map[string]string {
	tags := f.sim.Tags(f.id)
	maps.DeleteFunc(tags, func(name, _ string) bool { return strings.HasPrefix(name, "canarysync:") })
	return tags
}

func TestLBTagsFollowTheFileAndLeaveOthersAlone(t *testing.T) {
	f := newFixture(t, func(b *balancer) { b.Tags = map[string]string{"cost": "42", "TEAM": "old"} })
	f.start(1)
	f.define("", "lb_tags: {team: shop, tier: gold, flag: ''}")
	f.converge()
	require.Equal(t, map[string]string{"cost": "42", "TEAM": "shop", "tier": "gold", "flag": ""}, f.plainTags())

	f.job.State = record.State{}
	f.define("", "lb_tags: {Tier: silver}")
	f.converge()
	require.Equal(t, map[string]string{"cost": "42", "tier": "silver"}, f.plainTags())

	f.define("", "")
	f.converge()
	require.Equal(t, map[string]string{"cost": "42", "canarysync:route:web": "web"}, f.sim.Tags(f.id))
}

func TestTwoRoutesShareATagButDoNotFightOverIt(t *testing.T) {
	f := newFixture(t, func(b *balancer) {
		b.Pools, b.Rules = append(b.Pools, azuresim.Pool{Name: "api"}), append(b.Rules, azuresim.Rule{Name: "api", Pool: "api", BackendPort: 8080})
	})
	f.start(1)
	as := func(name, team string) {
		f.define("", "lb_tags: {team: "+team+"}")
		pool := f.entry().Settings.(route.Azure)
		pool.BackendPool = name
		f.job.Intent.Route.Name, f.entry().Settings, f.job.State = name, pool, record.State{}
	}
	as("web", "shop")
	f.converge()
	as("api", "search")
	require.Contains(t, f.pass(), `the route of backend pool web holds it at "shop"`)
	as("api", "shop")
	f.converge()
	f.leave(plan.Remove)
	require.Equal(t, map[string]string{"team": "shop"}, f.plainTags())
	as("web", "shop")
	f.leave(plan.Remove)
	require.Empty(t, f.sim.Tags(f.id))
}

func TestAPoolThatCannotBeMarkedIsNotFed(t *testing.T) {
	f := newFixture(t)
	f.sim.EditTags(f.id, func(tags map[string]string) {
		for i := range 50 {
			tags[fmt.Sprint("t", i)] = "x"
		}
	})
	f.start(1)
	require.Contains(t, f.pass(), "would have 51 tags")
	require.Empty(t, f.sim.Writes())
}

func TestAPoolHasOneOwnerUntilItIsHandedOver(t *testing.T) {
	f := newFixture(t)
	instances := f.start(2)
	f.job.Stack = "prod"
	f.converge()
	f.sim.ResetCalls()
	for _, other := range [][3]string{{"web", "", `stack "prod"`}, {"web", "test", `stack "prod"`}, {"api", "prod", `route "web"`}} {
		f.job.Intent.Route.Name, f.job.Stack, f.job.State = other[0], other[1], record.State{}
		require.Contains(t, f.pass(), "refused: backend pool web belongs to "+other[2])
	}
	f.leave(plan.Remove)
	require.Empty(t, f.sim.Writes())

	f.job.Intent.Route.Name = "web"
	f.leave(plan.Keep)
	f.holds(instances...)
	f.job.Stack = ""
	f.Drop(instances[0])
	f.converge()
	f.holds(instances[1])
}

func TestTheLoserOfARaceForAPoolWritesNothingToIt(t *testing.T) {
	f := newFixture(t)
	f.start(1)
	f.meddle(azuresim.UpdateTags, func() { f.sim.EditTags(f.id, func(tags map[string]string) { tags["canarysync:route:web"] = "api" }) })
	require.Contains(t, f.pass(), `belongs to route "api"`)
	f.holds()
}

func TestWipedTagsLoseNoEntry(t *testing.T) {
	f := newFixture(t)
	f.start(2)
	f.converge()
	wipe := func() { f.sim.EditTags(f.id, func(tags map[string]string) { clear(tags) }) }
	wipe()
	f.converge()
	require.Len(t, f.sim.Tags(f.id), 1)
	wipe()
	f.leave(plan.Remove)
	f.holds()
}

func TestMarksKeepTheirForm(t *testing.T) {
	f := newFixture(t)
	f.job.Stack = "prod"
	f.define("", "lb_tags: {Team: shop, tier: gold}")
	f.pass()
	require.Equal(t, map[string]string{"Team": "shop", "tier": "gold", "canarysync:route:web": "web/prod", "canarysync:tags:web": "ca8b2e29cc"}, f.sim.Tags(f.id))
}
