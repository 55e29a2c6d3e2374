package record_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

const (
	listener   = "arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/edge/4a88d3621b45035e/4fefaf09c44871e9"
	blueGroup  = "web-blue-d6up5e1g09"
	greenGroup = "web-green-d6up5e1g09"
)

// at is a time in the hour in which the samples were written.
func at(minute, second int) time.Time {
	return time.Date(2026, time.January, 5, 9, minute, second, 0, time.UTC)
}

func TestFormat1IsStoredAgainAsFormat2(t *testing.T) {
	eachSample(t, 1, func(t *testing.T, kind string, body []byte) {
		opened, err := open(t, kind, body)
		require.NoError(t, err)
		again := string(store(t, kind, opened))
		require.True(t, strings.HasPrefix(again, `{"format":2,`), again)
		if kind != "state" {
			was := strings.NewReplacer(`"format": 1`, `"format": 2`, `"ok": false,`, "").Replace(string(body))
			assert.JSONEq(t, was, again)
		}
	})
}

func TestFormat1Intents(t *testing.T) {
	intent := sample[record.Intent](t, "format-1/intent.json")
	assert.Equal(t, []rollout.Command{{Seq: 2, Action: rollout.Abort, By: "operator", At: at(6, 46)}}, intent.Commands)
	assert.Equal(t, plan.Keep, sample[record.Intent](t, "format-1/intent-deleting.json").Leave)

	for body, want := range map[string]int{
		`{"format": 1, "commands": [{"action": "approve", "release": 1}]}`:            1,
		`{"format": 1, "commands": [{"action": "approve", "release": 1, "step": 1}]}`: 2,
		`{"format": 2, "commands": [{"action": "approve", "release": 1, "step": 1}]}`: 1,
		`{"format": 1, "commands": [{"action": "pause"}]}`:                            0,
	} {
		opened, err := open(t, "intent", []byte(body))
		require.NoError(t, err)
		assert.Equal(t, want, opened.(record.Intent).Commands[0].Step, body)
	}
}

func TestFormat1Releasing(t *testing.T) {
	s := sample[record.State](t, "format-1/state-releasing.json")
	r := s.Rollout.Release
	assert.Equal(t, rollout.State{
		Stored:     &rollout.Stored{Percent: 25, By: "release 1 (v2), step 1", Cause: rollout.ByRelease},
		Sides:      lb.BySide[rollout.Side]{Blue: rollout.Side{Role: rollout.Serving, Version: "v1"}, Green: rollout.Side{Role: rollout.Candidate, Version: "v2"}},
		VersionKey: "version", Past: []rollout.PastVersion{{Name: "v1", Role: rollout.Previous}, {Name: "v2", Role: rollout.Previous}},
		Balancers: map[string]rollout.Balancer{listener: {Weight: new(25)}},
		Release: &rollout.Release{
			Number: 1, Phase: rollout.Approval, By: "rollout.auto", To: lb.Green, Version: "v2", OldVersion: "v1", Forced: true,
			Steps:     []route.Step{{Weight: 25, Hold: route.Duration(5 * time.Minute), Approve: true}, {Weight: 100}},
			StartedAt: at(1, 30), StepAt: at(1, 30), ExposedAt: at(1, 45), HeldAt: at(1, 45), Clock: at(6, 45), Checks: r.Checks, Ledger: r.Ledger,
		},
	}, s.Rollout)
	require.Len(t, r.Checks, 4)
	assert.Equal(t, `alarm pass "errors" is OK`, fmt.Sprint(r.Checks[3].Check, " ", r.Checks[3].Verdict, " ", r.Checks[3].Detail))
	require.Len(t, r.Ledger.Readings, 1)
	assert.Equal(t, at(4, 0), r.Ledger.Readings[0].End)
	assert.Len(t, r.Ledger.Readings[0].Results, 2)

	b := s.Balancers[listener]
	assert.Equal(t, listener, b.Config.Key())
	assert.Contains(t, string(b.Memo), "j09rndbnkcdv4nut")
	assert.Equal(t, observe.Memory{
		Groups: map[string]observe.GroupMemory{
			blueGroup: {HadTraffic: true, Pinned: true, Digest: 3910761134}, greenGroup: {HadTraffic: true, Pinned: true, Digest: 3793305282},
		},
		Sides: lb.BySide[observe.SideMemory]{Blue: observe.SideMemory{FitSince: at(0, 15), Version: "v1"}, Green: observe.SideMemory{FitSince: at(1, 45), Version: "v2"}},
	}, b.Memory)

	side := &record.SideReport{Fit: true, Reachable: true, Wanted: new(2), Instances: 2, Targets: map[lb.Health]int{lb.Healthy: 2}}
	outputs := s.Report.Balancers[0].Outputs
	assert.Len(t, outputs, 4)
	assert.Equal(t, record.State{
		Header: record.Header{Format: 1, Rev: 1}, Born: at(0, 0), Name: "web", Rollout: s.Rollout, Balancers: s.Balancers,
		Consul: catalog.Marks{"web/////": {Index: 5}}, Events: 10, IntentRev: 1,
		PassedAt: at(6, 45), SweptAt: at(6, 0), FollowUpAt: at(6, 45),
		Report: record.Report{
			At: at(6, 45), Converged: true, WantedWeight: new(25), WeightFrom: "release 1 (v2), step 1",
			Balancers: []record.BalancerReport{{Label: "alb/edge", GreenWeight: new(25), Blue: side, Green: side, Outputs: outputs}},
		},
	}, s)
}

func TestFormat1Aborted(t *testing.T) {
	s := sample[record.State](t, "format-1/state-aborted.json")
	assert.Equal(t, &rollout.Stored{By: "abort: aborted by operator", Cause: rollout.ByAbort}, s.Rollout.Stored)
	assert.Equal(t, &rollout.Rollback{
		From: lb.Green, Version: "v2", Release: 1, Reason: "aborted by operator", By: "operator", ByOperator: true,
		Progress: rollout.Landed, LandedOn: []string{listener},
	}, s.Rollout.Abort)
	assert.Equal(t, rollout.RolledBack, s.Rollout.Release.Phase)
	assert.Equal(t, rollout.Side{Role: rollout.Aborted, Version: "v2"}, s.Rollout.Sides.Green)
	assert.True(t, s.Rollout.WasAborted("v2"))
	assert.EqualValues(t, 2, s.Consumed)

	memory := s.Balancers[listener].Memory
	assert.Equal(t, []observe.Write{{
		Number: 1, At: at(6, 46), Verb: lb.Shift, Landed: true,
		Forward: lb.Forward{Shares: []lb.Share{{Group: blueGroup, Weight: 100}}, Sticky: 10 * time.Minute},
		Before:  lb.Forward{Shares: []lb.Share{{Group: blueGroup, Weight: 75}, {Group: greenGroup, Weight: 25}}, Sticky: 10 * time.Minute},
	}}, memory.Writes)
	assert.Equal(t, observe.GroupMemory{HadTraffic: true, IdleSince: at(6, 46), OutSince: at(6, 46), CookiesUntil: at(16, 46), Digest: 3793305282}, memory.Groups[greenGroup])
	assert.Equal(t, observe.SideMemory{IdleSince: at(6, 46), Version: "v2"}, memory.Sides.Green)
	assert.False(t, s.Report.Balancers[0].Green.Reachable)
	assert.Equal(t, notice.StickyClients, s.Report.Balancers[0].Notices[0].Code)
}

func TestFormat1FailedOver(t *testing.T) {
	s := sample[record.State](t, "format-1/state-failed-over.json")
	assert.Equal(t, rollout.State{
		Sides:     lb.BySide[rollout.Side]{Blue: rollout.Side{Role: rollout.Serving}, Green: rollout.Side{Role: rollout.Previous}},
		Balancers: map[string]rollout.Balancer{listener: {Weight: new(0), Failover: &rollout.Failover{To: lb.Blue, Symptoms: "died", Landed: true}}},
	}, s.Rollout)
	assert.Equal(t, at(1, 31), s.TroubleSince)

	split := func(green int) lb.Forward {
		return lb.Forward{Shares: []lb.Share{{Group: "blue-4", Weight: 100 - green}, {Group: greenGroup, Weight: green}}}
	}
	memory := s.Balancers[listener].Memory
	assert.Equal(t, []observe.Write{
		{Number: 1, At: at(1, 30), Verb: lb.Deregister, Resource: greenGroup, Targets: []lb.Target{{ID: "10.0.1.15", Port: 8080}}},
		{Number: 2, At: at(1, 31), Verb: lb.Shift, Forward: split(0), Before: split(50), Landed: true},
	}, memory.Writes)
	assert.Equal(t, observe.GroupMemory{HadTraffic: true, IdleSince: at(1, 31)}, memory.Groups[greenGroup], "members that have just changed have no digest")
}

// format1 opens a state with a rollout and the memory of one ALB, whose groups are b and g.
func format1(t *testing.T, rolloutKeys, memoryKeys string) record.State {
	body := fmt.Sprintf(`{"format": 1, "name": "web", "passed_at": "2026-01-05T09:10:00Z", "rollout": {%s},
		"outbox": [{"id": "1", "route": "web", "kind": "started", "summary": "it began"}],
		"load_balancers": {%q: {"config": {"type": "alb", "listener_arn": %[2]q}, "memory": {"seen": true, "groups": {"b": {}, "g": {}}, %s}}},
		"report": {"load_balancers": [{"name": "alb/edge", "outputs": {"blue_target_group_arn": "targetgroup/b/1", "target_group_arn": "targetgroup/g/2"}}]}}`,
		rolloutKeys, listener, memoryKeys)
	require.True(t, json.Valid([]byte(body)), body)
	opened, err := open(t, "state", []byte(body))
	require.NoError(t, err)
	return opened.(record.State)
}

func TestFormat1Roles(t *testing.T) {
	const (
		versions   = `"version_key": "version", "versions": {"blue": "v1", "green": "v2"}, `
		tried      = versions + `"past": [{"name": "v1"}, {"name": "v2"}], `
		aborted    = versions + `"past": [{"name": "v1"}, {"name": "v2", "aborted": true}], `
		abort      = `"epoch": 2, "stored": {"percent": 0, "by": "abort: aborted by ops", "abort": true}, "untried": "green"`
		promoted   = `"epoch": 2, "base": "blue", "release": {"number": 1, "phase": "promoted", "from": "blue", "to": "green", "step": 1}, `
		onBlue     = `"weight": 0, "reached": 2, "blue": {"served": true}`
		backOnBlue = onBlue + `, "green": {"served": true}`
		onGreen    = `"weight": 100, "blue": {"served": true}, "green": {"served": true}`
	)
	for name, c := range map[string]struct {
		rollout, memory string
		auto            bool
		want            string
	}{
		"no second version":                     {`"version_key": "version", "versions": {"blue": "v1"}`, onBlue, true, "serving empty"},
		"a new version where one had served":    {versions + `"untried": "green"`, backOnBlue, true, "serving candidate"},
		"a version that was found in its group": {tried + `"epoch": 0`, onBlue, true, "serving candidate"},
		"a version that has served":             {tried + `"epoch": 0`, backOnBlue, true, "serving previous"},
		"an aborted version":                    {aborted + abort, onBlue, true, "serving aborted abort"},
		"an aborted version with no way back":   {aborted + abort, onGreen, true, "serving aborted abort"},
		"an aborted version given a weight":     {aborted + `"stored": {"percent": 100, "by": "ops"}`, onGreen, true, "serving candidate command"},
		"a called-off version that had served":  {aborted + `"epoch": 0`, backOnBlue, true, "serving aborted"},

		"a side that was never decided on":        {`"epoch": 0`, onBlue, true, "serving empty"},
		"an untried side":                         {`"epoch": 1, "stored": {"percent": 0, "by": "ops"}`, onBlue, false, "serving candidate command"},
		"an untried side that auto passed over":   {`"epoch": 1, "stored": {"percent": 0, "by": "ops"}`, onBlue, true, "serving aborted command"},
		"an aborted side":                         {abort, onBlue, true, "serving aborted abort"},
		"an aborted side that has been emptied":   {abort + `, "emptied": "green"`, onBlue, true, "serving empty abort"},
		"an emptied side whose abort is underway": {abort + `, "emptied": "green"`, onGreen, true, "serving aborted abort"},
		"a promotion":                             {promoted + `"stored": {"percent": 100, "by": "release 1, step 2"}`, onGreen, true, "previous serving promotion"},
		"a failover after a promotion":            {promoted + `"stored": {"percent": 0, "by": "failover from green"}`, backOnBlue, true, "serving previous failover"},
		"a retag":                                 {`"stored": {"percent": 0, "by": "promotion: retagged"}, "untried": "green", "emptied": "green"`, onBlue, true, "serving empty retag"},
		"a side that a weight has replaced":       {`"epoch": 1, "stored": {"percent": 100, "by": "ops"}, "emptied": "blue"`, onGreen, true, "empty serving command"},
	} {
		intent := record.Intent{Route: route.Route{Name: "web", Rollout: &route.Rollout{Auto: c.auto}}}
		s := format1(t, c.rollout, c.memory).For(intent).Rollout
		got := fmt.Sprint(s.Sides.Blue.Role, " ", s.Sides.Green.Role)
		if s.Stored != nil {
			got += " " + string(s.Stored.Cause)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestFormat1PromotionRemembersWhatItReplaced(t *testing.T) {
	s := format1(t, `"stored": {"percent": 100, "by": "release 1 (v2), step 2"}, "base": "green", "untried": "blue",
		"release": {"number": 1, "phase": "promoted", "to": "green", "step": 1, "version": "v2", "old_version": "v1"},
		"version_key": "version", "versions": {"blue": "v3", "green": "v2"}`, `"weight": 100`)
	assert.Equal(t, "v1", s.Rollout.Promotion.Replaced)
	assert.Empty(t, s.Balancers[listener].Memory.Sides.Blue.Version, "blue's group may still hold v1")
	assert.Equal(t, []event.Event{{ID: "1", Route: "web", Kind: event.Started, Summary: "it began"}}, s.Outbox)
}

func TestFormat1Aborts(t *testing.T) {
	const rollingBack = `"epoch": 2, "release": {"number": 3, "phase": "rolling_back", "to": "green", "version": "v2"}, `
	s := format1(t, rollingBack+`"stored": {"abort": true, "by": "abort: latency failed: too slow"}`, `"weight": 25, "reached": 1`).Rollout
	assert.Equal(t, &rollout.Rollback{From: lb.Green, Version: "v2", Release: 3, Reason: "latency failed: too slow", By: "check latency", Progress: rollout.Returning}, s.Abort)

	s = format1(t, rollingBack+`"stored": {"abort": true, "stranded": true, "by": "abort: no approval came within the deadline of 1h0m0s: start it again"}`, `"weight": 25`).Rollout
	assert.Equal(t, rollout.Stranded, s.Abort.Progress)
	assert.Equal(t, "deadline", s.Abort.By)

	s = format1(t, rollingBack+`"stored": {"percent": 100, "by": "version_meta"}`, `"weight": 100`).Rollout
	assert.Nil(t, s.Abort)
	assert.Equal(t, rollout.Superseded, s.Release.Phase)

	s = format1(t, `"epoch": 2, "stored": {"abort": true}, "version_key": "version", "versions": {"green": "v3"}, "past": [{"name": "v2", "aborted": true}]`, `"reached": 2`).Rollout
	assert.Equal(t, "v2", s.Abort.Version, "v3 has come since")
	assert.Equal(t, rollout.Candidate, s.Sides.Green.Role)
}

func TestFormat1WritesInFlight(t *testing.T) {
	s := format1(t, `"epoch": 1`, `"weight": 50, "built_at": "2026-01-05T09:09:50Z",
		"writing": {"percent": 0, "cause": "failover", "detail": "green had no healthy target", "at": "2026-01-05T09:10:00Z", "epoch": 1}`)
	assert.Equal(t, &rollout.Failover{To: lb.Blue, Symptoms: "no healthy target"}, s.Rollout.Balancers[listener].Failover)
	assert.Equal(t, []observe.Write{
		{Number: 1, At: at(9, 50), Verb: lb.Tag},
		{
			Number: 2, At: at(10, 0), Verb: lb.Shift,
			Forward: lb.Forward{Shares: []lb.Share{{Group: "b", Weight: 100}, {Group: "g"}}},
			Before:  lb.Forward{Shares: []lb.Share{{Group: "b", Weight: 50}, {Group: "g", Weight: 50}}},
		},
	}, s.Balancers[listener].Memory.Writes)

	s = format1(t, `"epoch": 2`, `"failover": {"to": "blue", "epoch": 1}`)
	assert.Nil(t, s.Rollout.Balancers[listener].Failover, "a later decision has ended it")
}

func TestFormat1TargetsAndTimers(t *testing.T) {
	const memory = `"keeping_since": "2026-01-05T09:02:00Z",
		"blue": {"fit_since": "2026-01-05T09:01:00Z", "targets": [{"id": "10.0.0.1", "port": 80}], "node_meta": [{"zone": "a"}]}`
	b := format1(t, `"version_key": "version", "versions": {"blue": "v1"}`, memory).Balancers[listener]
	assert.Equal(t, at(2, 0), b.KeepingSince)
	assert.Equal(t, observe.SideMemory{
		FitSince: at(1, 0), Version: "v1", Targets: []observe.KnownTarget{{Target: lb.Target{ID: "10.0.0.1", Port: 80}, NodeMeta: map[string]string{"zone": "a"}}},
	}, b.Memory.Sides.Blue)

	assert.Zero(t, format1(t, `"suspended": true`, memory).Balancers[listener].Memory.Sides.Blue.FitSince)
}
