package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/elbsim"
)

func TestTargetsThatAWSRefusesCostNoCallInAQuietMinute(t *testing.T) {
	w := canary(t, "")
	bad := w.Boot("v2", 200)
	for _, instance := range bad {
		w.AWS.RefuseTarget(instance.Address, true)
	}
	w.Register(bad...)
	w.Run(10 * time.Minute)
	w.AWS.ResetCalls()
	w.Run(3 * time.Minute)
	require.NotContains(t, elbsim.Actions(w.AWS.Calls()), "RegisterTargets")

	for _, instance := range bad {
		w.AWS.RefuseTarget(instance.Address, false)
	}
	w.Run(15 * time.Minute)
	require.Len(t, w.greenGroup().Addrs(), len(w.green)+len(bad))
}
