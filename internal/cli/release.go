package cli

import (
	"context"
	"fmt"
	"slices"

	"canarysync/internal/app/control"
	"canarysync/internal/app/record"
	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// recentEvents is how far back the end of a release is looked for once the next has begun.
const recentEvents = 200

// releaseEnd is the check that follows one release. version is empty unless one was asked for.
func (a *app) releaseEnd(ctx context.Context, s *Stack, number int, version string) check {
	return func(r control.Route) (outcome, string, []step) {
		state := r.State.Rollout
		switch release := state.Release; {
		case release == nil || release.Number < number:
			return failed, fmt.Sprintf("release %d did not start; `canarysync history %s` says why", number, r.State.Name), nil
		case release.Number > number:
			return pastEnd(ctx, s, r, number)
		case version != "" && release.Version != version && release.Phase != rollout.Pending:
			return failed, fmt.Sprintf("%s started first; start version %s again once it has ended", release.Name(), version), nil
		case release.Phase == rollout.Promoted:
			return promoted, release.Name() + ": " + release.Reason, nil
		case !release.Active() && state.Stored != nil && state.Stored.Stranded:
			return noWayBack, fmt.Sprintf("%s is aborted (%s), but %s", release.Name(), release.Reason, stranded(state.Stored)), nil
		case release.Phase == rollout.RolledBack:
			return rolledBack, release.Name() + ": " + release.Reason, nil
		}
		view := releaseViewOf(r.Intent.Route, state, a.Clock.Now())
		waiting := []step{view.step(r.State.Name)}
		for _, c := range view.Checks {
			text := fmt.Sprintf("check %s: %s", c.Check, outcome(c.Verdict))
			if c.Verdict == judge.Lacking {
				text += ": " + c.Detail
			}
			waiting = append(waiting, step{text: text})
		}
		return "", waiting[0].text, append(waiting, holds(r.State.Report.AllNotices())...)
	}
}

func stranded(abort *rollout.Stored) string {
	return fmt.Sprintf("%s is not fit, so traffic stays where it is; bring up its instances, and it takes the traffic as soon as they are healthy, or release a fix", backTo(abort))
}

// pastEnd finds how a release ended when the next one has already taken its place in the state.
func pastEnd(ctx context.Context, s *Stack, r control.Route, number int) (outcome, string, []step) {
	entries, err := s.Control.Records.History(ctx, r.State.Name, recentEvents)
	events := slices.Clone(r.State.Outbox)
	slices.Reverse(events)
	for _, entry := range entries {
		events = append(events, entry.Event)
	}
	for _, e := range events {
		switch {
		case e.Release != number:
		case e.Kind == event.Promoted:
			return promoted, e.Summary, nil
		case e.Kind == event.Rollback:
			return rolledBack, e.Summary, nil
		}
	}
	if err != nil {
		return "", "", []step{{text: fmt.Sprintf("trying again: %v", err)}}
	}
	return failed, fmt.Sprintf("release %d is over, and its end is not among the latest events; see `canarysync history %s -n 0`", number, r.State.Name), nil
}

// findRelease is the check that waits for a version's release, or any, to appear and then follows it.
func (a *app) findRelease(ctx context.Context, s *Stack, version string, number *int) check {
	return func(r control.Route) (outcome, string, []step) {
		state := r.State.Rollout
		if release := state.Release; *number == 0 && release != nil && (version == "" || release.Version == version) {
			*number = release.Number
		}
		switch {
		case *number != 0:
			return a.releaseEnd(ctx, s, *number, "")(r)
		case version == "":
			return "", "no release has started", []step{{text: "waiting for a release to start"}}
		case serves(r.State, version):
			return promoted, fmt.Sprintf("version %s already serves", version), nil
		case slices.ContainsFunc(state.Past, func(p rollout.PastVersion) bool { return p.Name == version && p.Aborted }):
			return rolledBack, fmt.Sprintf("version %s was aborted before, and is not tried again unasked; use `canarysync rollout start %s --version %[1]s`", version, r.State.Name), nil
		}
		text := fmt.Sprintf("no release of version %s has started", version)
		return "", text + fmt.Sprintf(" (is meta %q set to that in Consul?)", r.Intent.Route.Consul.VersionMeta), []step{{text: text}}
	}
}

// serves reports whether a version has all the traffic, or had it when the running release began.
func serves(state record.State, version string) bool {
	if release := state.Rollout.Release; release.Active() && release.OldVersion == version {
		return true
	}
	return slices.ContainsFunc([]lb.Side{lb.Blue, lb.Green}, func(side lb.Side) bool {
		return *state.Rollout.Versions.Of(side) == version && everywhere(state.Report, side.Share(100))
	})
}

func everywhere(report record.Report, greenWeight int) bool {
	return len(report.Balancers) > 0 && !slices.ContainsFunc(report.Balancers, func(b record.BalancerReport) bool {
		return route.Or(b.GreenWeight, -1) != greenWeight
	})
}

// weightBack is the check that follows an abort outside a release.
func weightBack(r control.Route) (outcome, string, []step) {
	switch abort, report := r.State.Rollout.Stored, r.State.Report; {
	case abort == nil || !abort.Abort:
		return notConverged, fmt.Sprintf("a later command has replaced the abort; see `canarysync history %s`", r.State.Name), nil
	case everywhere(report, abort.Percent) || report.Converged:
		return rolledBack, "all traffic is on " + backTo(abort), nil
	case abort.Stranded:
		return noWayBack, stranded(abort), nil
	default:
		return "", "the traffic is not back yet", holds(report.AllNotices())
	}
}
