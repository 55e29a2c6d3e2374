package consul_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/provider/consul"
	"canarysync/internal/testkit/tools"
)

func TestServicesOnRealConsul(t *testing.T) {
	server := tools.RunConsul(t, tools.ConsulOptions{})
	realCluster{t, server}.Register("web", instance("a", catalog.Critical))
	client := connect(t, consul.Config{Address: server.URL})
	names, err := client.Services(t.Context(), catalog.Query{})
	require.NoError(t, err)
	assert.Contains(t, names, "web")

	_, err = client.Services(t.Context(), catalog.Query{Datacenter: "nowhere"})
	assert.ErrorContains(t, err, "consul catalog datacenters")
}
