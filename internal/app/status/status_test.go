package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/app/control"
	"canarysync/internal/app/record"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

var now = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

type edit = func(*control.Route)

// promotedV2 is a converged route on which release 1 took all traffic from v1 (blue) to v2 (green), with edits.
func promotedV2(edits ...edit) control.Route {
	var r control.Route
	r.Intent.Route, r.State.Name = route.Route{Name: "web", Consul: route.Consul{VersionMeta: "version"}}, "web"
	r.State.Rollout = rollout.State{
		Sides:   lb.BySide[rollout.Side]{Blue: rollout.Side{Role: rollout.Previous, Version: "v1"}, Green: rollout.Side{Role: rollout.Serving, Version: "v2"}},
		Past:    []rollout.PastVersion{{Name: "v0", Role: rollout.Aborted}, {Name: "v1", Role: rollout.Previous}, {Name: "v2", Role: rollout.Previous}},
		Release: &rollout.Release{Number: 1, Phase: rollout.Promoted, To: lb.Green, Version: "v2", OldVersion: "v1", Steps: []route.Step{{Weight: 100}}, Clock: now},
	}
	r.State.Report = record.Report{At: now, Converged: true, WantedWeight: new(100), Balancers: []record.BalancerReport{balancer("a", 100)}}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func balancer(label string, green int) record.BalancerReport {
	side := func(share int) *record.SideReport {
		s := &record.SideReport{Fit: true, Reachable: share > 0, Targets: map[lb.Health]int{lb.Healthy: 2}}
		if share == 0 {
			s.QuietAt = now
		}
		return s
	}
	return record.BalancerReport{Label: label, GreenWeight: &green, Blue: side(100 - green), Green: side(green)}
}

func live(green int) edit {
	return func(r *control.Route) { r.State.Report.Balancers[0] = balancer("a", green) }
}

func wanted(green int, by string) edit {
	return func(r *control.Route) { r.State.Report.WantedWeight, r.State.Report.WeightFrom = &green, by }
}

func second(b record.BalancerReport) edit {
	return func(r *control.Route) { r.State.Report.Balancers = append(r.State.Report.Balancers, b) }
}

func reach(side lb.Side, reachable bool, quietAt time.Time) edit {
	return func(r *control.Route) {
		s := r.State.Report.Balancers[0].Of(side)
		s.Reachable, s.QuietAt = reachable, quietAt
	}
}

func noticed(level notice.Level, code notice.Code) edit {
	return func(r *control.Route) {
		r.State.Report.Converged = level == notice.Warning
		r.State.Report.Balancers[0].Notices = []notice.Notice{notice.New(level, code, "about %s", code)}
	}
}

func phase(p rollout.Phase) edit { return func(r *control.Route) { r.State.Rollout.Release.Phase = p } }

// aborted takes the traffic of v2 back to v1.
func aborted(progress rollout.Progress) edit {
	return func(r *control.Route) {
		s := &r.State.Rollout
		s.Abort = &rollout.Rollback{From: lb.Green, Version: "v2", Release: 1, Progress: progress, Obstacle: "v1 is down"}
		s.Sides.Blue.Role, s.Sides.Green.Role, s.Past[2].Role, s.Release.Phase = rollout.Serving, rollout.Aborted, rollout.Aborted, rollout.RollingBack
		if progress == rollout.Landed {
			s.Release.Phase = rollout.RolledBack
		}
	}
}

// next makes release 2, of v3, the last one.
func next(p rollout.Phase, to lb.Side) edit {
	return func(r *control.Route) {
		s := &r.State.Rollout
		s.Release = &rollout.Release{Number: 2, Phase: p, To: to, Version: "v3", Steps: s.Release.Steps}
		if p == rollout.Holding {
			s.Release.ExposedAt = r.State.Report.At.Add(time.Second)
		}
		if to != "" {
			*s.Sides.Of(to) = rollout.Side{Role: rollout.Candidate, Version: "v3"}
		}
	}
}

func noAbort(r *control.Route)   { r.State.Rollout.Abort = nil }
func suspended(r *control.Route) { r.State.Rollout.Suspended = true }
func deleting(r *control.Route)  { r.Intent.Leave = plan.Remove }
func oldReport(r *control.Route) { r.State.Report.At = now.Add(-time.Minute) }

func degraded(r *control.Route) {
	r.State.Rollout.DegradedAt, r.State.Rollout.Balancers = now, map[string]rollout.Balancer{"a": {}, "b": {Degraded: "too few targets"}}
}

func failedOver(r *control.Route) {
	r.State.Rollout.Balancers = map[string]rollout.Balancer{"b": {Failover: &rollout.Failover{To: lb.Blue}}}
}

func unversioned(r *control.Route) {
	s := &r.State.Rollout
	s.Sides.Blue.Version, s.Sides.Green.Version, s.Release.Version = "", "", ""
}

// waiting is the outcome of an answer that has none yet.
const waiting Outcome = ""

type row struct {
	name   string
	edits  []edit
	want   Outcome
	detail string
}

func table(t *testing.T, answer func(control.Route) Answer, rows []row) {
	for _, c := range rows {
		t.Run(c.name, func(t *testing.T) {
			a := answer(promotedV2(c.edits...))
			assert.Equal(t, c.want, a.Outcome)
			assert.Contains(t, a.Detail, c.detail)
		})
	}
}

func TestReleaseEnd(t *testing.T) {
	dead := func(r *control.Route) { r.State.Report.Balancers[0].Green.Targets = map[lb.Health]int{lb.Unhealthy: 2} }
	unread := second(record.BalancerReport{Label: "b"})
	table(t, func(r control.Route) Answer { return ReleaseEnd(r, now) }, []row{
		{"all traffic, and the old side quiet", nil, Promoted, "release 1 (v2)"},
		{"the same without versions", []edit{unversioned}, Promoted, "release 1"},
		{"promoted while overloaded", []edit{degraded}, Promoted, "degraded: too few targets"},
		{"draining", []edit{phase(rollout.Draining)}, waiting, "keep v1 (blue) running"},
		{"the old side lost its traffic moments ago", []edit{reach(lb.Blue, false, now.Add(time.Second))}, waiting, "may still be reaching v1 (blue)"},
		{"sticky clients on the old side", []edit{reach(lb.Blue, true, time.Time{})}, NotConverged, "can still reach v1 (blue)"},
		{"another rule forwards to the old side", []edit{reach(lb.Blue, true, now)}, NotConverged, "another rule"},
		{"a weight since", []edit{live(50), wanted(50, "a command")}, NotConverged, "v1 (blue) 50%, v2 (green) 50% (a command)"},
		{"a weight that has yet to land", []edit{wanted(50, "a command"), noticed(notice.Waiting, notice.NotFit)}, NotConverged, "(a command)"},
		{"a failover on one of two", []edit{second(balancer("b", 0)), failedOver, noticed(notice.Stalled, notice.FailedOver)}, NotConverged, "failover from v2"},
		{"a hand edit that is being repaired", []edit{live(50), noticed(notice.Stalled, notice.StaleRead)}, waiting, "v2 (green) 50%"},
		{"a hand edit on a suspended route", []edit{live(50), noticed(notice.Skipped, notice.Suspended)}, NotConverged, "v2 (green) 50%"},
		{"a load balancer that does not answer", []edit{unread, noticed(notice.Failed, notice.CallFailed)}, waiting, "b could not be read"},
		{"an earlier rule takes the requests", []edit{noticed(notice.Blocked, notice.Shadowed)}, NotConverged, "about shadowed"},
		{"no healthy target", []edit{dead}, NotConverged, "v2 (green) has no healthy target"},
		{"a report from before the promotion", []edit{live(25), wanted(25, "step 1"), oldReport}, waiting, "waiting for a pass"},

		{"an abort under way", []edit{aborted(rollout.Returning)}, waiting, "not back yet"},
		{"a stranded abort", []edit{aborted(rollout.Stranded)}, NoWayBack, "v1 is down"},
		{"an abort that has landed", []edit{aborted(rollout.Landed), live(0)}, RolledBack, "all traffic is on v1 (blue)"},
		{"a report from before it landed", []edit{aborted(rollout.Landed), oldReport}, waiting, "waiting for a pass"},
		{"landed, and reachable again", []edit{aborted(rollout.Landed), live(0), reach(lb.Green, true, now)}, NoWayBack, "can reach v2 (green)"},
		{"landed, and not readable now", []edit{aborted(rollout.Landed), live(0), unread, noticed(notice.Failed, notice.CallFailed)}, waiting, "b could not be read"},
		{"landed, and given a weight since", []edit{aborted(rollout.Landed), noAbort, live(10), wanted(10, "a command")}, NotConverged, "v2 (green) has traffic on a now (a command)"},
		{"landed, with a weight on its way", []edit{aborted(rollout.Landed), noAbort, live(0), wanted(10, "a command")}, NotConverged, "v2 (green) is due traffic again (a command)"},
		{"superseded", []edit{phase(rollout.Superseded)}, NotConverged, "took over before the traffic was back"},
		{"called off", []edit{next(rollout.RolledBack, "")}, RolledBack, "ended before it began"},
		{"called off while an earlier abort is stranded", []edit{aborted(rollout.Stranded), next(rollout.RolledBack, "")}, NoWayBack, "v2 (green) keeps"},
	})
}

func TestAbortEnd(t *testing.T) {
	table(t, func(r control.Route) Answer { return AbortEnd(r, rollout.Rollback{From: lb.Green, Version: "v2"}) }, []row{
		{"under way", []edit{aborted(rollout.Returning)}, waiting, "not back yet"},
		{"stranded", []edit{aborted(rollout.Stranded)}, NoWayBack, "v1 is down"},
		{"landed", []edit{aborted(rollout.Landed), live(0)}, RolledBack, "v1 (blue)"},
		{"replaced by a weight", []edit{wanted(100, "a command")}, NotConverged, "(a command)"},
		{"the next version has its side", []edit{aborted(rollout.Landed), noAbort, next(rollout.Holding, lb.Green), live(10)}, RolledBack, "v2 (green)"},
	})
}

func TestVersionEnd(t *testing.T) {
	of := func(version string) func(control.Route) Answer {
		return func(r control.Route) Answer { return VersionEnd(r, version, now) }
	}
	table(t, of("v2"), []row{
		{"the last release's", nil, Promoted, "release 1 (v2)"},
		{"the next has not begun", []edit{next(rollout.Pending, "")}, Promoted, "already serves"},
		{"the next has no traffic yet", []edit{next(rollout.Shifting, lb.Blue)}, Promoted, "already serves"},
		{"the next has traffic", []edit{next(rollout.Holding, lb.Blue)}, waiting, "release 2 (v3) has begun"},
		{"the next was rolled back", []edit{next(rollout.RolledBack, lb.Blue)}, Promoted, "already serves"},
		{"aborted, and stranded while a fix waits", []edit{aborted(rollout.Stranded), next(rollout.Pending, "")}, NoWayBack, "v1 is down"},
	})
	table(t, of("v1"), []row{{"replaced", nil, NotConverged, "v2 (green) was the last to be promoted"}})
	table(t, of("v0"), []row{{"aborted long ago", nil, RolledBack, "aborted before"}})
	table(t, of("v9"), []row{{"unknown", nil, waiting, `is meta "version" set`}})
}

func TestPastEnd(t *testing.T) {
	after := func(events ...event.Event) func(control.Route) Answer {
		return func(r control.Route) Answer { return PastEnd(r, 1, events) }
	}
	promoted := event.Event{Kind: event.Promoted, Release: 1, GreenWeight: new(100), Summary: "it is promoted"}
	undone := event.Event{Kind: event.Rollback, Release: 1, GreenWeight: new(0), Summary: "it is rolled back"}
	table(t, after(promoted), []row{
		{"promoted, and still serving", []edit{next(rollout.Pending, "")}, Promoted, "it is promoted"},
		{"promoted, and the next has begun", []edit{next(rollout.Holding, lb.Blue)}, waiting, "has begun"},
	})
	table(t, after(event.Event{Kind: event.Promoted, Release: 2}, promoted), []row{{"promoted, and so was the next", nil, NotConverged, "a later release"}})
	table(t, after(undone, promoted), []row{
		{"rolled back", []edit{live(0), wanted(0, "abort")}, RolledBack, "it is rolled back"},
		{"rolled back, and its side serves again", nil, NotConverged, "has traffic"},
	})
	table(t, after(event.Event{Kind: event.Aborted, Release: 1}), []row{{"aborted, and never back", nil, NotConverged, "before the traffic was back"}})
	table(t, after(), []row{{"no trace", nil, Failed, "history web -n 0"}})
}

func TestSettled(t *testing.T) {
	table(t, Settled, []row{
		{"converged", nil, Converged, ""},
		{"converged and degraded", []edit{degraded}, Converged, "degraded: too few targets"},
		{"a health check runs", []edit{noticed(notice.Waiting, notice.Starting)}, waiting, ""},
		{"down", []edit{degraded, noticed(notice.Stalled, notice.Degraded)}, waiting, "degraded"},
		{"blocked", []edit{noticed(notice.Blocked, notice.Shadowed)}, NotConverged, ""},
		{"refused", []edit{noticed(notice.Refused, notice.NotOurs)}, Failed, ""},
		{"about to go", []edit{deleting}, waiting, ""},
	})
}

func TestState(t *testing.T) {
	pending := func(r *control.Route) { r.Intent.Rev++ }
	stuck := func(r *control.Route) { r.State.StuckAt = now }
	// Each state outranks all that follow it.
	ranks := []struct {
		state State
		edit  edit
	}{
		{StateDeleting, deleting}, {StateDegraded, degraded}, {StateSuspended, suspended}, {StatePending, pending}, {StateStuck, stuck},
		{StateFailed, noticed(notice.Failed, notice.CallFailed)}, {StateReleasing, phase(rollout.Draining)},
		{StateWaiting, noticed(notice.Waiting, notice.Starting)}, {StateNotConverged, noticed(notice.Skipped, notice.InstanceUnfit)},
	}
	r := promotedV2()
	assert.Equal(t, StateConverged, Of(r, rollout.Freeze{}, now).State)
	for i := len(ranks) - 1; i >= 0; i-- {
		ranks[i].edit(&r)
		assert.Equal(t, ranks[i].state, Of(r, rollout.Freeze{}, now).State)
	}
}
