package main

import (
	"context"
	"net/netip"
	"strings"
	"testing"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/stretchr/testify/assert"

	"canarysync/internal/cli"
	"canarysync/internal/core/catalog"
	"canarysync/internal/provider/aws/stack"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// world is an account in this process, on a fake clock. It is the trial's clock, Consul and deployer.
type world struct {
	*rig.Rig
	t        *testing.T
	trial    *trial
	out      strings.Builder
	nlbGroup string
	// deployed is true while the stack's functions run.
	deployed             bool
	deployErr, deleteErr error
}

func newWorld(t *testing.T) *world {
	w := &world{Rig: rig.New(rig.Options{}), t: t}
	s := settings{listener: w.Listener, priority: 49999, target: netip.MustParseAddrPort(w.Boot("v1", 1)[0].Target())}
	s.nlbListener, w.nlbGroup = addNLB(w.AWS)
	w.trial = &trial{
		account: account{settings: s, pace: accountPace, name: "live-test", elb: elbv2.NewFromConfig(w.AWSConfig), clock: w},
		stack:   rig.Stack, deployer: w, consul: w, out: &w.out,
		cli: cli.Env{AWS: &w.AWSConfig, Clock: w, Stack: func(_ context.Context, name string) (*cli.Stack, error) {
			return &cli.Stack{Outputs: stack.Outputs{Name: name}, Control: w.Control, Caller: func(context.Context) string { return "operator" }}, nil
		}},
	}
	t.Cleanup(func() { t.Log(w.out.String()) })
	return w
}

func addNLB(sim *elbsim.Sim) (listener, group string) {
	group = sim.AddGroup(elbsim.Group{Name: "broker", Protocol: "TCP"})
	return sim.AddListener(sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "spare", Type: elbsim.NLB}), "TCP", 1883, elbsim.ForwardTo(group)), group
}

func (w *world) Now() time.Time { return w.Clock.Now() }

func (w *world) Sleep(ctx context.Context, d time.Duration) error {
	if w.deployed {
		w.Run(d)
	} else {
		w.Clock.Advance(d)
	}
	return ctx.Err()
}

func (w *world) Deploy(context.Context, string) error {
	w.deployed = true
	return w.deployErr
}

func (w *world) Delete(ctx context.Context, _ string) error {
	w.deployed = ctx.Err() != nil
	return w.deleteErr
}

func (w *world) Register(service string, instance catalog.Instance) error {
	w.Consul.Register(service, instance)
	return nil
}

func (w *world) Deregister(node string) error {
	for _, instance := range w.Consul.Instances(w.trial.service()) {
		if instance.Node == node {
			w.Consul.Deregister(instance.ID)
		}
	}
	return nil
}

// isAsFound checks that the run has left nothing, and taken nothing that was there.
func (w *world) isAsFound() {
	w.t.Helper()
	api := w.AWS.API()
	assert.False(w.t, w.deployed, "the stack")
	assert.Empty(w.t, w.Consul.Instances(w.trial.service()))
	assert.Len(w.t, api.Rules(w.Listener), 1)
	assert.Len(w.t, api.Groups(), 1)
	assert.Equal(w.t, map[string]int{w.nlbGroup: 1}, api.Rules(w.trial.nlbListener)[0].Weights())
}
