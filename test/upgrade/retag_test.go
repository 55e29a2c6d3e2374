package upgrade

import (
	"testing"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
)

// retag promotes as Nomad does.
func (w *world) retag() {
	for i := range w.v2 {
		w.v2[i].Tags = []string{"blue"}
	}
	w.Register(w.v2...)
	w.Drop(w.v1...)
	w.wake()
}

func TestARetagPromotesAReleaseThatBeganBeforeTheUpgrade(t *testing.T) {
	w := newWorld(t, shapes["by tag, weighted"], 4)
	w.deploy(4)
	w.reach(rollout.Holding)
	w.upgrade()
	w.staysPut()
	w.retag()
	w.reach(rollout.Promoted)
	w.endsOn("v2")
}

func TestAfterARetagTheNextCanaryIsReleased(t *testing.T) {
	w := newWorld(t, shapes["by tag, weighted"], 4)
	w.deploy(4)
	w.reach(rollout.Holding)
	w.retag()
	w.reach(rollout.Promoted)
	w.run(settled)
	w.upgrade()
	w.staysPut()
	w.endsOn("v2")
	require.Zero(t, w.told(event.Promoted), w.story())
	w.deploy(4)
	w.reach(rollout.Holding)
}
