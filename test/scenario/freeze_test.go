package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// freezes are the ways to close the route web two minutes into a release, each with the way to open it again.
var freezes = map[string]func(w *world) (open func()){
	"the route": func(w *world) func() {
		w.do(rollout.FreezeRoute)
		return func() { w.do(rollout.Unfreeze) }
	},
	"the stack": func(w *world) func() {
		require.NoError(w.t, w.Control.FreezeAll(w.t.Context(), time.Time{}, rig.Author))
		return func() {
			_, err := w.Control.UnfreezeAll(w.t.Context(), rig.Author)
			require.NoError(w.t, err)
		}
	},
	"a window": func(w *world) func() {
		w.apply(byVersion + "rollout: {auto: true, " + threeSteps + `, windows: [{days: sun, from: "09:00", to: "16:00"}]}`)
		return func() { w.apply(byVersion + "rollout: {auto: true, " + threeSteps + "}") }
	},
}

// eachFreeze runs a test on a release that is held at its first step.
func eachFreeze(t *testing.T, test func(w *world, open func())) {
	for name, freeze := range freezes {
		t.Run(name, func(t *testing.T) {
			w := fleet(t, 4, "rollout: {auto: true, "+threeSteps+"}")
			w.green = w.Start("v2", 4)
			w.reach(1, rollout.Holding)
			test(w, freeze(w))
		})
	}
}

func TestAClosedReleaseNeitherRisesNorRunsOutOfTime(t *testing.T) {
	eachFreeze(t, func(w *world, open func()) {
		w.Run(40 * time.Minute)
		require.Equal(w.t, 25, w.weight())
		require.Equal(w.t, rollout.Holding, w.release().Phase)
		require.Empty(w.t, w.History(event.Stuck))
		w.do(rollout.Promote)
		w.Run(20 * time.Minute)
		require.Equal(w.t, 25, w.weight(), "a promote waits too")
		open()
		w.reach(1, rollout.Promoted)
		w.lossless()
	})
}

func TestAHoldRunsOnWhileItsRouteIsClosed(t *testing.T) {
	eachFreeze(t, func(w *world, open func()) {
		w.Run(5 * time.Minute)
		open()
		w.Run(61 * time.Second)
		require.Equal(w.t, 50, w.weight())
	})
}

func TestAClosedRouteAbortsAtOnce(t *testing.T) {
	eachFreeze(t, func(w *world, _ func()) {
		w.do(rollout.Abort)
		require.Equal(w.t, 0, w.weight())
	})
}

func TestAClosedRouteFailsOverAndItsChecksAbort(t *testing.T) {
	for side, want := range map[string]int{"old": 100, "new": 0} {
		t.Run(side, func(t *testing.T) {
			eachFreeze(t, func(w *world, _ func()) {
				w.Run(5 * time.Minute)
				w.Kill(map[string][]rig.Instance{"old": w.blue, "new": w.green}[side]...)
				w.Run(150 * time.Second)
				require.Equal(w.t, want, w.weight())
			})
		})
	}
}

func TestAClosedRouteFollowsConsul(t *testing.T) {
	eachFreeze(t, func(w *world, _ func()) {
		replacement := w.Start("v1", 1)
		w.retire(10*time.Minute, w.blue[0])
		w.Run(time.Minute)
		require.Contains(w.t, w.blueGroup().Addrs(), replacement[0].Target())
		w.lossless()
	})
}

func TestAHotfixGoesThroughAndTheNextReleaseDoesNot(t *testing.T) {
	eachFreeze(t, func(w *world, open func()) {
		w.order(rollout.Command{Action: rollout.Start, Hotfix: true})
		w.reach(1, rollout.Promoted)
		w.Start("v3", 4)
		w.Run(15 * time.Minute)
		require.Equal(w.t, 1, w.release().Number)
		require.Contains(w.t, w.notices(), "v3 (blue) waits for its release")
		open()
		w.reach(2, rollout.Promoted)
	})
}

func TestAReleaseBeginsWhenItsWindowOpensAndAFreezeEndsByItself(t *testing.T) {
	w := fleet(t, 2, "rollout: {"+threeSteps+`, windows: [{from: "10:30", to: "12:00", timezone: Europe/Berlin}]}`)
	w.Rate = 0
	w.Start("v2", 2)
	w.do(rollout.Start)
	w.reach(1, rollout.Holding)
	require.Equal(t, "09:30", w.History(event.Started)[0].At.UTC().Format("15:04"))

	until := w.Clock.Now().Add(20 * time.Minute)
	w.order(rollout.Command{Action: rollout.FreezeRoute, Until: until})
	require.True(t, w.RunUntil(time.Hour, func() bool { return w.weight() == 50 }))
	require.WithinRange(t, w.Clock.Now(), until, until.Add(5*time.Second))
}

func TestTheStacksFreezeCoversALaterRouteAndRefusesAStart(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.Control.FreezeAll(t.Context(), time.Time{}, rig.Author))
	w.Start("v1", 2)
	w.apply(byVersion + "rollout: {auto: true, " + threeSteps + "}")
	w.warm().Start("v2", 2)
	require.ErrorContains(t, w.Do(rollout.Start), "the whole stack is frozen by operator until it is unfrozen")
	w.command("start", 0, `"action": "start"`)
	w.Run(5 * time.Minute)
	require.Contains(t, w.told(event.Ignored), "--override-freeze")
	require.Zero(t, w.lossless().Versions["v2"])
}

func TestAFreezeDoesNotTurnBackACutOverThatHasBegun(t *testing.T) {
	w := newWorld(t)
	group := w.AWS.AddGroup(elbsim.Group{Name: "web"})
	w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
	w.Start("v1", 2, rig.Tagged("old"))
	w.green = w.Start("v2", 2, rig.Tagged("new"))
	require.NoError(t, w.Apply(`{version: 1, routes: [{name: web, consul: {service: web, blue: {tags: old}, green: {tags: new}}, rollout: {steps: [{weight: 100}]},
  load_balancers: [{type: target_group, green_target_group_arn: "`+group+`"}]}]}`))
	w.warm().do(rollout.Start)
	require.Subset(t, w.AWS.API().Group(group).Addrs(), rig.Targets(w.green))
	w.do(rollout.FreezeRoute)
	w.reach(1, rollout.Promoted)
	w.lossless()
}
