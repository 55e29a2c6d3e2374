package rollout_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

// The table of rule 4. One target can carry all the traffic of four, and not of five.
func TestADeadSideHandsOver(t *testing.T) {
	const stays, toGreen, toBlue = "writes: none; notified: none", "weight: 100; notified: failover", "weight: 0; notified: failover"
	t.Run("to the serving side, which has traffic", func(t *testing.T) {
		sketch.Pass(t, "route green_weight=30; blue: ok ok; green: ok ok; pass", []sketch.Row{
			{"when it is down", "green: sick sick", toBlue},
			{"when it is critical in Consul", "green: critical critical", toBlue},
			{"not while it has one healthy target", "green: ok sick", stays},
			{"not if the serving side is unfit", "green: critical critical; blue: critical critical", stays + "; says: is not fit either"},
			{"not with failover off", "route failover=false; green: critical critical", stays + "; says: safety.failover is off"},
		})
	})
	t.Run("to a side that has traffic and can carry it all, outside a release", func(t *testing.T) {
		sketch.Pass(t, "route green_weight=10; blue: ok*4; green: ok; pass", []sketch.Row{
			{"when it is critical in Consul", "blue: critical*4", toGreen},
		})
	})
	t.Run("to a release's candidate that can carry it all", func(t *testing.T) {
		sketch.Pass(t, "route steps=10,100; blue: ok*4; green: ok; $ start; pass", []sketch.Row{
			{"when it is down", "blue: sick*4", toGreen},
			{"when its instances have deregistered", "blue: gone*4", toGreen},
			{"or are in maintenance", "blue: maint*4", toGreen},
			{"not for a blip in Consul", "blue: critical*4", stays + "; level no_failover: blocked"},
		})
	})
	t.Run("to a side that has traffic and cannot carry it all", func(t *testing.T) {
		sketch.Pass(t, "route green_weight=10; blue: ok*5; green: ok; pass", []sketch.Row{
			{"when it is down", "blue: sick*5", "weight: 100; notified: failover degraded"},
			{"not when it is critical in Consul", "blue: critical*5", stays},
			{"nor when they have all deregistered", "blue: gone*5", stays},
		})
	})
	t.Run("to a side that is being aborted", func(t *testing.T) {
		sketch.Pass(t, "route green_weight=30; blue: ok ok; green: ok ok; pass; $ abort", []sketch.Row{
			{"when it is down", "blue: sick sick", "weight: 100; notified: stuck failover"},
			{"not when its instances have deregistered", "blue: gone gone", "weight: 30"},
			{"which is not rolled back by a read that shows the traffic on the dead side", "blue: sick sick; pass; after 1m; live 0", "weight: 100; abort: stranded"},
			{"and the abort goes on once it is fit", "blue: sick sick; pass; blue: ok ok", "weight: 0; abort: landed"},
		})
	})
	t.Run("to a side without traffic", func(t *testing.T) {
		const previous, aborted = "$ weight 30; pass; $ weight 0; pass; ", "$ weight 30; pass; $ abort; pass; "
		const never = "weight: 0; notified: degraded"
		sketch.Pass(t, "route steps=10,100; blue: ok ok; green: ok ok; pass", []sketch.Row{
			{"the serving one, when it is down", "$ weight 100; pass; green: sick sick", toBlue},
			{"not when it is critical in Consul", "$ weight 100; pass; green: critical critical", stays},
			{"the previous one, when it is down", previous + "blue: sick sick", toGreen},
			{"not when its instances have deregistered", previous + "blue: gone gone", stays},
			{"one that is due traffic, when it is down", "$ weight 30; blue: sick sick", toGreen},
			{"never an untried one", "blue: sick sick", never + "; says: green is untried or was aborted"},
			{"never an aborted one", aborted + "blue: sick sick", never},
			{"never new instances on the previous side", previous + "green: - - ok ok; pass; blue: sick sick", never},
		})
	})
}

func TestARuleThatIsPutBackDoesNotWaitForASideThatHasFailed(t *testing.T) {
	sketch.Pass(t, "blue: ok ok; green: ok ok; $ weight 100; pass; after 1m; forward parked blue=100 green=0", []sketch.Row{
		{"whose targets fail their checks", "green: sick sick", "weight: 0; notified: failover"},
		{"whose instances are critical in Consul", "green: critical critical", "weight: 0; notified: failover"},
		{"but it waits for health checks", "green: starting sick", "weight: none"},
		{"and with failover off", "route failover=false; green: sick sick", "weight: none"},
	})
}

func TestAfterAFailover(t *testing.T) {
	const failedOver = "pass; green: sick sick; pass; green: ok ok; pass; "
	sketch.Pass(t, "route green_weight=30; blue: ok ok; green: ok ok", []sketch.Row{
		{"a configured weight waits until the side has been fit for settle", failedOver + "wait 119s", "weight: 0; timer failed_over: 1s"},
		{"and then returns", failedOver + "wait 2m", "weight: 30; notices: none"},
		{"a relapse restarts that wait", failedOver + "wait 1m; green: sick sick; pass; green: ok ok; pass; wait 1m", "weight: 0"},
		{"a stored weight stays moved", "$ weight 50; " + failedOver + "wait 24h", "weight: 0"},
		{"until it is given again", "$ weight 50; " + failedOver + "$ weight 50", "weight: 50"},
		{"a side that is back before anything was written keeps its traffic", "pass; green: sick sick; look; green: ok ok", "writes: none; notified: none"},
		{"a promotion that failed over is not gone back to by an abort", "route steps=100; $ start; pass; after 5m; green: sick sick; pass; green: ok ok; $ abort", "weight: 0; roles: serving aborted"},
		{"an abort still goes back to the side last promoted", "$ weight 10; pass; blue: sick sick; pass; blue: ok ok; pass; $ abort", "weight: 0"},
	})
	sketch.Pass(t, "route two_balancers; blue: ok ok; green: ok ok; $ weight 30; pass; second green: sick sick", []sketch.Row{
		{"only the load balancer on which the side died has moved", "", "first weight: 30; second weight: 0; level failed_over: blocked"},
	})
	const backOnOne = "pass; green: sick sick; pass; second green: ok ok; pass; after 2m; "
	sketch.Pass(t, "route two_balancers green_weight=30; blue: ok ok; green: ok ok", []sketch.Row{
		{"a side that is still dead on one load balancer gets no weight on the other", backOnOne, "second weight: 0; says: every other load balancer"},
		{"and a relapse there restarts the wait", backOnOne + "second green: sick sick; pass; green: ok ok; pass; wait 1m", "second weight: 0"},
	})
}

func TestAFailoverOpensNoGate(t *testing.T) {
	sketch.Pass(t, "route steps=10!,50,100; blue: ok ok; green: ok ok; $ start; pass; blue: sick sick; pass", []sketch.Row{
		{"the release keeps its step", "", "weight: 100; release: holding 1"},
		{"and its approval", "wait 5m", "weight: 100; release: waiting_for_approval 1; says: at 10%, and all traffic wherever blue cannot"},
		{"and its pause", "$ pause; wait 1h", "weight: 100; release: holding 1 paused"},
		{"and every later hold", "after 5m; $ approve; pass; wait 4m", "weight: 100; release: holding 2"},
		{"a hand that ends it is not overruled on an unconfirmed read", "after 1m; blue: ok ok; live 0; sent shift blue=0 green=100", "weight: 0; writes: none"},
		{"unless the old side is still down", "after 1m; live 0; sent shift blue=0 green=100", "writes: urgent shift blue=0 green=100"},
		{"and a swap of its instances still starts it again", "green: - - ok ok", "weight: 100; says: starts again"},
		{"the step's weight returns once the old side has been fit for settle", "blue: ok ok; pass; wait 2m", "weight: 10; release: holding 1"},
	})
}

func TestADeadSideThatKeepsItsTrafficSaysWhy(t *testing.T) {
	sketch.Pass(t, "route steps=10,100; blue: ok*4; green: ok; $ start; pass", []sketch.Row{
		{"its instances are only critical", "blue: critical*4", "says: Consul's checks may be at fault"},
	})
	sketch.Pass(t, "route steps=10,100; blue: ok*5; green: ok; $ start; pass", []sketch.Row{
		{"the other side is too small", "blue: gone*5", "says: green cannot carry all the traffic"},
	})
}
