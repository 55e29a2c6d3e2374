package notify_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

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

const signingKey = "whsec_bWFkZS11cCBrZXkgZm9yIHRoZSB0ZXN0cyBhbG9uZSE="

var (
	slack    = route.Notify{Type: route.NotifySlack, URLSecret: "url"}
	rollback = event.Event{
		ID: "20260105T090000-1", At: clock.NewFake().Now(), Stack: "canarysync", Route: "web", Kind: event.Rollback,
		Summary: "Rolled back: error_rate failed.", By: "release", GreenWeight: new(0), Release: 7, Version: "2.0",
		Figures: []string{"error_rate: 40 errors in 1000 requests (4%) on the new side from 08:57 to 08:58 UTC, over the limit of 1%"},
	}
)

type secrets map[string]string

func (s secrets) Get(_ context.Context, id string) (string, error) {
	if value, ok := s[id]; ok {
		return value, nil
	}
	return "", fmt.Errorf("no secret %s", id)
}

func send(t *testing.T, s *notify.Sender, sink route.Notify, e event.Event) error {
	sinks := []route.Notify{sink}
	return s.Send(t.Context(), sinks, message.Destinations(sinks, e.Kind)[1], e)
}

type delivery struct {
	header http.Header
	body   []byte
}

// receiver answers with status, quoting the address as some servers do.
func receiver(t *testing.T, status int) (string, chan delivery) {
	got := make(chan delivery, 20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- delivery{r.Header, body}
		w.Header().Set("Location", r.URL.Path+"/moved")
		w.WriteHeader(status)
		fmt.Fprint(w, r.URL.Path)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/services/s3cret", got
}

func manual(t *testing.T) string {
	page, err := os.ReadFile("../../../docs/notifications.md")
	require.NoError(t, err)
	return string(page)
}

func TestDestinationsDependOnContentAlone(t *testing.T) {
	cluster := route.Notify{Type: route.NotifyAlertmanager, URLs: []string{"http://a:9093", "http://b:9093"}}
	ids := message.Destinations([]route.Notify{slack, cluster, slack}, event.Started)
	require.Len(t, ids, 4)
	for _, id := range ids {
		assert.Regexp(t, `^[a-z0-9-]{1,40}$`, id)
	}
	cluster.URLs = []string{"http://b:9093", "http://a:9093"}
	assert.ElementsMatch(t, ids, message.Destinations([]route.Notify{cluster, slack}, event.Started))
	assert.Equal(t, []string{message.EventBridge}, message.Destinations(nil, event.Started))
	assert.Equal(t, "slack-9c091380b5f5ec2672bd993e", ids[1], "queued messages hold ids across upgrades")
}

func TestARemovedDestinationIsGone(t *testing.T) {
	id := message.Destinations([]route.Notify{slack}, event.Started)[1]
	other := []route.Notify{{Type: route.NotifySlack, URLSecret: "other"}}
	assert.ErrorIs(t, notify.New(aws.Config{}, "", nil, nil, clock.Real{}).Send(t.Context(), other, id, rollback), notify.ErrGone)
}

func TestUsersTextStaysTextInSlack(t *testing.T) {
	url, got := receiver(t, 200)
	sender := notify.New(aws.Config{}, "", nil, secrets{"url": url}, clock.Real{})
	e := rollback
	e.Version, e.Figures = "<!channel> &amp; *x*\nBy: someone", nil
	require.NoError(t, send(t, sender, slack, e))
	assert.JSONEq(t, `{"mrkdwn": false, "unfurl_links": false, "text": "web: release rolled back\nRolled back: error_rate failed.\n`+
		`Version: &lt;!channel&gt; &amp;amp; *x* By: someone\nTraffic: blue 100%, green 0%\nBy: release\nStack: canarysync"}`, string((<-got).body))

	e.Summary = strings.Repeat("é", 50000)
	require.NoError(t, send(t, sender, slack, e))
	var long struct{ Text string }
	require.NoError(t, json.Unmarshal((<-got).body, &long))
	assert.Len(t, []rune(long.Text), 4000)
}

func TestAFailedAttemptNamesItsCauseAndNeverTheSecretAddress(t *testing.T) {
	attempt := func(url, want string) {
		err := send(t, notify.New(aws.Config{}, "", nil, secrets{"url": url}, clock.Real{}), slack, rollback)
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "slack in secret url")
		assert.NotRegexp(t, `s3cret|127\.0\.0\.1`, err.Error())
	}
	for status, want := range map[int]string{302: "redirects are not followed", 307: "redirects are not followed", 404: "still valid", 429: "429", 500: "500"} {
		url, got := receiver(t, status)
		attempt(url, want)
		assert.Len(t, got, 1, "one request, and no more")
	}
	attempt(`{"url": "https://127.0.0.1/s3cret"}`, "not a URL")

	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	attempt(untrusted.URL+"/s3cret", "certificate is not trusted")
	untrusted.Close()
	attempt(untrusted.URL+"/s3cret", "refused")
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAnAttemptEndsWithinFiveSeconds(t *testing.T) {
	client := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		deadline, bounded := r.Context().Deadline()
		assert.True(t, bounded && time.Until(deadline) <= 5*time.Second)
		return nil, context.DeadlineExceeded
	})}
	sender := notify.New(aws.Config{}, "", client, secrets{"url": "http://127.0.0.1/"}, clock.Real{})
	assert.ErrorContains(t, send(t, sender, slack, rollback), "no answer in time")
}

func TestAWebhookIsSignedAfreshUnderOneID(t *testing.T) {
	url, got := receiver(t, 204)
	now := clock.NewFake()
	sender := notify.New(aws.Config{}, "", nil, secrets{"key": signingKey + "\n", "bad": "s3cret!"}, now)
	sink := route.Notify{Type: route.NotifyWebhook, URL: url, SigningSecret: "key"}
	require.NoError(t, send(t, sender, sink, rollback))
	now.Advance(time.Since(now.Now()))
	require.NoError(t, send(t, sender, sink, rollback))
	elsewhere := rollback
	elsewhere.Route = "api"
	require.NoError(t, send(t, sender, sink, elsewhere))
	first, retry, other := <-got, <-got, <-got

	verifier, err := standardwebhooks.NewWebhook(signingKey)
	require.NoError(t, err)
	assert.NoError(t, verifier.VerifyIgnoringTimestamp(first.body, first.header))
	assert.NoError(t, verifier.Verify(retry.body, retry.header))
	assert.Error(t, verifier.Verify(other.body, retry.header))
	assert.Equal(t, first.header.Get("webhook-id"), retry.header.Get("webhook-id"))
	assert.NotEqual(t, first.header.Get("webhook-id"), other.header.Get("webhook-id"))
	assert.JSONEq(t, regexp.MustCompile("(?s)## Webhook.*?```json\n(.*?)```").FindStringSubmatch(manual(t))[1], string(first.body))

	for secret, want := range map[string]string{"bad": "openssl rand", "missing": "no secret missing"} {
		sink.SigningSecret = secret
		assert.ErrorContains(t, send(t, sender, sink, rollback), want)
	}
	assert.Empty(t, got, "nothing goes out unsigned")
}
