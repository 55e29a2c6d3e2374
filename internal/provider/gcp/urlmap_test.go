package gcp_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/plan"
	"canarysync/internal/testkit/gcpsim"
)

// busyMap has room for the three places that can hold weights.
const busyMap = `{"name": "public", "selfLink": "~/global/urlMaps/public", "description": "a < b", "` + futureField + `": {"zero": 0, "off": false}, %s,
  "hostRules": [{"hosts": ["web.example.com"], "pathMatcher": "web"}],
  "pathMatchers": [
    {"name": "other", "defaultRouteAction": {"weightedBackendServices": [
      {"backendService": "~/global/backendServices/a", "weight": 0}, {"backendService": "~/global/backendServices/b", "weight": 7}]}},
    {"name": "web", %s, "routeRules": [
      {"priority": 5, "matchRules": [{"prefixMatch": "/a"}], "service": "~/global/backendServices/a"},
      {"priority": 0, "matchRules": [{"prefixMatch": "/api"}], "` + futureField + `": 1, "routeAction": {"timeout": {"seconds": "5"}, "weightedBackendServices": [
        {"backendService": "~/` + blueService + `", "weight": 100, "headerAction": {"requestHeadersToRemove": ["x"]}}%s]}}]}]}`

func TestWeightZeroIsSentAndTheRestOfTheMapSurvives(t *testing.T) {
	const (
		plain = `"defaultService": "~/` + blueService + `"`
		green = `, {"backendService": "~/` + greenService + `", "weight": 0}`
		split = `"defaultRouteAction": {"weightedBackendServices": [{"backendService": "~/` + blueService + `", "weight": 100}` + green + `]}`
	)
	for keys, want := range map[string]string{
		"":                  fmt.Sprintf(busyMap, split, plain, ""),
		"path_matcher: web": fmt.Sprintf(busyMap, plain, split, ""),
		"path_matcher: web, route_rule_priority: 0": fmt.Sprintf(busyMap, plain, plain, green),
	} {
		t.Run(keys, func(t *testing.T) {
			p := newProject(t, gcpsim.Hybrid, gcpsim.Options{})
			p.sim.AddService("a", "EXTERNAL_MANAGED", gcpsim.Hybrid)
			p.sim.AddService("b", "EXTERNAL_MANAGED", gcpsim.Hybrid)
			p.sim.Put(urlMap, fmt.Sprintf(busyMap, plain, plain, ""))
			p.start(1)
			p.define("", weighted+", "+keys)
			p.converge()

			var got map[string]any
			require.NoError(t, json.Unmarshal([]byte(p.sim.Get(urlMap)), &got))
			delete(got, "fingerprint")
			text, _ := json.Marshal(got)
			assert.JSONEq(t, want, string(text))
		})
	}
}

// editBefore has someone else edit the URL map just ahead of the next update.
func (p *project) editBefore(old, edited string) {
	p.sim.Before(func(c gcpsim.Call) gcpsim.Fault {
		if c.Method == update {
			p.sim.Before(nil)
			p.sim.Put(urlMap, strings.Replace(p.sim.Get(urlMap), old, edited, 1))
		}
		return gcpsim.Fault{}
	})
}

func TestAStaleFingerprintMeansReadingAgainAndKeepingTheOtherEdit(t *testing.T) {
	p := canary(t, gcpsim.Options{})
	p.editBefore("{", `{"description": "theirs",`)
	p.define("green_weight: 50", weighted)
	assert.Equal(t, []string{update, update}, p.writesOf(func() { assert.Empty(t, p.pass()) }))
	assert.Equal(t, 50, p.weights()["web-green"])
	assert.Equal(t, "theirs", p.sim.Field(urlMap, "description"))
}

func TestAnEditToTheSamePlaceIsNotOverwrittenUnseen(t *testing.T) {
	p := canary(t, gcpsim.Options{})
	p.editBefore("web-blue", "theirs")
	p.define("green_weight: 50", weighted)
	assert.Contains(t, p.pass(), "forwards to backend service theirs, which is not this route's")
	assert.Equal(t, map[string]int{"theirs": 90, "web-green": 10}, p.weights())
}

func TestWhatCannotBeWeightedIsRefusedBeforeAnyWrite(t *testing.T) {
	const entry = `{"backendService": "~/` + blueService + `", "weight": 1}`
	for _, c := range []struct{ keys, link, resource, want string }{
		{keys: "url_map: typo, blue_backend_service: web-blue", want: "URL map typo does not exist in project shop-prod"},
		{keys: weighted + ", path_matcher: typo", want: "path matcher typo of URL map public does not exist"},
		{keys: "url_map: public, blue_backend_service: typo", want: "backend service typo does not exist"},
		{weighted, urlMap, `{"defaultUrlRedirect": {"httpsRedirect": true}}`, "redirects"},
		{weighted, urlMap, `{"defaultService": "~/global/backendBuckets/site"}`, "backendBuckets/site, which is not this route's"},
		{weighted, urlMap, `{"defaultRouteAction": {"weightedBackendServices": [` + entry + `,` + entry + `]}}`, "twice"},
		{weighted, blueService, `{"loadBalancingScheme": "EXTERNAL"}`, "classic load balancer"},
		{weighted, blueService, `{"backends": [{"group": "~/regions/us-central1/networkEndpointGroups/run"}]}`, "whose health canarysync cannot read"},
		{weighted, blueService, `{"description": "[canarysync route=api stack=prod side=blue]"}`, `belongs to route "api"`},
		{weighted, greenService, `{"description": "[canarysync route=web stack=test side=green]"}`, `belongs to stack "test"`},
	} {
		t.Run(c.want, func(t *testing.T) {
			p := newProject(t, gcpsim.Hybrid, gcpsim.Options{})
			if c.link != "" {
				p.sim.Put(c.link, c.resource)
			}
			p.start(1)
			p.define("green_weight: 10", c.keys)
			assert.Regexp(t, "refused: .*"+c.want, p.pass())
			assert.Empty(t, p.sim.Writes())
		})
	}
}

func TestMarksKeepTheDescriptionAndComeOffAgain(t *testing.T) {
	p := newProject(t, gcpsim.Hybrid, gcpsim.Options{})
	p.sim.Put(greenService, strings.Replace(p.sim.Get(greenService), "{", `{"description": "Shop front",`, 1))
	p.start(1)
	p.define("green_weight: 10", weighted)
	p.converge()
	assert.Equal(t, "Shop front [canarysync route=web stack=prod side=green]", p.sim.Field(greenService, "description"))

	p.leave(plan.Keep)
	assert.Equal(t, "Shop front [canarysync route=web side=green]", p.sim.Field(greenService, "description"))
	assert.Equal(t, 10, p.weights()["web-green"])

	p.job.Stack = ""
	p.leave(plan.Remove)
	assert.Equal(t, "Shop front", p.sim.Field(greenService, "description"))
	assert.Equal(t, map[string]int{"web-blue": 100}, p.weights())
	assert.Empty(t, p.sim.Marked())
}

func TestAReplacedBackendServiceServesUntilItsSuccessorIsHealthy(t *testing.T) {
	p := canary(t, gcpsim.Options{})
	p.sim.AddService("web-next", "EXTERNAL_MANAGED", gcpsim.Hybrid, zoneA, zoneB)
	p.define("green_weight: 10", weighted, "web-green", "web-next")
	p.pass()
	assert.Equal(t, map[string]int{"web-blue": 90, "web-green": 10, "web-next": 0}, p.weights())
	p.converge()
	assert.Equal(t, map[string]int{"web-blue": 90, "web-next": 10}, p.weights())
	assert.NotContains(t, p.sim.Marked(), greenService)
}

func TestAddingAURLMapLeavesTheServiceTheStacks(t *testing.T) {
	p := newProject(t, gcpsim.Hybrid, gcpsim.Options{})
	p.start(1)
	p.define("", "")
	p.pass()
	p.define("green_weight: 10", weighted)
	p.converge()
	assert.Len(t, p.sim.Calls("backendServices.patch"), 2, "one mark for each side, and none taken off in between")
}
