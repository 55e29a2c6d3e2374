package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/dryrun"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/provider/consul"
	testapp "canarysync/internal/testkit/app"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// estate is a listener that somebody set up by hand, with its services in Consul.
type estate struct {
	*world
	services map[string][]string
	// hosts are those of the rules, which get traffic.
	hosts []string
}

func newEstate(t *testing.T) *estate {
	e := &estate{world: newWorld(t), services: map[string][]string{"consul": nil}}
	var err error
	e.ConsulClient, err = consul.New(consul.Config{Address: consulsim.Address, HTTPClient: &http.Client{Transport: e}})
	require.NoError(t, err)
	return e
}

// RoundTrip adds the list of services to the simulated Consul.
func (e *estate) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != "/v1/catalog/services" {
		return e.Consul.RoundTrip(r)
	}
	body, err := json.Marshal(e.services)
	header := http.Header{"X-Consul-Index": {"1"}, "X-Consul-Knownleader": {"true"}, "X-Consul-Lastcontact": {"0"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(body))}, err
}

// group adds a target group of two instances, which are in Consul unless service is empty.
func (e *estate) group(name, service, version string, edits ...func(*catalog.Instance)) string {
	instances := e.Boot(version, 2, edits...)
	arn := e.AWS.AddGroup(elbsim.Group{Name: name})
	e.AWS.AddTargets(arn, rig.Targets(instances)...)
	for _, i := range instances {
		if service != "" {
			e.Consul.Register(service, i.Instance)
			e.services[service] = nil
		}
	}
	return arn
}

func (e *estate) rule(actions ...elbsim.Action) string {
	host := fmt.Sprintf("h%d.example.com", len(e.hosts))
	e.hosts = append(e.hosts, host)
	return e.AWS.AddRule(e.Listener, elbsim.Rule{Priority: 10 * len(e.hosts), Conditions: []elbsim.Condition{elbsim.Hosts(host)}, Actions: actions})
}

func (e *estate) defaultAction(action elbsim.Action) {
	e.hosts = append(e.hosts, "other.example.org")
	require.NoError(e.t, e.AWS.EditRule(e.Listener, func(r *elbsim.Rule) { r.Actions = []elbsim.Action{action} }))
}

// versions forwards to two groups of the service web, of v1 and v2.
func (e *estate) versions(old, next int) elbsim.Action {
	return weigh(e.group("web-a", "web", "v1"), old, e.group("web-b", "web", "v2"), next)
}

func weigh(first string, firstWeight int, second string, secondWeight int) elbsim.Action {
	return elbsim.Forward(elbsim.Weighted{ARN: first, Weight: firstWeight}, elbsim.Weighted{ARN: second, Weight: secondWeight})
}

func sticky(action elbsim.Action) elbsim.Action {
	action.Sticky, action.StickySeconds = true, 900
	return action
}

// traffic is all that decides where a request goes.
func (e *estate) traffic() (lines []string) {
	for _, r := range e.AWS.API().Rules(e.Listener) {
		lines = append(lines, fmt.Sprint(r.Priority, r.Conditions, r.Weights(), r.Forward().Sticky, r.Forward().StickySeconds, len(r.Actions)))
	}
	for _, g := range e.AWS.API().Groups() {
		lines = append(lines, fmt.Sprint(g.Name, g.Addrs(), g.HealthCheck, g.Attributes))
	}
	return lines
}

// applyUnderTraffic applies a file while each host has a client that keeps its cookies, and returns what each client got.
func (e *estate) applyUnderTraffic(file string) []testapp.Result {
	got, clients := make([]testapp.Result, len(e.hosts)), make([]testapp.Driver, len(e.hosts))
	for i, host := range e.hosts {
		jar, err := cookiejar.New(nil)
		require.NoError(e.t, err)
		clients[i] = testapp.Driver{Handler: e.AWS.Handler(e.Listener), Host: host, Jar: jar}
	}
	e.meanwhile = func() {
		for i := range clients {
			got[i].Add(clients[i].Send(4))
		}
	}
	e.meanwhile()
	e.run(0, "apply", "-f", file, "--wait")
	for range 4 * 60 {
		require.NoError(e.t, e.Sleep(e.ctx, time.Second))
	}
	for i, result := range got {
		require.Zero(e.t, result.Failed, "%s: %v", e.hosts[i], result.Statuses)
	}
	return got
}

func TestAnImportedListenerIsTakenOverWithoutMovingTraffic(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*estate)
		code    int
		says    []string
	}{
		"one group each": {func(e *estate) {
			e.rule(elbsim.ForwardTo(e.group("a", "web", "v1")))
			e.rule(elbsim.ForwardTo(e.group("b", "API", "v1")))
		}, 0, []string{"name: web\n    consul: {service: web}", "name: api", "the default action forwards to no target group"}},
		"two versions":      {func(e *estate) { e.rule(e.versions(90, 10)) }, 0, []string{"green_weight: 10", `meta value version="v2"`}},
		"3 to 1":            {func(e *estate) { e.rule(e.versions(3, 1)) }, 0, []string{"green_weight: 25"}},
		"2 to 1":            {func(e *estate) { e.rule(e.versions(2, 1)) }, 0, []string{"green_weight: 33", "33.33% is written as 33"}},
		"999 to 1":          {func(e *estate) { e.rule(e.versions(999, 1)) }, 0, []string{"green_weight: 1\n"}},
		"an idle side":      {func(e *estate) { e.rule(e.versions(0, 7)) }, 0, []string{"green_weight: 0"}},
		"a sticky idle one": {func(e *estate) { e.rule(sticky(e.versions(1, 0))) }, 0, []string{"enable_stickiness: true"}},
		"two services": {func(e *estate) {
			e.rule(weigh(e.group("web-blue", "web", "v1"), 20, e.group("web-green", "web-next", "v2"), 80))
		}, 0, []string{"green: {service: web-next}", "blue: {}", "green_weight: 80"}},
		"a tagged canary and the rest": {func(e *estate) {
			e.rule(weigh(e.group("a", "web", "v1"), 95, e.group("b", "web", "v1", rig.Tagged("canary")), 5))
		}, 0, []string{"tags: [canary]", "blue: {}"}},
		"a side that is not in Consul": {func(e *estate) {
			e.rule(weigh(e.group("legacy", "", "v1"), 30, e.group("b", "web", "v2"), 70))
		}, 0, []string{"green_weight: 70", "target group legacy is not matched", "legacy is its blue side and is not fed"}},
		"shared groups": {func(e *estate) {
			split := e.versions(50, 50)
			e.rule(elbsim.ForwardTo(split.Groups[0].ARN))
			e.rule(split)
			e.defaultAction(elbsim.ForwardTo(split.Groups[1].ARN))
		}, 3, []string{"green_weight: 50", "rule 10 (host h0.example.com) was left out: its target group web-a is in route web", "the default action was left out"}},
		"a default action":  {func(e *estate) { e.defaultAction(elbsim.ForwardTo(e.group("a", "web", "v1"))) }, 0, []string{"listener_rule_arn: default"}},
		"one that is split": {func(e *estate) { e.defaultAction(e.versions(4, 1)) }, 0, []string{"listener_rule_arn: default", "green_weight: 20"}},
		"one service, twice": {func(e *estate) {
			e.rule(elbsim.ForwardTo(e.group("a", "web", "v1")))
			e.rule(elbsim.ForwardTo(e.group("b", "web", "v2")))
		}, 0, []string{"name: web\n", "name: web-20\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t)
			c.arrange(e)
			e.Run(time.Minute)
			before := e.traffic()
			got := e.run(c.code, "import", "alb", e.Listener)
			require.Empty(t, e.AWS.Writes())
			for _, text := range c.says {
				assert.Contains(t, got.out+got.err, text)
			}

			file := e.file(got.out)
			for _, p := range decode[routesJSON[dryrun.Plan]](t, e.run(0, "plan", "-f", file, "--json")).Routes {
				require.NotEmpty(t, p.Balancers[0].Writes)
				for _, write := range p.Balancers[0].Writes {
					assert.Equal(t, lb.Tag, write.Verb, write)
				}
			}
			e.applyUnderTraffic(file)
			assert.Equal(t, before, e.traffic())
			assert.Contains(t, e.run(2, "import", "alb", e.Listener).err, "already belongs to route web of stack canarysync")
		})
	}
}

func TestStickyClientsKeepTheirSideThroughAnImport(t *testing.T) {
	e := newEstate(t)
	e.rule(sticky(e.versions(1, 1)))
	e.Run(time.Minute)
	before := e.traffic()
	got := e.run(0, "import", "alb", e.Listener)
	assert.Contains(t, got.out, "stickiness_duration: 15m")
	assert.Len(t, e.applyUnderTraffic(e.file(got.out))[0].Versions, 1)
	assert.Equal(t, before, e.traffic())
}

func TestAnImportAnnouncesTheIdleSettingsThatItsFirstPassDrops(t *testing.T) {
	e := newEstate(t)
	e.rule(sticky(elbsim.ForwardTo(e.group("a", "web", "v1"))))
	e.rule(weigh(e.group("b", "api", "v1"), 1, e.AWS.AddGroup(elbsim.Group{Name: "spare"}), 0))
	e.Run(time.Minute)
	got := e.run(0, "import", "alb", e.Listener)
	assert.Contains(t, got.err, "route web: stickiness between groups does nothing")
	assert.Contains(t, got.err, "route api: target group spare has neither targets nor traffic")
	e.applyUnderTraffic(e.file(got.out))
	rules := e.AWS.API().Rules(e.Listener)
	assert.False(t, rules[0].Forward().Sticky)
	assert.Len(t, rules[1].Weights(), 1)
}

func TestImportALBListsWhatItLeavesOut(t *testing.T) {
	e := newEstate(t)
	e.rule(elbsim.ForwardTo(e.group("a", "web", "v1")))
	legacy := e.group("legacy", "", "v1")
	unknown := e.rule(elbsim.ForwardTo(legacy))
	dead := e.AWS.AddRule(e.Listener, elbsim.Rule{
		Priority: 99, Conditions: []elbsim.Condition{elbsim.Hosts(e.hosts[0])}, Actions: []elbsim.Action{elbsim.ForwardTo(e.group("c", "api", "v1"))},
	})
	got := decode[importALBJSON](t, e.run(3, "import", "alb", e.Listener, "--datacenter", "dc1", "--json"))
	require.Len(t, got.File.Routes, 1)
	assert.Equal(t, []string{"dc1"}, got.File.Routes[0].Consul.Datacenters)
	assert.Equal(t, []string{unknown, dead}, got.Skipped)
	assert.Equal(t, []string{legacy}, got.Unmatched)
	assert.Contains(t, strings.Join(got.Notes, "\n"), "it gets no request, since rule 10 (host h0.example.com) takes them all")
}

func TestImportALBReadsALargeListenerInFewCalls(t *testing.T) {
	e := newEstate(t)
	for i := range 45 {
		name := fmt.Sprint("s", i)
		e.rule(elbsim.ForwardTo(e.group(name, name, "v1")))
	}
	assert.Len(t, decode[importALBJSON](t, e.run(0, "import", "alb", e.Listener, "--json")).File.Routes, 45)
	assert.Len(t, e.AWS.Calls(elbsim.ELB), 1+1+45+3*3, "the rules, the listener's tags, each group's health, and three calls for every 20")
}

func TestImportALBPrintsNoFileFromBadOrDoubtfulInput(t *testing.T) {
	e := newEstate(t)
	e.rule(elbsim.ForwardTo(e.group("a", "web", "v1")))
	refused := func(code int, want string, args ...string) {
		t.Helper()
		got := e.run(code, append([]string{"import", "alb"}, args...)...)
		assert.Contains(t, got.err, want)
		assert.Empty(t, got.out)
	}
	refused(2, "LISTENER_ARN is missing")
	refused(2, "listener_arn: is required", " ")
	refused(2, "use a listener's ARN", e.Balancer)
	refused(2, "not an Application Load Balancer's", strings.Replace(e.Listener, "/app/", "/net/", 1))
	refused(2, "role_arn: ", e.Listener, "--role-arn", "admin")
	refused(1, "does not exist; correct the ARN", e.Listener[:len(e.Listener)-4]+"ffff")
	e.Consul.SetFault(consulsim.ACLFiltered)
	refused(1, "cannot be read in full", e.Listener)
	for i := range 5000 {
		e.services[fmt.Sprint("s", i)] = nil
	}
	refused(1, "at most 5000 are read", e.Listener)
}

func TestImportALBDoesNotReuseTheNameOfARouteOnTheListener(t *testing.T) {
	e := newEstate(t)
	e.rule(elbsim.ForwardTo(e.group("a", "web", "v1")))
	e.Run(time.Minute)
	e.run(0, "apply", "--wait", "-f", e.file(e.run(0, "import", "alb", e.Listener).out))
	e.rule(elbsim.ForwardTo(e.group("b", "web", "v2")))
	assert.Contains(t, e.run(3, "import", "alb", e.Listener).out, "name: web-20\n")
}
