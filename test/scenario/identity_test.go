package scenario

import (
	"net/http/cookiejar"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
)

const (
	byTag      = "consul: {service: web, green: {tags: [canary]}, blue: {}}\n"
	byTagNamed = "consul: {service: web, green: {tags: [canary]}, blue: {}, version_meta: version}\n"
)

// tagged returns a world under traffic in which four v1 serve as blue, and four canaries of v2 have just come.
func tagged(t *testing.T, keys string) *world {
	w := newWorld(t)
	w.blue = w.Start("v1", 4)
	w.apply(keys)
	w.green = w.warm().Start("v2", 4, rig.Tagged("canary"))
	return w
}

func (w *world) retag(instances []rig.Instance) {
	for i := range instances {
		instances[i].Tags = nil
	}
	w.Register(instances...)
}

func TestSwappedCanariesInheritNeitherEvidenceNorApproval(t *testing.T) {
	w := tagged(t, byTag+"rollout: {auto: true, steps: [{weight: 25, hold: 1m}, {weight: 50, hold: 5m, approve: true}], checks: [{type: error_rate, max_percent: 5}]}")
	w.reachWeight(50)
	w.do(rollout.Approve)
	w.Run(4*time.Minute + 30*time.Second)
	broken := w.Boot("v3", 4, rig.Tagged("canary"))
	for _, i := range broken {
		i.App.SetErrorShare(0.5)
	}
	w.Register(broken...)
	w.Run(15 * time.Second)
	w.Drop(w.green...)
	w.Drain()
	require.Equal(t, 25, w.weight())
	require.False(t, w.release().Approved)
	require.Contains(t, w.told(event.Started), "starts again")
	w.reach(1, rollout.RolledBack)
	require.Empty(t, w.History(event.Promoted))
}

func TestAReleaseWhoseNamedVersionIsReplacedIsRolledBackAndTheNextBegins(t *testing.T) {
	w := tagged(t, byTagNamed+"rollout: {auto: true, "+threeSteps+"}")
	w.reachWeight(50)
	require.Equal(t, "v2", w.release().Version)
	w.Start("v3", 4, rig.Tagged("canary"))
	w.Run(3 * time.Minute)
	require.Equal(t, 50, w.weight(), "no step passes while green holds two versions")
	w.Drop(w.green...)
	w.reach(2, rollout.Promoted)
	require.Contains(t, w.told(event.Rollback), "release 1 (v2) is rolled back")
	require.Equal(t, "v3", w.release().Version)
	w.lossless()
}

func TestARetagBeforeGreenHasTrafficIsAPromotion(t *testing.T) {
	w := newWorld(t)
	w.blue = w.Start("v1", 4)
	w.apply(byTag + "rollout: {auto: true, " + threeSteps + "}")
	w.green = w.warm().Boot("v2", 4, rig.Tagged("canary"))
	for _, target := range rig.Targets(w.green) {
		w.AWS.SetInitial(target, 30*time.Second)
	}
	w.Register(w.green...)
	w.Run(13 * time.Second)
	require.Zero(t, w.weight())
	w.retag(w.green)
	w.Drop(w.blue...)
	w.Run(2 * time.Minute)
	require.Equal(t, rollout.Promoted, w.release().Phase, w.told())
	require.InDelta(t, 100, w.split("v2"), 0)
	w.lossless()
}

func TestARetagCannotBeUndone(t *testing.T) {
	w := tagged(t, byTag+"rollout: {auto: true, "+threeSteps+"}")
	w.reachWeight(25)
	w.retag(w.green)
	w.Drop(w.blue...)
	w.reach(1, rollout.Promoted)
	w.do(rollout.Abort)
	w.Run(settled)
	require.Empty(t, w.History(event.Rollback))
	require.Contains(t, w.told(event.Stuck), "no way back")

	w.Start("v3", 4, rig.Tagged("canary"))
	w.reach(2, rollout.Promoted)
	w.lossless()
}

func TestCanariesThatLeaveFromBehindASharedGatewayAreRolledBack(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	w.AWS.SetUp("10.0.9.20:8080", true)
	w.Consul.Register("ingress-gateway", catalog.Instance{ID: "gw", Kind: "ingress-gateway", Node: "gateway", Address: "10.0.9.20", Port: 8080})
	w.apply("consul: {service: web, service_kind: ingress-gateway, green: {tags: [canary]}, blue: {}}\nrollout: {auto: true, " + threeSteps + "}")
	w.Run(90 * time.Second)
	canaries := w.Start("v2", 2, rig.Tagged("canary"))
	w.reachWeight(25)
	w.Drop(canaries...)
	w.Run(time.Minute)
	require.Equal(t, rollout.RolledBack, w.release().Phase)
	require.Empty(t, w.History(event.Promoted))
}

func TestTheLargerVersionServesWhereDatacentersDisagreeOnAge(t *testing.T) {
	w := newWorld(t)
	for range 30 {
		w.Consul.Register("other", catalog.Instance{ID: "other", Node: "other", Address: "10.0.9.9", Port: 1})
		w.Consul.Deregister("other")
	}
	w.Start("v2", 1, func(i *catalog.Instance) { i.Datacenter = "dc2" })
	w.Start("v1", 20)
	w.apply("consul: {service: web, version_meta: version, datacenters: [dc1, dc2]}")
	w.warm()
	require.InDelta(t, 100, w.split("v1"), 0)
}

func TestAVersionThatComesAndGoesDoesNotHoldUpTheNext(t *testing.T) {
	w := fleet(t, 4, "rollout: {auto: true, steps: [{weight: 50, hold: 1m}]}")
	passing := w.Start("v2", 1)
	w.Run(5 * time.Second)
	w.Drop(passing...)
	w.Run(30 * time.Second)
	w.Start("v3", 4)
	w.Run(time.Minute)
	require.Equal(t, "v3", w.release().Version)
	require.Equal(t, 50, w.weight())
	w.lossless()
}

func TestUndoingAPromotionGoesBackThoughANewerVersionHasTheOldSide(t *testing.T) {
	w := fleet(t, 4, "rollout: {steps: [{weight: 100}]}")
	w.Start("v2", 4)
	w.do(rollout.Start)
	w.reach(1, rollout.Promoted)
	w.Start("v3", 1)
	w.Run(settled)
	w.do(rollout.Abort)
	w.reach(1, rollout.RolledBack)
	w.Run(time.Minute)
	require.InDelta(t, 100, w.split("v1"), 0)
	require.Zero(t, w.lossless().Versions["v3"])
}

func TestTheOldVersionCanBeStoppedTheMomentAReleaseIsPromoted(t *testing.T) {
	for name, albKeys := range map[string]string{"plain": "", "sticky": "enable_stickiness: true\nstickiness_duration: 1h"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.blue = w.Start("v1", 4)
			w.apply(byVersion+"rollout: {auto: true, steps: [{weight: 25, hold: 1m}, {weight: 100}]}", albKeys)
			w.Client.Jar, _ = cookiejar.New(nil)
			w.warm().Run(10 * time.Second)
			w.Start("v2", 4)
			w.reach(1, rollout.Promoted)
			w.Kill(w.blue...)
			w.Run(time.Minute)
			w.lossless()
		})
	}
}
