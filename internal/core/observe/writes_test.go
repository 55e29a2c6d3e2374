package observe

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
)

func TestAWriteIsOnRecordFromBeforeItIsSent(t *testing.T) {
	start := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	later := start.Add(3 * time.Second)
	a, b := lb.Target{ID: "10.0.0.1", Port: 80}, lb.Target{ID: "10.0.0.2", Port: 80}
	create := Write{Number: 1, At: start, Verb: lb.Create, Resource: "green"}
	register := func(at time.Time, landed bool, targets ...lb.Target) Write {
		return Write{Number: 2, At: at, Verb: lb.Register, Resource: "green", Targets: targets, Landed: landed}
	}

	memory, _ := Memory{}.Sending(lb.Op{Verb: lb.Create, Resource: "green"}, lb.Forward{}, start)
	memory, number := memory.Sending(lb.Op{Verb: lb.Register, Resource: "green", Targets: []lb.Target{a, b}}, lb.Forward{}, start)

	require.Equal(t, []Write{create, register(later, true, a)}, memory.Landed(number, []lb.Target{a}, later).Writes, "only the targets that were taken have landed")
	require.Equal(t, []Write{create, register(later, false, a, b)}, memory.Failed(number, later).Writes, "a failed call may have had its effect")
	require.Equal(t, []Write{create}, memory.NotSent(number).Writes)
	require.Equal(t, []Write{create, register(start, false, a, b)}, memory.Writes, "the memory that they were called on is unchanged")
}
