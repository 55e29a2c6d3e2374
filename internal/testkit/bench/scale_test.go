package bench

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestAChangeInConsulNeedsNoWatchAndNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// At the default rate, reading each of these routes' load balancers in turn takes over four minutes.
		took := deploy(t, layout{routes: 140}).unwatched(unwatchedMoments)
		assert.LessOrEqual(t, took.worst(), unwatchedTarget, "changes took %s", took)
	})
}
