package plan

import (
	"strings"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
)

// sharedGroup is part of rule 7: a group to which another rule forwards is not deleted, and is never joined
// by an untried version, which would get that rule's traffic at once.
func sharedGroup(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(w write) *reason {
		if w.group == nil || len(w.group.UsedBy) == 0 {
			return nil
		}
		switch others := strings.Join(w.group.UsedBy, ", "); {
		case w.Verb == lb.Delete:
			return &reason{level: notice.Stalled, code: notice.SharedGroup, why: others + " also forwards to it; point that elsewhere"}
		case w.Verb == lb.Register && w.group.Side == s.aim.Untried:
			why := "they are untried, and " + others + " also forwards to the group; point that elsewhere, or give the side a group of its own"
			return &reason{level: notice.Blocked, code: notice.SharedGroup, why: why}
		}
		return nil
	})
}
