package gcp

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhichPlacesOfAURLMapGetRequests(t *testing.T) {
	const (
		host     = `"hostRules": [{"hosts": ["web.example.com"], "pathMatcher": "m"}], `
		fallback = "the URL map's default"
		matcher  = "the default of path matcher m"
	)
	for name, c := range map[string]struct {
		text    string
		reached []string
	}{
		"a default alone":              {`"defaultService": "a"`, []string{fallback}},
		"a host takes some requests":   {host + `"pathMatchers": [{"name": "m"}]`, []string{fallback, matcher}},
		"any host takes all":           {`"hostRules": [{"hosts": ["*"], "pathMatcher": "m"}], "pathMatchers": [{"name": "m"}]`, []string{matcher}},
		"no host names a path matcher": {`"pathMatchers": [{"name": "m", "routeRules": [{"priority": 1}]}]`, []string{fallback}},
		"a route rule for every path hides what follows it": {
			host + `"pathMatchers": [{"name": "m", "routeRules": [{"priority": 9, "matchRules": [{"prefixMatch": "/a"}]}, {"priority": 2, "matchRules": [{"prefixMatch": "/"}]}]}]`,
			[]string{fallback, "route rule 2 of path matcher m"},
		},
		"unless it also asks for a header": {
			host + `"pathMatchers": [{"name": "m", "routeRules": [{"priority": 2, "matchRules": [{"prefixMatch": "/", "headerMatches": [{"headerName": "X"}]}]}]}]`,
			[]string{fallback, "route rule 2 of path matcher m", matcher},
		},
		"a path rule for every path hides only the default": {
			host + `"pathMatchers": [{"name": "m", "pathRules": [{"paths": ["/*"]}, {"paths": ["/a/*"]}]}]`,
			[]string{fallback, "path rule 1 of path matcher m", "path rule 2 of path matcher m"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var whole object
			require.NoError(t, json.Unmarshal([]byte("{"+c.text+"}"), &whole))
			var reached []string
			for _, p := range placesIn(whole) {
				if p.shadowedBy == "" {
					reached = append(reached, p.String())
				}
			}
			assert.Equal(t, c.reached, reached)
		})
	}
}
