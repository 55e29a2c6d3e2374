package message

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/rollout"
)

var sent = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

const bare = `{"route": "web", "action": "weight", "green_weight": 25}`

func sns(body string) string {
	quoted, _ := json.Marshal(body)
	return `{"Type": "Notification", "MessageId": "sns", "Timestamp": "2026-01-05T08:00:00.000Z", "Message": ` + string(quoted) + `}`
}

func eventBridge(body string) string {
	return `{"version": "0", "id": "bridge", "detail-type": "x", "time": "2026-01-05T07:00:00Z", "detail": ` + body + `}`
}

func TestAMessageReadsTheSameHoweverItIsWrapped(t *testing.T) {
	own := `{"route": "web", "action": "weight", "green_weight": 25, "id": 77, "at": "2026-01-05T07:00:00+01:00"}`
	for name, c := range map[string]struct {
		text, id string
		hour     int
	}{
		"bare":              {bare, "sqs", 9},
		"saved on Windows":  {"\uFEFF\r\n" + bare + "\r\n", "sqs", 9},
		"typed loosely":     {`{"Route": " web", "action": "Weight ", "green_weight": "25"}`, "sqs", 9},
		"a float":           {`{"route": "web", "action": "weight", "green_weight": 25.0}`, "sqs", 9},
		"SNS":               {sns(bare), "sns", 8},
		"EventBridge":       {eventBridge(bare), "bridge", 7},
		"both":              {sns(eventBridge(bare)), "bridge", 7},
		"its own id and at": {sns(own), "77", 6},
	} {
		t.Run(name, func(t *testing.T) {
			in, err := ParseInbox([]byte(c.text), "sqs", sent)
			require.NoError(t, err)
			require.Equal(t, c.hour, in.At.UTC().Hour())
			in.At = time.Time{}
			require.Equal(t, Inbox{Route: "web", Action: rollout.SetWeight, Weight: 25, ID: c.id, Sent: sent}, in)
		})
	}
}

func TestAMalformedMessageIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		``:                                      "it is not a command",
		bare + bare:                             "it is not a command",
		`{"action": "sync"}`:                    `no "route"`,
		`{"route": "web", "action": "suspend"}`: "not an action",
		`{"route": "web", "action": "weight"}`:  "give both or neither",
		`{"route": "web", "action": "sync", "green_weight": 5}`:      "give both or neither",
		`{"route": "web", "action": "weight", "weight": 5}`:          `unknown field "weight"`,
		`{"route": "web", "action": "weight", "green_weight": 12.5}`: "whole number",
		`{"route": "web", "action": "weight", "green_weight": -1}`:   "whole number",
		`{"route": "web", "action": "abort", "at": "yesterday"}`:     "not a time",
		`{"route": "web", "action": "abort", "version": "v2"}`:       `goes with the action "start"`,
		sns(sns(sns(sns(bare)))):                                     "envelopes",
		bare + strings.Repeat(" ", MaxBytes):                         "the limit is",
	} {
		_, err := ParseInbox([]byte(text), "sqs", sent)
		require.ErrorContains(t, err, cause)
	}
}

func TestADelayedWakeComesBackWhole(t *testing.T) {
	wake := Work{Route: "web", Sweep: true, Chain: 3, Cause: "follow-up"}
	in, err := ParseInbox(wake.Later(time.Second).Body, "sqs", sent)
	require.NoError(t, err)
	require.Equal(t, Sync, in.Action)
	require.Equal(t, &wake, in.Wake)
}

func FuzzAcceptedMessagesAreValid(f *testing.F) {
	for _, seed := range []string{bare, sns(bare), sns(eventBridge(bare)), `{"detail": null}`, `{"route": "a", "action": "start", "version": 1e999}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		in, err := ParseInbox(data, "sqs", sent)
		if err != nil {
			require.Less(t, len(err.Error()), 1200)
			return
		}
		require.Contains(t, actions, in.Action)
		require.NotEmpty(t, in.Route)
		require.NotEmpty(t, in.ID)
		require.True(t, in.Weight >= 0 && in.Weight <= 100)
	})
}
