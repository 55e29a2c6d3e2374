package route

import (
	"maps"
	"slices"
	"strings"
	"time"

	"canarysync/internal/route/placeholder"
)

// CheckModes are the values of a check's mode.
var CheckModes = []string{ModeGate, ModeGuard, ModeObserve}

// DatadogSites are all that a datadog check sends its keys to. The first is the default.
var DatadogSites = []string{
	"datadoghq.com", "us3.datadoghq.com", "us5.datadoghq.com", "ap1.datadoghq.com", "ap2.datadoghq.com", "uk1.datadoghq.com",
	"datadoghq.eu", "ddog-gov.com", "us2.ddog-gov.com",
}

var checkTypes = []Variant{
	checkType(CheckHTTP, "", "path method host scheme port headers token_secret status body_contains timeout",
		map[string][]string{"method": {"GET", "HEAD", "POST", "OPTIONS"}, "scheme": {"http", "https"}}),
	checkType(CheckErrorRate, "", "max_percent max_ratio client_errors", nil),
	checkType(CheckLatency, "max", "percentile", nil),
	checkType(CheckAlarm, "names", "", nil),
	checkType(CheckPrometheus, "url query", "token_secret basic_auth_secret sigv4 headers max min", nil),
	checkType(CheckCloudWatch, "", "namespace metric dimensions statistic expression max min", nil),
	checkType(CheckDatadog, "query api_key_secret app_key_secret", "site max min", map[string][]string{"site": DatadogSites}),
	checkType(CheckWebhook, "", "url url_secret signing_secret", nil),
}

func checkType(name, required, optional string, choices map[string][]string) Variant {
	v := Variant{Type: name, Required: strings.Fields(required), Choices: map[string][]string{"mode": CheckModes}}
	v.Keys = slices.Concat([]string{"type", "name"}, v.Required, strings.Fields(optional), []string{"mode", "warmup", "failures"})
	maps.Copy(v.Choices, choices)
	return v
}

const (
	// maxAlarms is how many alarms CloudWatch describes in one call, and maxDimensions how many a metric has.
	maxAlarms, maxDimensions = 100, 30
	// MaxFailures is the most bad readings in a row that a check may put up with.
	MaxFailures = 100
	// A pass waits for its probes, and an abort for the pass.
	maxProbeTimeout = 5 * time.Second
)

var (
	alarmForm      = newForm(`\PC+`, 255, "the alarm's name in CloudWatch")
	probePathForm  = newForm(`/(?:[\w.~!$&'()*+,;=:@/?\[\]-]|%[0-9a-fA-F]{2})*`, 2048, "a path that starts with /, with spaces and the like percent-encoded")
	probeHostForm  = newForm(`[\w.-]+(:\d{1,5})?`, 259, "a host name, such as shop.example.com")
	fieldNameForm  = newForm("[\\w!#$%&'*+.^`|~-]+", 128, "a header's name")
	fieldValueForm = newForm(`[ -~]*`, 4096, "")
	statisticForm  = newForm(`Sum|Average|Minimum|Maximum|SampleCount|IQM|(p|tm|wm|tc|ts)\d+(\.\d+)?`, 20, "Sum, Average, Minimum, Maximum, SampleCount or a percentile such as p99")
	expressionForm = newForm(`(?s).*`, 2048, "a shorter expression")
)

// spellStatistic gives a CloudWatch statistic the letter case that CloudWatch wants.
func spellStatistic(text string) string {
	for _, name := range []string{"Sum", "Average", "Minimum", "Maximum", "SampleCount", "IQM"} {
		if strings.EqualFold(text, name) {
			return name
		}
	}
	return strings.ToLower(text)
}

func checkCheck(at place, r Route, c Check) {
	at.key("name").matches(c.Name, labelForm)
	if c.Name == TargetHealthCheck || c.Name == NomadCheck && r.Rollout.Nomad != nil {
		at.key("name").fail("%s is the name of a built-in check that every release has; use another", c.Name)
	}
	at.key("failures").between(c.Failures, 1, MaxFailures)
	if c.Warmup < 0 {
		at.key("warmup").fail("is negative; use 0 or more")
	}
	at.key("url").url(c.URL)
	for _, s := range c.secrets() {
		at.key(s.key).secret(s.id)
	}
	checkRequestHeaders(at.key("headers"), c.Headers)
	switch c.Type {
	case CheckHTTP:
		checkProbe(at, c)
	case CheckErrorRate:
		checkErrorRate(at, c)
	case CheckLatency:
		checkLatency(at, c)
	case CheckAlarm:
		at.key("names").eachMatches(c.Names, alarmForm)
		if len(c.Names) > maxAlarms {
			at.key("names").fail("lists %d alarms, and a check takes %d; use a composite alarm or a second check", len(c.Names), maxAlarms)
		}
	case CheckWebhook:
		checkOneURL(at, c.URL, c.URLSecret)
	default:
		checkValue(at, r, c)
	}
}

type secretKey struct{ key, id string }

func (c Check) secrets() []secretKey {
	return []secretKey{
		{"token_secret", c.TokenSecret}, {"basic_auth_secret", c.BasicAuthSecret}, {"url_secret", c.URLSecret},
		{"signing_secret", c.SigningSecret}, {"api_key_secret", c.APIKeySecret}, {"app_key_secret", c.AppKeySecret},
	}
}

// checkRequestHeaders never repeats a value, which may be a secret written in the wrong place.
func checkRequestHeaders(at place, headers map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch here := at.entry(name); {
		case !fieldNameForm.fits(name):
			here.fail("is not a header's name; use letters, digits and -")
		case strings.EqualFold(name, "Host"):
			here.fail("cannot be set here; an http check has the key host, and a prometheus check goes by its url")
		case !fieldValueForm.fits(headers[name]):
			here.fail("is not a header's value; use one line of ASCII, up to %d characters", fieldValueForm.longest)
		}
	}
}

func checkProbe(at place, c Check) {
	at.key("path").matches(c.Path, probePathForm)
	at.key("host").matches(c.Host, probeHostForm)
	at.key("port").between(c.Port, 1, 65535)
	if _, valid := statusRanges(c.WantedStatus()); !valid {
		at.key("status").fail("%.80q is not valid; use codes from 200 to 599, as in 200-299 or \"200,302\"", c.Status)
	}
	if timeout := c.ProbeTimeout(); timeout <= 0 || timeout > maxProbeTimeout {
		at.key("timeout").fail("%s is out of range; use more than 0, up to %s", timeout, maxProbeTimeout)
	}
	if c.Method == "HEAD" && c.BodyContains != "" {
		at.key("body_contains").fail("could never pass, since the answer to HEAD has no body; use GET")
	}
}

func checkErrorRate(at place, c Check) {
	if p := c.MaxPercent; p != nil && (*p <= 0 || *p > 100) {
		at.key("max_percent").fail("%v is out of range; use a percentage above 0, up to 100", *p)
	}
	if Or(c.MaxRatio, 1) < 1 {
		at.key("max_ratio").fail("%v would fail a version that is as good as the old one; use 1 or more", *c.MaxRatio)
	}
}

func checkLatency(at place, c Check) {
	if p := c.Percentile; p != nil && (*p < 1 || *p > 100) {
		at.key("percentile").fail("%v is out of range; use 1 to 100, such as 99 or 99.9", *p)
	}
	if Or(c.Max, 1) <= 0 {
		at.key("max").fail("must be above 0; write a duration such as 500ms, or a number of seconds")
	}
}

// checkValue checks a prometheus, cloudwatch or datadog check.
func checkValue(at place, r Route, c Check) {
	at.key("query").expression(c.Query)
	checkPlaceholders(at, r, c)
	if c.Type == CheckCloudWatch {
		checkMetric(at, c)
	}
	if c.TokenSecret != "" && c.BasicAuthSecret != "" || c.SigV4 && c.TokenSecret+c.BasicAuthSecret != "" {
		at.fail("has more than one way to sign in; keep one of token_secret, basic_auth_secret and sigv4")
	}
	if c.Max == nil && c.Min == nil {
		at.key("max").fail("is missing, so the check could never fail; add max, min or both")
	} else if c.Max != nil && c.Min != nil && *c.Min > *c.Max {
		at.key("min").fail("%v is above max, so the check could never pass; lower it or raise max", *c.Min)
	}
}

func checkMetric(at place, c Check) {
	at.key("expression").expression(c.Expression)
	at.key("expression").matches(c.Expression, expressionForm)
	if c.Expression != "" && c.Metric == "" {
		at.refuse(c, "belongs to a metric; add metric, or remove this key", "namespace", "dimensions", "statistic")
		return
	}
	at.key("metric").required(c.Metric, "the metric's name, or an expression")
	at.key("metric").matches(c.Metric, lineForm)
	at.key("namespace").required(c.Namespace, "the metric's namespace")
	at.key("namespace").matches(c.Namespace, lineForm)
	at.key("statistic").required(c.Statistic, "one such as Sum, Average or p99")
	at.key("statistic").matches(c.Statistic, statisticForm)
	if len(c.Dimensions) > maxDimensions {
		at.key("dimensions").fail("has %d, and a metric has at most %d; give exactly those that it is published with", len(c.Dimensions), maxDimensions)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Dimensions)) {
		at.key("dimensions").entry(name).required(c.Dimensions[name], "its value")
	}
}

// checkPlaceholders fills them in as a release will, so that a wrong one shows before it starts.
func checkPlaceholders(at place, r Route, c Check) {
	values := placeholder.Values{Route: "route", Side: "green", OldSide: "blue"}
	if r.Consul.VersionMeta != "" {
		values.Version, values.OldVersion = "2", "1"
	}
	if _, key, err := c.Filled(values); err != nil {
		at.key(key).fail("%s", strings.TrimPrefix(err.Error(), "it "))
		return
	}
	values.OldVersion = ""
	if _, key, err := c.Filled(values); err != nil && !r.FeedsBlue() {
		at.key(key).fail("uses {{old_version}}, which is known only where Consul feeds blue; add consul.blue, or select by {{old_side}}")
	}
}

// checkEvidence refuses a check that the route's load balancers have no figures for.
func checkEvidence(at place, c Check, balancers []LoadBalancer) {
	if c.Type == CheckAlarm && all(balancers, outsideAWS) {
		at.fail("alarm reads CloudWatch in the region of an AWS load balancer, and the route has none; use an http or prometheus check")
	}
	for _, b := range balancers {
		switch t, known := typeNamed(b.Type); {
		case !known:
			continue
		case (c.Type == CheckErrorRate || c.Type == CheckLatency) && !t.requestMetrics:
			at.fail("%s reads an ALB's request metrics, which type %s does not have; use an http, prometheus or alarm check", c.Type, b.Type)
		case c.Type == CheckErrorRate && b.AWS().ProtocolVersion == "GRPC":
			at.fail("error_rate cannot see gRPC errors, which are sent as HTTP 200; use a prometheus or alarm check")
		case c.Type == CheckHTTP && b.AWS().TargetType == "instance":
			at.fail("http asks targets at their registered addresses, and those of target_type instance have none; use target_type ip, or a webhook check")
		default:
			continue
		}
		return
	}
}
