package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/rig"
)

func (w *world) untag(instances []rig.Instance) {
	for i := range instances {
		instances[i].Tags = nil
	}
	w.Register(instances...)
}

const nomadVersions = "consul: {service: web, version_meta: version, green: {tags: [canary]}, blue: {}}\n"

func TestWaitDoesNotExitZeroWhileTheOldVersionServesBesideARetaggedOne(t *testing.T) {
	for name, c := range map[string]struct {
		old  int
		says string
		args []string
	}{
		"following the release": {4, "do not stop them", []string{"rollout", "start", "web", "--wait", "--timeout", "10m"}},
		"with a version":        {2, "blue holds several versions", []string{"rollout", "start", "web", "--wait", "--timeout", "10m", "--version", "v2"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			keys := nomadVersions
			if c.old == 4 {
				keys = "consul: {service: web, green: {tags: [canary]}, blue: {}}\n"
			}
			w.Start("v1", c.old)
			w.run(0, "apply", "-f", w.file(w.Routes(keys+"rollout: {steps: [{weight: 25, hold: 20m}]}", "")), "--wait")
			canaries := w.Start("v2", 3, rig.Tagged("canary"))
			w.once(func() bool { return w.greenWeight() == 25 }, func() { w.untag(canaries) })
			assert.Contains(t, w.run(3, c.args...).out, c.says)
			assert.Equal(t, []string{"v1", "v2"}, w.answering())
		})
	}
}

func TestARetaggedCanaryEndsItsWaitOnceNomadHasReplacedTheRest(t *testing.T) {
	w := newWorld(t)
	old := w.Start("v1", 4)
	w.run(0, "apply", "-f", w.file(w.Routes(nomadVersions+"rollout: {auto: true, steps: [{weight: 25, hold: 20m}]}", "")), "--wait")
	canary := w.Start("v2", 1, rig.Tagged("canary"))
	w.once(func() bool { return w.greenWeight() == 25 }, func() {
		w.untag(canary)
		retagged := w.Now()
		w.once(func() bool { return w.Now().Sub(retagged) > 5*time.Minute }, func() {
			w.Start("v2", 3)
			w.Drop(old...)
		})
	})
	w.run(0, "rollout", "wait", "web", "--version", "v2", "--timeout", "20m")
	assert.Equal(t, []string{"v2"}, w.answering())
}

func TestAVersionThatOnlyMostOfTheServingSideRunsIsNotPromoted(t *testing.T) {
	w := newWorld(t)
	old := w.Start("v1", 4)
	w.run(0, "apply", "-f", w.file(w.Routes(nomadVersions+"rollout: {steps: [{weight: 25, hold: 20m}]}", "")), "--wait")
	w.Start("v2", 3)
	w.Drop(old[:2]...)
	w.Run(5 * time.Minute)
	assert.Contains(t, w.run(3, "rollout", "wait", "web", "--version", "v2", "--timeout", "1m").out, "blue holds several versions")
}

func TestAnAbortedCanaryThatWasRetaggedIsNotReportedRolledBack(t *testing.T) {
	w := newWorld(t)
	old := w.Start("v1", 2)
	keys := "consul: {service: web, green: {tags: [canary]}, blue: {}}\nrollout: {steps: [{weight: 25, hold: 20m}]}"
	w.run(0, "apply", "-f", w.file(w.Routes(keys, "")), "--wait")
	canaries := w.Start("v2", 2, rig.Tagged("canary"))
	w.run(0, "rollout", "start", "web")
	w.Run(2 * time.Minute)
	w.run(4, "rollout", "abort", "web", "--wait")
	w.untag(canaries)
	w.Drop(old...)
	w.Run(5 * time.Minute)
	require.Equal(t, []string{"v2"}, w.answering())
	w.run(3, "rollout", "wait", "web", "--timeout", "1m")
}

func TestWaitDoesNotGiveTheLastReleasesResultForANewDeployment(t *testing.T) {
	t.Run("Consul cannot be read", func(t *testing.T) {
		w := newWorld(t)
		old := w.Start("v1", 2, rig.Tagged("blue"))
		keys := "consul: {service: web, blue: {tags: [blue]}, green: {tags: [green]}}\nrollout: {auto: true, steps: [{weight: 25, hold: 2m}]}"
		w.run(0, "apply", "-f", w.file(w.Routes(keys, "")), "--wait")
		w.Start("v2", 2, rig.Tagged("green"))
		w.run(0, "rollout", "wait", "web")
		w.Drop(old...)
		w.Run(time.Minute)
		w.Start("v3", 2, rig.Tagged("blue"))
		w.Consul.SetFault(consulsim.Down)
		w.run(3, "rollout", "wait", "web", "--timeout", "1m")
	})
	t.Run("its Consul checks have yet to pass", func(t *testing.T) {
		w, _ := versioned(t, byVersion+"rollout: {auto: true, steps: [{weight: 25, hold: 2m}]}")
		w.Start("v2", 2)
		w.run(0, "rollout", "wait", "web")
		w.Start("v3", 2, func(i *catalog.Instance) { i.Status = catalog.Critical })
		w.run(3, "rollout", "wait", "web", "--timeout", "1m")
	})
}

func TestWaitDoesNotSayPromotedOverAnAbortThatNoPassHasSeen(t *testing.T) {
	w, _ := versioned(t, byVersion+"rollout: {auto: true, steps: [{weight: 100}]}")
	w.Start("v2", 2)
	w.once(func() bool {
		r := w.Web().State.Rollout.Release
		return r != nil && r.Phase == rollout.Promoted
	}, func() { require.NoError(t, w.Do(rollout.Abort)) })
	w.run(4, "rollout", "wait", "web", "--version", "v2")
}

func TestAPromotedVersionThatHasLeftConsulIsNotReportedPromoted(t *testing.T) {
	w, _ := versioned(t, manual)
	w.Drop(w.promote("v2")...)
	w.Run(time.Minute)
	w.run(3, "rollout", "wait", "web", "--version", "v2", "--timeout", "1m")
}

func TestAVersionThatAWeightGaveAllTrafficIsNotReportedPromoted(t *testing.T) {
	w, _ := versioned(t, manual)
	w.Start("v2", 2)
	w.run(0, "weight", "web", "100", "--wait")
	w.run(3, "rollout", "wait", "web", "--version", "v2", "--timeout", "5m")
}

func TestStatusDoesNotCallAReleasePromotedAfterItHasFailedOver(t *testing.T) {
	w, _ := versioned(t, manual)
	w.Kill(w.promote("v2")...)
	w.Run(3 * time.Minute)
	assert.NotContains(t, w.run(0, "status", "web").out, "release 1 (v2) is promoted")
}
