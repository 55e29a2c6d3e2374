package metrics_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/checks"
	"canarysync/internal/provider/metrics"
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

func TestTheTokenGoesToThePathThatTheFileGives(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer s3cret", r.Header.Get("Authorization"))
		assert.Equal(t, "/prom/api/v1/query", r.URL.Path)
		assert.Equal(t, "a + b & c", r.FormValue("query"))
		fmt.Fprint(w, one+"}")
	}))
	defer server.Close()
	prometheus := metrics.NewPrometheus(server.Client(), secrets{"token": "\ufeffs3cret\r\n"})
	for _, path := range []string{"/prom", "/prom/", "/prom/api/v1/query"} {
		value, err := prometheus.Value(t.Context(), checks.Query{URL: server.URL + path, TokenSecret: "token", Text: "a + b & c"})
		require.NoError(t, err)
		assert.Equal(t, 1.0, value)
	}
	_, err := prometheus.Value(t.Context(), checks.Query{URL: server.URL, TokenSecret: "other"})
	assert.EqualError(t, err, "token_secret: no secret other")
}

func TestAnAnswerThatIsNotAResultNamesItsCause(t *testing.T) {
	for want, answer := range map[string]struct {
		status int
		body   string
	}{
		"check token_secret": {401, "s3cret is wrong"},
		"redirect":           {307, ""},
		"base address":       {200, "<html>Sign in</html>"},
		"502 Bad Gateway":    {502, one + "}"},
		"over 1 MiB":         {200, one + strings.Repeat(" ", 2<<20) + "}"},
		"may be incomplete":  {200, one + `,"warnings":["one store is down"]}`},
		"not one number":     {200, `{"status":"success","data":{"resultType":"vector","result":[{"histogram":[1,{}]}]}}`},
	} {
		t.Run(want, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.NotEqual(t, "/elsewhere", r.URL.Path)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(answer.status)
				fmt.Fprint(w, answer.body)
			}))
			defer server.Close()
			_, err := metrics.NewPrometheus(server.Client(), secrets{"token": "s3cret"}).Value(t.Context(), checks.Query{URL: server.URL, TokenSecret: "token"})
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "s3cret")
		})
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAQueryHasADeadline(t *testing.T) {
	client := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		_, bounded := r.Context().Deadline()
		assert.True(t, bounded)
		return nil, context.DeadlineExceeded
	})}
	_, err := metrics.NewPrometheus(client, nil).Value(t.Context(), checks.Query{URL: "http://user:s3cret@127.0.0.1"})
	require.ErrorContains(t, err, "no answer from Prometheus at 127.0.0.1")
	assert.NotContains(t, err.Error(), "s3cret")
}
