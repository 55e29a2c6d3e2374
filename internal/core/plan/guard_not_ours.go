package plan

import "canarysync/internal/core/notice"

// notOurs is rule 7: nothing is written while a resource in the route's way is someone else's, the routes
// file asks for what the load balancer cannot do, or the cloud is still busy with an earlier write.
func notOurs(s *situation, proposed []write) ([]write, []withheld) {
	return withhold(proposed, func(write) *reason {
		if s.Writable() {
			return nil
		}
		return &reason{level: notice.Refused, code: notice.NotOurs}
	})
}
