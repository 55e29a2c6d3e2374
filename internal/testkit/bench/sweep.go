package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

const (
	sweptRoutes = 500
	// describeRate is the describe calls a second that AWS allows an account.
	describeRate = 10
	// sweepMinutes is long enough for every route to have two turns.
	sweepMinutes = 60
	// splitWait is the longest wait that counts as every minute, since a route's place in a sweep may move.
	splitWait = 65 * time.Second
)

// sweeps is what the schedule alone did in some minutes.
type sweeps struct {
	minutes int
	// Describe calls: in all, in the busiest of the schedule's minutes, and in the busiest second.
	calls, peakMinute, peakSecond int
	throttled, writes             int
	// missed counts the minutes in which a split route had no pass, and splitGap is its longest wait.
	missed   int
	splitGap time.Duration
	// The other routes had turns passes, between fewest and most each, and waited at most turn for one.
	turns, fewest, most int
	turn                time.Duration
}

func (s *session) sweep(ctx context.Context) ([]row, error) {
	f, err := newFleet(ctx, sweptRoutes, rig.Options{})
	if err != nil {
		return nil, err
	}
	w, err := f.watchSweeps(ctx, sweepMinutes)
	if err != nil {
		return nil, err
	}
	s.note("%d minutes: %d describe calls, %d writes; routes that are not split had %d to %d passes", w.minutes, w.calls, w.writes, w.fewest, w.most)
	abort, err := f.timeAbort(ctx)
	if err != nil {
		return nil, err
	}
	return []row{{
		measure: "500 routes, 50 split: the sweep's describe calls",
		figure: fmt.Sprintf("%.1f a second on average and %.1f in the busiest minute; %d in the busiest second, of a burst of 40; %d throttled",
			float64(w.calls)/float64(60*w.minutes), float64(w.peakMinute)/60, w.peakSecond, w.throttled),
		target: "at most half of 10 a second", met: w.peakMinute <= 60*describeRate/2 && w.throttled == 0,
	}, {
		measure: "500 routes, 50 split: checks",
		figure: fmt.Sprintf("split routes missed %d sweeps and waited at most %.0f s; a full turn of the rest takes %.0f minutes",
			w.missed, w.splitGap.Seconds(), w.turn.Minutes()),
		target: "split routes every minute, the rest in turn", met: w.missed == 0 && w.splitGap <= splitWait && w.fewest > 0 && w.most-w.fewest <= 1,
	}, {
		measure: "500 routes, 50 split: an abort behind 1,000 wakes",
		figure:  fmt.Sprintf("%.2f s after the running pass's end, at assumed call times", abort.Seconds()),
		target:  "within 2 s", met: abort <= 2*time.Second,
	}}, nil
}

// watchSweeps runs the schedule for some minutes. Passes take no time, which bunches their calls.
func (f *fleet) watchSweeps(ctx context.Context, minutes int) (sweeps, error) {
	// The first sweep is the one at the end of the minute that has just begun.
	from := f.Clock.Now().Add(time.Minute)
	whole := span{from, from.Add(time.Duration(minutes)*time.Minute - time.Second)}
	if err := f.run(ctx, whole.to.Sub(f.Clock.Now())); err != nil {
		return sweeps{}, err
	}
	w := sweeps{minutes: minutes}
	w.countCalls(f.AWS.Calls(elbsim.ELB))
	var counts []int
	for i, name := range f.names {
		passes := f.passes[name]
		if !isSplit(i) {
			counts, w.turn = append(counts, len(passes)), max(w.turn, whole.longestWait(passes))
			w.turns += len(passes)
			continue
		}
		w.splitGap = max(w.splitGap, whole.longestWait(passes))
		w.missed += minutes - len(slices.CompactFunc(slices.Clone(passes), func(a, b time.Time) bool { return a.Truncate(time.Minute).Equal(b.Truncate(time.Minute)) }))
	}
	w.fewest, w.most = slices.Min(counts), slices.Max(counts)
	return w, f.converged(ctx)
}

func (w *sweeps) countCalls(calls []elbsim.Call) {
	byMinute, bySecond := map[int64]int{}, map[int64]int{}
	for _, c := range calls {
		if c.Error == "Throttling" {
			w.throttled++
		}
		if c.Write {
			w.writes++
			continue
		}
		second := c.Time.Unix()
		byMinute[second/60]++
		bySecond[second]++
		w.calls, w.peakMinute, w.peakSecond = w.calls+1, max(w.peakMinute, byMinute[second/60]), max(w.peakSecond, bySecond[second])
	}
}

// longestWait returns the longest part of the span without any of these moments, which are in order.
func (s span) longestWait(moments []time.Time) time.Duration {
	var longest time.Duration
	for _, at := range moments {
		longest, s.from = max(longest, at.Sub(s.from)), at
	}
	return max(longest, s.length())
}
