package scenario

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/status"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// oneGroup is a route without weights, which four instances of v1 serve.
func oneGroup(t *testing.T, keys string, opts ...rig.Options) *world {
	w := newWorld(t, opts...)
	group := w.AWS.AddGroup(elbsim.Group{Name: "only"})
	w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
	w.blue = w.Start("v1", 4)
	keys += "\nload_balancers: [{type: target_group, green_target_group_arn: '" + group + "'}]"
	require.NoError(t, w.Apply("version: 1\nroutes:\n- name: web\n  "+strings.ReplaceAll(keys, "\n", "\n  ")))
	return w.warm()
}

// atQuota has promoted v2, which has then grown to fill the one group.
func atQuota(t *testing.T, quota int) (w *world, v2 []rig.Instance) {
	w = oneGroup(t, byVersion+inOneStep, rig.Options{Sim: elbsim.Options{Quotas: elbsim.Quotas{TargetsPerGroup: quota}}})
	v2 = w.Start("v2", 2)
	w.reach(1, rollout.Promoted)
	w.Run(6 * time.Minute)
	v2 = append(v2, w.Start("v2", quota-2)...)
	w.Run(6 * time.Minute)
	require.Len(t, w.greenGroup().Addrs(), quota)
	return w, v2
}

func TestGoingBackMakesRoomInAGroupAtItsQuota(t *testing.T) {
	t.Run("an abort", func(t *testing.T) {
		w, _ := atQuota(t, 6)
		w.do(rollout.Abort)
		require.Equal(t, status.RolledBack, w.wait("v2").Outcome)
		w.Run(time.Minute)
		w.lossless()
		assert.InDelta(t, 100, w.split("v1"), 0)
	})
	t.Run("a failover", func(t *testing.T) {
		w, v2 := atQuota(t, 6)
		w.Kill(v2...)
		w.Run(settled)
		w.Take()
		assert.InDelta(t, 100, w.split("v1"), 0)
	})
}

func TestARetagWithoutWeightsFailsNoRequest(t *testing.T) {
	for _, after := range []time.Duration{time.Second, 15 * time.Second, 50 * time.Second} {
		t.Run(after.String(), func(t *testing.T) {
			w := oneGroup(t, byTag+inOneStep)
			w.green = w.Start("v2", 4, rig.Tagged("canary"))
			w.Run(after)
			w.retag(w.green)
			w.Run(5 * time.Second)
			w.Drop(w.blue...)
			require.Equal(t, status.Promoted, w.wait("").Outcome)
			w.Kill(w.blue...)
			w.Run(settled)
			w.lossless()
		})
	}
}

func TestAnAbortAtAQuotaMakesNoMoreRoomForInstancesThatFail(t *testing.T) {
	w, _ := atQuota(t, 8)
	w.Kill(w.blue...)
	w.do(rollout.Abort)
	w.Run(20 * time.Minute)
	assert.Equal(t, status.NoWayBack, w.wait("v2").Outcome)
	assert.GreaterOrEqual(t, w.Web().State.Report.Balancers[0].Green.Healthy(), 7)
}
