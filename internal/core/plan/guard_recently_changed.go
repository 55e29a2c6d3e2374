package plan

import (
	"slices"
	"time"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
)

// recentlyChanged holds a departure until reads show all that the route has made (rule 9). A stack forgets
// a route that has left, so what one lagging read hid would stay for good.
func recentlyChanged(s *situation, proposed []write) ([]write, []withheld) {
	waits := !s.lastBuildShown().IsZero()
	return withhold(proposed, func(write) *reason {
		if waits {
			return &reason{level: notice.Waiting, code: notice.RecentlyChanged}
		}
		return nil
	})
}

// lastBuildShown is when reads are sure to show all that a leaving route has made, or zero if they are already.
func (s *situation) lastBuildShown() time.Time {
	if s.leave == Stay || s.facts.Owner.Stack == "" {
		return time.Time{}
	}
	for _, w := range slices.Backward(s.Memory.Writes) {
		attaches := w.Verb == lb.Shift && slices.ContainsFunc(w.Forward.Shares, func(share lb.Share) bool { return !w.Before.Names(share.Group) })
		if w.Verb == lb.Create || w.Verb == lb.Tag || attaches {
			return w.At.Add(s.View.Capabilities.ReadLag)
		}
	}
	return time.Time{}
}
