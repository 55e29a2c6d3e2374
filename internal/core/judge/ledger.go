package judge

import "time"

// Ledger is what a release's traffic showed when it was last read. It is stored with the release,
// and its zero value is a release that has seen nothing.
//
// It holds conclusions and no running sums. Each new minute, the release's windows are read and
// judged from the start, so data that CloudWatch delivers late is counted when it comes, and nothing
// can be counted twice. A lost ledger costs one read.
type Ledger struct {
	// Readings has one entry for each load balancer.
	Readings []Reading
}

// Reading is the verdicts on one load balancer's traffic.
type Reading struct {
	// Key is a digest of what was asked: the groups, the checks and the release's start.
	Key string
	// Step and End are those of the Span that was judged.
	Step time.Time
	End  time.Time
	// Results has one entry for each error_rate and latency check, in their order.
	Results []Result
}
