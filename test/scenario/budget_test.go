package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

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
