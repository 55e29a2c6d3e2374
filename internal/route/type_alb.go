package route

import (
	"fmt"
	"slices"
	"strings"
)

// TypeALB is a listener rule of an Application Load Balancer.
const TypeALB = "alb"

// DefaultRule as listener_rule_arn names the listener's default action.
const DefaultRule = "default"

// maxConditionValues is AWS's limit on the values, and on the wildcards, of one rule.
const maxConditionValues = 5

var (
	hostForm        = newForm(`[A-Za-z0-9*?._-]*\.[A-Za-z*?]+`, 128, "a host name with a dot, only letters after the last dot, and no scheme or port, such as web.example.com or *.example.com")
	pathForm        = newForm(`[/*][\w.$/~"'@:+&*?-]*`, 128, `a pattern that starts with /, made of letters, digits and _ - . $ / ~ " ' @ : + & * ?`)
	headerForm      = newForm("[\\w!#$%&'+.^`|~-]+", 40, "a header's name, without wildcards")
	headerValueForm = newForm(`[ -~]+`, 128, "printable ASCII")
)

// ALB is the settings of type alb.
type ALB struct {
	AWSCommon
	AWSListener
	AWSWeighted
	ALBRule
	ProtocolVersion    string    `json:"protocol_version,omitempty"`
	HealthCheckMatcher string    `json:"health_check_matcher,omitempty"`
	SlowStart          *Duration `json:"slow_start,omitempty"`
}

// ALBRule holds the keys that name or shape an ALB's listener rule.
type ALBRule struct {
	ListenerRuleARN      string              `json:"listener_rule_arn,omitempty"`
	ListenerRulePriority *Priority           `json:"listener_rule_priority,omitempty"`
	Hosts                []string            `json:"hosts,omitempty"`
	Paths                []string            `json:"paths,omitempty"`
	Headers              map[string][]string `json:"headers,omitempty"`
	StickinessDuration   *Duration           `json:"stickiness_duration,omitempty"`
	Preview              *Preview            `json:"preview,omitempty"`
}

// Preview is a rule that reaches the new side whatever its weight.
type Preview struct {
	Header               string   `json:"header"`
	Value                string   `json:"value"`
	ListenerRulePriority Priority `json:"listener_rule_priority"`
}

func (ALB) describe() balancerType { return albType }

var albType = balancerType{
	name: TypeALB, identity: "listener_arn", required: []string{"listener_arn"}, blueKey: "blue_target_group_arn",
	order: awsOrder, spellings: awsSpellings, requestMetrics: true,
	choices: map[string][]string{
		"protocol":              {"HTTP", "HTTPS"},
		"protocol_version":      {"HTTP1", "HTTP2", "GRPC"},
		"health_check_protocol": {"HTTP", "HTTPS"},
		"target_type":           targetTypes,
		"ip_address_type":       ipAddressTypes,
	},
}

func (s ALB) aws() AWS {
	return AWS{
		AWSCommon: s.AWSCommon, AWSListener: s.AWSListener, AWSWeighted: s.AWSWeighted, ALBRule: s.ALBRule,
		ProtocolVersion: s.ProtocolVersion, HealthCheckMatcher: s.HealthCheckMatcher, SlowStart: s.SlowStart,
	}
}

func (ALB) weighted() bool    { return true }
func (s ALB) namesBlue() bool { return s.BlueTargetGroupARN != "" }

func (s ALB) check(at place, r Route) {
	b := NewLoadBalancer(s).AWS()
	checkAWS(at, r, b)
	checkHealthTiming(at, r, b, 30, false)
	switch {
	case !createsGroup(r, b):
		checkMatcher(at, b, albCodes, grpcCodes)
	case b.ProtocolVersion == "GRPC":
		checkMatcher(at, b, grpcCodes)
	default:
		checkMatcher(at, b, albCodes)
	}
	checkSlowStart(at, b)
	checkALBStickiness(at, r, b)
	if b.ListenerRuleARN == "" {
		checkNewRule(at, b)
	} else {
		checkExistingRule(at, b)
	}
	if b.Preview != nil {
		checkPreview(at.key("preview"), r, b)
	}
}

func checkExistingRule(at place, b AWS) {
	at.refuse(b.Settings, "cannot be combined with listener_rule_arn, as an existing rule keeps its own conditions and priority; remove one of them",
		"hosts", "paths", "headers", "listener_rule_priority")
	if b.ListenerRuleARN == DefaultRule {
		return
	}
	at.key("listener_rule_arn").matches(b.ListenerRuleARN, ruleForm)
	prefix := strings.Replace(b.ListenerARN, ":listener/", ":listener-rule/", 1) + "/"
	if ruleForm.fits(b.ListenerRuleARN) && listenerForm.fits(b.ListenerARN) && !strings.HasPrefix(b.ListenerRuleARN, prefix) {
		at.key("listener_rule_arn").fail("is a rule of another listener; this listener's rules start with %s", prefix)
	}
}

func checkNewRule(at place, b AWS) {
	Or(b.ListenerRulePriority, 1).check(at.key("listener_rule_priority"))
	at.key("hosts").eachMatches(b.Hosts, hostForm)
	at.key("paths").eachMatches(b.Paths, pathForm)
	values := slices.Concat(b.Hosts, b.Paths)
	for _, name := range sortedKeys(b.Headers) {
		header := at.key("headers").entry(name)
		checkHeaderName(header, name)
		header.eachMatches(b.Headers[name], headerValueForm)
		if len(b.Headers[name]) == 0 {
			header.fail("lists no value; add one, or remove the header")
		}
		values = append(values, b.Headers[name]...)
	}
	if len(values) == 0 {
		at.key("hosts").fail("a new rule needs a condition; add hosts, paths or headers, or name an existing rule with listener_rule_arn")
		return
	}
	counted := "hosts, paths and headers"
	if b.Preview != nil {
		values, counted = append(values, b.Preview.Value), "hosts, paths, headers and preview"
	}
	all := strings.Join(values, "")
	if len(values) > maxConditionValues {
		at.fail("%s have %d values, and AWS allows %d in a rule; use a wildcard or a second route", counted, len(values), maxConditionValues)
	} else if n := strings.Count(all, "*") + strings.Count(all, "?"); n > maxConditionValues {
		at.fail("%s have %d wildcards, and AWS allows %d in a rule; use fewer", counted, n, maxConditionValues)
	}
}

func checkHeaderName(at place, name string) {
	at.required(name, "the header's name")
	at.matches(name, headerForm)
	if strings.EqualFold(name, "host") {
		at.fail("AWS does not match Host as a header; use hosts")
	}
}

func checkPreview(at place, r Route, b AWS) {
	if !r.HasBlue() {
		at.fail(needsBlue)
	}
	p := b.Preview
	checkHeaderName(at.key("header"), p.Header)
	at.key("value").required(p.Value, "the header's value")
	at.key("value").matches(p.Value, headerValueForm)
	priority := at.key("listener_rule_priority")
	switch main := Or(b.ListenerRulePriority, 1); {
	case p.ListenerRulePriority == 0:
		priority.fail("is required; add a free priority from 1 that is lower than the main rule's, or auto")
	case b.ListenerRuleARN == "" && main == 1 && p.ListenerRulePriority == AutoPriority:
		priority.fail("no priority comes before the main rule's 1; give the main rule a higher listener_rule_priority, or auto")
	case b.ListenerRuleARN == "" && main != AutoPriority && p.ListenerRulePriority >= main:
		priority.fail("%d does not come before the main rule's %d, so the preview would never match; give the preview the lower number", p.ListenerRulePriority, main)
	default:
		p.ListenerRulePriority.check(priority)
	}
}

func checkALBStickiness(at place, r Route, b AWS) {
	sticky := Or(b.EnableStickiness, false)
	at.key("stickiness_duration").seconds(b.StickinessDuration, 1, 604800)
	if !r.HasBlue() {
		const oneGroup = "keeps a client on blue or on green, and this route has no blue side; remove it (the attribute stickiness.enabled keeps a client on one target)"
		if sticky {
			at.key("enable_stickiness").fail(oneGroup)
		}
		at.refuse(b.Settings, oneGroup, "stickiness_duration")
		return
	}
	attributes := at.key("attributes")
	if attributeIs(b, "stickiness.enabled", "true") && !sticky {
		attributes.entry("stickiness.enabled").fail("AWS allows it on a rule with two groups only with stickiness between them; add enable_stickiness: true")
	}
	if attributeIs(b, "stickiness.type", "app_cookie") {
		attributes.entry("stickiness.type").fail("app_cookie does not work with weighted groups; use lb_cookie")
	}
}

func (s ALB) claims(at place, r Route) []claim {
	b := NewLoadBalancer(s).AWS()
	priority := func(at place, n Priority) []claim {
		if n == AutoPriority {
			return nil
		}
		return []claim{{
			at: at.key("listener_rule_priority"), id: fmt.Sprint(b.ListenerARN, " ", n),
			what: fmt.Sprintf("priority %d on this listener", n), remedy: "set listener_rule_priority to a free one",
		}}
	}
	var claims []claim
	switch b.ListenerRuleARN {
	case DefaultRule:
		claims = defaultActionClaims(at, r, b)
	case "":
		claims = append(groupClaims(at, r, b), priority(at, Or(b.ListenerRulePriority, 1))...)
		if Or(b.ListenerRulePriority, 1) == AutoPriority {
			conditions := fmt.Sprint(slices.Sorted(slices.Values(b.Hosts)), slices.Sorted(slices.Values(b.Paths)), b.Headers)
			claims = append(claims, claim{
				at: at.key("listener_rule_priority"), id: b.ListenerARN + " " + conditions, what: "these conditions on this listener, so no priority would get this rule a request",
				remedy: "change its hosts, paths or headers, or to rename a route, give it a number after the other's",
			})
		}
	default:
		claims = append(groupClaims(at, r, b), claim{
			at: at.key("listener_rule_arn"), id: b.ListenerRuleARN, what: "this rule", remedy: "name another rule, or merge the routes",
		})
	}
	// checkPreview reports a preview at the main rule's own priority.
	if p := b.Preview; p != nil && (b.ListenerRuleARN != "" || p.ListenerRulePriority != Or(b.ListenerRulePriority, 1)) {
		claims = append(claims, priority(at.key("preview"), p.ListenerRulePriority)...)
	}
	return claims
}
