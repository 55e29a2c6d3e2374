package route_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/route"
)

// Entries of load_balancers, and parts of routes, for the cases to add to.
const (
	alb      = "type: alb, listener_arn: $ALB, hosts: a.example.com"
	canary   = alb + ", blue_target_group_arn: $BLUE"
	existing = "type: alb, listener_arn: $ALB, listener_rule_arn: $RULE, blue_target_group_arn: $BLUE, green_target_group_arn: $GREEN"
	nlb      = "type: nlb, listener_arn: $NLB"
	gwlb     = "type: gwlb, listener_arn: $GWLB, green_target_group_arn: $GREEN"
	group    = "type: target_group, green_target_group_arn: $OTHER"
	fed      = "green: {tags: new}, blue: {}"
	steps    = "steps: [{weight: 100}]"
)

// scenario is one route: extra consul keys, extra route keys, and load balancers split by "|".
type scenario struct{ consul, route, balancers string }

func (s scenario) named(name string) string {
	return fmt.Sprintf("- {name: %s, consul: {service: web, %s}, load_balancers: [{%s}], %s}\n",
		name, s.consul, strings.ReplaceAll(s.balancers, "|", "}, {"), s.route)
}

func (s scenario) file() string { return "version: 1\nroutes:\n" + s.named("web") }

func checks(check string) string { return "rollout: {" + steps + ", checks: [{" + check + "}]}" }

func tags(prefix string, n int) string {
	var all []string
	for i := range n {
		all = append(all, fmt.Sprintf("%s%d: x", prefix, i))
	}
	return "{" + strings.Join(all, ", ") + "}"
}

func TestValidRoutes(t *testing.T) {
	for _, s := range []scenario{
		{"", "", alb},
		{"version_meta: v, service_kind: api-gateway, " + fed, "weight_from: {kv: w}", alb},
		{"", "", group + ", health_check_path: /up, health_check_matcher: 0-12, proxy_protocol: true"},
		{"service_kind: ''", "green_weight: 77", canary + ", vpc_id: vpc-0a1, enable_health_check: true, enable_stickiness: false, stickiness_duration: 600"},
		{"", "", "type: alb, listener_arn: $ALB, listener_rule_arn: Default, preview: {header: X-P, value: 1, listener_rule_priority: 9}, blue_target_group_arn: $BLUE"},
		{"", "", alb + ", attributes: {stickiness.enabled: true, stickiness.type: app_cookie}"},
		{"", "", alb + ", protocol_version: grpc, health_check_matcher: '0, 12'"},
		{"", "", existing + ", health_check_timeout: 60"},
		{"", "", nlb + ", enable_stickiness: true, protocol: tcp_udp"},
		{"", "", "type: gwlb, listener_arn: $GWLB, blue_target_group_arn: $BLUE, vpc_id: vpc-1"},
		{fed, "green_weight: 100, rollout: {auto: true, " + steps + "}", alb + "|" + gwlb + "|" + group},
		{"blue: {tags: old}", "", "type: alb, listener_arn: $ALB, listener_rule_arn: $RULE, green_target_group_arn: $GREEN, protocol: HTTPS"},
		{"", "", canary + "| name: tls, type: alb, listener_arn: $ALB2, paths: /a, blue_target_group_arn: $BLUE"},
		{"", checks("type: latency, max: 0.5"), canary},
		{"", checks("type: error_rate"), canary},
		{"", "tags: " + strings.Replace(tags("t", 43), "{", "{Name: é 1, ", 1), alb + ", green_tags: {t1: y}"},
		{"", "notify: [{type: webhook, url: 'http://hooks.internal/x'}]", alb},
	} {
		_, err := parse(s.file())
		assert.NoError(t, err, s.file())
	}
}

func TestInvalidRoutes(t *testing.T) {
	for _, c := range []struct {
		scenario
		path, message string
	}{
		{scenario{"", "green_weight: 0", alb}, "green_weight", "needs a blue side"},
		{scenario{"", "weight_from: {kv: a}", alb}, "weight_from", "needs a blue side"},
		{scenario{"", "rollout: {" + steps + "}", group}, "rollout", "add consul.blue"},
		{scenario{"", "", alb + ", enable_stickiness: true"}, "enable_stickiness", "no blue side"},
		{scenario{"", "", alb + ", blue_tags: {a: b}"}, "blue_tags", "needs a blue side"},
		{scenario{"", "", canary + "|" + nlb}, "[1]", "has no blue side"},
		{scenario{"", "", canary + "|" + group}, "[1]", "only if blue comes from Consul"},
		{scenario{fed, "green_weight: 50", gwlb}, "green_weight", "would split traffic"},
		{scenario{fed, "rollout: {steps: [{weight: 50}]}", alb + "|" + group}, "weight", "would split traffic"},
		{scenario{"", "weight_from: {meta: w, kv: w}", canary}, "weight_from", "exactly one"},
		{scenario{"", "weight_from: {meta: a.b}", canary}, "meta", "a Consul meta key"},
		{scenario{"", "weight_from: {kv: w}, rollout: {" + steps + "}", canary}, "weight_from", "rollout"},
		{scenario{"", "safety: {min_healthy: 0}", alb}, "min_healthy", "out of range"},
		{scenario{"", "safety: {max_load: 0.5}", alb}, "max_load", "1 or more, or 0"},
		{scenario{"", "safety: {max_load: -1}", alb}, "max_load", "1 or more, or 0"},

		{scenario{"blue: {}", "", alb}, "blue", "nothing tells blue from green"},
		{scenario{"blue: {tags: a}, green: {tags: a}", "", alb}, "blue", "same instances"},
		{scenario{"green: {tags: ['']}", "", alb}, "tags[0]", "is empty"},
		{scenario{"version_meta: v, blue: {}", "", alb}, "blue", "version_meta chooses the sides"},
		{scenario{"version_meta: v, blue: {tags: a}, green: {tags: a}", "", alb}, "blue", "same instances"},
		{scenario{"version_meta: v, green: {tags: a}", "rollout: {auto: true, " + steps + "}", canary}, "auto", "add consul.blue, or remove"},
		{scenario{"version_meta: v, green: {tags: a}", checks(`type: prometheus, url: 'http://p', query: 'up{v="{{old_version}}"}', min: 1`), canary}, "query", "add consul.blue"},
		{scenario{"version_meta: v, service_kind: api-gateway", "", alb}, "service_kind", "version_meta"},
		{scenario{"version_meta: v", "weight_from: {kv: w}", alb}, "weight_from", "version_meta"},
		{scenario{"gateway: edge", "", alb}, "gateway", "needs service_kind"},
		{scenario{"service_kind: mesh-gateway", "", alb}, "service_kind", "ingress-gateway"},
		{scenario{"peer: p, datacenters: a", "", alb}, "consul.datacenters", "peer"},
		{scenario{"peer: p", "", alb + ", datacenters: a"}, "].datacenters", "peer"},
		{scenario{"datacenters: [a, A]", "", alb}, "datacenters[1]", "listed twice"},
		{scenario{"address: 'meta:'", "", alb}, "address", "meta:KEY"},
		{scenario{"port: 0", "", alb}, "port", "1 to 65535"},

		{scenario{"", "", "type: elb"}, "type", "alb, nlb, gwlb"},
		{scenario{"", "", "type: nlb"}, "listener_arn", "is required"},
		{scenario{"", "", "type: nlb, listener_arn: $ALB"}, "listener_arn", "of type alb, not nlb"},
		{scenario{"", "", "type: nlb, listener_arn: $BLUE"}, "listener_arn", "a listener's ARN"},
		{scenario{"", "", nlb + ", role_arn: 'arn:aws:iam::444455556666:role/x'"}, "role_arn", "account 444455556666"},
		{scenario{"", "", nlb + ", blue_target_group_arn: 'arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/b/1'"}, "blue_target_group_arn", "eu-west-1"},
		{scenario{"", "", nlb + "|" + nlb}, "[1].listener_arn", "listed twice"},
		{scenario{"", "", alb + "| type: alb, listener_arn: $ALB2, paths: /a"}, "[1].name", "called alb/public"},
		{scenario{"", "", canary + ", green_target_group_arn: $BLUE"}, "blue_target_group_arn", "already uses target group blue"},
		{scenario{"", "", gwlb + "|" + nlb + ", green_target_group_arn: $GREEN"}, "[1].green_target_group_arn", "already uses target group green"},
		{scenario{"", "", existing + ", vpc_id: vpc-1"}, "vpc_id", "only a group that canarysync creates"},

		{scenario{"", "", "type: alb, listener_arn: $ALB"}, "hosts", "needs a condition"},
		{scenario{"", "", existing + ", paths: /a"}, "paths", "existing rule keeps"},
		{scenario{"", "", "type: alb, listener_arn: $ALB2, listener_rule_arn: $RULE"}, "listener_rule_arn", "another listener"},
		{scenario{"", "", alb + ", listener_rule_priority: 50001"}, "listener_rule_priority", "1 to 50000"},
		{scenario{"", "", alb + ", paths: [/a, /b, /c], headers: {X-A: [1, 2]}"}, "[0]", "6 values"},
		{scenario{"", "", alb + ", paths: ['/*/*/*/*/*/*']"}, "[0]", "6 wildcards"},
		{scenario{"", "", alb + ", paths: api"}, "paths[0]", "starts with /"},
		{scenario{"", "", alb + ", headers: {Host: a}"}, "headers.Host", "use hosts"},
		{scenario{"", "", "type: alb, listener_arn: $ALB, hosts: 'https://a.example.com'"}, "hosts[0]", "no scheme"},
		{scenario{"", "", "type: alb, listener_arn: $ALB, hosts: web.dc1"}, "hosts[0]", "only letters after the last dot"},
		{scenario{"", "", canary + ", listener_rule_priority: 9, paths: [/a, /b, /c, /d], preview: {header: X, value: y, listener_rule_priority: 1}"}, "[0]", "and preview have 6 values"},
		{scenario{"", "", canary + ", preview: {header: X, value: y, listener_rule_priority: 2}"}, "preview.listener_rule_priority", "would never match"},
		{scenario{"", "", alb + ", listener_rule_priority: 9, preview: {header: X, value: y, listener_rule_priority: 2}"}, "preview", "needs a blue side"},

		{scenario{"", "", alb + ", enable_health_check: false"}, "enable_health_check", "AWS does not let"},
		{scenario{"", "", alb + ", health_check_protocol: TCP"}, "health_check_protocol", "HTTP or HTTPS"},
		{scenario{"", "", alb + ", health_check_matcher: 200-500"}, "health_check_matcher", "200 to 499"},
		{scenario{"", "", alb + ", health_check_matcher: 299-200"}, "health_check_matcher", "200 to 499"},
		{scenario{"", "", alb + ", health_check_matcher: 200, protocol_version: GRPC"}, "health_check_matcher", "0 to 99"},
		{scenario{"", "", alb + ", health_check_interval: 4"}, "health_check_interval", "5 to 300"},
		{scenario{"", "", alb + ", health_check_timeout: 30"}, "health_check_timeout", "within the interval"},
		{scenario{"", "", alb + ", health_check_port: http"}, "health_check_port", "traffic-port"},
		{scenario{"", "", alb + ", deregistration_delay: 1500ms"}, "deregistration_delay", "whole seconds"},
		{scenario{"", "", nlb + ", health_check_path: /up"}, "health_check_path", "TCP health check"},

		{scenario{"", "", alb + ", attributes: {slow_start.duration_seconds: 30}"}, "duration_seconds", "the key slow_start"},
		{scenario{"", "", canary + ", attributes: {stickiness.enabled: True}"}, "stickiness.enabled", "add enable_stickiness"},
		{scenario{"", "", canary + ", attributes: {stickiness.type: app_cookie}"}, "stickiness.type", "weighted groups"},
		{scenario{"", "", alb + ", slow_start: 30, attributes: {load_balancing.algorithm.type: weighted_random}"}, "slow_start", "round_robin"},
		{scenario{"", "", alb + ", slow_start: 10"}, "slow_start", "30 to 900"},
		{scenario{"", "", nlb + ", protocol: TLS, enable_stickiness: true"}, "enable_stickiness", "TLS"},
		{scenario{"", "", nlb + ", protocol: UDP, preserve_client_ip: false"}, "preserve_client_ip", "always"},
		{scenario{"", "", nlb + ", stickiness_duration: 60"}, "stickiness_duration", "of type alb, not of nlb"},
		{scenario{"", "", nlb + ", attributes: {stickiness.enabled: true}"}, "stickiness.enabled", "the key enable_stickiness"},
		{scenario{"", "", gwlb + ", stickiness_type: source_ip"}, "stickiness_type", "source_ip_dest_ip_proto or source_ip_dest_ip"},
		{scenario{"", "", gwlb + ", blue_target_group_arn: $BLUE"}, "green_target_group_arn", "exactly one"},
		{scenario{"", "", "type: gwlb, listener_arn: $GWLB"}, "green_target_group_arn", "exactly one"},
		{scenario{"", "", "type: target_group"}, "green_target_group_arn", "is required"},

		{scenario{"", "tags: {'AWS:x': y}", alb}, "AWS:x", "reserved"},
		{scenario{"", "", alb + ", lb_tags: {'canarysync:route': y}"}, "canarysync:route", "reserved"},
		{scenario{"", "tags: {a: 'x,y'}", alb}, "tags.a", "letters, digits, spaces"},
		{scenario{"", "tags: {a: " + strings.Repeat("x", 257) + "}", alb}, "tags.a", "at most 256"},
		{scenario{"", "tags: " + tags("t", 44), alb}, "tags", "44 tags"},
		{scenario{"", "tags: " + tags("t", 40), alb + ", green_tags: " + tags("g", 4)}, "green_tags", "44 tags"},

		{scenario{"", "rollout: {}", canary}, "steps", "is required"},
		{scenario{"", "rollout: {steps: [{weight: 5}, {weight: 5}]}", canary}, "steps[1].weight", "rising order"},
		{scenario{"", "rollout: {steps: [{hold: 5m}]}", canary}, "weight", "1 to 100"},
		{scenario{"", "rollout: {deadline: 0, " + steps + "}", canary}, "deadline", "at once"},
		{scenario{"", "rollout: {auto: true, " + steps + "}", canary}, "auto", "fed from Consul"},
		{scenario{fed, checks("type: latency, max: 1s"), alb + "|" + nlb}, "type", "type nlb does not have"},
		{scenario{"", checks("type: error_rate"), canary + ", protocol_version: GRPC"}, "type", "HTTP 200"},
		{scenario{"", checks("type: error_rate, max_percent: 0"), canary}, "max_percent", "above 0"},
		{scenario{"", checks("type: error_rate, max: 1"), canary}, "max", "of type latency, prometheus, cloudwatch or datadog"},
		{scenario{"", "rollout: {steps: [{weight: 0}, {weight: 0}]}", canary}, "steps[1].weight", "1 to 100"},
		{scenario{"", checks("type: http, mode: warn"), canary}, "mode", "gate, guard or observe"},
		{scenario{"", checks("type: http, failures: 0"), canary}, "failures", "1 to 100"},
		{scenario{"", checks("type: http, path: '@evil.example.com/'"), canary}, "path", "starts with /"},
		{scenario{"", checks("type: http, path: '/a b'"), canary}, "path", "percent-encoded"},
		{scenario{"", checks("type: http, status: ok"), canary}, "status", "as in 200-299"},
		{scenario{"", checks("type: http, status: 299-200"), canary}, "status", "as in 200-299"},
		{scenario{"", checks("type: http, timeout: 1m"), canary}, "timeout", "up to 5s"},
		{scenario{"", checks("type: http, method: HEAD, body_contains: ok"), canary}, "body_contains", "could never pass"},
		{scenario{"", checks("type: http, headers: {Host: a}"), canary}, "Host", "the key host"},
		{scenario{"", checks(`type: http, headers: {A: "b\r\nC: d"}`), canary}, "headers.A", "one line"},
		{scenario{"", checks("type: http"), canary + ", target_type: instance"}, "type", "use target_type ip"},
		{scenario{"", checks("type: webhook"), canary}, "url", "exactly one"},
		{scenario{"", checks("type: prometheus, url: 'http://p', query: up, min: 1, sigv4: true, token_secret: a"), canary}, "checks[0]", "more than one way"},
		{scenario{"", checks("type: cloudwatch, namespace: Shop, metric: Errors, max: 1"), canary}, "statistic", "is required"},
		{scenario{"", checks("type: cloudwatch, namespace: Shop, metric: Errors, statistic: Total, max: 1"), canary}, "statistic", "Sum, Average"},
		{scenario{"", checks("type: cloudwatch, expression: x, namespace: Shop, max: 1"), canary}, "namespace", "belongs to a metric"},
		{scenario{"", checks("type: cloudwatch, namespace: S, metric: E, statistic: Sum, dimensions: {V: '{{version}}'}, max: 1"), canary}, "dimensions", "version_meta"},
		{scenario{"", checks("type: datadog, query: q, api_key_secret: a, app_key_secret: b, site: example.com, max: 1"), canary}, "site", "datadoghq.eu"},
		{scenario{"", "rollout: {" + steps + ", nomad: {address: 'http://n', job: web}}", canary}, "nomad", "selectors must choose both sides"},
		{scenario{fed, "rollout: {" + steps + ", nomad: {address: 'n:4646', job: web}}", alb}, "address", "http or https"},
		{scenario{fed, "rollout: {steps: [{weight: 0}], checks: [{type: error_rate}], nomad: {address: 'http://n', job: web}}", alb}, "nomad", "add a step with traffic"},
		{scenario{"", checks("type: latency, max: NaN"), canary}, "max", "neither a number nor a duration"},
		{scenario{"", checks("type: error_rate, name: target_health"), canary}, "name", "built-in check"},
		{scenario{"", checks("type: alarm"), canary}, "names", "is required"},
		{scenario{"", checks("type: prometheus, url: 'http://p', query: up"), canary}, "max", "could never fail"},
		{scenario{"", checks("type: prometheus, url: 'http://p', query: up, min: 2, max: 1"), canary}, "min", "could never pass"},
		{scenario{"", checks("type: prometheus, url: 'p:9090', query: up, min: 1"), canary}, "url", "http or https"},
		{scenario{"", checks(`type: prometheus, url: 'http://p', query: 'up{v="{{version}}"}', min: 1`), canary}, "query", "version_meta"},
		{scenario{"", "notify: [{type: sns, topic_arn: deploys}]", alb}, "topic_arn", "a topic's ARN"},
		{scenario{"", "notify: [{type: webhook}]", alb}, "url", "exactly one"},
		{scenario{"", "notify: [{type: alertmanager, urls: 'http://a:b@c'}]", alb}, "urls[0]", "user name or password"},
	} {
		t.Run(c.path+" "+c.message, func(t *testing.T) {
			problems := problemsOf(t, c.file())
			require.Len(t, problems, 1)
			assert.True(t, strings.HasSuffix(problems[0].Path, c.path), problems[0].Path)
			assert.Contains(t, problems[0].Message, c.message)
		})
	}
}

func TestMaxLoadIsFourUnlessGiven(t *testing.T) {
	for safety, want := range map[string]float64{"{}": 4, "{max_load: 0}": 0, "{max_load: 1}": 1, "{max_load: 2.5}": 2.5} {
		r := mustParse(t, scenario{"", "safety: " + safety, alb}.file()).Routes[0]
		assert.Equal(t, want, r.Safety.Limits().MaxLoad, safety)
	}
}

func TestVersionMetaChoosesTheSidesUnlessASelectorDoes(t *testing.T) {
	for consul, want := range map[string]struct{ byVersion, feedsBlue bool }{
		"":                                  {false, false},
		fed:                                 {false, true},
		"version_meta: v":                   {true, true},
		"version_meta: v, " + fed:           {false, true},
		"version_meta: v, blue: {tags: a}":  {false, true},
		"version_meta: v, green: {tags: a}": {false, false},
	} {
		r := mustParse(t, scenario{consul, "", canary}.file()).Routes[0]
		assert.Equal(t, want.byVersion, r.Consul.SidesByVersion(), consul)
		assert.Equal(t, want.feedsBlue, r.FeedsBlue(), consul)
	}
}

func TestTwoRoutesCannotShare(t *testing.T) {
	const rule, byDefault = "type: alb, listener_arn: $ALB, listener_rule_arn: $RULE", "type: alb, listener_arn: $ALB, listener_rule_arn: default"
	for _, c := range [][4]string{
		{alb, "a", nlb, "an earlier route has this name"},
		{alb, "b", alb, "route a already uses priority 1"},
		{alb, "b", canary + ", listener_rule_priority: 2, preview: {header: X, value: y, listener_rule_priority: 1}", "priority 1"},
		{rule, "b", rule, "this rule"},
		{byDefault, "b", byDefault, "default action"},
		{nlb, "b", nlb, "default action"},
		{canary, "b", canary + ", listener_rule_priority: 2", "target group blue"},
	} {
		problems := problemsOf(t, "version: 1\nroutes:\n"+scenario{balancers: c[0]}.named("a")+scenario{balancers: c[2]}.named(c[1]))
		if assert.Len(t, problems, 1, c[3]) {
			assert.Equal(t, 4, problems[0].Line)
			assert.Contains(t, problems[0].Message, c[3])
		}
	}
}

func TestValidateChecksARouteBuiltInGo(t *testing.T) {
	r := mustParse(t, scenario{"", checks("type: latency, max: 500ms"), canary}.file()).Routes[0]
	require.NoError(t, route.Validate(r))
	assert.Equal(t, route.Bound(0.5), *r.Rollout.Checks[0].Max)

	*r.Rollout.Checks[0].Max = route.Bound(math.NaN())
	assert.ErrorContains(t, route.Validate(r), "cannot be stored")

	r.Rollout, r.GreenWeight = nil, new(101)
	assert.EqualError(t, route.Validate(r), "route web: green_weight: 101 is out of range; use 0 to 100")
}

func TestACheckAsPeopleTypeItIsTheSameAsAPlainOne(t *testing.T) {
	for typed, plain := range map[string]string{
		`type: HTTP, method: post, scheme: HTTPS, status: "200 - 204, 302", mode: Guard, failures: "2"`: `type: http, method: POST, scheme: https, status: "200-204,302", mode: guard, failures: 2`,
		`type: cloudwatch, namespace: S, metric: E, statistic: samplecount, max: "5"`:                   `type: cloudwatch, namespace: S, metric: E, statistic: SampleCount, max: 5`,
	} {
		assert.Equal(t, mustParse(t, scenario{"", checks(plain), canary}.file()).Routes, mustParse(t, scenario{"", checks(typed), canary}.file()).Routes)
	}
}
