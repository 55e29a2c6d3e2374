package scenario

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/judge"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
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
	orders   []string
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
	n.latest = judge.Deployment{ID: "of-" + version, Status: "running", Groups: []judge.TaskGroup{{Canaries: []string{n.canaries[0].ID}, Desired: 1, Healthy: 1}}}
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
	n.orders, n.latest.Groups[0].Promoted = append(n.orders, fmt.Sprint("promote ", id, " at ", n.weight())), true
	return nil
}

func (n *nomad) Fail(_ context.Context, _ route.Nomad, id string) error {
	n.orders, n.latest.Status = append(n.orders, fmt.Sprint("fail ", id, " at ", n.weight())), "failed"
	return nil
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
	n.ordered("promote of-v2 at 25")

	n.canaries[0].Tags = nil
	n.Register(n.canaries...)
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
	n.ordered("fail of-v2 at 0")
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
	n.ordered("fail of-v2 at 0")
	n.lossless()
}

func TestACanaryThatBreaksInBlueIsTakenOutOfIt(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", func(i rig.Instance) { n.AWS.SetInitial(i.Target(), time.Minute) })
	n.reach(1, rollout.Promoting)
	each(n.canaries, breakages["500"])
	n.ordered("fail of-v2 at 0")
	require.ElementsMatch(t, rig.Targets(n.blue), n.blueGroup().Addrs())
	require.InDelta(t, 100, n.split("v1"), 0)
}

func TestTheNextJobRunIsJudgedAfterABadOne(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", func(i rig.Instance) { breakages["404"](i.App) })
	n.ordered("fail of-v2 at 0")
	n.Drop(n.canaries...)
	n.jobRun("v3", nil)
	n.ordered("fail of-v2 at 0", "promote of-v3 at 25")
	n.lossless()
}

func TestAJobRunInTheMiddleOfAReleaseIsJudgedFromTheStart(t *testing.T) {
	n := newNomad(t)
	n.jobRun("v2", nil)
	n.reach(1, rollout.Holding)
	n.Run(100 * time.Second)
	n.Drop(n.canaries...)
	n.jobRun("v3", func(i rig.Instance) { breakages["404"](i.App) })
	n.ordered("fail of-v3 at 0")
	require.Zero(t, n.lossless().Versions["v3"])
}
