package plan

import (
	"fmt"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/words"
)

// recentlyInUse is part of rule 5: a group with targets is deleted only once it has been outside the
// forward action for settle.
func recentlyInUse(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(w write) *reason {
		if w.Verb != lb.Delete || w.group == nil || w.group.Count.Members == 0 {
			return nil
		}
		if until := w.group.OutSince.Add(s.Settle); s.facts.Now.Before(until) {
			return &reason{notice.Waiting, notice.RecentlyInUse, fmt.Sprintf("it is deleted once it has been out of use for %s (settle)", words.Span(s.Settle)), until}
		}
		return nil
	})
}
