package bench

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/testkit/elbsim"
)

const (
	sweepMinutes = 10
	// splitWait is the longest wait that counts as every minute, since a route's place in a sweep may move.
	splitWait = 65 * time.Second
)

// sweeps is what the schedule alone did, as the simulator saw it.
type sweeps struct {
	load
	// splitGap is the longest that a split route's targets went unread.
	splitGap time.Duration
	// inFull counts the routes whose settings were read.
	inFull int
}

// reapplied is what an apply of unchanged routes caused.
type reapplied struct {
	calls, messages int
	// pending counts the routes that it left for the schedule to pick up.
	pending int
}

func (s *session) sweep(t *testing.T) (rows []row) {
	synctest.Test(t, func(t *testing.T) {
		d := deploy(t, layout{routes: 500})
		w := d.watchSweeps(sweepMinutes * time.Minute)
		s.note("%d minutes: %d calls, %d of them writes", sweepMinutes, w.calls, w.writes)
		s.noteUsage(d.Take())
		rate := w.rateRow("500 routes at rest, 50 split", d.DescribeRate)
		rate.Figure, rate.Met = fmt.Sprintf("%s; %d throttled", rate.Figure, w.throttled), rate.Met && w.throttled == 0
		again := d.applyUnchanged()
		rows = []row{rate, {
			Measure: "500 routes at rest, 50 split: checks",
			Figure: fmt.Sprintf("a split route's targets go unread for at most %s; %d routes are read in full in %d minutes",
				lasting(w.splitGap), w.inFull, sweepMinutes),
			Target: "split routes every minute, the rest in turn", Met: w.splitGap <= splitWait && w.inFull > 0,
		}, {
			Measure: "500 routes applied unchanged", Figure: fmt.Sprintf("%d load balancer calls, %d messages", again.calls, again.messages),
			Target: "no call", Met: again.calls == 0 && again.pending == 0,
		}}
	})
	return rows
}

func (d *deployed) watchSweeps(length time.Duration) sweeps {
	d.forget()
	whole := span{time.Now(), time.Now().Add(length)}
	time.Sleep(length)
	calls := d.rig.AWS.Calls(elbsim.ELB)
	type read struct{ action, arn string }
	reads := map[read][]time.Time{}
	for _, c := range calls {
		if c.Error == "" && len(c.Resources) > 0 {
			key := read{c.Action, c.Resources[0]}
			reads[key] = append(reads[key], c.Time)
		}
	}
	w := sweeps{load: loadOf(calls, whole)}
	for _, m := range d.routes {
		if m.split {
			w.splitGap = max(w.splitGap, whole.longestWait(reads[read{"DescribeTargetHealth", m.green}]))
		}
		if len(reads[read{"DescribeTargetGroupAttributes", m.green}]) > 0 {
			w.inFull++
		}
	}
	return w
}

// applyUnchanged stops the schedule for good, so that any call is the apply's.
func (d *deployed) applyUnchanged() reapplied {
	d.stopSchedule()
	pending := func() int {
		return len(slices.DeleteFunc(d.behind(), func(r control.Route) bool { return !r.Pending() }))
	}
	before := pending()
	d.forget()
	d.store(d.review(d.routes, ""))
	d.drain()
	used := d.Take()
	return reapplied{calls: len(d.rig.AWS.Calls(elbsim.ELB)), messages: used.Work.Messages + used.Inbox.Messages, pending: max(pending()-before, 0)}
}

// longestWait returns the longest part of the span without any of these moments, which are in order.
func (s span) longestWait(moments []time.Time) time.Duration {
	var longest time.Duration
	for _, at := range moments {
		longest, s.from = max(longest, at.Sub(s.from)), at
	}
	return max(longest, s.length())
}
