package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/sandbox"
)

const (
	// The shared clock moves by stride, with strideRequests sent each time.
	stride         = 10 * time.Second
	strideRequests = 25
	badShare       = 0.25
)

const releasedRoute = `version: 1
routes:
  - name: checkout
    consul: {service: checkout, version_meta: version}
    load_balancers:
      - {type: alb, listener_arn: '%s', hosts: [checkout.example.com], deregistration_delay: 30s}
    rollout:
      auto: %t
      steps:
        - {weight: 20, hold: 1m}
        - {weight: 100, hold: 1m}
      checks:
        - {type: error_rate, max_percent: 5}
        - {type: alarm, names: [checkout-errors]}
    notify:
      - {type: sns, topic_arn: '` + topicARN + `'}
`

// pipeline deploys versions to a stack that runs on the shared clock, with AWS's own delays in the
// simulator: 20 s for an edit, and 90 s for a metric, which has no point for a minute without errors.
type pipeline struct {
	stack
	clock   *sharedClock
	traffic app.Driver
	// sent holds the results since a release or a retirement began.
	sent    []app.Result
	strides int
}

// pass moves time on until something holds. It stands in for the schedule and the queue pollers.
func (p *pipeline) pass(what string, holds func() bool) {
	p.t.Helper()
	until(p.t, what, func() bool {
		if p.traffic.URL != "" {
			p.sent = append(p.sent, p.traffic.Send(strideRequests))
		}
		p.clock.advance(p.t, stride)
		if p.strides++; p.strides%int(time.Minute/stride) == 0 {
			require.NoError(p.t, p.Tick(p.t.Context()))
		}
		require.NoError(p.t, p.Drain(p.t.Context()))
		return holds()
	})
}

func (p *pipeline) passFor(d time.Duration) {
	p.t.Helper()
	end := p.clock.Now().Add(d)
	p.pass(fmt.Sprint(d, " have passed"), func() bool { return p.clock.Now().After(end) })
}

// await runs a waiting command while time passes.
func (p *pipeline) await(code int, args ...string) answer {
	p.t.Helper()
	command := p.cli.start(append(args, "--json", "--timeout", "24h")...)
	p.pass(strings.Join(args, " ")+" ends", command.ended)
	return command.answers(code)
}

// release follows one release to its end, and returns what became of the requests meanwhile.
func (p *pipeline) release(code int, serving string, args ...string) (answer, app.Result) {
	p.t.Helper()
	p.sent = nil
	began, stream := p.clock.Now(), p.traffic.Start(trafficEvery)
	defer stream.Stop()
	got := p.await(code, args...)
	p.passFor(30 * time.Second)
	var total app.Result
	for _, r := range append(p.sent, stream.Stop()) {
		total.Add(r)
	}
	p.t.Logf("%s, in %s of its clock; %d of %d requests failed; answers by version: %v", got.Detail, p.clock.Now().Sub(began).Round(time.Minute), total.Failed, total.Sent, total.Versions)
	assert.Zero(p.t, total.Dropped())
	assert.Equal(p.t, map[string]int{serving: 50}, p.traffic.Send(50).Versions)
	return got, total
}

// retire stops instances as a scheduler would: out of Consul, and off once they are no targets.
func (p *pipeline) retire(instances []*sandbox.Instance) {
	p.t.Helper()
	p.sent = nil
	p.deregister(instances...)
	leaving := func(target elbsim.Target) bool { return slices.Contains(targets(instances...), target.Addr()) }
	p.pass("the instances have left the load balancer", func() bool {
		return !slices.ContainsFunc(p.Sim.Live().Groups(), func(g elbsim.Group) bool { return slices.ContainsFunc(g.Targets, leaving) })
	})
	for _, i := range instances {
		i.Kill()
	}
	for _, r := range p.sent {
		assert.Zero(p.t, r.Failed)
	}
}

func (p *pipeline) deploy(version string, errorShare float64) []*sandbox.Instance {
	instances := p.add(2, sandbox.InstanceSpec{Service: "checkout", Version: version})
	for _, i := range instances {
		i.App.SetErrorShare(errorShare)
	}
	return instances
}

// promotes requires that a waiting command sees a version promoted, with no failed request.
func (p *pipeline) promotes(version string, args ...string) {
	p.t.Helper()
	got, traffic := p.release(0, version, args...)
	assert.Equal(p.t, "promoted", got.Outcome)
	assert.Zero(p.t, traffic.Failed)
}

// rollsBack requires that a waiting command sees a bad version rolled back in its first step.
func (p *pipeline) rollsBack(version, to string, args ...string) {
	p.t.Helper()
	got, traffic := p.release(4, to, args...)
	assert.Equal(p.t, "rolled_back", got.Outcome)
	assert.Regexp(p.t, `error_rate failed: \d+ errors in \d+ requests`, got.Detail)
	assert.Positive(p.t, traffic.Failed)
	assert.InDelta(p.t, badShare*float64(traffic.Versions[version]), traffic.Failed, 2, "only what the bad version itself answered has failed")
	assert.LessOrEqual(p.t, traffic.Percent(version), 20.0)
}

func (p *pipeline) apply(auto bool) {
	p.t.Helper()
	p.await(0, "apply", "-f", p.cli.save("routes.yaml", fmt.Sprintf(releasedRoute, p.ListenerARN, auto)), "--wait")
}

func TestThreeReleasesByVersionAlone(t *testing.T) {
	t.Parallel()
	c, binaries := buildOnSharedClock(t)
	s := deploy(t, sandbox.Options{Binaries: binaries, Clock: c, Lead: c.Lead, RetryAfter: time.Second, Parameters: map[string]string{"NotifyTopicArns": topicARN}})
	s.Pause()
	s.Sim.SetAlarm(elbsim.Alarm{Name: "checkout-errors", State: "OK"})
	bridge, topic := s.subscribe()
	p := &pipeline{stack: s, clock: c}
	v1 := p.deploy("v1", 0)
	p.apply(true)
	s.watch()
	p.passFor(30 * time.Second)
	p.traffic = app.Driver{URL: s.URL, Host: "checkout.example.com"}

	v2 := p.deploy("v2", 0)
	p.promotes("v2", "rollout", "wait", "checkout", "--version", "v2")
	p.retire(v1)
	v3 := p.deploy("v3", badShare)
	p.rollsBack("v3", "v2", "rollout", "wait", "checkout", "--version", "v3")
	p.retire(v3)
	v4 := p.deploy("v4", 0)
	p.promotes("v4", "rollout", "wait", "checkout", "--version", "v4")
	p.retire(v2)

	want := []string{"started v2", "promoted v2", "started v3", "rolled_back v3", "started v4", "promoted v4"}
	var history []string
	for _, e := range s.cli.run(0, "history", "checkout", "-n", "0").Events {
		if e.Kind == "started" || e.Kind == "promoted" || e.Kind == "rolled_back" {
			history = append(history, e.Kind+" "+e.Version)
		}
	}
	assert.Equal(t, want, history)
	p.notified(bridge, want)
	p.notified(topic, want)
	assert.Subset(t, s.actions(sandbox.Reconcile), s.Granted(sandbox.Reconcile, "cloudwatch", "events", "sns"))

	// Without rollout.auto, the commands that ask for a release tell its end in the same way.
	p.apply(false)
	p.deploy("v5", 0)
	s.cli.run(0, "rollout", "start", "checkout", "--version", "v5")
	p.passFor(time.Minute)
	p.promotes("v5", "rollout", "promote", "checkout", "--wait")
	p.retire(v4)
	p.deploy("v6", badShare)
	p.rollsBack("v6", "v5", "rollout", "start", "checkout", "--version", "v6", "--wait")
}
