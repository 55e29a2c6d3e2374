package memory

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/clock"
)

func TestAGroupHasOneMessageInFlight(t *testing.T) {
	clk := clock.NewFake()
	q := NewQueue(clk)
	send := func(group, body string) {
		require.NoError(t, q.Send(t.Context(), message.Outgoing{Group: group, Body: []byte(body)}))
	}
	take := func(want string) Delivery {
		t.Helper()
		d, _ := q.Take()
		require.Equal(t, want, string(d.Body))
		return d
	}
	send("a", "a1")
	send("a", "a2")
	send("b", "b1")
	a1, b1 := take("a1"), take("b1")
	send("b", "b2")
	take("")

	q.Done(b1)
	take("b2")
	q.Return(a1, time.Minute)
	take("")
	clk.Advance(time.Minute)
	again := take("a1")
	assert.Equal(t, 2, again.Receives)
	take("")
	q.Done(again)
	take("a2")
	assert.Zero(t, q.Len())
}
