package status

import (
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/app/record"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/rollout"
	"canarysync/internal/core/words"
)

// ending is what the records say of a promotion or an abort. It becomes an outcome only once the load
// balancers bear it out.
type ending struct {
	// summary says what happened.
	summary string
	// version is what was promoted or aborted. Without one, side tells where it is.
	version string
	side    lb.Side
}

// sides returns those that hold what the ending is about, the likeliest first.
func (e ending) sides(state rollout.State) []lb.Side {
	if e.version == "" {
		return slices.DeleteFunc([]lb.Side{e.side}, func(side lb.Side) bool { return side == "" })
	}
	return slices.DeleteFunc([]lb.Side{state.Serving(), state.Serving().Other()}, func(side lb.Side) bool {
		return state.Sides.Of(side).Version != e.version
	})
}

// confirmPromoted says promoted only if the version has all traffic everywhere, and the other side can be stopped.
func confirmPromoted(r control.Route, e ending) Answer {
	state, report := r.State.Rollout, r.State.Report
	next := state.Release
	if next.Begun() && !next.ExposedAt.IsZero() || next != nil && next.Phase == rollout.RollingBack && state.GoingBack() {
		return waits("%s; %s has begun since, and its end decides what serves", e.summary, next.Name())
	}
	sides := e.sides(state)
	if len(sides) == 0 {
		return ends(NotConverged, "%s, but %s serves now; see `canarysync history %s`", e.summary, state.Name(state.Serving()), r.State.Name)
	}
	if !isCurrent(r) {
		return nextPass(report)
	}
	side := sides[0]
	for _, b := range report.Balancers {
		if a, serves := servesAlone(r, b, side); !serves {
			a.Detail = fmt.Sprintf("%s, but %s", e.summary, a.Detail)
			return a
		}
	}
	if why := movedBy(r, side); why != "" {
		return ends(NotConverged, "%s, but %s is due traffic again (%s); keep it running, and see `canarysync history %s`", e.summary, state.Name(side.Other()), why, r.State.Name)
	}
	if mixed, found := report.Notice(notice.Mixed); found {
		a := waits("%s, but %s", e.summary, mixed.Message)
		a.RefreshAt = report.At.Add(lookAgainAfter)
		return a
	}
	return ends(Promoted, "%s%s", e.summary, degradedClause(state))
}

// lookAgainAfter is how often a wait asks for a pass while nothing else would bring one.
const lookAgainAfter = 15 * time.Second

func degradedClause(state rollout.State) string {
	if why := Degradation(state); why != "" {
		return "; the route is degraded: " + why
	}
	return ""
}

// servesAlone reports whether a side answers all of a load balancer's requests, and else says why not.
func servesAlone(r control.Route, b record.BalancerReport, side lb.Side) (Answer, bool) {
	state, report := r.State.Rollout, r.State.Report
	name, old, own, other := state.Name(side), state.Name(side.Other()), b.Of(side), b.Of(side.Other())
	shadowed := slices.IndexFunc(b.Notices, func(n notice.Notice) bool { return n.Code == notice.Shadowed })
	switch {
	case own == nil:
		return unlessItClears(report, NotConverged, "%s could not be read", b.Label), false
	case b.GreenWeight == nil:
		return unlessItClears(report, NotConverged, "the route carries no traffic on %s", b.Label), false
	case side.Share(*b.GreenWeight) < 100:
		split := fmt.Sprintf("%s now has %s", b.Label, VersionsOf(state).Split(*b.GreenWeight))
		if why := movedBy(r, side); why != "" {
			return ends(NotConverged, "%s (%s); keep %s running, and see `canarysync history %s`", split, why, old, r.State.Name), false
		}
		return unlessItClears(report, NotConverged, "%s; keep %s running", split, old), false
	case shadowed >= 0:
		return ends(NotConverged, "on %s, %s", b.Label, b.Notices[shadowed].Message), false
	case own.Healthy() == 0:
		return ends(NotConverged, "%s has no healthy target on %s; keep %s running, and see `canarysync status %s`", name, b.Label, old, r.State.Name), false
	case own.Dead:
		return ends(NotConverged, "%s has no passing instance in Consul; keep %s running, and see `canarysync status %s`", name, old, r.State.Name), false
	case other == nil:
	case other.Reachable && !other.QuietAt.IsZero():
		return ends(NotConverged, "another rule on %s also forwards to %s; point that elsewhere before you stop it", b.Label, old), false
	case other.Reachable:
		return unlessItClears(report, NotConverged, "requests can still reach %s on %s; keep it running", old, b.Label), false
	case other.QuietAt.After(report.At):
		a := waits("requests may still be reaching %s on %s", old, b.Label)
		a.Waiting[0].Until, a.RefreshAt = other.QuietAt, other.QuietAt
		return a, false
	}
	return Answer{}, true
}

// movedBy names the decision that keeps a side from having all traffic, or is empty where it is due all.
func movedBy(r control.Route, side lb.Side) string {
	state := r.State.Rollout
	for _, b := range state.Balancers {
		if b.Failover != nil && b.Failover.To != side {
			return "failover from " + state.Name(side)
		}
	}
	// The next release wants traffic too, but gives none to what the promoted version replaced.
	if wanted := r.State.Report.WantedWeight; wanted != nil && side.Share(*wanted) < 100 && !state.Release.Begun() {
		return r.State.Report.WeightFrom
	}
	return ""
}

// confirmRolledBack says rolled back only if no load balancer is set to send the version a request.
func confirmRolledBack(r control.Route, e ending) Answer {
	state, report := r.State.Rollout, r.State.Report
	if !isCurrent(r) {
		return nextPass(report)
	}
	if a, found := mayBeLeftOver(r, e); found {
		return a
	}
	for _, side := range e.sides(state) {
		for _, b := range report.Balancers {
			switch s := b.Of(side); {
			case b.Blue == nil && b.Green == nil:
				return unlessItClears(report, NotConverged, "%s, but %s could not be read", e.summary, b.Label)
			case s == nil || !s.Reachable || s.OnlyLeftovers:
			case state.Abort != nil && state.Abort.From == side:
				return unlessItClears(report, NoWayBack, "%s, but requests can reach %s on %s; see `canarysync status %s`", e.summary, state.Name(side), b.Label, r.State.Name)
			default:
				return ends(NotConverged, "%s, but %s has traffic on %s now (%s); see `canarysync history %s`", e.summary, state.Name(side), b.Label, report.WeightFrom, r.State.Name)
			}
		}
		if wanted := report.WantedWeight; state.Abort == nil && wanted != nil && side.Share(*wanted) > 0 {
			return ends(NotConverged, "%s, but %s is due traffic again (%s); see `canarysync history %s`", e.summary, state.Name(side), report.WeightFrom, r.State.Name)
		}
	}
	if side := soleSide(report); side != "" {
		e.summary += "; all traffic is on " + state.Name(side)
	}
	if mixed, found := report.Notice(notice.Mixed); found {
		e.summary += "; " + mixed.Message
	}
	return ends(RolledBack, "%s%s%s", e.summary, degradedClause(state), lastRequestsClause(r, e))
}

// mayBeLeftOver finds targets that get requests and may run a version whose side another has taken.
func mayBeLeftOver(r control.Route, e ending) (Answer, bool) {
	if len(e.sides(r.State.Rollout)) > 0 || e.version == "" {
		return Answer{}, false
	}
	for _, b := range r.State.Report.Balancers {
		for _, side := range lb.Sides {
			if s := b.Of(side); s != nil && s.OnlyLeftovers && s.Reachable {
				return ends(NotConverged, "%s, but on %s requests can reach %s's earlier targets, which may run it; see `canarysync status %s`", e.summary, b.Label, side, r.State.Name), true
			}
		}
	}
	return Answer{}, false
}

// lastRequestsClause says for how long requests may still reach what was aborted.
func lastRequestsClause(r control.Route, e ending) string {
	state, report := r.State.Rollout, r.State.Report
	for _, side := range e.sides(state) {
		for _, b := range report.Balancers {
			if s := b.Of(side); s != nil && s.Healthy() > 0 && s.QuietAt.After(report.At) {
				return fmt.Sprintf("; requests may still reach %s, so keep it running for %s", state.Name(side), words.Span(s.QuietAt.Sub(report.At)))
			}
		}
	}
	return ""
}

// soleSide returns the side that has all the weight on every load balancer, or "".
func soleSide(report record.Report) lb.Side {
	for _, side := range lb.Sides {
		lacks := func(b record.BalancerReport) bool { return b.GreenWeight == nil || side.Share(*b.GreenWeight) < 100 }
		if len(report.Balancers) > 0 && !slices.ContainsFunc(report.Balancers, lacks) {
			return side
		}
	}
	return ""
}

// isCurrent reports whether the report is as new as the release's phase. A pass stores its decisions as it
// goes, and its report only at its end.
func isCurrent(r control.Route) bool {
	release, report := r.State.Rollout.Release, r.State.Report
	return len(report.Balancers) > 0 && (release == nil || release.Active() || !report.At.Before(release.Clock))
}

func nextPass(report record.Report) Answer {
	a := waits("waiting for a pass to read the load balancers")
	a.RefreshAt = report.At
	return a
}

// unlessItClears gives an outcome, or waits where the next passes may find otherwise.
func unlessItClears(report record.Report, outcome Outcome, format string, args ...any) Answer {
	notices := report.AllNotices()
	if !slices.ContainsFunc(notices, notice.Notice.WorthAnotherLook) {
		return ends(outcome, format, args...)
	}
	a := waits(format, args...)
	a.Waiting = append(a.Waiting, Holds(notices)...)
	return a
}

// AbortedInUse warns of an aborted version to which the commanded state gives traffic, or is empty.
func AbortedInUse(r control.Route, commanded rollout.State) string {
	def := r.Intent.Route
	if commanded.Stored == nil && def.WeightFrom != nil {
		return "" // only a pass reads Consul
	}
	if name := commanded.AbortedInUse(def, catalog.Weight{}); name != "" {
		return fmt.Sprintf("%s was aborted, and this weight gives it traffic; `canarysync rollout abort %s` takes that back", name, def.Name)
	}
	return ""
}
