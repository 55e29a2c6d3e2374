package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestNothingIsWrittenBesideWhatIsNotOurs(t *testing.T) {
	sketch.Round(t, "route green_weight=30; blue: ok new; green: ok", []sketch.Row{
		{"with everything ours, all goes ahead",
			"", "writes: register blue b2, shift blue=70 green=30"},
		{"another route's group stops the writes to ours too",
			"green is another route's", "writes: none; notices: not_ours; level not_ours: refused"},
		{"so does a stranger's group in the rule",
			"rule is forwarding elsewhere", "writes: none; notices: not_ours"},
		{"so does a load balancer that cannot do what the file asks",
			"lb is refusing", "writes: none; notices: unusable"},
		{"an operation that is still running is waited for",
			"lb is busy", "writes: none; notices: busy; level busy: stalled"},
		{"a part of the file that cannot be honoured stops only itself",
			"lb is lacking", "writes: register blue b2, shift blue=70 green=30; notices: unsupported"},
		{"not even an abort writes to another stack's rule",
			"live 30; look; rule is another stack's; $ abort", "writes: none; notices: no_way_back not_ours"},
	})
}
