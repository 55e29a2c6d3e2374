package status

import (
	"fmt"
	"time"

	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// Closed says why no release of a route may start or rise.
type Closed struct {
	Cause  rollout.ClosedBy `json:"cause"`
	By     string           `json:"by,omitempty"`
	Reason string           `json:"reason,omitempty"`
	Since  time.Time        `json:"since,omitzero"`
	// Opens is zero where a person has to lift a freeze.
	Opens   time.Time `json:"opens,omitzero"`
	Message string    `json:"message"`
}

func closedOf(c *rollout.Closure) *Closed {
	if c == nil {
		return nil
	}
	return &Closed{Cause: c.Cause, By: c.Freeze.By, Reason: c.Freeze.Reason, Since: c.Freeze.Since, Opens: c.Opens, Message: c.String()}
}

// StillClosed warns that a command cannot take a route's release further for now, or is empty.
func StillClosed(def route.Route, state rollout.State, stack rollout.Freeze, now time.Time) string {
	closed := state.Closed(def, stack, now)
	if r := state.Release; closed == nil || r.Active() && (r.Hotfix || r.Phase == rollout.Draining) {
		return ""
	}
	if r := state.Release; r.Active() && r.Skipping {
		return fmt.Sprintf("no release of %s rises for now, and %s goes to 100%% as soon as it opens: %s", def.Name, r.Name(), closed)
	}
	return fmt.Sprintf("no release of %s starts or rises for now: %s", def.Name, closed)
}
