package consul_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/clock"
	"canarysync/internal/core/catalog"
	"canarysync/internal/provider/consul"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/tools"
)

var web = catalog.Query{Service: "web"}

const (
	allNodes     = `node_prefix "" { policy = "read" }` + "\n"
	webService   = `service "web" { policy = "read" }` + "\n"
	unknownToken = "11111111-2222-3333-4444-555555555555"
)

func fixed(token string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return token, nil }
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestRealConsulWithACLsAndTLS(t *testing.T) {
	server, ctx := tools.RunConsul(t, tools.ConsulOptions{ACLs: true, TLS: true, Persistent: true}), t.Context()
	c := realCluster{t, server}
	c.Register("web", instance("a", catalog.Passing), instance("b", catalog.Passing))
	c.SetKey("canarysync/web", "10")
	token := func(rules string) string {
		secret, err := server.NewToken(rules)
		require.NoError(t, err)
		return secret
	}
	good := token(readFile(t, filepath.Join(tools.Root(), "deploy/consul/policy.hcl")))

	for name, c := range map[string]struct {
		token, doubt string
		visible      []string
		failing      []string
	}{
		"the shipped policy": {token: good + "\n", visible: []string{"a", "b"}},
		"just the service":   {token: token(allNodes + webService), visible: []string{"a", "b"}},
		"no token":           {doubt: "node:read on every node and service:read", failing: []string{"node:read", "service:read"}},
		"an unknown token":   {token: unknownToken, doubt: "unknown or has expired", failing: []string{"token"}},
		"no node:read":       {token: token(webService), doubt: "node:read", failing: []string{"node:read"}},
		"some nodes":         {token: token(webService + `node "node-a" { policy = "read" }`), doubt: "node:read", visible: []string{"a"}, failing: []string{"node:read"}},
		"another service":    {token: token(allNodes + `service "api" { policy = "read" }`), doubt: `service:read on "web"`, failing: []string{"service:read"}},
	} {
		t.Run(name, func(t *testing.T) {
			client := connect(t, consul.Config{Address: server.URL, Token: fixed(c.token)})
			answer := client.Instances(ctx, web)
			assert.Equal(t, c.visible, ids(answer))
			assert.Equal(t, c.doubt == "", answer.WhyUnknown == "", answer.WhyUnknown)
			assert.Contains(t, answer.WhyUnknown, c.doubt)
			assert.NotContains(t, answer.WhyUnknown, unknownToken)
			assert.Equal(t, c.failing, failures(client.Diagnose(ctx, []string{"web"})))
		})
	}

	t.Run("an empty service counts with rights, and a hidden key is no absent key", func(t *testing.T) {
		client := connect(t, consul.Config{Address: server.URL, Token: fixed(good)})
		assert.Empty(t, client.Instances(ctx, catalog.Query{Service: "absent"}).WhyUnknown)
		value, _, err := client.Key(ctx, catalog.KeyQuery{Key: "canarysync/web"})
		require.NoError(t, err)
		assert.Equal(t, "10", value)
		_, _, err = client.Key(ctx, catalog.KeyQuery{Key: "other"})
		assert.ErrorContains(t, err, "403")
	})

	t.Run("a refused token is fetched again", func(t *testing.T) {
		for _, stale := range []string{unknownToken, token(webService)} {
			client := connect(t, consul.Config{Address: server.URL, Token: func(context.Context) (string, error) { return stale, nil }, ForgetToken: func() { stale = good }})
			assert.Empty(t, client.Instances(ctx, web).WhyUnknown)
		}
	})

	t.Run("behind a proxy that hides the rights endpoint, the catalog vouches", func(t *testing.T) {
		proxy := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
			if strings.HasPrefix(r.URL.Path, "/v1/internal/") {
				return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
			}
			return http.DefaultTransport.RoundTrip(r)
		})}
		client := connect(t, consul.Config{Address: server.URL, Token: fixed(good), HTTPClient: proxy})
		assert.Empty(t, client.Instances(ctx, web).WhyUnknown)
		assert.NotEmpty(t, client.Instances(ctx, catalog.Query{Service: "absent"}).WhyUnknown)
		blind := connect(t, consul.Config{Address: server.URL, Token: fixed(token(webService)), HTTPClient: proxy})
		assert.Contains(t, blind.Instances(ctx, web).WhyUnknown, "node:read")
	})

	t.Run("TLS", func(t *testing.T) {
		whole := consul.Config{
			Address: strings.TrimPrefix(server.TLSURL, "https://"), Token: fixed(good), ServerName: server.ServerName,
			CAPEM: readFile(t, server.CAFile), CertPEM: readFile(t, server.CertFile), KeyPEM: readFile(t, server.KeyFile),
		}
		assert.Empty(t, connect(t, whole).Instances(ctx, web).WhyUnknown)
		noCA, wrongName, noCert := whole, whole, whole
		noCA.CAPEM, wrongName.ServerName, noCert.CertPEM, noCert.KeyPEM = "", "other.example.com", "", ""
		assert.Contains(t, connect(t, noCA).Instances(ctx, web).WhyUnknown, "check the CA")
		assert.Contains(t, connect(t, wrongName).Instances(ctx, web).WhyUnknown, "server name")
		assert.NotEmpty(t, connect(t, noCert).Instances(ctx, web).WhyUnknown)
	})

	t.Run("the usual variables", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "token")
		require.NoError(t, os.WriteFile(file, []byte(good+"\r\n"), 0o600))
		for name, value := range map[string]string{
			"HTTP_ADDR": server.TLSURL + "/", "HTTP_TOKEN_FILE": file, "CACERT": server.CAFile, "CLIENT_CERT": server.CertFile, "CLIENT_KEY": server.KeyFile,
		} {
			t.Setenv("CONSUL_"+name, value)
		}
		client, err := consul.FromEnv()
		require.NoError(t, err)
		assert.Empty(t, client.Instances(ctx, web).WhyUnknown)
	})

	t.Run("no read during a restart vouches for a short list", func(t *testing.T) {
		server.Stop()
		restarted, doubts := make(chan error, 1), 0
		go func() { restarted <- server.Restart(ctx) }()
		assert.Eventually(t, func() bool {
			answer := connect(t, consul.Config{Address: server.URL, Token: fixed(good)}).Instances(ctx, web)
			if answer.WhyUnknown != "" {
				doubts++
				return false
			}
			assert.Equal(t, []string{"a", "b"}, ids(answer))
			return true
		}, 2*time.Minute, 10*time.Millisecond)
		require.NoError(t, <-restarted)
		assert.Positive(t, doubts)
	})
}

func TestAServerThatLostItsDataIsDoubtedUntilAgentsHaveSynced(t *testing.T) {
	server, clk := tools.RunConsul(t, tools.ConsulOptions{}), clock.NewFake()
	client := connect(t, consul.Config{Address: server.URL})
	var marks catalog.Marks
	doubt := func() string {
		answers := catalog.Answers{web: client.Instances(t.Context(), web)}
		marks, answers = marks.Observe(answers, clk.Now())
		return answers[web].WhyUnknown
	}
	for id := range strings.SplitSeq("abcdefghijklmnopqrst", "") {
		realCluster{t, server}.Register("web", instance(id, catalog.Passing))
	}
	require.Empty(t, doubt())
	require.NoError(t, server.Restart(t.Context()))
	for range 2 {
		assert.Contains(t, doubt(), "went back in time")
		clk.Advance(time.Minute)
	}
	assert.Empty(t, doubt())
}

func TestEveryFaultIsADoubtWithItsCause(t *testing.T) {
	for fault, want := range map[consulsim.Fault]struct{ doubt, check string }{
		consulsim.Down:        {"connection refused", "reachable"},
		consulsim.ServerError: {"answered 500", "reachable"},
		consulsim.Leaderless:  {"no leader", "leader"},
		consulsim.ACLFiltered: {"node:read", "node:read"},
		consulsim.Stall:       {"did not answer in time", "reachable"},
	} {
		t.Run(string(fault), func(t *testing.T) {
			sim := consulsim.New()
			sim.Register("web", instance("a", catalog.Passing))
			client := connect(t, consul.Config{Address: consulsim.Address, HTTPClient: sim.HTTPClient()})
			ctx := t.Context()
			if fault == consulsim.Stall {
				brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
				defer cancel()
				ctx = brief
			}
			sim.SetFault(fault)
			assert.Contains(t, client.Instances(ctx, web).WhyUnknown, want.doubt)
			_, _, err := client.Key(ctx, catalog.KeyQuery{Key: "weight"})
			assert.Error(t, err)
			assert.Equal(t, []string{want.check}, failures(client.Diagnose(ctx, nil)))

			sim.SetFault(consulsim.None)
			answer := client.Instances(t.Context(), web)
			assert.Empty(t, answer.WhyUnknown)
			assert.Equal(t, []string{"a"}, ids(answer))
		})
	}
}

func TestADatacenterFailsAlone(t *testing.T) {
	sim := consulsim.New()
	sim.Register("web", catalog.Instance{ID: "near"}, catalog.Instance{ID: "far", Datacenter: "dc2"})
	client := connect(t, consul.Config{Address: consulsim.Address, HTTPClient: sim.HTTPClient()})
	far := catalog.Query{Service: "web", Datacenter: "dc2"}
	assert.Equal(t, []string{"far"}, ids(client.Instances(t.Context(), far)))
	sim.SetDatacenterFault("dc2", consulsim.ServerError)
	assert.NotEmpty(t, client.Instances(t.Context(), far).WhyUnknown)
	assert.Empty(t, client.Instances(t.Context(), web).WhyUnknown)
}

func TestTheFilteredHeaderOfNewerVersionsIsADoubt(t *testing.T) {
	sim := consulsim.New()
	sim.Register("web", instance("a", catalog.Passing))
	answer := connect(t, consul.Config{Address: consulsim.Address, HTTPClient: &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		resp, err := sim.RoundTrip(r)
		if err == nil {
			resp.Header.Set("X-Consul-Results-Filtered-By-ACLs", "true")
		}
		return resp, err
	})}}).Instances(t.Context(), web)
	assert.Contains(t, answer.WhyUnknown, "ACLs hid")
	assert.Equal(t, []string{"a"}, ids(answer))
}

func TestBadSettingsAreRefusedWithoutShowingSecrets(t *testing.T) {
	for want, config := range map[string]consul.Config{
		"no Consul address": {Address: " "},
		"CONSUL_HTTP_AUTH":  {Address: "https://user:hunter2@consul.invalid"},
		"use https://":      {Address: consulsim.Address, ServerName: "server.dc1.consul"},
		"TLS certificates":  {Address: "consul.invalid:8501", CertPEM: "x", KeyPEM: "hunter2"},
	} {
		_, err := consul.New(config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
