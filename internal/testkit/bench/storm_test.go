package bench

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAStormKeepsToTheBudgetAndLetsAbortsThrough(t *testing.T) {
	for name, start := range map[string]cause{"a changed apply": applyChange, "a split of every route": splitAll} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				moments := seconds(2, 9, 25)
				got := deploy(t, layout{routes: 40, onlookers: len(moments)}).weather(moments, start)
				assert.Less(t, got.percentThrottled(), 1.0, got.throttling())
				assert.LessOrEqual(t, got.aborts.worst(), abortTarget, "aborts took %s", got.aborts)
				assert.Less(t, got.converged, 15*time.Minute)
			})
		})
	}
}
