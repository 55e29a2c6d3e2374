package status

import (
	"slices"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/rollout"
)

// Running names the routes with a release that is heading for its new side.
func Running(routes []control.Route, now time.Time) []string {
	return namesOf(routes, func(r control.Route) bool { return r.Rollout(now).Release.Active() })
}

// Unfinished names the routes with a release that is running, or is aborted and still has traffic.
func Unfinished(routes []control.Route, now time.Time) []string {
	return namesOf(routes, func(r control.Route) bool {
		release := r.Rollout(now).Release
		return release.Active() || release != nil && release.Phase == rollout.RollingBack
	})
}

// Frozen names the routes with a freeze of their own.
func Frozen(routes []control.Route, now time.Time) []string {
	return namesOf(routes, func(r control.Route) bool { return r.Rollout(now).Freeze.Holds(now) })
}

func namesOf(routes []control.Route, test func(control.Route) bool) []string {
	names := []string{}
	for _, r := range routes {
		if test(r) {
			names = append(names, r.Intent.Route.Name)
		}
	}
	return names
}

// TakingPart returns the members of a group whose releases a wait is about: all for a version, and otherwise those
// with a release running or coming. With orLast, if there are none, it is those of the group's last release.
// A member whose abort has left the group split is always among them.
func TakingPart(members []control.Route, version string, orLast bool) []control.Route {
	only := func(test func(control.Route) bool) []control.Route {
		return slices.DeleteFunc(slices.Clone(members), func(r control.Route) bool { return !test(r) })
	}
	var began time.Time
	for _, r := range members {
		if release := r.State.Rollout.Release; release != nil && release.StartedAt.After(began) {
			began = release.StartedAt
		}
	}
	coming := only(func(r control.Route) bool {
		return r.State.Rollout.Release.Active() || awaitsRelease(r) && r.Intent.Route.StartsUnasked()
	})
	split := func(r control.Route) bool { _, found := r.State.Report.Notice(notice.GroupSplit); return found }
	switch {
	case version != "" || began.IsZero() && len(coming) == 0 && orLast:
		return members
	case len(coming) > 0 || !orLast:
		return append(coming, only(split)...)
	}
	return only(func(r control.Route) bool {
		return r.State.Rollout.Release != nil && (split(r) || !r.State.Rollout.Release.Clock.Before(began))
	})
}
