package record_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

func TestFormat2OpensWhole(t *testing.T) {
	eachSample(t, 2, func(t *testing.T, kind string, body []byte) {
		opened, err := open(t, kind, body)
		require.NoError(t, err)
		// paced_until is a timer of a few seconds, which nothing reads.
		body = regexp.MustCompile(`\s*"paced_until": "[^"]*",|,\s*"paced_until": "[^"]*"`).ReplaceAll(body, nil)
		require.JSONEq(t, string(body), string(store(t, kind, opened)))
	})
}

var samplesTo = flag.String("write-samples", "", "the folder to write samples of the current format to")

// sampler runs a route, and keeps what it stores.
type sampler struct {
	*rig.Rig
	t *testing.T
}

func (s sampler) keep(name string) {
	items, err := s.Control.Records.Table.List(s.t.Context(), partitionOf(kindOf(name)), 1)
	require.NoError(s.t, err)
	require.NotEmpty(s.t, items, name)
	require.True(s.t, bytes.HasPrefix(items[0].Body, []byte(`{"format":2,`)), name)
	if *samplesTo != "" {
		var text bytes.Buffer
		require.NoError(s.t, json.Indent(&text, items[0].Body, "", "  "))
		require.NoError(s.t, os.WriteFile(filepath.Join(*samplesTo, name+".json"), append(text.Bytes(), '\n'), 0o600))
	}
}

func (s sampler) reach(phase rollout.Phase) {
	require.True(s.t, s.RunUntil(15*time.Minute, func() bool {
		r := s.Web().State.Rollout.Release
		return r != nil && r.Phase == phase
	}), phase)
}

func TestAReleaseWritesEveryRecordInFormat2(t *testing.T) {
	s := sampler{rig.New(rig.Options{}), t}
	s.Start("v1", 2)
	require.NoError(t, s.Apply(s.Routes(`consul: {service: web, version_meta: version}
rollout: {auto: true, steps: [{weight: 25, hold: 5m, approve: true}], checks: [{type: error_rate, max_percent: 5}, {type: latency, max: 500ms}]}`, "enable_stickiness: true")))
	s.Run(90 * time.Second)
	s.Rate = 10
	s.Start("v2", 2)
	s.reach(rollout.Approval)
	s.keep("state-releasing")
	s.keep("seen")

	s.Send(`{"route": "web", "action": "approve", "step": 1}`)
	require.True(t, rig.Deliver(t.Context(), s.Inbox, s.CommandFunc.Handle))
	require.NoError(t, s.Do(rollout.Abort))
	s.keep("intent")
	s.reach(rollout.RolledBack)
	s.keep("state-aborted")
	s.keep("history")

	require.NoError(t, s.Work.Send(t.Context(), message.Work{Checkup: &message.Checkup{ID: "sample", Services: []string{rig.Service}, Routes: []string{rig.Service}}}.Message()))
	s.Drain()
	s.keep("probe")
	require.NoError(t, s.Control.Delete(t.Context(), rig.Service, true, rig.Author))
	s.keep("intent-deleting")
}

func TestACutOverThatFailsOverWritesFormat2(t *testing.T) {
	s := sampler{rig.New(rig.Options{}), t}
	group := s.AWS.AddGroup(elbsim.Group{Name: "only"})
	s.AWS.AddRule(s.Listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
	s.Start("v1", 2, rig.Tagged("blue"))
	green := s.Start("v2", 2, rig.Tagged("green"))
	require.NoError(t, s.Apply(`{version: 1, routes: [{name: web, green_weight: 100, consul: {service: web, blue: {tags: [blue]}, green: {tags: [green]}},
  load_balancers: [{type: target_group, green_target_group_arn: "`+group+`"}]}]}`))
	s.Run(90 * time.Second)
	s.Kill(green...)
	require.True(t, s.RunUntil(5*time.Minute, func() bool { return s.Web().State.Rollout.Balancers[group].Failover != nil }))
	s.keep("state-failing-over")
}
