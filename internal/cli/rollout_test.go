package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/status"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
)

const (
	steps = "rollout: {steps: [{weight: 25, hold: 2m}, {weight: 100, hold: 1m}]}"
	auto  = "consul: {service: web, version_meta: version}\nrollout: {auto: true, steps: [{weight: 25, hold: 1m}, {weight: 100, hold: 1m}]}"
)

func released(t *testing.T, routeKeys string) (w *world, blue, green []rig.Instance) {
	w = newWorld(t)
	file, blue, green := w.canary(routeKeys)
	w.run(0, "apply", "-f", file, "--wait")
	return w, blue, green
}

func TestStartWaitExitsZeroOncePromoted(t *testing.T) {
	w, _, _ := released(t, steps)
	o := w.run(0, "rollout", "start", "web", "--wait")
	assert.Contains(t, o.out, "web: promoted: release 1")
	assert.Equal(t, 1, strings.Count(o.err, "step 1 of 2, green at 25%: holding"))
	assert.Equal(t, 100, w.greenWeight())
	assert.Contains(t, w.run(0, "rollout", "wait", "web").err, "no release is running")
}

func TestStartWaitExitsFourWithTheReason(t *testing.T) {
	w, _, green := released(t, steps)
	w.once(func() bool { return w.greenWeight() == 25 }, func() { w.Kill(green...) })
	r := decode[commandResult](t, w.run(4, "rollout", "start", "web", "--wait", "--json"))
	assert.Equal(t, status.RolledBack, r.Outcome)
	assert.Equal(t, 1, r.Release)
	assert.Contains(t, r.Detail, "target_health failed")
	assert.Zero(t, w.greenWeight())
	assert.Contains(t, w.run(0, "history", "web").out, "0 healthy targets, 2 unhealthy")
}

func TestAReleaseIsSteeredAndShown(t *testing.T) {
	w, _, _ := released(t, strings.Replace(steps, "hold: 2m", "hold: 2m, approve: true", 1))
	assert.Contains(t, w.run(1, "rollout", "pause", "web").err, "no release to pause")
	w.run(0, "rollout", "start", "web")
	w.Run(30 * time.Second)
	o := w.run(0, "status", "web")
	assert.Contains(t, o.out, "step 1 of 2, green at 25%: holding (1m30s left)")
	assert.Contains(t, o.out, "[#####---------------] green 25%")
	assert.Regexp(t, `target_health +pass +2 healthy targets`, o.out)
	assert.Contains(t, w.run(1, "weight", "web", "5").err, "sets the weight until it ends")

	assert.Contains(t, w.run(3, "rollout", "pause", "web", "--wait", "--timeout", "10m").out, "paused until `canarysync rollout resume web`")
	assert.Contains(t, w.run(3, "rollout", "resume", "web", "--wait", "--timeout", "10m").out, "waiting for `canarysync rollout approve web`")
	assert.Equal(t, 25, w.greenWeight())
	w.run(0, "rollout", "approve", "web", "--wait")
	assert.Equal(t, 100, w.greenWeight())

	assert.Contains(t, w.run(4, "rollout", "abort", "web", "--wait").out, "aborted by "+operator)
	assert.Zero(t, w.greenWeight())
	w.run(0, "rollout", "start", "web")
	assert.Contains(t, w.run(4, "rollout", "abort", "web", "--wait").out, "release 2 is aborted")
	w.run(0, "rollout", "start", "web")
	w.run(0, "rollout", "promote", "web", "--wait", "--timeout", "150s")
}

func TestAnAbortWithNoWayBackExitsThree(t *testing.T) {
	w, blue, _ := released(t, steps)
	w.run(0, "rollout", "start", "web", "--wait")
	w.Kill(blue...)
	w.Run(2 * time.Minute)
	assert.Contains(t, w.run(3, "rollout", "abort", "web", "--wait").out, "no way back")
	assert.Equal(t, 100, w.greenWeight())
}

func TestInterruptingAWaitLeavesTheReleaseRunning(t *testing.T) {
	w, _, _ := released(t, steps)
	w.interrupt(func() bool { return w.greenWeight() == 25 })
	assert.Contains(t, w.run(3, "rollout", "start", "web", "--wait").out, "the stack carries on")
	w.run(0, "rollout", "wait", "web")
	assert.Equal(t, 100, w.greenWeight())
}

func TestAWaitKeepsToItsReleaseWhenTheNextHasBegun(t *testing.T) {
	w, _, _ := released(t, steps)
	w.once(func() bool { return w.greenWeight() == 25 }, func() {
		require.NoError(t, w.Do(rollout.Abort))
		w.Drain()
		require.NoError(t, w.Do(rollout.Start))
		w.Run(10 * time.Minute)
	})
	assert.Regexp(t, `release 1 is rolled back.*, but green has traffic`, w.run(3, "rollout", "start", "web", "--wait").out)
	assert.Equal(t, rollout.Promoted, w.Web().State.Rollout.Release.Phase)
}

func TestAPipelineWaitsForItsOwnVersion(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 2)
	w.run(0, "apply", "-f", w.file(w.Routes(auto, "")), "--wait")
	assert.Contains(t, w.run(0, "rollout", "wait", "web", "--version", "v1").out, "already serves")

	w.once(always, func() { w.Start("v2", 2) })
	assert.Contains(t, w.run(0, "rollout", "wait", "web", "--version", "v2").out, "release 1 (v2)")
	assert.Contains(t, w.run(0, "status", "web").out, "versions: blue v1, green v2")
	assert.Contains(t, w.run(3, "rollout", "wait", "web", "--version", "v3", "--timeout", "3m").out, "no release of version v3 has started")

	bad := w.Start("v3", 2)
	w.once(func() bool { return w.greenWeight() == 75 }, func() { w.Kill(bad...) })
	w.run(4, "rollout", "wait", "web", "--version", "v3")

	w.Start("v4", 2)
	w.run(0, "rollout", "wait", "web", "--version", "v4")
	assert.Contains(t, w.run(4, "rollout", "wait", "web", "--version", "v3").out, "aborted before")
}

func TestAnApprovalOpensOneGate(t *testing.T) {
	w, _ := versioned(t, byVersion+"rollout: {auto: true, steps: [{weight: 10, approve: true}, {weight: 50, hold: 5m, approve: true}]}")
	w.Start("v2", 2)
	w.Run(4 * time.Minute)
	assert.Contains(t, w.run(1, "rollout", "approve", "web", "--version", "v3").err, `the approval is for version "v3"`)
	assert.Contains(t, w.run(1, "rollout", "approve", "web", "--step", "2").err, "is at step 1")
	w.run(0, "rollout", "approve", "web", "--step", "1", "--version", "v2")
	w.Run(3 * time.Second)
	assert.Contains(t, w.run(0, "rollout", "approve", "web").out, "approve changed nothing: it repeats an approval")
	assert.Contains(t, decode[commandResult](t, w.run(0, "rollout", "approve", "web", "--step", "1", "--json")).Ignored, "a step before step 2")
	w.Run(10 * time.Minute)
	assert.Equal(t, 50, w.greenWeight())
	assert.Regexp(t, `Z +ignored +approve was not carried out`, w.run(0, "history", "web").out)
}

func TestOnlyAForcedPromotionOverloadsTheNewSide(t *testing.T) {
	w := newWorld(t)
	w.Start("v1", 10)
	w.run(0, "apply", "-f", w.file(w.Routes(manual, "")), "--wait")
	w.Start("v2", 1)
	w.run(0, "rollout", "start", "web")
	assert.Contains(t, w.run(3, "rollout", "promote", "web", "--wait", "--timeout", "10m").out, "v2 (green) due 100%")
	assert.Equal(t, 40, w.greenWeight())
	w.run(0, "rollout", "promote", "web", "--force", "--wait")
	assert.Equal(t, 100, w.greenWeight())
}

func TestAnAbortOfAReleaseThatHadNotBegunLeavesThePromotionAlone(t *testing.T) {
	w, _ := versioned(t, manual)
	w.promote("v2")
	w.run(0, "rollout", "start", "web", "--version", "v3")
	assert.Contains(t, w.run(4, "rollout", "abort", "web", "--wait").out, "release 2 (v3) ended before it began")
	assert.Equal(t, []string{"v2"}, w.answering())
	w.run(0, "rollout", "wait", "web", "--version", "v2")
}

func TestAnOverlongVersionIsRefusedWithoutBeingEchoed(t *testing.T) {
	w := newWorld(t)
	for _, action := range []string{"start", "approve", "wait"} {
		o := w.run(2, "rollout", action, "web", "--version", strings.Repeat("v", 110<<10))
		assert.Contains(t, o.err, "up to 512")
		assert.Less(t, len(o.err), 300)
	}
}

func TestAWaitForAVersionEndsWithItsOwnReleaseThoughTheNextHasBegun(t *testing.T) {
	w, _ := versioned(t, auto)
	v2 := w.Start("v2", 2)
	w.once(always, func() {
		w.Run(3 * time.Second)
		w.meanwhile = func() {
			w.meanwhile = func() {}
			w.Start("v3", 2)
			w.Drop(v2...)
			w.Run(time.Minute)
		}
	})
	r := decode[commandResult](t, w.run(4, "rollout", "wait", "web", "--version", "v2", "--json"))
	assert.Equal(t, 1, r.Release)
	assert.Equal(t, "v3", w.Web().State.Rollout.Release.Version)
}

func TestARetagEndsAWaitAsAPromotion(t *testing.T) {
	w := newWorld(t)
	old := w.Start("v1", 2)
	keys := "consul: {service: web, version_meta: version, green: {tags: [canary]}, blue: {}}\nrollout: {auto: true, steps: [{weight: 25, hold: 10m}]}"
	w.run(0, "apply", "-f", w.file(w.Routes(keys, "")), "--wait")
	canaries := w.Start("v2", 2, rig.Tagged("canary"))
	w.once(func() bool { return w.greenWeight() == 25 }, func() {
		for i := range canaries {
			canaries[i].Tags = nil
		}
		w.Register(canaries...)
		w.Drop(old...)
	})
	assert.Contains(t, w.run(0, "rollout", "wait", "web", "--version", "v2").out, "retagged")
	assert.Equal(t, map[string]int{"v2": 100}, w.Client.Send(100).Versions)
}
