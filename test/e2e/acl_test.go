package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

// Each route has three targets, because the safety rules would keep the last one in any case.
func TestConsulWithACLsAndTLS(t *testing.T) {
	t.Parallel()
	s := deploy(t, sandbox.Options{Sim: brisk, Consul: tools.ConsulOptions{ACLs: true, TLS: true, Persistent: true}})
	blind, err := s.Consul.NewToken(`service_prefix "" { policy = "read" }`)
	require.NoError(t, err)

	w := s.site("vault")
	instances := s.add(3, sandbox.InstanceSpec{Service: w.name})
	group := s.apply(w.routes(100)).group()
	splits(t, w.Send, "v2", 100)
	assert.Equal(t, targets(instances...), s.members(group), "the token and the client certificate come from Secrets Manager")
	assert.True(t, s.cli.run(0, "doctor").OK)
	lossless(t, w.Driver)

	useToken := func(s stack, token string) {
		s.putSecret(sandbox.ConsulTokenSecret, token)
		require.NoError(s.t, s.Function(sandbox.Reconcile).Restart(s.t.Context()))
		s.sweep()
	}
	s.step("a token without node:read removes no target", func(t *testing.T, s stack) {
		s.Sim.ResetCalls()
		useToken(s, blind)
		status := s.cli.route(0, "status", w.name)
		assert.False(t, status.Converged)
		assert.Contains(t, status.said(), "node:read")
		assert.Contains(t, s.failedCheck("consul node:read"), `node_prefix "" { policy = "read" }`)

		useToken(s, s.ConsulToken)
		assert.True(t, s.cli.route(0, "status", w.name).Converged)
		assert.Empty(t, s.Sim.Writes())
	})
	s.step("an agent's restart removes no target", func(t *testing.T, s stack) {
		s.Sim.ResetCalls()
		s.Consul.Stop()
		s.sweep()
		assert.False(t, s.cli.route(0, "status", w.name).Converged)
		assert.Contains(t, s.failedCheck("consul reachable"), "127.0.0.1")

		// Passes run all through the start, when the agent answers but has no leader or catalog yet.
		restarted := make(chan error, 1)
		go func() { restarted <- s.Consul.Restart(t.Context()) }()
		for len(restarted) == 0 {
			s.sweep()
		}
		require.NoError(t, <-restarted)
		until(t, "the route has converged again", func() bool {
			s.sweep()
			return s.cli.route(0, "status", w.name).Converged
		})
		assert.Empty(t, s.Sim.Writes())
	})
	s.step("an instance that has really left is removed", func(_ *testing.T, s stack) {
		s.deregister(instances[0])
		s.sweep()
		s.serves(group, instances[1:]...)
	})
	s.step("sync without the rights removes no target", func(_ *testing.T, s stack) { syncWithoutRights(s, blind) })

	for _, token := range []string{s.ConsulToken, blind} {
		assert.NotContains(t, s.Function(sandbox.Reconcile).Output(), token)
	}
}

func syncWithoutRights(s stack, blind string) {
	t, w := s.t, s.site("safe")
	instances := s.add(3, sandbox.InstanceSpec{Service: w.name})
	file := s.cli.save("routes.yaml", w.routes(100))
	overTLS := s.admin().with("CONSUL_HTTP_ADDR="+s.Consul.TLSURL, "CONSUL_CACERT="+s.Consul.CAFile,
		"CONSUL_CLIENT_CERT="+s.Consul.CertFile, "CONSUL_CLIENT_KEY="+s.Consul.KeyFile, "CONSUL_TLS_SERVER_NAME="+s.Consul.ServerName)
	group := overTLS.route(0, "sync", "-f", file).group()

	for token, missing := range map[string]string{"": "service:read", blind: "node:read"} {
		got := overTLS.with("CONSUL_HTTP_TOKEN="+token).route(3, "sync", "-f", file, "--timeout", "1s")
		assert.Contains(t, got.Report.said(), missing)
		assert.Empty(t, got.Writes)
		assert.Equal(t, targets(instances...), s.members(group))
	}
	splits(t, w.Send, "v2", 100)
}
