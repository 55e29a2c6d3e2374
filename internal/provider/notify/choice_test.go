package notify_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/clock"
	"canarysync/internal/core/event"
	"canarysync/internal/provider/notify"
	"canarysync/internal/route"
)

// kindsSent lists a kind once for each destination but EventBridge that it is queued for.
func kindsSent(t *testing.T, sinks ...route.Notify) (kinds []string) {
	for _, kind := range route.NotifiedKinds {
		require.True(t, event.Kind(kind).Notifies(), kind)
		ids := message.Destinations(sinks, event.Kind(kind))
		require.Equal(t, message.EventBridge, ids[0])
		for range ids[1:] {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func wanting(sink route.Notify, kinds ...string) route.Notify {
	sink.Events = kinds
	return sink
}

func TestEventsChooseWhatIsQueued(t *testing.T) {
	alerts := route.Notify{Type: route.NotifyAlertmanager, URLs: []string{"http://a:9093"}}
	assert.Equal(t, []string{"stuck"}, kindsSent(t, wanting(slack, "stuck")))
	assert.Equal(t, []string{"step", "promoted", "stuck"}, kindsSent(t, wanting(slack, "stuck", "step"), wanting(slack, "stuck", "promoted")))
	assert.Equal(t, route.NotifiedKinds, kindsSent(t, wanting(slack, "stuck"), slack))
	assert.Equal(t, []string{"failover", "stuck", "recovered"}, kindsSent(t, wanting(alerts, "stuck", "failover")))
	assert.Equal(t, []string{"step", "waiting_for_approval", "promoted", "rolled_back"}, kindsSent(t, wanting(alerts, "waiting_for_approval")))

	tenant := alerts
	tenant.HeadersSecret = "tenant"
	assert.Equal(t, []string{"failover", "failover"}, kindsSent(t, wanting(alerts, "failover"), wanting(tenant, "failover")), "other headers, another destination")
	assert.Equal(t, message.Destinations([]route.Notify{slack}, event.Stuck), message.Destinations([]route.Notify{wanting(slack, "stuck")}, event.Stuck),
		"a queued message outlives a change of events")
}

func TestAnAlertmanagerResolvesWithKindsThatItDoesNotRaise(t *testing.T) {
	url, got := receiver(t, 200)
	clk := clock.NewFake()
	sender := notify.New(aws.Config{}, "", nil, secrets{"headers": `{"X-Scope-OrgID": 42}`}, clk)
	sink := route.Notify{Type: route.NotifyAlertmanager, URLs: []string{url}, HeadersSecret: "headers"}
	firing := func(sinks ...route.Notify) map[string]bool {
		require.NoError(t, sender.Send(t.Context(), sinks, message.Destinations(sinks, rollback.Kind)[1], rollback))
		lookUp, post := <-got, <-got
		assert.Equal(t, "42", lookUp.header.Get("X-Scope-OrgID"))
		assert.Equal(t, "42", post.header.Get("X-Scope-OrgID"))
		var alerts []alert
		require.NoError(t, json.Unmarshal(post.body, &alerts))
		states := map[string]bool{}
		for _, a := range alerts {
			states[a.Labels["alertname"]] = a.EndsAt.After(clk.Now())
		}
		return states
	}
	approvals := wanting(sink, "waiting_for_approval")
	assert.Equal(t, map[string]bool{"CanarysyncWaitingForApproval": false}, firing(approvals))
	both := map[string]bool{"CanarysyncWaitingForApproval": false, "CanarysyncReleaseRolledBack": true}
	assert.Equal(t, both, firing(wanting(sink, "rolled_back"), approvals))
	assert.Equal(t, both, firing(approvals, sink))
}

func TestAWebhookGetsItsHeadersBesideTheSignature(t *testing.T) {
	url, got := receiver(t, 200)
	vault := secrets{"key": signingKey, "headers": "\uFEFF{\r\n\"authorization\": \"Bearer t0ken\\n\"}\r\n"}
	sink := route.Notify{Type: route.NotifyWebhook, URL: url, SigningSecret: "key", HeadersSecret: "headers"}
	require.NoError(t, send(t, notify.New(aws.Config{}, "", nil, vault, clock.Real{}), sink, rollback))
	request := <-got
	assert.Equal(t, "Bearer t0ken", request.header.Get("Authorization"))
	verifier, err := standardwebhooks.NewWebhook(signingKey)
	require.NoError(t, err)
	assert.NoError(t, verifier.Verify(request.body, request.header))
}

func TestMalformedHeadersSendNothingAndAreNotQuoted(t *testing.T) {
	url, got := receiver(t, 200)
	for secret, cause := range map[string]string{
		`Bearer t0ken`:                          "not a JSON object",
		`["t0ken"]`:                             "not a JSON object",
		`null`:                                  "not a JSON object",
		`{"Authorization: Bearer t0ken": ""}`:   "not a header's name",
		`{"A": "t0ken\r\nX-Admin: 1"}`:          "line break",
		`{"A": ["t0ken"]}`:                      "not text",
		`{"A": null}`:                           "not text",
		`{"A": "t0ken", "a": "t0ken"}`:          "the same header",
		`{"WEBHOOK-SIGNATURE": "t0ken"}`:        "gives Webhook-Signature",
		`{"content-length": "1", "A": "t0ken"}`: "gives Content-Length",
		strings.Repeat("t0ken", 2000):           "over 8 KiB",
	} {
		sender := notify.New(aws.Config{}, "", nil, secrets{"h": secret}, clock.Real{})
		for _, sink := range []route.Notify{{Type: route.NotifyWebhook, URL: url}, {Type: route.NotifyAlertmanager, URLs: []string{url}}} {
			sink.HeadersSecret = "h"
			err := send(t, sender, sink, rollback)
			require.ErrorContains(t, err, sink.Type+" headers_secret h: ")
			assert.ErrorContains(t, err, cause)
			assert.NotContains(t, err.Error(), "t0ken")
		}
	}
	assert.Empty(t, got)
}

func TestAReasonIsShownAsText(t *testing.T) {
	url, got := receiver(t, 200)
	e := rollback
	e.Reason = "<!here> bad build\nBy: someone"
	require.NoError(t, send(t, notify.New(aws.Config{}, "", nil, secrets{"url": url}, clock.Real{}), slack, e))
	var sent struct{ Text string }
	require.NoError(t, json.Unmarshal((<-got).body, &sent))
	assert.Contains(t, sent.Text, "\nBy: release\nReason: &lt;!here&gt; bad build By: someone\n")
}
