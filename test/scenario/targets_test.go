package scenario

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/provider/consul"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

func TestReplacingEveryInstanceAndMovingTheWeightFailsNoRequest(t *testing.T) {
	w := canary(t, "")
	for _, weight := range []int{0, 50, 100, 0} {
		w.do(rollout.SetWeight, weight)
		old := w.green
		w.green = w.Start("v2", 4)
		w.retire(settled, old...)
		w.Run(30 * time.Second)
		require.InDelta(t, weight, w.split("v2"), 1)
		require.ElementsMatch(t, rig.Targets(w.green), w.greenGroup().Addrs())
	}
	w.lossless()
	w.quiet()
}

func TestOldTargetsStayUntilTheirReplacementsAreHealthy(t *testing.T) {
	w := canary(t, "green_weight: 50")
	old := append(w.green, w.Start("v2", 8)...)
	w.Run(time.Minute)
	fresh := w.Boot("v3", 12)
	for _, target := range rig.Targets(fresh) {
		w.AWS.SetInitial(target, time.Minute)
	}
	w.Register(fresh...)
	w.Drop(old...)
	w.Run(50 * time.Second)
	require.ElementsMatch(t, rig.Targets(old), w.greenGroup().Addrs(elbsim.Healthy))
	w.Run(2 * time.Minute)
	require.ElementsMatch(t, rig.Targets(fresh), w.greenGroup().Addrs())
	require.Equal(t, 50, w.weight())
	w.lossless()
}

func TestEveryInstanceChangingPortKeepsTheGroup(t *testing.T) {
	w := canary(t, "green_weight: 50")
	group, moved := w.greenGroup().ARN, slices.Clone(w.green)
	for i := range moved {
		moved[i].Port = 9090
		w.AWS.SetHandler(moved[i].Target(), moved[i].App)
	}
	w.Register(moved...)
	w.Drain()
	require.ElementsMatch(t, rig.Targets(slices.Concat(w.green, moved)), w.greenGroup().Addrs())
	w.Run(time.Minute)
	require.Equal(t, group, w.greenGroup().ARN)
	require.ElementsMatch(t, rig.Targets(moved), w.greenGroup().Addrs())
	w.lossless()
}

func TestEachInstanceIsRegisteredOnItsOwnPort(t *testing.T) {
	w := canary(t, "green_weight: 50")
	others := w.Start("v2", 3, port(9090))
	w.Run(time.Minute)
	require.ElementsMatch(t, rig.Targets(slices.Concat(w.green, others)), w.greenGroup().Addrs(elbsim.Healthy))
}

func TestBlueTakesAllTrafficBeforeADesertedGreenIsEmptied(t *testing.T) {
	for name, desert := range map[string]func(*world){
		"deregistered": func(w *world) { w.Drop(w.green...) },
		"critical":     func(w *world) { w.Mark(catalog.Critical, w.green...) },
	} {
		t.Run(name, func(t *testing.T) {
			w := canary(t, "green_weight: 50")
			desert(w)
			w.Drain()
			require.Equal(t, 0, w.weight())
			w.Run(110 * time.Second)
			require.Len(t, w.greenGroup().Addrs(), 4, "green keeps its targets through settle")
			w.Run(20 * time.Second)
			require.Empty(t, w.greenGroup().Addrs())
			w.lossless()
			require.Contains(t, summaries(w.Notified), "failover: green had no passing instance in Consul, so blue took all traffic")
		})
	}
}

func TestNodesWithOtherNamesUseConsulsAddress(t *testing.T) {
	w := canary(t, "green_weight: 50")
	want := rig.Targets(w.green)
	for _, node := range []string{"i-0abc1234def567890", "aks-pool-12345678-vmss000000", "web01"} {
		one := w.Boot("v2", 1)[0]
		want = append(want, one.Target())
		one.Node, one.NodeAddress, one.Address = node, one.Address, ""
		w.Register(one)
	}
	w.Run(time.Minute)
	require.ElementsMatch(t, want, w.greenGroup().Addrs(elbsim.Healthy))
}

func TestAnIngressGatewayOnEKSIsTheTargetAtItsNodesPrimaryAddress(t *testing.T) {
	w := newWorld(t)
	w.blueARN, _ = w.AddBlue(2)
	apps := w.Start("v2", 2, meta("weight", "30"))
	w.AWS.SetUp("10.0.9.20:8080", true)
	w.Consul.Register("ingress-gateway", catalog.Instance{
		ID: "gw", Kind: "ingress-gateway", Node: "ip-10-0-9-20.us-west-2.compute.internal", NodeAddress: "10.0.9.77", Port: 8443,
	})
	w.apply("consul: {service: web, service_kind: ingress-gateway, port: 8080}\nweight_from: {meta: weight}")
	w.warm()
	require.Equal(t, []string{"10.0.9.20:8080"}, w.greenGroup().Addrs())
	require.Equal(t, 30, w.weight())

	w.Mark(catalog.Critical, apps...)
	w.Drain()
	require.Equal(t, 0, w.weight(), "a gateway is of no use while the application fails")
}

func TestOnlyTargetsOutsideTheVPCsSubnetsAreInAllZones(t *testing.T) {
	w := canary(t, "")
	w.Start("v2", 1, func(i *catalog.Instance) { i.Address = "172.20.0.5" })
	w.Start("v2", 1, func(i *catalog.Instance) { i.Address = "10.0.200.5" })
	w.Drain()
	var outside []string
	for _, target := range w.greenGroup().Targets {
		if target.Zone == "all" {
			outside = append(outside, target.ID)
		}
	}
	require.Len(t, w.greenGroup().Targets, 6)
	require.ElementsMatch(t, []string{"172.20.0.5", "10.0.200.5"}, outside)
}

func TestOneBadTargetStopsOnlyItself(t *testing.T) {
	w := canary(t, "")
	refused := w.Boot("v2", 1)
	w.AWS.RefuseTarget(refused[0].Address, true)
	good := w.Boot("v2", 3)
	w.Register(slices.Concat(good, refused, w.Boot("v2", 1, func(i *catalog.Instance) { i.Address = "db.example.com" }))...)
	w.do(rollout.SetWeight, 40)
	w.Run(time.Minute)
	require.ElementsMatch(t, rig.Targets(slices.Concat(w.green, good)), w.greenGroup().Addrs())
	require.Equal(t, 40, w.weight())
	require.Contains(t, w.notices(), refused[0].Target())
	require.Contains(t, w.notices(), `"db.example.com" is neither an IP address nor an EC2 name`)
}

func TestAnUnreadableConsulRemovesNothingAndMovesNoWeight(t *testing.T) {
	w := canary(t, "green_weight: 50")
	require.NoError(t, w.Do(rollout.SetWeight, 80))
	w.AWS.ResetCalls()
	for _, fault := range []consulsim.Fault{consulsim.Leaderless, consulsim.ServerError, consulsim.ACLFiltered, consulsim.Down} {
		w.Consul.SetFault(fault)
		w.Run(3 * time.Minute)
		require.Empty(t, w.AWS.Writes(), fault)
		require.Contains(t, w.notices(), "no target is removed", fault)
		if fault == consulsim.Leaderless {
			require.Contains(t, w.notices(), "no leader")
		}
	}
	w.Run(5 * time.Minute)
	require.Contains(t, summaries(w.Notified), "stuck: stuck for")
	w.Consul.SetFault(consulsim.None)
	w.Run(time.Minute)
	require.Equal(t, 80, w.weight())
	require.Contains(t, summaries(w.Notified), "recovered")
	w.lossless()
}

func TestAFailedDatacenterIsUnknownWhileTheOthersStillAddTargets(t *testing.T) {
	w := newWorld(t)
	w.blueARN, _ = w.AddBlue(2)
	here, there := w.Start("v2", 2), w.Start("v2", 2, func(i *catalog.Instance) { i.Datacenter = "dc2" })
	w.apply("consul: {service: web, datacenters: [dc1, dc2]}\ngreen_weight: 50")
	w.warm()
	w.Consul.SetDatacenterFault("dc2", consulsim.ServerError)
	more := w.Start("v2", 1)
	w.Run(settled)
	require.ElementsMatch(t, rig.Targets(slices.Concat(here, there, more)), w.greenGroup().Addrs())
}

func TestMassFailureInConsulIsDoubted(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Mark(catalog.Critical, w.green[:3]...)
	w.Run(settled)
	require.Len(t, w.greenGroup().Addrs(), 4)
	require.Contains(t, w.notices(), "Consul calls 3 of 4 instances critical")

	w.Mark(catalog.Passing, w.green[0])
	w.Drain()
	require.ElementsMatch(t, rig.Targets([]rig.Instance{w.green[0], w.green[3]}), w.greenGroup().Addrs(), "half is not over the threshold")
}

func TestMaintenanceTakesATargetOutAtOnceButNeverTheLast(t *testing.T) {
	w := newWorld(t)
	green := w.Start("v2", 2)
	w.apply("")
	w.warm()
	w.Start("v2", 2)
	w.Mark(catalog.Maintenance, green[0])
	w.Drain()
	require.NotContains(t, w.greenGroup().Addrs(), green[0].Target())
	w.Mark(catalog.Maintenance, green[1])
	w.Drain()
	require.Contains(t, w.greenGroup().Addrs(), green[1].Target(), "the new ones are not healthy yet")
	w.Run(time.Minute)
	require.NotContains(t, w.greenGroup().Addrs(), green[1].Target())
	w.lossless()
}

func TestTheOnlySideKeepsItsHealthyTargetsButDropsDeadOnesThatAreGone(t *testing.T) {
	w := newWorld(t)
	green := w.Start("v2", 4)
	w.apply("")
	w.warm()
	w.Kill(green[0])
	w.Drop(green...)
	w.Run(settled)
	require.ElementsMatch(t, rig.Targets(green[1:]), w.greenGroup().Addrs())
	require.Contains(t, w.notices(), "there is no other side")
}

func TestHandEditsAreRepairedByTheNextSweepAndReported(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*world) error
		told string
	}{
		"weights": {func(w *world) error {
			return w.AWS.SetWeights(w.rule().ARN, elbsim.Weighted{ARN: w.blueARN, Weight: 1}, elbsim.Weighted{ARN: w.greenGroup().ARN, Weight: 9})
		}, "green's weight had been changed to 90% outside canarysync; green is back at 50%"},
		"target removed": {func(w *world) error { return w.AWS.Deregister(w.greenGroup().ARN, w.green[0].Target()) }, "the targets of"},
		"target added":   {func(w *world) error { return w.AWS.Register(w.greenGroup().ARN, w.Boot("v9", 1)[0].Target()) }, "the targets of"},
		"health check": {func(w *world) error {
			return w.AWS.EditHealthCheck(w.greenGroup().ARN, func(h *elbsim.HealthCheck) { h.Path = "/other" })
		}, "outside canarysync: health_check_path"},
		"conditions": {func(w *world) error {
			return w.AWS.EditRule(w.rule().ARN, func(r *elbsim.Rule) { r.Conditions = []elbsim.Condition{elbsim.Hosts("other.example.com")} })
		}, "outside canarysync: conditions"},
		"rule deleted": {func(w *world) error { return w.AWS.DeleteRule(w.rule().ARN) }, "the rule was missing"},
	} {
		t.Run(name, func(t *testing.T) {
			w := canary(t, "green_weight: 50")
			require.NoError(t, c.edit(w))
			w.Run(2 * time.Minute)
			require.Contains(t, w.told(event.Repair), c.told)
			require.Equal(t, 50, w.weight())
			require.Equal(t, "/health", w.greenGroup().HealthCheck.Path)
			require.ElementsMatch(t, rig.Targets(w.green), w.greenGroup().Addrs())
			require.InDelta(t, 50, w.split("v2"), 1)
			w.quiet()
		})
	}
}

func TestOrdinaryChangesAreNotReportedAsRepairs(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.retire(settled, w.green[0])
	w.Start("v2", 2)
	w.apply("green_weight: 20", "health_check_path: /ready")
	w.Run(settled)
	require.Empty(t, w.told(event.Repair))
	require.Equal(t, "/ready", w.greenGroup().HealthCheck.Path)
}

func TestACatalogThatWentBackInTimeIsDoubtedEvenByANewFunctionInstance(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Mark(catalog.Passing, w.green...)
	w.Drain()
	restored := consulsim.New()
	restored.Register("web", w.green[0].Instance)
	client, err := consul.New(consul.Config{Address: consulsim.Address, HTTPClient: restored.HTTPClient()})
	require.NoError(t, err)
	w.Reconciler.Consul = client
	w.Run(2 * time.Minute)
	require.Len(t, w.greenGroup().Addrs(), 4)
	require.Contains(t, w.notices(), "went back in time")
	w.Run(2 * time.Minute)
	require.Len(t, w.greenGroup().Addrs(), 1)
}
