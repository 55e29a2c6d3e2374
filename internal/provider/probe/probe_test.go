package probe_test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/provider/probe"
	"canarysync/internal/route"
	"canarysync/internal/testkit/rig"
)

// Every request goes through a proxy on loopback, so that no target's address is dialled. behind is what answers there.
var behind atomic.Pointer[http.HandlerFunc]

func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*behind.Load())(w, r) }))
	defer proxy.Close()
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		if err := os.Setenv(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

var target = checks.Endpoint{Scheme: "http", Address: "10.0.1.5:8080", Host: "web.example.com"}

func ask(t *testing.T, check route.Check, to checks.Endpoint, handler http.HandlerFunc) (judge.Answer, error) {
	behind.Store(&handler)
	answers, err := probe.Prober{Secrets: rig.Secrets{"token": "s3cret"}}.Probe(t.Context(), check, []checks.Endpoint{to})
	if err != nil {
		return judge.Answer{}, err
	}
	return answers[0], nil
}

func TestAProxyIsAskedForTheTargetAndNotForItsHostHeader(t *testing.T) {
	check := route.Check{Method: "POST", Path: "//api/a%20b?x=1", Headers: map[string]string{"x-tenant": "shop"}, TokenSecret: "token"}
	got, err := ask(t, check, target, func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST http://10.0.1.5:8080//api/a%20b?x=1", r.Method+" "+r.RequestURI)
		assert.Equal(t, []string{"shop", "Bearer s3cret", "canarysync"}, []string{r.Header.Get("X-Tenant"), r.Header.Get("Authorization"), r.UserAgent()})
	})
	require.NoError(t, err)
	assert.Zero(t, got)
}

func TestWhatATargetDoesWrong(t *testing.T) {
	check := route.Check{BodyContains: "items", Timeout: new(route.Duration(time.Second))}
	for want, handler := range map[judge.Answer]http.HandlerFunc{
		{}: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"items": []}`) },
		{Fault: "404 Not Found instead of 200-299"}:      http.NotFound,
		{Fault: `200 OK without "items" in its 0 bytes`}: func(http.ResponseWriter, *http.Request) {},
		{Fault: `200 OK without "items" in its 262144 bytes`}: func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Repeat(" ", 1<<20), "items")
		},
		{Fault: "302 Found instead of 200-299"}: func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, target.Address, r.Host, "the redirect was followed")
			http.Redirect(w, r, "http://elsewhere.invalid/", http.StatusFound)
		},
		{Fault: "no answer within 1s", Silent: true}: func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "items")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
		{Fault: "the connection ended without a valid HTTP answer", Silent: true}: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		got, err := ask(t, check, target, handler)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestATargetsOwnCertificateIsTaken(t *testing.T) {
	app := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, []string{target.Host, target.Host}, []string{r.Host, r.TLS.ServerName})
	}))
	defer app.Close()
	secure := target
	secure.Scheme = "https"
	got, err := ask(t, route.Check{}, secure, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "CONNECT "+target.Address, r.Method+" "+r.RequestURI)
		client, _, err := http.NewResponseController(w).Hijack()
		require.NoError(t, err)
		defer client.Close()
		server, err := net.Dial("tcp", app.Listener.Addr().String())
		require.NoError(t, err)
		defer server.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	})
	require.NoError(t, err)
	assert.Zero(t, got)
}

type noNetwork struct{ *testing.T }

func (n noNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	n.Errorf("%s was asked", r.URL)
	return nil, io.EOF
}

func TestOnlyATargetsAddressIsAsked(t *testing.T) {
	prober := probe.Prober{Transport: noNetwork{t}}
	for _, address := range []string{
		"127.0.0.1:80", "[::1]:80", "[::ffff:127.0.0.1]:80", "0.0.0.0:80", "169.254.169.254:80", "[fe80::1]:80", "[fd00:ec2::254]:80",
		"168.63.129.16:80", "224.0.0.1:80", "localhost:80", "i-0123456789abcdef0:80",
	} {
		_, err := prober.Probe(t.Context(), route.Check{}, []checks.Endpoint{target, {Scheme: "http", Address: address}})
		assert.ErrorContains(t, err, "not an address that may be probed", address)
	}
	_, err := prober.Probe(t.Context(), route.Check{Path: "@elsewhere.invalid/"}, []checks.Endpoint{target})
	assert.ErrorContains(t, err, "starts with /")
}
