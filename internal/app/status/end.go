package status

import (
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/rollout"
)

// ReleaseEnd is the outcome of the route's running or last release, which must exist.
func ReleaseEnd(r control.Route, now time.Time) Answer {
	state := r.State.Rollout
	release := state.Release
	e := ending{version: release.OwnVersion(), side: release.To}
	switch {
	case release.Active():
		return running(r, now)
	case release.Phase == rollout.Promoted:
		e.summary = release.Name() + ": " + release.Reason
		return confirmPromoted(r, e)
	case release.Phase == rollout.Superseded:
		return ends(NotConverged, "%s was aborted (%s), and a new weight, release or set of instances took over before the traffic was back; see `canarysync history %s`", release.Name(), release.Reason, r.State.Name)
	case state.Abort != nil && state.Abort.Progress != rollout.Landed:
		return abortUnderWay(r)
	case release.To == "":
		e.summary = fmt.Sprintf("%s ended before it began (%s)", release.Name(), release.Reason)
	default:
		e.summary = fmt.Sprintf("%s: %s", release.Name(), release.Reason)
	}
	return confirmRolledBack(r, e)
}

// running lists what an active release waits for.
func running(r control.Route, now time.Time) Answer {
	release := releaseOf(r.Intent.Route, r.State.Rollout, now)
	waiting := []Step{release.Standing}
	for _, c := range release.Checks {
		text := fmt.Sprintf("check %s: %s", c.Label(), Words(c.Verdict))
		if c.Verdict == judge.Lacking {
			text += ": " + c.Detail
		}
		waiting = append(waiting, Step{Text: text})
	}
	return Answer{Detail: release.Standing.Text, Waiting: append(waiting, Holds(r.State.Report.AllNotices())...)}
}

// AbortEnd is the outcome of an abort, given as the command left it.
func AbortEnd(r control.Route, asked rollout.Rollback) Answer {
	if abort := r.State.Rollout.Abort; abort != nil && abort.Progress != rollout.Landed {
		return abortUnderWay(r)
	}
	return confirmRolledBack(r, ending{summary: fmt.Sprintf("%s: %s", asked.Name(), asked.Reason), version: asked.Version, side: asked.From})
}

func abortUnderWay(r control.Route) Answer {
	abort := r.State.Rollout.Abort
	if !abort.UnderWay() {
		return ends(NoWayBack, "%s keeps its traffic: %s (the abort's reason: %s)", abort.Name(), abort.Obstacle, abort.Reason)
	}
	a := waits("%s is aborted, and its traffic is not back yet", abort.Name())
	a.Waiting = append(a.Waiting, Holds(r.State.Report.AllNotices())...)
	return a
}

// VersionEnd is the outcome of a version's release, whether that is running, over or yet to come.
func VersionEnd(r control.Route, version string, now time.Time) Answer {
	state, name := r.State.Rollout, r.State.Name
	release, sole := state.Release, soleSide(r.State.Report)
	switch {
	case release != nil && release.Version == version:
		return ReleaseEnd(r, now)
	case state.Abort != nil && state.Abort.Version == version:
		return AbortEnd(r, *state.Abort)
	case state.Sides.Of(state.Serving()).Version == version, sole != "" && state.Sides.Of(sole).Version == version && state.Promotion.Replaced == version:
		return confirmPromoted(r, ending{summary: fmt.Sprintf("version %s already serves", version), version: version})
	case release.Active() && release.Version == "":
		return running(r, now) // it may turn out to be this version's
	case state.WasAborted(version):
		summary := fmt.Sprintf("version %s was aborted before, and only `canarysync rollout start %s --version %[1]s` tries it again", version, name)
		return confirmRolledBack(r, ending{summary: summary, version: version})
	case slices.ContainsFunc(state.Past, func(p rollout.PastVersion) bool { return p.Name == version }):
		return ends(NotConverged, "version %s is not new, and %s was the last to be promoted; only `canarysync rollout start %s --version %[1]s` releases it", version, state.Name(state.Serving()), name)
	}
	if queued, found := whyNotStarted(r); found {
		return waits("no release of version %s has started; %s", version, queued.Message)
	}
	a := waits("no release of version %s has started", version)
	a.Detail += fmt.Sprintf(" (is meta %q set to that in Consul?)", r.Intent.Route.Consul.VersionMeta)
	return a
}

// whyNotStarted finds the notice that says what a new version waits for.
func whyNotStarted(r control.Route) (notice.Notice, bool) {
	if closed, found := r.State.Report.Notice(notice.Closed); found {
		return closed, true
	}
	return r.State.Report.Notice(notice.Queued)
}

// PastEnd is the outcome of a release that a later one has replaced in the state. events are the route's
// latest, newest first.
func PastEnd(r control.Route, number int, events []event.Event) Answer {
	overtaken := false
	for _, e := range events {
		if e.Release != number {
			overtaken = overtaken || e.Kind == event.Promoted
			continue
		}
		end := ending{summary: e.Summary, version: e.Version}
		if e.GreenWeight != nil {
			end.side = lb.Majority(*e.GreenWeight)
		}
		switch {
		case e.Kind == event.Promoted && overtaken && e.Version == "":
			return ends(NotConverged, "%s, but a later release has been promoted since; see `canarysync history %s`", e.Summary, r.State.Name)
		case e.Kind == event.Promoted:
			return confirmPromoted(r, end)
		case e.Kind == event.Rollback:
			if end.side != "" {
				end.side = end.side.Other()
			}
			return confirmRolledBack(r, end)
		case e.Kind == event.Aborted:
			return ends(NotConverged, "%s; another release began before the traffic was back; see `canarysync history %s`", e.Summary, r.State.Name)
		}
	}
	return ends(Failed, "release %d is over, and its end is not among the latest events; see `canarysync history %s -n 0`", number, r.State.Name)
}

// awaitsRelease reports whether something new, which no release has tried, is on the idle side or waits for it.
func awaitsRelease(r control.Route) bool {
	state := r.State.Rollout
	idle := state.Serving().Other()
	hasWeight := r.State.Report.WantedWeight != nil && idle.Share(*r.State.Report.WantedWeight) > 0
	_, versionWaits := r.State.Report.Notice(notice.Queued)
	return (state.Role(idle) == rollout.Candidate && !hasWeight || versionWaits) && !state.Release.Active()
}

// ReleaseActedOn returns the number of the release that a command, given at since, has acted on. It is 0
// for an abort that took back a weight.
func ReleaseActedOn(action rollout.Action, after rollout.State, since time.Time) int {
	r := after.Release
	if r == nil {
		return 0
	}
	calledOff := r.To == "" && !r.Clock.Before(since)
	if r.Active() || action == rollout.Abort && (r.Phase == rollout.RollingBack || calledOff) {
		return r.Number
	}
	return 0
}
