package bench

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/elbsim"
)

const (
	unwatchedTarget = 2 * time.Minute
	// For ten times the routes, counts may grow 11 times, as whole units and buffers round up. Time
	// gets more room, for the processor's caches and the machine's other work.
	countGrowth, timeGrowth = 11, 15
	changedShare            = 100
	steadyMinutes           = 2
)

// unwatchedMoments are when a route gets a new instance, from just before a sweep.
var unwatchedMoments = seconds(0, 1, 3, 8, 14, 21, 29, 38, 47, 56, 62, 75)

// effort is what something took of this process, simulators included, and of the table.
type effort struct {
	processor time.Duration
	// allocated is in bytes.
	allocated, readUnits uint64
}

// efforts are a fleet's: for a minute at rest, for carrying out a change to one route in changedShare,
// and for the CLI's part in applying a change to all.
type efforts struct{ minute, change, apply effort }

func (s *session) scale(t *testing.T) (rows []row) {
	var small, large efforts
	synctest.Test(t, func(t *testing.T) {
		d := deploy(t, layout{routes: 200})
		small.minute = d.steadyMinute()
		small.change = d.changeSome()
		small.apply = d.applyAlone()
	})
	synctest.Test(t, func(t *testing.T) {
		d := deploy(t, layout{routes: 2000})
		large.minute = d.steadyMinute()
		began := time.Now()
		took := d.unwatched(unwatchedMoments)
		s.note("2,000 routes: unwatched changes took %s", took)
		s.note("  calls throttled: %s", loadOf(d.rig.AWS.Calls(elbsim.ELB), span{began, time.Now()}).throttling())
		s.noteUsage(d.Take())
		rows = append(rows, row{
			Measure: "2,000 routes with no watch: Consul change to target write", Figure: fmt.Sprintf("%s at the worst of %d", lasting(took.worst()), len(took)),
			Target: "within 2 minutes", Met: took.worst() <= unwatchedTarget,
		})
		large.change = d.changeSome()
		large.apply = d.applyAlone()
	})
	return append(rows,
		growthRow("a minute at rest", small.minute, large.minute),
		growthRow("`apply` stores a change to all", small.apply, large.apply),
		growthRow("the functions carry out a change to 1%", small.change, large.change))
}

// unwatched gives routes from all over the fleet a new instance, and tells the stack nothing.
func (d *deployed) unwatched(moments []time.Duration) waits {
	var timed sync.WaitGroup
	took := timeEach(&timed, moments, across(d.routes, len(moments)), d.timeUnwatched)
	timed.Wait()
	return took
}

func (d *deployed) steadyMinute() effort {
	e := d.effortOf(func() { time.Sleep(steadyMinutes * time.Minute) })
	return effort{e.processor / steadyMinutes, e.allocated / steadyMinutes, e.readUnits / steadyMinutes}
}

// changeSome stops the schedule for good, so that the effort is the change's alone.
func (d *deployed) changeSome() effort {
	d.stopSchedule()
	// Both fleets thus change as many split routes as others.
	var some []*member
	for i := 0; i < len(d.routes); i += 2 * changedShare {
		some = append(some, d.routes[i], d.routes[i+splitEvery-1])
	}
	review := d.review(some, "example.net")
	e := d.effortOf(func() {
		// One at a time, since what finds no room in the budget is left to the schedule.
		for _, one := range review.Routes {
			_, err := d.Operator.Control.Store(d.t.Context(), review.Change(one.Definition))
			require.NoError(d.t, err)
			time.Sleep(time.Minute)
		}
	})
	require.Zero(d.t, len(d.behind()), "routes that have not converged")
	return e
}

// applyAlone stops the functions for good, and applies a change to every route.
func (d *deployed) applyAlone() effort {
	d.Stop()
	return d.effortOf(func() { d.store(d.review(d.routes, newDomain)) })
}

func (d *deployed) effortOf(work func()) effort {
	var before, after runtime.MemStats
	d.forget()
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := processorTime()
	work()
	took := processorTime() - began
	runtime.ReadMemStats(&after)
	return effort{took, after.TotalAlloc - before.TotalAlloc, uint64(d.Take().ReadUnits)}
}

func growthRow(name string, small, large effort) row {
	times, memory, reads := ratio(large.processor, small.processor), ratio(large.allocated, small.allocated), ratio(large.readUnits, small.readUnits)
	return row{
		Measure: "2,000 routes against 200: " + name,
		Figure: fmt.Sprintf("%.1f times the time (%.2f s against %.2f s), %.1f times the memory (%d MiB against %d), %.1f times the table's read units (%d against %d)",
			times, large.processor.Seconds(), small.processor.Seconds(), memory, large.allocated>>20, small.allocated>>20, reads, large.readUnits, small.readUnits),
		Target: fmt.Sprintf("10 times: at most %d, or %d for time", countGrowth, timeGrowth), Met: times <= timeGrowth && memory <= countGrowth && reads <= countGrowth,
	}
}
