package status

import (
	"context"
	"slices"

	"canarysync/internal/app/control"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/rollout"
)

// recentEvents is how far back the end of a release is looked for once the next has begun.
const recentEvents = 200

// Follower keeps to one release, from poll to poll.
type Follower struct {
	Control *control.Control
	// Release is the number of the release that is followed, or 0 until there is one.
	Release int
	// Version is empty unless one was asked for.
	Version string
	// Earlier is true where the release was over before the wait began.
	Earlier bool
	// upcoming is the least number that counts, once it is known that a new release is on its way.
	upcoming int
}

// End is the Check that follows the release that a command has acted on.
func (f *Follower) End(ctx context.Context, r control.Route) Answer {
	switch release := r.State.Rollout.Release; {
	case release == nil || release.Number < f.Release:
		return ends(Failed, "release %d did not start; `canarysync history %s` says why", f.Release, r.State.Name)
	case release.Number > f.Release:
		return f.pastEnd(ctx, r)
	case f.Version != "" && release.Version != f.Version && release.Phase != rollout.Pending:
		return ends(Failed, "%s started first; start version %s again once it has ended", release.Name(), f.Version)
	}
	return ReleaseEnd(r, f.Control.Clock.Now())
}

// Find is the Check that follows the version's release, or else the running, the coming or the last one.
func (f *Follower) Find(ctx context.Context, r control.Route) Answer {
	state := r.State.Rollout
	release := state.Release
	unknown, consulUnknown := r.State.Report.Notice(notice.ConsulUnknown)
	switch {
	case f.Version != "" && f.Release != 0 && release != nil && release.Version != f.Version:
	case f.Version != "":
		if release != nil && release.Version == f.Version {
			f.Release = release.Number
		}
		return VersionEnd(r, f.Version, f.Control.Clock.Now())
	case f.Release != 0:
	case release == nil:
		f.upcoming = 1
		return waits("no release has started")
	case f.upcoming == 0 && awaitsRelease(r):
		f.upcoming = release.Number + 1
		fallthrough
	case release.Number < f.upcoming:
		if waiting, found := whyNotStarted(r); found {
			return waits("no release has started; %s", waiting.Message)
		}
		return waits("%s is new, and no release of it has started", state.Name(state.Serving().Other()))
	case consulUnknown && !release.Active() && release.Phase != rollout.RollingBack:
		return waits("it is not known whether something new has been deployed: %s", unknown.Message)
	default:
		f.Release, f.Earlier = release.Number, f.upcoming == 0 && !release.Active() && release.Phase != rollout.RollingBack
	}
	return f.End(ctx, r)
}

func (f *Follower) pastEnd(ctx context.Context, r control.Route) Answer {
	entries, err := f.Control.Records.History(ctx, r.State.Name, recentEvents)
	if err != nil && len(entries) == 0 {
		return waits("trying again: %v", err)
	}
	events := slices.Clone(r.State.Outbox)
	slices.Reverse(events)
	for _, entry := range entries {
		events = append(events, entry.Event)
	}
	return PastEnd(r, f.Release, events)
}
