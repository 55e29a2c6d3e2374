package reconcile

import (
	"context"
	"time"

	"canarysync/internal/core/notice"
)

// syncInterval is the pause between the passes of a Sync.
const syncInterval = 3 * time.Second

// Sync runs passes without a stack, keeping their state in memory, until the route has converged or
// is gone, waiting cannot help, or timeout has passed. It calls progress after each, and returns the
// last result with the writes of all of them.
func (r *Reconciler) Sync(ctx context.Context, job Job, timeout time.Duration, progress func(Result)) Result {
	deadline := r.Clock.Now().Add(timeout)
	var applied []Applied
	for job.Sweep = true; ; job.Sweep = false {
		result, _ := r.Pass(ctx, job) // with no journal, nothing can supersede a pass
		progress(result)
		applied = append(applied, result.Applied...)
		job.State, result.Applied = result.State, applied
		job.State.Outbox = nil

		report, left := result.State.Report, deadline.Sub(r.Clock.Now())
		if result.Gone || report.Failed() || !report.Has(notice.Level.Transient) || left <= 0 || r.Clock.Sleep(ctx, min(syncInterval, left)) != nil {
			return result
		}
	}
}
