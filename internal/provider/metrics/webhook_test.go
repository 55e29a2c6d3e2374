package metrics_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/judge"
	"canarysync/internal/route"
)

const signingKey = "whsec_bWFkZS11cC1rZXktZm9yLXRoZS10ZXN0cw=="

var webhook = route.Check{Type: route.CheckWebhook, URLSecret: "url", SigningSecret: "key"}

func TestAWebhookGetsTheSignedRequestThatTheManualShows(t *testing.T) {
	page, err := os.ReadFile("../../../docs/checks.md")
	require.NoError(t, err)
	verifier, err := standardwebhooks.NewWebhook(signingKey)
	require.NoError(t, err)
	_, err = read(t, webhook, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.JSONEq(t, string(regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(page)[1]), string(body))
		assert.NoError(t, verifier.VerifyIgnoringTimestamp(body, r.Header))
		fmt.Fprint(w, `{"verdict": "pass"}`)
	})
	assert.NoError(t, err)
}

func TestAWebhooksVerdicts(t *testing.T) {
	for body, want := range map[string]judge.Verdict{`{"verdict": "pass"}`: judge.Pass, "\ufeff" + `{"verdict": "FAIL"}`: judge.Fail, `{"verdict": "wait"}`: judge.Lacking} {
		samples, err := read(t, webhook, answering(200, body))
		require.NoError(t, err)
		assert.Equal(t, want, samples[0].Verdict)
	}
}

func TestAWebhooksDetailMayBeAnything(t *testing.T) {
	for detail, want := range map[string]string{`"3 failed"`: "3 failed", `{"failed":3}`: `{"failed":3}`, "null": ""} {
		samples, err := read(t, webhook, answering(200, `{"verdict": "fail", "detail": `+detail+`}`))
		require.NoError(t, err)
		assert.Equal(t, []judge.Sample{{At: samples[0].At, Verdict: judge.Fail, Detail: want}}, samples)
	}
}

func TestAnyOtherAnswerOfAWebhookIsNoVerdict(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		answering(200, ""), answering(200, "OK"), answering(200, `{"verdict": "ok"}`), answering(200, `{"verdict": true}`),
		answering(500, `{"verdict": "pass"}`), answering(500, `{"verdict": "fail"}`), answering(302, "", "Location", "/"), answering(403, ""), nil,
	} {
		_, err := read(t, webhook, handler)
		require.ErrorContains(t, err, "the webhook in secret url")
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
