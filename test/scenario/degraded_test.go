package scenario

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/status"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
)

func TestAnOutageIsToldThoughTheRouteWasDegradedAlready(t *testing.T) {
	w := fleet(t, 10, "")
	w.Kill(w.blue[2:]...)
	w.Run(settled)
	w.Kill(w.blue[1])
	w.Run(settled)
	require.Len(t, w.History(event.Degraded), 1, "more of the same overload is no news")
	w.Kill(w.blue[0])
	w.Run(settled)
	assert.Len(t, w.History(event.Degraded), 2)
	assert.Contains(t, summaries(w.Notified), "no healthy target, so requests fail")
}

func TestEachLoadBalancerThatDegradesIsToldOf(t *testing.T) {
	w, far, _ := twoRegions(t, "")
	for _, target := range rig.Targets(w.blue) {
		w.AWS.SetUp(target, false)
	}
	w.Run(settled)
	for _, target := range rig.Targets(w.blue) {
		far.SetUp(target, false)
	}
	w.Run(settled)
	assert.Len(t, w.History(event.Degraded), 2)
}

func TestARecoveryByAFallenBaselineSaysHowFewTargetsAreLeft(t *testing.T) {
	w := fleet(t, 10, "")
	w.Kill(w.blue[1:]...)
	w.Mark(catalog.Critical, w.blue[1:]...)
	w.Run(settled)
	w.Drop(w.blue[1:]...)
	w.Run(settled)
	assert.Contains(t, w.told(event.Recovered), "v1 (blue) has 1 healthy target on")
}

func TestAnAbortDoesNotHideThatTheServingSideIsDown(t *testing.T) {
	w := fleet(t, 1, "")
	w.Kill(w.blue...)
	w.Run(settled)
	w.do(rollout.Abort)
	w.Run(settled)
	assert.Contains(t, w.told(event.Rollback), "v1 (blue) has all traffic and no healthy target")
}

func TestAFixGetsTheSideOfAnOldVersionThatHasCrashed(t *testing.T) {
	stranded := func(t *testing.T) (*world, []rig.Instance) {
		w := fleet(t, 2, "rollout: {auto: true, steps: [{weight: 50, hold: 5m}]}")
		v2 := w.Start("v2", 2)
		w.reach(1, rollout.Holding)
		w.Kill(w.blue...)
		w.Mark(catalog.Critical, w.blue...)
		w.reachWeight(100)
		w.do(rollout.Abort)
		require.Equal(t, status.NoWayBack, w.wait("v2").Outcome)
		w.Start("v3", 2)
		w.Run(settled)
		require.Contains(t, w.notices(), "`canarysync rollout start web` frees it")
		return w, v2
	}
	t.Run("when it is asked for", func(t *testing.T) {
		w, _ := stranded(t)
		w.do(rollout.Start)
		assert.Equal(t, status.Promoted, w.wait("v3").Outcome)
	})
	t.Run("or once the aborted version is down too", func(t *testing.T) {
		w, v2 := stranded(t)
		w.Kill(v2...)
		assert.Equal(t, status.Promoted, w.wait("v3").Outcome)
		assert.True(t, slices.ContainsFunc(w.History(event.Failover), func(e event.Event) bool { return strings.Contains(e.NextStep, "v2 (green) was aborted") }))
	})
}
