package plan_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestTheDiffWithoutWeights(t *testing.T) {
	sketch.Round(t, "route no_weights; blue: ok ok; green: new new; pass", []sketch.Row{
		{"the idle side's instances stay out",
			"", "writes: none; notices: none"},
		{"the serving side is kept in step",
			"blue: ok dead new", "writes: register pool b3, deregister pool b2; raises: no"},
		{"a cut-over begins by adding the new side",
			"$ weight 100", "writes: register pool g1 g2; raises: yes; notices: cutting_over"},
		{"the old side stays until that is fit",
			"$ weight 100; green: starting starting", "writes: none"},
		{"and is looked after meanwhile",
			"$ weight 100; green: starting starting; blue: ok dead new", "writes: register pool b3, deregister pool b2"},
		{"then its targets go as the new ones turn healthy",
			"$ weight 100; green: ok starting", "writes: deregister pool b1; raises: yes"},
		{"until none is left",
			"$ weight 100; green: ok ok", "writes: deregister pool b1 b2"},
		{"a new side that fails its health check takes nothing away",
			"$ weight 100; green: sick sick", "writes: none; level cutting_over: stalled"},
		{"no cut-over begins toward a side without instances",
			"$ weight 100; green: critical/out", "writes: none; level not_fit: blocked"},
		{"nor while Consul is down",
			"$ weight 100; consul is down", "writes: none"},
		{"one whose first write may have failed is not carried on after an abort",
			"$ weight 100; sent register pool g1 g2; blue: critical critical; $ abort", "writes: none"},
		{"a target of the idle side that was added by hand is taken out",
			"green: ok new", "writes: deregister pool g1"},
		{"a listener is pointed at the group",
			"route listener", "writes: shift pool=100"},
	})
}

func TestGoingBackWithoutWeights(t *testing.T) {
	sketch.Round(t, "route no_weights; blue: ok ok; green: new new; pass; $ weight 100; pass; healthy; pass; wait 1m", []sketch.Row{
		{"an abort registers the old side again",
			"$ abort", "writes: urgent register pool b1 b2; raises: no"},
		{"from memory, with Consul down",
			"consul is down; $ abort", "writes: urgent register pool b1 b2"},
		{"the aborted side goes once the old one is healthy",
			"consul is down; $ abort; pass; healthy", "writes: urgent deregister pool g1 g2"},
		{"sick instances hold nothing in",
			"$ abort; blue: ok sick sick", "writes: urgent deregister pool g1 g2"},
		{"with no old side left, the aborted one stays",
			"blue:; $ abort", "writes: none; abort: stranded"},
		{"a failover is written in the same way",
			"green: sick sick", "writes: urgent register pool b1 b2"},
	})
}
