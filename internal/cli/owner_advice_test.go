package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPlanOfAStacksRouteDoesNotAdviseDeletingIt(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("")
	w.run(0, "apply", "-f", file, "--wait")
	w.vars["CANARYSYNC_STACK"] = "canarysync"
	o := w.run(1, "plan", "-f", file)
	assert.Contains(t, o.out, "--stack canarysync")
	assert.NotContains(t, o.out, "--keep")
}
