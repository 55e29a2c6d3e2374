package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/checks"
	"canarysync/internal/app/status"
	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

const nomadRoute = `consul: {service: web, version_meta: version, green: {tags: [canary]}, blue: {}}
rollout: {nomad: {address: "https://nomad.example.com", job: web}, steps: [{weight: 25, hold: 2m}], deadline: 15m, checks: [` + httpCheck + `]}`

// nomad is a job's deployments, for faults that the real Nomad of test/e2e cannot be given on cue.
type nomad struct {
	*world
	latest   judge.Deployment
	canaries []rig.Instance
	down     bool
	// failure is what a promotion ends in, without having happened.
	failure error
	runs    int
	orders  []string
}

func newNomad(t *testing.T) *nomad {
	n := &nomad{world: newWorld(t)}
	n.Checker.Nomad, n.Reconciler.Nomad = n, n
	n.blue = n.Start("v1", 3)
	n.apply(nomadRoute)
	n.warm()
	return n
}

// jobRun places a canary, after prepare has had it.
func (n *nomad) jobRun(version string, prepare func(rig.Instance)) {
	n.canaries = n.Boot(version, 1, rig.Tagged("canary"))
	n.runs++
	n.latest = judge.Deployment{ID: fmt.Sprint("d", n.runs), Status: "running", Groups: []judge.TaskGroup{{Canaries: []string{n.canaries[0].ID}, Desired: 1, Healthy: 1}}}
	if prepare != nil {
		prepare(n.canaries[0])
	}
	n.Register(n.canaries...)
}

func (n *nomad) Latest(context.Context, route.Nomad) (judge.Deployment, error) {
	if n.down {
		return judge.Deployment{}, errors.New("no answer from Nomad")
	}
	return n.latest, nil
}

func (n *nomad) Promote(_ context.Context, _ route.Nomad, id string) error {
	if n.failure != nil {
		return n.failure
	}
	n.orders, n.latest.Groups[0].Promoted = append(n.orders, fmt.Sprint("promote ", id, " at ", n.weight())), true
	return nil
}

func (n *nomad) Fail(_ context.Context, _ route.Nomad, id string) error {
	n.orders, n.latest.Status = append(n.orders, fmt.Sprint("fail ", id, " at ", n.weight())), "failed"
	return nil
}

func (n *nomad) retag() {
	n.canaries[0].Tags = nil
	n.Register(n.canaries...)
}

func (n *nomad) ordered(orders ...string) {
	n.t.Helper()
	n.RunUntil(30*time.Minute, func() bool { return len(n.orders) >= len(orders) })
	n.Run(2 * time.Minute)
	require.Equal(n.t, orders, n.orders, n.told())
}

func TestNomadIsToldOnceAndOnlyWhenItsCanaryServesFromBlue(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", nil)
	require.True(t, n.RunUntil(10*time.Minute, func() bool { return len(n.orders) > 0 }), n.told())
	require.Contains(t, n.blueGroup().Addrs("healthy"), n.canaries[0].Target())
	n.ordered("promote d1 at 25")

	n.retag()
	n.reach(1, rollout.Promoted)
	n.lossless()
}

func TestAnAbortNeedsNoNomadAndTheDeploymentIsFailedWhenItIsBack(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", nil)
	n.reach(1, rollout.Holding)
	n.down = true
	n.Run(5 * time.Minute)
	require.Equal(t, rollout.Holding, n.release().Phase)
	n.do(rollout.Abort)
	require.Equal(t, rollout.RolledBack, n.release().Phase)
	require.Contains(t, n.notices(), `could not have Nomad fail the deployment of job "web": no answer from Nomad`)
	n.down = false
	n.ordered("fail d1 at 0")
	n.lossless()
}

func TestADeploymentThatHasReplacedTheJudgedOneIsNeitherPromotedNorFailed(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", nil)
	n.reach(1, rollout.Holding)
	n.latest = judge.Deployment{ID: "another", Status: "running", Groups: []judge.TaskGroup{{Canaries: []string{"elsewhere"}, Desired: 1, Healthy: 1}}}
	n.reach(1, rollout.RolledBack)
	n.Run(2 * time.Minute)
	require.Empty(t, n.orders)
}

func TestADeploymentThatFailsInNomadRollsTheReleaseBack(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", nil)
	n.reach(1, rollout.Holding)
	n.latest.Status = "failed"
	n.reach(1, rollout.RolledBack)
	require.Contains(t, n.release().Reason, "has failed in Nomad")
	require.Empty(t, n.orders)
}

func TestACanaryThatNeverGetsHealthyOnTheLoadBalancerHasItsDeploymentFailed(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", func(i rig.Instance) { n.Kill(i) })
	n.ordered("fail d1 at 0")
	n.lossless()
}

func TestACanaryThatBreaksInBlueIsTakenOutOfIt(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", func(i rig.Instance) { n.AWS.SetInitial(i.Target(), time.Minute) })
	n.reach(1, rollout.Promoting)
	each(n.canaries, breakages["500"])
	n.ordered("fail d1 at 0")
	require.ElementsMatch(t, rig.Targets(n.blue), n.blueGroup().Addrs())
	require.InDelta(t, 100, n.split("v1"), 0)
}

func TestTheNextJobRunIsJudgedAfterABadOne(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", func(i rig.Instance) { breakages["404"](i.App) })
	n.ordered("fail d1 at 0")
	n.Drop(n.canaries...)
	n.jobRun("v3", nil)
	n.ordered("fail d1 at 0", "promote d2 at 25")
	n.lossless()
}

func TestAJobRunInTheMiddleOfAReleaseIsJudgedFromTheStart(t *testing.T) {
	for name, c := range map[string]struct{ version, without string }{
		"another version": {"v3", ""}, "the same version": {"v2", ""}, "no versions": {"v3", "version_meta: version, "},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNomad(t)
			n.apply(strings.Replace(nomadRoute, c.without, "", 1))
			n.jobRun("v2", nil)
			n.reach(1, rollout.Holding)
			n.Run(100 * time.Second)
			n.Drop(n.canaries...)
			n.jobRun(c.version, func(i rig.Instance) { breakages["404"](i.App) })
			n.ordered("fail d2 at 0")
			n.lossless()
		})
	}
}

func TestADeploymentInheritsNoApproval(t *testing.T) {
	n := newNomad(t)
	n.apply(strings.Replace(nomadRoute, "{weight: 25, hold: 2m}", "{weight: 5, approve: true}, {weight: 25, hold: 2m}", 1))
	n.jobRun("v2", nil)
	n.reach(1, rollout.Approval)
	n.do(rollout.Approve)
	n.Run(100 * time.Second)
	n.Drop(n.canaries...)
	n.jobRun("v2", nil)
	n.Run(10 * time.Minute)
	require.Equal(t, rollout.Approval, n.release().Phase)
	require.Zero(t, n.release().Step, "its steps have their numbers")
	require.Empty(t, n.orders)
	n.lossless()
}

func TestAVersionThatHasBeenSeenBeforeIsJudgedToo(t *testing.T) {
	t.Run("the one that serves", func(t *testing.T) {
		n := newNomad(t)
		n.jobRun("v1", nil)
		n.ordered("promote d1 at 25")
		n.retag()
		n.reach(1, rollout.Promoted)
	})
	t.Run("the one that serves, broken by its configuration", func(t *testing.T) {
		n := newNomad(t)
		n.jobRun("v1", func(i rig.Instance) { breakages["404"](i.App) })
		n.ordered("fail d1 at 0")
		require.Equal(t, status.RolledBack, n.wait("v1").Outcome)
	})
	t.Run("one that was aborted", func(t *testing.T) {
		n := newNomad(t)
		n.jobRun("v2", func(i rig.Instance) { breakages["404"](i.App) })
		n.ordered("fail d1 at 0")
		n.Drop(n.canaries...)
		n.jobRun("v2", nil)
		n.ordered("fail d1 at 0", "promote d2 at 25")
	})
}

func TestOnceNomadHasPromotedThereIsNoWayBack(t *testing.T) {
	for name, end := range map[string]func(*nomad){
		"for an abort":       func(n *nomad) { n.do(rollout.Abort) },
		"for a failed check": func(n *nomad) { each(n.canaries, breakages["500"]) },
		"at the deadline":    func(*nomad) {},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNomad(t)
			n.jobRun("v2", nil)
			n.ordered("promote d1 at 25")
			end(n)
			n.ordered("promote d1 at 25", "fail d1 at 0")
			require.Equal(t, status.NoWayBack, n.wait("v2").Outcome)
			require.Contains(t, n.blueGroup().Addrs(), n.canaries[0].Target())

			n.retag()
			n.Run(3 * time.Minute)
			require.Equal(t, status.NoWayBack, n.wait("v2").Outcome)
			require.Empty(t, n.told(event.Rollback, event.Promoted))

			n.jobRun("v1", nil)
			n.ordered("promote d1 at 25", "fail d1 at 0", "promote d2 at 25")
		})
	}
}

func TestAPromotionThatNomadRefusedLeavesTheWayBack(t *testing.T) {
	n := newNomad(t)
	n.failure = checks.Refused{Cause: errors.New("403 Forbidden")}
	n.jobRun("v2", nil)
	n.Run(5 * time.Minute)
	require.Contains(t, n.notices(), "could not have Nomad promote")
	n.down = true
	n.do(rollout.Abort)
	require.Equal(t, status.RolledBack, n.wait("v2").Outcome)
	require.Empty(t, n.told(event.Stuck))
}

func TestAPromotionInDoubtIsLookedUpBeforeAnAbortLands(t *testing.T) {
	n := newNomad(t)
	n.failure = errors.New("no answer")
	n.jobRun("v2", nil)
	n.Run(5 * time.Minute)
	n.do(rollout.Abort)
	n.ordered("fail d1 at 0")
	require.Equal(t, status.RolledBack, n.wait("v2").Outcome)
	require.InDelta(t, 100, n.split("v1"), 0)
}

func TestADeploymentIsNotFailedWhileItsCanariesHaveTraffic(t *testing.T) {
	n := newNomad(t)
	n.down = true
	n.jobRun("v2", nil)
	n.reach(1, rollout.RolledBack)
	n.do(rollout.SetWeight, 100)
	n.down = false
	n.Run(5 * time.Minute)
	require.Empty(t, n.orders)
}

func TestABadCanaryOfAVersionThatBlueAlsoHoldsIsRolledBack(t *testing.T) {
	n := newNomad(t)
	n.Start("v0", 1)
	n.jobRun("v0", func(i rig.Instance) { breakages["404"](i.App) })
	n.ordered("fail d1 at 0")
	n.Drop(n.canaries...)
	n.jobRun("v3", nil)
	n.ordered("fail d1 at 0", "promote d2 at 25")
}

func TestAJobRunWhileAnAbortIsLandingIsJudged(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", nil)
	n.reach(1, rollout.Holding)
	throttledUntil := n.Clock.Now().Add(20 * time.Second)
	n.AWS.Before(func(c elbsim.Call) (fault elbsim.Fault) {
		if c.Action == "ModifyRule" && n.Clock.Now().Before(throttledUntil) {
			fault.Code = "Throttling"
		}
		return fault
	})
	n.do(rollout.Abort)
	n.Drop(n.canaries...)
	n.jobRun("v2", nil)
	n.ordered("promote d2 at 25")
}

func TestADeploymentIsFailedThoughNomadWasNeverReadDuringItsRelease(t *testing.T) {
	n := newNomad(t)
	n.down = true
	n.jobRun("v2", func(i rig.Instance) { breakages["500"](i.App) })
	n.reach(1, rollout.RolledBack)
	n.down = false
	n.ordered("fail d1 at 0")
}

func TestACanaryLeavesBlueThoughAnOldInstanceIsStartingThere(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", nil)
	n.reach(1, rollout.Promoting)
	n.do(rollout.Pause)
	slow := n.Boot("v1", 1)
	n.AWS.SetInitial(slow[0].Target(), 5*time.Minute)
	n.Register(slow...)
	n.Run(time.Minute)
	n.do(rollout.Abort)
	require.NotContains(t, n.blueGroup().Addrs(), n.canaries[0].Target())
}

func TestNomadIsNotToldWhileAGuardSeesAFault(t *testing.T) {
	n := newNomad(t)
	n.apply(strings.Replace(nomadRoute, "body_contains: web", "mode: guard", 1))
	n.jobRun("v2", nil)
	n.reach(1, rollout.Promoting)
	each(n.canaries, breakages["500"])
	n.ordered("fail d1 at 0")
}
