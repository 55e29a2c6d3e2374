package record

import (
	"cmp"
	"slices"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// The roles must allow no more than format 1 did: a failover only to a side that had served and was not
// untried, and rollout.auto only for a new version, or for what came to a side that had been empty.

// sides gives each side its role. The rest of s has been converted.
func (old format1State) sides(s rollout.State) (sides lb.BySide[rollout.Side]) {
	serving := old.serving(s)
	other := serving.Other()
	*sides.Of(serving) = rollout.Side{Role: rollout.Serving, Version: old.Rollout.Versions[serving]}
	*sides.Of(other) = rollout.Side{Role: old.role(s, other), Version: old.Rollout.Versions[other]}
	return sides
}

func (old format1State) serving(s rollout.State) lb.Side {
	base := cmp.Or(old.Rollout.Base, lb.Blue)
	switch {
	case s.Release.Begun():
		return s.Release.From()
	case s.Abort != nil:
		return s.Abort.From.Other()
	case s.Stored != nil && s.Stored.Cause == rollout.ByPromotion:
		return s.Release.To
	case s.VersionKey == "" && old.Rollout.Emptied == base && !old.mayHaveTraffic(base):
		return base.Other() // a weight gave it everything, and the side that it replaced is gone
	}
	return base
}

// role is that of the side which is not serving.
func (old format1State) role(s rollout.State, side lb.Side) rollout.Role {
	switch {
	case s.Release.Begun():
		return rollout.Candidate
	case s.VersionKey != "":
		return old.roleByVersion(s, side)
	}
	return old.roleBySelector(s, side)
}

func (old format1State) roleByVersion(s rollout.State, side lb.Side) rollout.Role {
	version := old.Rollout.Versions[side]
	isNew := !slices.ContainsFunc(s.Past, func(p rollout.PastVersion) bool { return p.Name == version })
	givenWeightSince := s.Abort == nil && old.mayHaveTraffic(side)
	switch {
	case version == "":
		return rollout.Empty
	case s.WasAborted(version) && !givenWeightSince:
		return rollout.Aborted
	case s.WasAborted(version), isNew, old.Rollout.Untried == side, !old.served(side):
		return rollout.Candidate
	}
	return rollout.Previous
}

// roleBySelector gives Empty wherever rollout.auto would release what it finds. The next pass makes that a
// candidate, if there is anything.
func (old format1State) roleBySelector(s rollout.State, side lb.Side) rollout.Role {
	r := old.Rollout
	switch {
	case s.Abort != nil && s.Abort.Progress != rollout.Landed:
		return rollout.Aborted
	case r.Emptied == side:
		return rollout.Empty
	case r.Untried == side:
		return rollout.Aborted
	case old.served(side):
		return rollout.Previous
	case r.Epoch == 0 && r.Release == nil:
		return rollout.Empty
	}
	return rollout.Candidate
}

// withoutNewRelease keeps rollout.auto from releasing untried instances that it passed over in format 1,
// where it waited for their side to be empty first. Aborted is the role that does so.
func withoutNewRelease(s rollout.State, r route.Route) rollout.State {
	idle := s.Serving().Other()
	auto := r.Rollout != nil && r.Rollout.Auto
	hasWeight := s.Stored != nil && idle.Share(s.Stored.Percent) > 0
	if auto && s.VersionKey == "" && s.Role(idle) == rollout.Candidate && !s.Release.Active() && !hasWeight {
		s.Sides.Of(idle).Role = rollout.Aborted
	}
	return s
}

func (old format1State) served(side lb.Side) bool {
	return old.anyBalancer(func(m format1Memory) bool { return m.side(side).Served })
}

func (old format1State) mayHaveTraffic(side lb.Side) bool {
	return old.anyBalancer(func(m format1Memory) bool { return m.mayHaveTraffic(side) })
}

func (old format1State) anyBalancer(test func(format1Memory) bool) bool {
	for _, b := range old.Balancers {
		if test(b.Memory) {
			return true
		}
	}
	return false
}
