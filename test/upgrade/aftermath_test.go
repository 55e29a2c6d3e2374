package upgrade

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

func (w *world) abort() {
	w.deploy(4)
	w.reach(rollout.Approval)
	w.do(rollout.Abort)
	w.reach(rollout.RolledBack)
}

func TestWhatWasAbortedIsNeitherReleasedNorFailedOverTo(t *testing.T) {
	eachShape(t, func(w *world) {
		w.abort()
		w.upgrade()
		w.staysPut()
		w.endsOn("v1")
		require.Zero(w.t, w.told(event.Started, event.Rollback), w.story())

		w.Kill(w.v1...)
		w.run(2 * settled)
		require.Zero(w.t, w.Take().Versions["v2"], w.story())
	})
}

func TestAfterAnAbortAFixIsReleased(t *testing.T) {
	eachShape(t, func(w *world) {
		w.abort()
		w.run(settled)
		w.Drop(w.v2...)
		w.wake()
		w.run(settled)
		w.upgrade()
		w.Start("v3", 4, rig.Tagged("green"))
		w.reach(rollout.Approval)
		w.do(rollout.Approve)
		w.reach(rollout.Promoted)
		w.endsOn("v3")
	})
}

func TestAfterAFailover(t *testing.T) {
	eachShape(t, func(w *world) {
		w.promote()
		w.run(settled)
		w.Kill(w.v2...)
		require.True(w.t, w.runUntil(patience, func() bool { return len(w.History(event.Failover)) > 0 }), w.story())
		w.run(settled)
		w.upgrade()
		for _, instance := range w.v2 {
			w.AWS.SetUp(instance.Target(), true)
		}
		w.staysPut()
		w.endsOn("v1")
	})
}

func TestAFailoverFromAConfiguredWeightStillEnds(t *testing.T) {
	w := newWorld(t, shapes["by tag, weighted"], 4)
	w.tell(call{What: "apply", Routes: w.Routes("green_weight: 50\nconsul: {service: web, blue: {tags: [blue]}, green: {tags: [green]}}", "")})
	w.deploy(4)
	w.run(settled)
	split := w.traffic()
	w.Kill(w.v2...)
	w.run(2 * settled)
	require.Len(t, w.History(event.Failover), 1)
	w.upgrade()
	w.staysPut()
	w.endsOn("v1")
	for _, instance := range w.v2 {
		w.AWS.SetUp(instance.Target(), true)
	}
	require.True(t, w.runUntil(patience, func() bool { return w.traffic() == split }), w.story())
}

func TestARunningReleaseKeepsAWeightThatMaxLoadWouldNotGive(t *testing.T) {
	w := newWorld(t, shapes["by version, weighted"], 10)
	w.deploy(1)
	w.reach(rollout.Approval)
	w.upgrade()
	w.staysPut()
	require.True(t, w.in(rollout.Approval), w.story())
	require.Equal(t, 1, w.told(event.Degraded), "its one target has five times the load, which is so\n%s", w.story())
}

// cutOff runs the previous release until it has set a weight, and kills it before it hears so.
func (w *world) cutOff() {
	old := w.old
	w.AWS.AfterWrite(func(c elbsim.Call) {
		if c.Action == "ModifyRule" {
			old.storage.lost.Store(true)
		}
	})
	require.True(w.t, w.runUntil(patience, old.storage.lost.Load), w.story())
	w.AWS.AfterWrite(nil)
}

func TestAnAbortUndoesAWeightThatLandedUnseen(t *testing.T) {
	w := newWorld(t, shapes["by version, weighted"], 4)
	onBlue := w.traffic()
	w.deploy(4)
	w.cutOff()
	require.NotEqual(t, onBlue, w.traffic())
	w.upgrade()

	w.AWS.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Stale: time.Second} })
	w.do(rollout.Abort)
	require.Equal(t, onBlue, w.traffic(), "the read shows nothing to undo\n%s", w.story())
	w.reach(rollout.RolledBack)
	w.endsOn("v1")
}

func TestAReadThatLagsThePreviousReleasesWriteIsNoDrift(t *testing.T) {
	w := newWorld(t, shapes["by version, weighted"], 4)
	w.deploy(4)
	w.reach(rollout.Holding)
	w.upgrade()
	w.AWS.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Stale: 10 * time.Second} })
	w.Hook(rig.Service)
	w.staysPut()
	w.finishes()
}

func TestWhileSuspendedAfterAnAbortAHandEditStays(t *testing.T) {
	w := newWorld(t, shapes["by version, weighted"], 4)
	w.deploy(4)
	w.reach(rollout.Holding)
	w.do(rollout.Suspend)
	w.do(rollout.Abort)
	w.run(settled)
	outputs := w.Web().State.Report.Balancers[0].Outputs
	require.NoError(t, w.AWS.SetWeights(outputs["listener_rule_arn"],
		elbsim.Weighted{ARN: outputs["blue_target_group_arn"], Weight: 70}, elbsim.Weighted{ARN: outputs["target_group_arn"], Weight: 30}))
	w.upgrade()
	w.staysPut()
}

func TestWhileBeingDeleted(t *testing.T) {
	w := newWorld(t, shapes["by version, weighted"], 4)
	w.tell(call{What: "delete"})
	w.run(0)
	require.NotEmpty(t, w.AWS.API().Groups())
	w.upgrade()
	w.run(settled)
	require.Empty(t, w.AWS.API().Groups())
	_, err := w.Control.Records.Intent(t.Context(), rig.Service)
	require.ErrorIs(t, err, record.ErrNotFound)
}
