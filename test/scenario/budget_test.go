package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

const crowd = 30

// crowded is the route web, split, among so many others that a sweep comes only every several minutes.
func crowded(t *testing.T) *world {
	w := newWorld(t, rig.Options{DescribeRate: 1000, Attempts: 5})
	w.Watching = false
	w.blue, w.green = w.Start("v1", 2, rig.Tagged("old")), w.Start("v2", 2, rig.Tagged("new"))
	w.Consul.Register("other", w.Boot("v1", 1)[0].Instance)
	w.applyCrowd("")
	w.apply("consul: {service: web, blue: {tags: old}, green: {tags: new}}\ngreen_weight: 50")
	w.Run(2 * time.Minute)
	w.Schedule.DescribeRate, w.Worker.Budget.Rate = 1, 1
	w.Run(3 * time.Minute)
	w.AWS.ResetCalls()
	return w
}

func (w *world) applyCrowd(albKeys string) {
	for i := range crowd {
		text := w.Routes("consul: {service: other}", fmt.Sprintf("hosts: [r%d.example.com]\nlistener_rule_priority: %d\n%s", i, i+10, albKeys))
		require.NoError(w.t, w.Apply(strings.Replace(text, "name: web", fmt.Sprint("name: r", i), 1)))
	}
}

func TestAStormStaysWithinTheBudgetAndHoldsUpNeitherConsulNorAnAbort(t *testing.T) {
	w := crowded(t)
	w.applyCrowd("health_check_path: /ready")
	w.Run(3 * time.Minute)
	added := w.Start("v2", 1, rig.Tagged("new"))
	w.Hook("web")
	w.Run(30 * time.Second)
	require.Contains(t, w.greenGroup().Addrs(), added[0].Target())
	w.do(rollout.Abort)
	require.Equal(t, 0, w.weight())

	w.Run(26*time.Minute + 30*time.Second)
	require.Less(t, len(w.AWS.Calls(elbsim.ELB)), 30*60)
	for _, g := range w.AWS.API().Groups() {
		require.Equal(t, !strings.Contains(g.Name, "web"), g.HealthCheck.Path == "/ready", g.Name)
	}
}

func TestRetriesAreInTheBudget(t *testing.T) {
	w := crowded(t)
	w.AWS.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Code: "Throttling"} })
	w.applyCrowd("health_check_path: /ready")
	w.Run(30 * time.Minute)
	require.Less(t, len(w.AWS.Calls(elbsim.ELB)), 30*60)
}

func TestASideThatDiesInConsulGoesBeforeOtherChanges(t *testing.T) {
	w := crowded(t)
	w.Consul.Register("other", w.Boot("v1", 1)[0].Instance)
	for i := range crowd {
		w.Hook(fmt.Sprint("r", i))
	}
	w.Drain()
	w.Mark(catalog.Critical, w.green...)
	w.Hook("web")
	w.Drain()
	require.Equal(t, 0, w.weight())
}

func TestOneCallFindsAHandEditOfAnyRuleOnAListener(t *testing.T) {
	w := crowded(t)
	w.do(rollout.SetWeight, 0)
	w.Run(5 * time.Minute)
	swept := w.Web().State.SweptAt
	require.True(t, w.RunUntil(30*time.Minute, func() bool { return w.Web().State.SweptAt.After(swept) }))
	require.NoError(t, w.AWS.SetWeights(w.rule().ARN, elbsim.Weighted{ARN: w.blueGroup().ARN, Weight: 50}, elbsim.Weighted{ARN: w.greenGroup().ARN, Weight: 50}))
	w.Run(2 * time.Minute)
	require.Equal(t, 0, w.weight())
}

func TestABudgetThatCannotBeKeptStopsNothing(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Worker.Budget.Records.Table = &failingTable{Table: w.Worker.Records.Table, down: true}
	w.do(rollout.SetWeight, 60)
	require.Equal(t, 60, w.weight())
	w.do(rollout.Abort)
	require.Equal(t, 0, w.weight())
}

func TestAChangeInConsulKeepsItsPriorityThroughAPassThatFails(t *testing.T) {
	w := crowded(t)
	w.do(rollout.SetWeight, 100)
	w.Run(5 * time.Minute)
	w.applyCrowd("health_check_path: /ready")
	added := w.Start("v2", 1, rig.Tagged("new"))
	w.AWS.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Code: "AccessDenied"} })
	w.Hook("web")
	w.Run(time.Minute)
	w.AWS.Before(nil)
	w.Run(2 * time.Minute)
	require.Contains(t, w.greenGroup().Addrs(), added[0].Target())
}

// 20 releases at a rate of 1 are 100 at the default rate.
func TestRunningReleasesStarveNoSplitRouteAndNoApply(t *testing.T) {
	const count = 20
	w := newWorld(t, rig.Options{DescribeRate: 1})
	w.blueARN, w.blue = w.AddBlue(2)
	w.green = w.Start("v2", 2)
	w.apply("green_weight: 50")
	for i := range count {
		w.deployTo(fmt.Sprint("r", i), "v1")
		w.applyVersioned(fmt.Sprint("r", i), 100+i, "rollout: {auto: true, deadline: 1h, steps: [{weight: 25, hold: 3h}]}")
	}
	w.Run(40 * time.Minute)
	for i := range count {
		w.deployTo(fmt.Sprint("r", i), "v2")
	}
	w.Run(25 * time.Minute)
	for i := range count {
		require.Equal(t, rollout.Holding, w.rolloutOf(fmt.Sprint("r", i)).Release.Phase)
	}
	require.Equal(t, 50, w.weight())
	w.Kill(w.green...)
	w.deployTo("new", "v1")
	w.applyVersioned("new", 800, "green_weight: 0")
	assert.True(t, w.RunUntil(3*time.Minute, func() bool { return w.weight() == 0 }), "no failover")
	w.Run(5 * time.Minute)
	r, _ := w.Control.Route(t.Context(), "new")
	assert.NotZero(t, r.State.PassedAt, "the new route has had no pass")
}

func TestAbortsInARegionThatIsDownStarveNoOtherRegion(t *testing.T) {
	const count = 15
	w := newWorld(t, rig.Options{Regions: []string{"eu-west-1"}})
	w.blueARN, w.blue = w.AddBlue(2)
	w.green = w.Start("v2", 2)
	w.apply("green_weight: 50")
	far, near := w.Regions[1], w.Listener
	w.Listener = far.AddListener(far.AddLoadBalancer(elbsim.LoadBalancer{Name: "far"}), "HTTPS", 443)
	for i := range count {
		w.deployTo(fmt.Sprint("r", i), "v1")
		w.applyVersioned(fmt.Sprint("r", i), 100+i, "rollout: {auto: true, steps: [{weight: 25, hold: 3h}]}")
	}
	w.Listener = near
	w.Run(6 * time.Minute)
	for i := range count {
		w.deployTo(fmt.Sprint("r", i), "v2")
	}
	w.Run(5 * time.Minute)
	far.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Status: 503} })
	for i := range count {
		require.Equal(t, rollout.Holding, w.rolloutOf(fmt.Sprint("r", i)).Release.Phase)
		w.orderOn(fmt.Sprint("r", i), rollout.Command{Action: rollout.Abort})
	}
	w.Run(10 * time.Minute)
	w.Kill(w.green...)
	assert.True(t, w.RunUntil(3*time.Minute, func() bool { return w.weight() == 0 }), "no failover")
}
