package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/control"
	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/route"
	"canarysync/internal/testkit/memory"
)

// sweepOf sweeps converged routes, of which the first are split, and returns the wakes
// by the second in which it is due. The split routes are the longest or else the last swept.
func sweepOf(t *testing.T, routes, split int, splitAreDue bool) [][]string {
	clk := clock.NewFake()
	due := memory.NewQueue(clk)
	c := &control.Control{Records: record.Records{Table: memory.NewTable()}, Work: due, Inbox: due, Clock: clk}
	for i := range routes {
		intent := record.Intent{Route: route.Route{Name: fmt.Sprintf("route-%03d", i), LoadBalancers: []route.LoadBalancer{{Type: route.TypeALB}}}}
		require.NoError(t, c.Records.SaveIntent(t.Context(), &intent))
		state := record.State{Name: intent.Route.Name, IntentRev: intent.Rev, ConsulDigest: "read", Report: record.Report{Converged: true}}
		if i < split {
			state.Report.Balancers = []record.BalancerReport{{GreenWeight: new(50)}}
		}
		if i < split != splitAreDue {
			state.SweptAt = clk.Now()
		}
		require.NoError(t, c.Records.SaveState(t.Context(), &state))
	}
	_, err := Run(t.Context(), c, 5)
	require.NoError(t, err)
	seconds := make([][]string, 60)
	for i := range seconds {
		for d, ok := due.Receive(); ok; d, ok = due.Receive() {
			if body := string(d.Body); !strings.Contains(body, "survey") {
				seconds[i] = append(seconds[i], body)
			}
		}
		clk.Advance(time.Second)
	}
	require.Zero(t, due.Len())
	return seconds
}

func TestASplitRouteKeepsItsPlaceInTheMinute(t *testing.T) {
	place := func(seconds [][]string) int {
		for i, wakes := range seconds {
			if strings.Contains(fmt.Sprint(wakes), "route-019") {
				return i
			}
		}
		t.Fatal("the route was not woken")
		return 0
	}
	assert.InDelta(t, place(sweepOf(t, 500, 20, false)), place(sweepOf(t, 500, 20, true)), 5)
}

func TestSplitRoutesBeyondTheBudgetTakeMostOfItAndLeaveSomeForSweeps(t *testing.T) {
	var calls, light, full int
	for _, wakes := range sweepOf(t, 500, 150, false) {
		before := calls
		for _, wake := range wakes {
			if strings.Contains(wake, `"sweep":true`) {
				calls, full = calls+9, full+1
			} else {
				calls, light = calls+3, light+1
			}
		}
		assert.LessOrEqual(t, calls-before, 40, "AWS's burst")
	}
	assert.LessOrEqual(t, calls, 5*60)
	assert.Greater(t, light, 55)
	assert.Positive(t, full)
}
