package lambdarig

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/testkit/elbsim"
)

func TestRoutesRunSideBySideUpToTheConcurrencyAndEachByItself(t *testing.T) {
	// A wake of a route that does not exist is delivered, and reads the table.
	const each = DeliveryTime + TableTime
	for name, c := range map[string]struct{ routes, wakes, rounds int }{
		"50 routes":            {50, 1, 1},
		"51 routes":            {51, 1, 2},
		"3 wakes of one route": {1, 3, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := NewRig(elbsim.Options{})
				s := Start(t, r, Options{})
				for i := range c.routes * c.wakes {
					require.NoError(t, r.Control.Wake(t.Context(), message.Work{Route: fmt.Sprint("route-", i%c.routes)}))
				}
				time.Sleep(time.Duration(c.rounds)*each - time.Millisecond)
				assert.False(t, s.Idle())
				time.Sleep(each / 2)
				assert.True(t, s.Idle())
				assert.Equal(t, c.routes*c.wakes, s.Take().Runs[Reconcile].Count)
			})
		})
	}
}

func TestAThrottledCallIsTriedAgainAfterAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRig(elbsim.Options{})
		s := Start(t, r, Options{})
		blue, _ := r.AddBlue(1)
		require.NoError(t, r.Apply(r.Routes("green_weight: 0", "blue_target_group_arn: "+blue)))
		time.Sleep(90 * time.Second)

		var tries []time.Time
		r.AWS.Before(func(c elbsim.Call) elbsim.Fault {
			if c.Action != "RegisterTargets" {
				return elbsim.Fault{}
			}
			if tries = append(tries, c.Time); len(tries) > 2 {
				return elbsim.Fault{}
			}
			return elbsim.Fault{Code: "Throttling"}
		})
		r.Watching = false
		r.Start("v2", 1)
		require.Equal(t, http.StatusAccepted, s.Hook("web"))
		time.Sleep(4 * time.Second)
		s.Stop()
		require.Len(t, tries, 3)
		assert.Greater(t, tries[2].Sub(tries[0]), 2*BalancerTime)
	})
}

func TestItemsAreBilledInWholeUnits(t *testing.T) {
	sized := func(n int) record.Item { return record.Item{Body: make([]byte, n-itemOverhead)} }
	assert.Equal(t, 1, units(readUnit))
	assert.Equal(t, 1, units(writeUnit, sized(1024)))
	assert.Equal(t, 2, units(writeUnit, sized(1025)))
	assert.Equal(t, 2, units(readUnit, sized(2000), sized(2000), sized(2000)))
}
