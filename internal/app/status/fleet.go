package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// Closed says why no release of a route may start or rise.
type Closed struct {
	Cause  rollout.ClosedBy `json:"cause"`
	By     string           `json:"by,omitempty"`
	Reason string           `json:"reason,omitempty"`
	Since  time.Time        `json:"since,omitzero"`
	// Opens is zero where a person has to lift a freeze.
	Opens   time.Time `json:"opens,omitzero"`
	Message string    `json:"message"`
}

func closedOf(c *rollout.Closure) *Closed {
	if c == nil {
		return nil
	}
	return &Closed{Cause: c.Cause, By: c.Freeze.By, Reason: c.Freeze.Reason, Since: c.Freeze.Since, Opens: c.Opens, Message: c.String()}
}

// StillClosed warns that a command cannot take a route's release further for now, or is empty.
func StillClosed(def route.Route, state rollout.State, stack rollout.Freeze, now time.Time) string {
	closed := state.Closed(def, stack, now)
	if r := state.Release; closed == nil || r.Active() && (r.Hotfix || r.Phase == rollout.Draining) {
		return ""
	}
	if r := state.Release; r.Active() && r.Skipping {
		return fmt.Sprintf("no release of %s rises for now, and %s goes to 100%% as soon as it opens: %s", def.Name, r.Name(), closed)
	}
	return fmt.Sprintf("no release of %s starts or rises for now: %s", def.Name, closed)
}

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
		return r.State.Rollout.Release.Active() || awaitsRelease(r) && route.Or(r.Intent.Route.Rollout, route.Rollout{}).StartsUnasked()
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

// attention is what a route needs of a person, and how soon. The lower rank comes first.
type attention struct {
	rank int
	why  string
}

// The ranks of the routes that need nobody.
const (
	rankBusy = 10 + iota
	rankAtRest
)

func attentionOf(s Route, state rollout.State) attention {
	first := func(test func(Notice) bool) string {
		all := AllNotices(s.Notices, s.Balancers)
		if i := slices.IndexFunc(all, test); i >= 0 {
			return all[i].Message
		}
		return ""
	}
	serious := first(func(n Notice) bool { return n.Level.Serious() })
	switch release := s.Release; {
	case state.Degraded():
		return attention{0, Degradation(state)}
	case state.Stranded():
		return attention{1, cmp.Or(serious, "its abort has no way back")}
	case s.State == StateStuck, s.State == StateFailed:
		return attention{2, cmp.Or(serious, "see its history")}
	case s.State == StateSuspended:
		return attention{5, fmt.Sprintf("it follows neither Consul nor a failure until `canarysync unsuspend %s`", s.Route)}
	case first(func(n Notice) bool { return n.Level == notice.Blocked }) != "":
		return attention{3, first(func(n Notice) bool { return n.Level == notice.Blocked })}
	case release != nil && release.Active && (release.Paused || release.Phase == rollout.Approval && !state.Release.Approved):
		return attention{4, release.Standing.Text}
	case s.State == StateNotConverged:
		return attention{6, cmp.Or(first(func(n Notice) bool { return n.Level != notice.Warning }), "see its notices")}
	}
	if why := first(func(n Notice) bool {
		return n.Code == notice.AbortedUse || n.Code == notice.GroupSplit && n.Level == notice.Warning
	}); why != "" {
		return attention{7, why}
	}
	if s.State == StateConverged {
		return attention{rank: rankAtRest}
	}
	return attention{rank: rankBusy}
}

// ByAttention sorts routes with what needs a person first, then what is moving, and otherwise keeps their order.
func ByAttention(routes []Route) {
	slices.SortStableFunc(routes, func(a, b Route) int { return cmp.Compare(a.rank, b.rank) })
}

// Beside the states, a filter can name these.
const (
	NeedsPerson = "needs_person"
	IsClosed    = "closed"
)

// FilterStates are the values of a Filter's States.
var FilterStates = []string{
	NeedsPerson, IsClosed, string(StateDegraded), string(StateStuck), string(StateFailed), string(StateSuspended), string(StatePending),
	string(StateReleasing), string(StateWaiting), string(StateNotConverged), string(StateConverged), string(StateDeleting),
}

// Filter chooses routes that are in one of some states, and have one of some owners. An empty list allows any.
type Filter struct{ States, Owners []string }

// Takes reports whether a route passes. One with a release under way is releasing, whatever else it is.
func (f Filter) Takes(r Route) bool {
	is := func(state string) bool {
		return state == string(r.State) || state == NeedsPerson && r.NeedsPerson != "" || state == IsClosed && r.Closed != nil ||
			state == string(StateReleasing) && r.Release != nil && r.Release.Active || state == string(StateSuspended) && r.Suspended
	}
	return (len(f.States) == 0 || slices.ContainsFunc(f.States, is)) && (len(f.Owners) == 0 || slices.Contains(f.Owners, r.Owner))
}
