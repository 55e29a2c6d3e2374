package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/elbsim"
)

func TestARuleThatTheRouteStarvesIsNamedAndStopsNothing(t *testing.T) {
	w := canary(t, "green_weight: 10")
	ours := w.rule()
	starved := w.AWS.AddRule(ours.Listener, elbsim.Rule{Priority: ours.Priority + 1, Conditions: ours.Conditions, Actions: []elbsim.Action{elbsim.FixedResponse(200)}})
	w.Run(2 * time.Minute)
	require.Contains(t, w.notices(), "leaves no request for rule "+starved)
	require.True(t, w.Web().State.Report.Converged, w.notices())
}
