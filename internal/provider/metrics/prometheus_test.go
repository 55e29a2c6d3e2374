package metrics_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/provider/metrics"
	"canarysync/internal/route"
)

// Queries are tried on the real server in package checks. These are the answers of what stands in front of one.

type secrets map[string]string

func (s secrets) Get(_ context.Context, id string) (string, error) {
	if value, ok := s[id]; ok {
		return value, nil
	}
	return "", fmt.Errorf("no secret %s", id)
}

const one = `{"status":"success","data":{"resultType":"scalar","result":[1,"1"]}`

var secretValues = secrets{"token": "s3cret", "pair": "grafana:s3cret:too", "json": `{"user": "s3cret"}`, "key": signingKey, "url": "https://ci.invalid/s3cret"}

// read asks a check's meter, whose requests all go to a handler.
func read(t *testing.T, check route.Check, handler http.HandlerFunc) ([]judge.Sample, error) {
	config := aws.Config{Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("KEYID", "made-up", "")}
	_, meters := metrics.Readers(config, transport(func(r *http.Request) (*http.Response, error) {
		_, bounded := r.Context().Deadline()
		assert.True(t, bounded, "every read has a deadline")
		if handler == nil {
			return nil, context.DeadlineExceeded
		}
		w := httptest.NewRecorder()
		handler(w, r)
		return w.Result(), nil
	}), secretValues)
	return meters[check.Type].Read(t.Context(), checks.Question{
		Check: check, From: start, To: start.Add(3 * time.Minute), Now: start.Add(5 * time.Minute), Began: start, Targets: []string{"10.0.1.5:8080"},
		Release: checks.Release{Route: "web", Number: 7, Step: 2, Weight: 25, New: lb.Green, Version: "v2", OldVersion: "v1"},
	})
}

// answering returns a handler that always gives one answer.
func answering(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestAQueryGoesToThePathThatTheFileGives(t *testing.T) {
	for _, path := range []string{"/prom", "/prom/", "/prom/api/v1/query"} {
		samples, err := read(t, route.Check{Type: route.CheckPrometheus, URL: "http://prom.invalid" + path, Query: "a + b & c"}, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/prom/api/v1/query", r.URL.Path)
			assert.Equal(t, "a + b & c", r.FormValue("query"))
			fmt.Fprint(w, one+"}")
		})
		require.NoError(t, err)
		assert.Equal(t, []judge.Sample{{At: start.Add(5 * time.Minute), Value: 1}}, samples)
	}
}

func TestEachWayToSignInToPrometheus(t *testing.T) {
	const workspace = "https://aps-workspaces.eu-west-1.amazonaws.com/workspaces/ws-1"
	for want, check := range map[string]route.Check{
		"Bearer s3cret":                  {TokenSecret: "token"},
		"Basic Z3JhZmFuYTpzM2NyZXQ6dG9v": {BasicAuthSecret: "pair"},
		"AWS4-HMAC-SHA256 Credential=KEYID/20260105/eu-west-1/aps/aws4_request, SignedHeaders=content-length;content-type;host;x-amz-date;x-scope-orgid,": {SigV4: true},
	} {
		check.Type, check.URL, check.Headers = route.CheckPrometheus, workspace, map[string]string{"X-Scope-OrgID": "shop"}
		_, err := read(t, check, func(w http.ResponseWriter, r *http.Request) {
			assert.Contains(t, r.Header.Get("Authorization"), want)
			assert.Equal(t, "shop", r.Header.Get("X-Scope-OrgID"))
			fmt.Fprint(w, one+"}")
		})
		assert.NoError(t, err)
	}
	for want, check := range map[string]route.Check{"token_secret: no secret other": {TokenSecret: "other"}, "USER:PASSWORD": {BasicAuthSecret: "json"}} {
		check.Type, check.URL = route.CheckPrometheus, workspace
		_, err := read(t, check, nil)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestASignatureCoversTheQuery(t *testing.T) {
	_, err := read(t, route.Check{Type: route.CheckPrometheus, URL: "https://prom.invalid", Query: "up", SigV4: true}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		again := r.Clone(r.Context())
		again.Header.Del("Authorization")
		key := aws.Credentials{AccessKeyID: "KEYID", SecretAccessKey: "made-up"}
		assert.NoError(t, v4.NewSigner().SignHTTP(r.Context(), key, again, fmt.Sprintf("%x", sha256.Sum256(body)), "aps", "us-east-1", start.Add(5*time.Minute)))
		assert.Equal(t, again.Header.Get("Authorization"), r.Header.Get("Authorization"))
		fmt.Fprint(w, one+"}")
	})
	assert.NoError(t, err)
}

func TestAdviceAmongTheWarningsIsNoPartialResult(t *testing.T) {
	samples, err := read(t, route.Check{Type: route.CheckPrometheus, URL: "http://prom.invalid"}, answering(200, one+`,"warnings":["PromQL info: metric might not be a counter"]}`))
	require.NoError(t, err)
	assert.Equal(t, 1.0, samples[0].Value)
}

func TestAnAnswerThatIsNotAResultNamesItsCause(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"check token_secret":              answering(401, "s3cret is wrong"),
		"redirect":                        answering(307, "", "Location", "/elsewhere"),
		"base address":                    answering(200, "<html>Sign in</html>"),
		"502 Bad Gateway":                 answering(502, one+"}"),
		"over 1 MiB":                      answering(200, one+strings.Repeat(" ", 2<<20)+"}"),
		`incomplete: "one store is down"`: answering(200, one+`,"warnings":["PromQL info: a", "one store is down"]}`),
		`incomplete: "isPartial"`:         answering(200, one+`,"isPartial":true}`),
		"not one number":                  answering(200, `{"status":"success","data":{"resultType":"vector","result":[{"histogram":[1,{}]}]}}`),
		"no answer from Prometheus at prom.invalid": nil,
	} {
		_, err := read(t, route.Check{Type: route.CheckPrometheus, URL: "http://user:s3cret@prom.invalid", TokenSecret: "token"}, handler)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestARateLimitSaysHowLongToWait(t *testing.T) {
	for want, header := range map[time.Duration][]string{
		0: nil, 7 * time.Second: {"Retry-After", "7"}, 90 * time.Second: {"X-RateLimit-Reset", "90"},
		time.Minute: {"Retry-After", start.Add(6 * time.Minute).Format(http.TimeFormat)},
	} {
		for _, check := range []route.Check{{Type: route.CheckPrometheus, URL: "http://prom.invalid"}, datadog, webhook} {
			_, err := read(t, check, answering(429, "", header...))
			var limited checks.RateLimited
			require.ErrorAs(t, err, &limited, check.Type)
			assert.Equal(t, want, limited.Wait, check.Type)
		}
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
