package upgrade

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
)

func TestBeforeAnyRelease(t *testing.T) {
	eachShape(t, func(w *world) {
		w.upgrade()
		w.staysPut()
		w.deploy(4)
		w.finishes()
	})
}

func TestWhilePending(t *testing.T) {
	eachShape(t, func(w *world) {
		w.tell(call{What: "start"})
		w.do(rollout.Pause)
		w.deploy(4)
		w.run(settled)
		require.True(w.t, w.in(rollout.Pending), w.story())
		w.upgrade()
		w.staysPut()
		w.do(rollout.Resume)
		w.finishes()
	})
}

func TestWhileShifting(t *testing.T) {
	eachShape(t, func(w *world) {
		w.deploy(4)
		require.True(w.t, w.in(rollout.Shifting), w.story())
		w.upgrade()
		w.finishes()
	})
}

func TestWhileHolding(t *testing.T) {
	eachShape(t, func(w *world) {
		w.deploy(4)
		w.reach(rollout.Holding)
		heldAt := w.state().Release.HeldAt
		w.upgrade()
		w.staysPut()
		w.reach(rollout.Approval)
		require.WithinDuration(w.t, heldAt.Add(3*time.Minute), w.Clock.Now(), 5*time.Second, "the hold goes on where it was")
		w.finishes()
	})
}

func TestWhileWaitingForApproval(t *testing.T) {
	eachShape(t, func(w *world) {
		w.deploy(4)
		w.reach(rollout.Approval)
		w.upgrade()
		w.staysPut()
		require.True(w.t, w.in(rollout.Approval), w.story())
		require.Zero(w.t, w.told(event.Approval, event.Stepped), w.story())
		w.finishes()
	})
}

func TestWithAnApprovalThatNoPassHasSeen(t *testing.T) {
	eachShape(t, func(w *world) {
		w.deploy(4)
		w.reach(rollout.Approval)
		w.tell(call{What: "approve"})
		w.upgrade()
		w.reach(rollout.Promoted)
		w.endsOn("v2")
	})
}

func TestWhilePaused(t *testing.T) {
	eachShape(t, func(w *world) {
		w.deploy(4)
		w.reach(rollout.Holding)
		w.do(rollout.Pause)
		w.run(4 * time.Minute)
		w.upgrade()
		w.staysPut()
		require.True(w.t, w.in(rollout.Holding), w.story())
		w.do(rollout.Resume)
		w.finishes()
	})
}

func (w *world) promote() {
	w.deploy(4)
	w.reach(rollout.Holding)
	w.do(rollout.Promote)
	w.reach(rollout.Promoted)
}

func TestOncePromotedAnAbortStillGoesBack(t *testing.T) {
	eachShape(t, func(w *world) {
		w.promote()
		w.upgrade()
		w.staysPut()
		require.Zero(w.t, w.told(event.Promoted, event.Started), w.story())
		w.do(rollout.Abort)
		w.reach(rollout.RolledBack)
		w.endsOn("v1")
	})
}

func TestWhileRollingBackWithNoWayBack(t *testing.T) {
	eachShape(t, func(w *world) {
		w.promote()
		w.run(settled)
		w.Drop(w.v1...)
		w.wake()
		w.do(rollout.Abort)
		w.run(settled)
		require.Equal(w.t, rollout.Stranded, w.state().Abort.Progress, w.story())
		w.upgrade()
		w.staysPut()
		require.True(w.t, w.in(rollout.RollingBack), w.story())
		require.Zero(w.t, w.told(event.Rollback, event.Stuck, event.Recovered), w.story())
		w.Register(w.v1...)
		w.reach(rollout.RolledBack)
		w.endsOn("v1")
	})
}

func TestChecksGoOnFromTheEvidenceSoFar(t *testing.T) {
	w := newWorld(t, shapes["by version, weighted"], 4)
	w.tell(call{What: "apply", Routes: w.Routes(`consul: {service: web, version_meta: version}
rollout: {auto: true, steps: [{weight: 50, hold: 5m, approve: true}], checks: [{type: error_rate, max_percent: 10}]}`, "")})
	w.deploy(4)
	w.reach(rollout.Approval)
	require.NotEmpty(t, w.state().Release.Ledger.Readings)
	w.upgrade()
	w.staysPut()
	require.Zero(t, w.told(event.Verdict), w.story())
	require.NotEmpty(t, w.state().Release.Checks[1].Figures)
	w.finishes()
}
