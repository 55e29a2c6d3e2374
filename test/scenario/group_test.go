package scenario

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
)

func (w *world) deployTo(name, version string) []rig.Instance {
	all := w.Boot(version, 2)
	for _, i := range all {
		w.Consul.Register(name, i.Instance)
	}
	w.Hook(name)
	return all
}

func (w *world) applyVersioned(name string, priority int, keys string) {
	require.NoError(w.t, w.Apply(fmt.Sprintf("version: 1\nroutes:\n- {name: %s, consul: {service: %[1]s, version_meta: version}, %s, load_balancers: [{type: alb, listener_arn: %q, hosts: %[1]s.example.com, listener_rule_priority: %[4]d}]}\n", name, keys, w.Listener, priority)))
}

func (w *world) rolloutOf(name string) rollout.State {
	r, err := w.Control.Route(w.t.Context(), name)
	require.NoError(w.t, err)
	return r.State.Rollout
}

func (w *world) orderOn(name string, cmd rollout.Command) {
	_, err := w.Control.Command(w.t.Context(), name, "", cmd)
	require.NoError(w.t, err)
}

func nomadGroup(t *testing.T) *nomad {
	n := newNomad(t)
	n.apply(nomadRoute[:len(nomadRoute)-1] + ", group: g}")
	n.deployTo("api", "v1")
	n.applyVersioned("api", 900, "rollout: {auto: true, group: g, steps: [{weight: 25, hold: 1m}, {weight: 100}]}")
	n.Run(3 * time.Minute)
	return n
}

func TestAMemberIsNotPromotedBeforeNomadHasPromoted(t *testing.T) {
	n := nomadGroup(t)
	n.failure = errors.New("403 Permission denied")
	n.jobRun("v2", nil)
	n.deployTo("api", "v2")
	promoted := n.RunUntil(10*time.Minute, func() bool { r := n.rolloutOf("api").Release; return r != nil && r.Phase == rollout.Promoted })
	assert.False(t, promoted, "api is promoted while web is %s at %d%%", n.release().Phase, n.weight())
	require.True(t, n.RunUntil(90*time.Minute, func() bool { return n.rolloutOf("api").Release.Phase == rollout.RolledBack }))
}

func TestNomadIsNotAskedWhileAMemberIsBehind(t *testing.T) {
	n := nomadGroup(t)
	n.jobRun("v2", nil)
	require.True(t, n.RunUntil(10*time.Minute, func() bool { return n.Web().State.Rollout.Release != nil && n.release().Phase == rollout.Promoting }))
	require.Empty(t, n.orders)
	n.deployTo("api", "v2")
	n.Drain()
	n.orderOn("api", rollout.Command{Action: rollout.Pause})
	n.Run(3 * time.Minute)
	assert.Empty(t, n.orders, "api is %s, paused %v", n.rolloutOf("api").Release.Phase, n.rolloutOf("api").Release.Paused)
}
