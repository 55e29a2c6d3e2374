package scenario

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/rig"
)

// subject is one type of load balancer, set up empty, as the contract suite sees it.
type subject struct {
	// entry is its item of load_balancers, as one line of YAML. Both sides are fed from Consul.
	entry    string
	weighted bool
	// settle is the type's own, where that is longer than the default.
	settle time.Duration
	// edit, if set, makes an instance fit the type.
	edit func(*catalog.Instance)
	// serve brings an instance's backend up or takes it down.
	serve func(i rig.Instance, up bool)
	// send sends requests through the data plane.
	send func(n int) app.Result
	// members lists the IP addresses registered on either side.
	members func() []string
	// writes counts the write calls so far.
	writes func() int
	// leftovers lists what canarysync has created or marked, and is still there.
	leftovers func() []string
}

// trial is the route web on a subject, with two v1 serving as blue and two v2 idle as green.
type trial struct {
	*world
	subject
}

func (c *trial) routes(keys string) string {
	return fmt.Sprintf("version: 1\nroutes:\n  - name: web\n    consul: {service: web, green: {tags: [green]}, blue: {}}\n    %s\n    load_balancers:\n      - %s\n", keys, c.entry)
}

func (c *trial) start(version, side string) []rig.Instance {
	instances := c.Boot(version, 2, rig.Tagged(side), func(i *catalog.Instance) {
		if c.edit != nil {
			c.edit(i)
		}
	})
	for _, i := range instances {
		c.serve(i, true)
	}
	c.Register(instances...)
	return instances
}

func (c *trial) stop(instances []rig.Instance) {
	for _, i := range instances {
		c.serve(i, false)
	}
}

// rest is long enough for any change to be over.
func (c *trial) rest() time.Duration { return settled + c.settle }

// flow runs under traffic, of which none may fail.
func (c *trial) flow(d time.Duration) {
	c.t.Helper()
	for range int(d / (2 * time.Second)) {
		c.Run(2 * time.Second)
		got := c.send(4)
		require.Zero(c.t, got.Failed, "statuses %v at %s\n%s\n%s", got.Statuses, c.Clock.Now(), c.told(), c.notices())
	}
}

func (c *trial) serves(version string, percent float64) {
	c.t.Helper()
	got := c.send(100)
	require.Zero(c.t, got.Failed, "statuses %v\n%s\n%s", got.Statuses, c.told(), c.notices())
	require.InDelta(c.t, percent, got.Percent(version), 2, "%v\n%s\n%s", got.Versions, c.told(), c.notices())
}

func (c *trial) settles() {
	c.t.Helper()
	require.True(c.t, c.Web().State.Report.Converged, c.notices())
	before := c.writes()
	c.Run(3 * time.Minute)
	require.Equal(c.t, before, c.writes())
}

func addresses(instances []rig.Instance) (all []string) {
	for _, i := range instances {
		all = append(all, i.Address)
	}
	return all
}

var contract = map[string]func(c *trial){
	"a converged route makes no writes": func(c *trial) {
		c.serves("v1", 100)
		c.settles()
	},
	"moving the weight there and back fails no request": func(c *trial) {
		for _, weight := range []int{50, 100, 0} {
			if weight == 50 && !c.weighted {
				require.ErrorContains(c.t, c.Do(rollout.SetWeight, 50), "give 0 or 100")
				continue
			}
			c.do(rollout.SetWeight, weight)
			c.flow(2 * time.Minute)
			c.serves("v2", float64(weight))
			require.Equal(c.t, &weight, c.Web().State.Report.Balancers[0].GreenWeight)
		}
		c.flow(c.rest())
		c.settles()
	},
	"replacing every serving instance fails no request": func(c *trial) {
		fresh := c.start("v1b", "blue")
		c.Drop(c.blue...)
		c.flow(2 * time.Minute)
		c.stop(c.blue)
		c.flow(time.Minute)
		c.serves("v1b", 100)
		require.Subset(c.t, c.members(), addresses(fresh))
		require.NotContains(c.t, c.members(), c.blue[0].Address)
		c.settles()
	},
	"a release waits for a side that is slow to turn healthy": func(c *trial) {
		c.stop(c.green)
		c.Run(time.Minute)
		c.do(rollout.Start)
		c.flow(c.rest())
		c.serves("v1", 100)
		for _, i := range c.green {
			c.serve(i, true)
		}
		c.flow(2 * c.rest())
		c.serves("v2", 100)
		require.Empty(c.t, c.told(event.Repair, event.Failover))
	},
	"one sick instance holds up neither a release nor its abort": func(c *trial) {
		c.stop(slices.Concat(c.blue[:1], c.green[:1]))
		c.Run(time.Minute)
		c.do(rollout.Start)
		c.flow(2 * c.rest())
		c.serves("v2", 100)
		c.do(rollout.Abort)
		c.flow(c.rest())
		c.serves("v1", 100)
	},
	"an unreadable Consul removes nothing": func(c *trial) {
		before, writes := c.members(), c.writes()
		c.Consul.SetFault(consulsim.ACLFiltered)
		c.flow(c.rest())
		require.ElementsMatch(c.t, before, c.members())
		require.Equal(c.t, writes, c.writes())
	},
	"a dead side hands over to the one that served before": func(c *trial) {
		c.do(rollout.SetWeight, 100)
		c.flow(c.rest())
		c.stop(c.green)
		c.Run(3 * time.Minute)
		c.serves("v1", 100)
		c.flow(c.rest())
		c.serves("v1", 100)
	},
	"a release is promoted, and an abort takes it back with Consul down": func(c *trial) {
		c.do(rollout.Start)
		c.flow(c.rest())
		require.Equal(c.t, rollout.Promoted, c.release().Phase, c.told())
		c.serves("v2", 100)
		c.Consul.SetFault(consulsim.Down)
		c.do(rollout.Abort)
		c.flow(c.rest())
		c.serves("v1", 100)
		require.Equal(c.t, rollout.RolledBack, c.release().Phase, c.notices())
	},
	"an abort just after a move is not taken for one with no way back": func(c *trial) {
		c.do(rollout.SetWeight, 100)
		require.True(c.t, c.RunUntil(c.rest(), func() bool { return *c.Web().State.Report.Balancers[0].GreenWeight == 100 }))
		c.do(rollout.Abort)
		c.flow(c.rest())
		c.serves("v1", 100)
		require.Empty(c.t, c.told(event.Stuck))
	},
	"retagging green as blue is a promotion": func(c *trial) {
		c.do(rollout.SetWeight, 100)
		c.flow(c.rest())
		for i := range c.green {
			c.green[i].Tags = nil
		}
		c.Drop(c.blue...)
		c.Register(c.green...)
		c.start("v3", "green")
		c.flow(2 * c.rest())
		c.serves("v2", 100)
		require.Equal(c.t, []event.Kind{event.Promoted}, kinds(c.Notified), c.told())
		c.settles()
	},
	"sync is refused what the stack owns": func(c *trial) {
		writes := c.writes()
		report := c.sync(c.routes("green_weight: 100"), "", plan.Stay).State.Report
		require.True(c.t, slices.ContainsFunc(report.AllNotices(), func(n notice.Notice) bool { return n.Level == notice.Refused }), report.AllNotices())
		require.Equal(c.t, writes, c.writes())
	},
	"delete leaves nothing behind": func(c *trial) {
		require.NotEmpty(c.t, c.leftovers())
		c.remove(false)
		require.Empty(c.t, c.leftovers())
	},
}

// runContract holds a type of load balancer to what the planner, the safety rules and releases
// promise on every type.
func runContract(t *testing.T, setUp func(t *testing.T, r *rig.Rig) subject) {
	t.Parallel()
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			c := &trial{world: newWorld(t)}
			c.subject = setUp(t, c.Rig)
			c.blue, c.green = c.start("v1", "blue"), c.start("v2", "green")
			steps := "{weight: 100, hold: 1m}"
			if c.weighted {
				steps = "{weight: 25, hold: 1m}, " + steps
			}
			require.NoError(t, c.Apply(c.routes("rollout: {steps: ["+steps+"]}")))
			c.Run(c.rest())
			test(c)
		})
	}
}
