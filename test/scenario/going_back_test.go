package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

func (w *world) order(cmd rollout.Command) {
	w.t.Helper()
	cmd.By = rig.Operator
	_, err := w.Control.Command(context.Background(), "web", "", cmd)
	require.NoError(w.t, err)
	w.Drain()
}

// failingTable refuses writes while it is down.
type failingTable struct {
	record.Table
	down bool
}

func (f *failingTable) Put(ctx context.Context, item record.Item) (int64, error) {
	if f.down {
		return 0, errors.New("the table is down")
	}
	return f.Table.Put(ctx, item)
}

func (w *world) failingTable() *failingTable {
	table := &failingTable{Table: w.Control.Records.Table}
	w.Control.Records.Table, w.Worker.Records.Table = table, table
	return table
}

func TestAnAlarmsAbortThatCannotBeStoredStaysRolledBack(t *testing.T) {
	w := canary(t, "rollout: {steps: [{weight: 50, hold: 5m}], checks: [{type: alarm, names: [errors]}]}")
	table := w.failingTable()
	w.AWS.SetAlarm(elbsim.Alarm{Name: "errors", State: "OK"})
	w.do(rollout.Start)
	w.Run(time.Minute)
	w.AWS.SetAlarm(elbsim.Alarm{Name: "errors", State: "ALARM"})
	table.down = true
	w.reachWeight(0)
	table.down = false
	w.AWS.SetAlarm(elbsim.Alarm{Name: "errors", State: "OK"})
	require.False(t, w.RunUntil(20*time.Minute, func() bool { return w.weight() > 0 }))
	require.Equal(t, rollout.RolledBack, w.release().Phase)
	require.Contains(t, w.release().Reason, "alarm failed")
}

func TestAWeightLoweredByHandPausesTheReleaseThere(t *testing.T) {
	w := canary(t, "rollout: {steps: [{weight: 50, hold: 5m}]}")
	w.do(rollout.Start)
	w.Run(time.Minute)
	require.NoError(t, w.AWS.SetWeights(w.rule().ARN, elbsim.Weighted{ARN: w.blueARN, Weight: 90}, elbsim.Weighted{ARN: w.greenGroup().ARN, Weight: 10}))
	w.Run(2 * time.Hour)
	require.Equal(t, 10, w.weight())
	require.Contains(t, summaries(w.Notified), "is paused: the share of green was lowered to 10%")
	w.do(rollout.Resume)
	w.Run(4 * time.Minute)
	require.Equal(t, 50, w.weight(), "the hold starts over")
	w.reach(1, rollout.Promoted)
}

func TestNeitherAReusedIDNorAClockDropsAnAbort(t *testing.T) {
	for name, send := range map[string]func(*world){
		"the id of the start": func(w *world) {
			w.command("build-7", 0, `"action": "start"`)
			w.command("build-7", 0, `"action": "abort"`)
		},
		"the id of an earlier abort": func(w *world) {
			w.command("oops", 0, `"action": "abort"`)
			w.command("build-7", 0, `"action": "start"`)
			w.command("oops", 0, `"action": "abort"`)
		},
		"a slow clock": func(w *world) {
			w.do(rollout.Start)
			w.command("a", time.Hour, `"action": "abort"`)
		},
		"after a command from a fast clock": func(w *world) {
			fast, ahead := *w.Control, clock.NewFake()
			ahead.Advance(w.Clock.Now().Sub(ahead.Now()) + 3*time.Minute)
			fast.Clock = ahead
			_, err := fast.Command(context.Background(), "web", "", rollout.Command{Action: rollout.Start, By: rig.Operator})
			require.NoError(w.t, err)
			w.Drain()
			w.command("a", 0, `"action": "abort"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := canary(t, "rollout: {"+threeSteps+"}")
			send(w)
			require.Contains(t, w.told(event.Weight), "from 0% to 25%")
			require.Zero(t, w.weight())
			require.Equal(t, rollout.RolledBack, w.release().Phase)
		})
	}
}

func TestAnIgnoredOrRefusedMessageIsInTheHistoryWithItsReason(t *testing.T) {
	w := canary(t, "")
	w.command("a", 0, `"action": "weight", "green_weight": 25`)
	w.command("a", 0, `"action": "weight", "green_weight": 25`)
	w.command("b", time.Minute, `"action": "weight", "green_weight": 5`)
	w.command("c", 0, `"action": "promote"`)
	for _, reason := range []string{"it has been acted on before", "a newer command has been acted on", "there is no release to promote"} {
		require.Contains(t, w.told(event.Ignored), reason)
	}
	require.Equal(t, 25, w.weight())
}

func TestADeleteWaitsForTheAbortBeforeIt(t *testing.T) {
	w := canary(t, "rollout: {steps: [{weight: 50, hold: 5m}]}")
	w.do(rollout.Start)
	rule, green := w.rule().ARN, w.greenGroup().ARN
	require.NoError(t, w.Do(rollout.Abort))
	w.remove(true)
	require.Zero(t, w.AWS.API().Rule(rule).Weight(green))
}

func TestAnInboxAbortOutlastsAnOutageOfTheTable(t *testing.T) {
	w := canary(t, "rollout: {steps: [{weight: 50, hold: 5m}]}")
	table := w.failingTable()
	w.do(rollout.Start)
	table.down = true
	w.command("a", 0, `"action": "abort"`)
	w.Run(6 * time.Minute)
	table.down = false
	w.Run(settled)
	require.Equal(t, rollout.RolledBack, w.release().Phase)
	require.Zero(t, w.weight())
}

func TestAThrottledAbortIsRepeatedInSecondsHoweverLongTheTrouble(t *testing.T) {
	w := canary(t, "green_weight: 50")
	w.Consul.SetFault(consulsim.Down)
	w.Run(7*time.Minute + 32*time.Second)
	throttled := false
	w.AWS.Before(func(c elbsim.Call) elbsim.Fault {
		if c.Action != "ModifyRule" || throttled {
			return elbsim.Fault{}
		}
		throttled = true
		return elbsim.Fault{Code: "Throttling"}
	})
	w.do(rollout.Abort)
	require.Equal(t, 50, w.weight())
	w.Run(6 * time.Second)
	require.Zero(t, w.weight())
}

func TestTwoApprovalsInQuickSuccessionOpenOneGate(t *testing.T) {
	w := canary(t, "rollout: {"+twoGates+"}")
	w.do(rollout.Start)
	w.reach(1, rollout.Approval)
	w.do(rollout.Approve)
	w.Run(3 * time.Second)
	w.do(rollout.Approve)
	w.Run(settled)
	require.Equal(t, 50, w.weight())
	require.Contains(t, w.told(event.Ignored), "it repeats an approval")
	w.order(rollout.Command{Action: rollout.Approve, Step: 1})
	require.Equal(t, 50, w.weight())
	w.order(rollout.Command{Action: rollout.Approve, Step: 2})
	require.Equal(t, 100, w.weight())
}

func TestASplitRouteWhoseLastReadFailedIsStillSweptEveryMinute(t *testing.T) {
	w := canary(t, "green_weight: 50")
	for i := range 40 {
		text := strings.Replace(w.Routes("", fmt.Sprintf("hosts: [r%d.example.com]\nlistener_rule_priority: %d", i, i+10)), "name: web", fmt.Sprintf("name: r%d", i), 1)
		require.NoError(t, w.Apply(text))
	}
	w.Run(15 * time.Minute)
	w.Schedule.DescribeRate, w.Worker.Budget.Rate = 1, 1
	w.AWS.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Status: 500} })
	w.Run(7 * time.Minute)
	w.Kill(w.blue...)
	w.Run(15 * time.Second)
	w.AWS.Before(nil)
	w.Run(65 * time.Second)
	require.Equal(t, 100, w.weight())
}

func TestAnOverlongVersionIsRefused(t *testing.T) {
	w := fleet(t, 1, "rollout: {"+threeSteps+"}")
	_, err := w.Control.Command(context.Background(), "web", "", rollout.Command{Action: rollout.Start, Version: strings.Repeat("v", 110_000)})
	require.ErrorContains(t, err, "the version has 110000 bytes")
}

func TestAnAbortWithTheOldSideDeadTellsOfTheLiveSplit(t *testing.T) {
	w := fleet(t, 2, "rollout: {auto: true, steps: [{weight: 100, hold: 20m}]}")
	w.Start("v2", 2)
	w.reach(1, rollout.Holding)
	w.Kill(w.blue...)
	w.Run(time.Minute)
	w.Notified = nil
	w.do(rollout.Abort)
	require.Equal(t, []event.Kind{event.Stuck}, kinds(w.Notified))
	require.Equal(t, new(100), w.Notified[0].GreenWeight)
}
