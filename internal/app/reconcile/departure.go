package reconcile

import (
	"fmt"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/words"
)

// departurePatience is how long a deletion waits for an abort to land, and how long a route tries to take
// its stack's tag off a load balancer that it keeps.
const departurePatience = 5 * time.Minute

// settleDeparture decides whether the route leaves in this pass. An abort lands first (rule 10).
func (p *pass) settleDeparture(now time.Time, aborted bool) {
	if p.job.Intent.Leave == plan.Stay {
		p.state.LeavingSince = time.Time{}
		return
	}
	if p.state.LeavingSince.IsZero() || aborted {
		p.state.LeavingSince = now
	}
	if !p.state.Rollout.Abort.UnderWay() || now.Sub(p.state.LeavingSince) >= departurePatience {
		p.leave = p.job.Intent.Leave
	}
}

// freeToLeave reports whether the route stayed for an abort that is now over. Any further write would only
// build again what the deletion has removed.
func (p *pass) freeToLeave() bool {
	return p.leave != p.job.Intent.Leave && !p.state.Rollout.Abort.UnderWay()
}

func (p *pass) departureNotices() []notice.Notice {
	if p.leave == p.job.Intent.Leave {
		return nil
	}
	return []notice.Notice{notice.New(notice.Waiting, notice.Unfinished, "the route is deleted once its abort has landed")}
}

// letGo notes whether the route is done with a load balancer. It gives up on one that it keeps and cannot
// reach, as in a closed account, since all that is lost by it is the removal of a tag.
func (p *pass) letGo(b *balancer, outcome plan.Outcome) {
	neverRead := b.view == nil && len(b.memory.Groups) == 0
	switch {
	case outcome.Gone, b.leave == plan.Keep && neverRead:
		b.gone = true
	case b.leave == plan.Keep && p.Clock.Now().Sub(b.keepingSince) >= departurePatience:
		b.gone = true
		p.tell(event.Event{Kind: event.Deleted, By: "canarysync", LoadBalancer: b.config.Label(),
			Summary: fmt.Sprintf("it could not be let go of in %s, and may still carry the mark of stack %s; remove that by hand", words.Span(departurePatience), p.job.Stack)})
	}
}
