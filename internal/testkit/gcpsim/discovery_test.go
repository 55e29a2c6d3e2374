package gcpsim

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDiscoveryCheckCatchesMistakes(t *testing.T) {
	check := func(verb, path, body, reply string) error {
		c := identify(httptest.NewRequest(verb, "/compute/v1/projects/"+Project+"/global/"+path, http.NoBody), []byte(body))
		c.Status, c.Reply = http.StatusOK, []byte(reply)
		return CheckDiscovery([]Call{c})
	}
	require.NoError(t, check("PUT", "urlMaps/a?requestId=1", `{"name": "a"}`, `{"status": "DONE"}`))
	for want, err := range map[string]error{
		"no such method":       check("PUT", "forwardingRules/a", `{}`, `{}`),
		"no valid {urlMap}":    check("PUT", "urlMaps/A", `{}`, `{}`),
		"no such parameter":    check("POST", "forwardingRules/a/setLabels?requestId=1", `{}`, `{}`),
		"has no field weights": check("PUT", "urlMaps/a", `{"defaultRouteAction": {"weights": []}}`, `{}`),
		"no valid integer":     check("PUT", "urlMaps/a", `{"defaultRouteAction": {"weightedBackendServices": [{"weight": "1"}]}}`, `{}`),
		"reply.status":         check("PUT", "urlMaps/a", `{}`, `{"status": "FINISHED"}`),
	} {
		assert.ErrorContains(t, err, want)
	}
}
