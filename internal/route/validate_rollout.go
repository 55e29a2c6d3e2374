package route

import "canarysync/internal/route/promql"

var checkTypes = []Variant{
	{Type: CheckErrorRate, Keys: []string{"type", "name", "max_percent", "max_ratio"}},
	{Type: CheckLatency, Keys: []string{"type", "name", "percentile", "max"}, Required: []string{"max"}},
	{Type: CheckAlarm, Keys: []string{"type", "name", "names"}, Required: []string{"names"}},
	{Type: CheckPrometheus, Keys: []string{"type", "name", "url", "query", "token_secret", "max", "min"}, Required: []string{"url", "query"}},
}

var notifyTypes = []Variant{
	{Type: NotifySNS, Keys: []string{"type", "topic_arn"}, Required: []string{"topic_arn"}},
	{Type: NotifySlack, Keys: []string{"type", "url_secret"}, Required: []string{"url_secret"}},
	{Type: NotifyWebhook, Keys: []string{"type", "url", "url_secret", "signing_secret"}},
	{Type: NotifyAlertmanager, Keys: []string{"type", "urls"}, Required: []string{"urls"}},
}

// maxAlarms is how many alarms CloudWatch describes in one call.
const maxAlarms = 100

var (
	labelForm = newForm(`[\PC\x{200D}]+`, 64, "printable characters")
	alarmForm = newForm(`\PC+`, 255, "the alarm's name in CloudWatch")
	topicForm = newForm(`arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]+(\.fifo)?`, 400, "a topic's ARN, arn:aws:sns:REGION:ACCOUNT:NAME")
)

func checkRollout(at place, r Route) {
	rollout := r.Rollout
	if len(rollout.Steps) == 0 {
		at.key("steps").fail("is required; add at least one, such as {weight: 10, hold: 5m}")
	}
	for i, step := range rollout.Steps {
		weight := at.key("steps").item(i).key("weight")
		weight.between(&step.Weight, 1, 100)
		checkSplit(weight, r, step.Weight)
		if i > 0 && step.Weight > 0 && step.Weight <= rollout.Steps[i-1].Weight {
			weight.fail("%d is not above the %d before it; list the new side's weights in rising order", step.Weight, rollout.Steps[i-1].Weight)
		}
		if step.Hold < 0 {
			at.key("steps").item(i).key("hold").fail("is negative; use 0 or more")
		}
	}
	if rollout.Patience() <= 0 {
		at.key("deadline").fail("would abort every release at once; give a step time to wait, such as 1h")
	}
	if rollout.Auto && !r.FeedsBlue() {
		at.key("auto").fail("needs both sides fed from Consul, to see a new version arrive; add %s, or remove this key", keysThatFeedBlue(r.Consul))
	}
	named := map[string]bool{}
	for i, c := range rollout.Checks {
		here := at.key("checks").item(i)
		if checkVariant(here, c, c.Type) {
			checkCheck(here, r, c)
			checkEvidence(here.key("type"), c, r.LoadBalancers)
		}
		if c.Name != "" && named[c.Name] {
			here.key("name").fail("an earlier check has this name; rename one of them")
		}
		named[c.Name] = true
	}
}

func checkCheck(at place, r Route, c Check) {
	at.key("name").matches(c.Name, labelForm)
	if c.Name == TargetHealthCheck {
		at.key("name").fail("%s is the name of the built-in check that every release has; use another", c.Name)
	}
	switch c.Type {
	case CheckErrorRate:
		if p := c.MaxPercent; p != nil && (*p <= 0 || *p > 100) {
			at.key("max_percent").fail("%v is out of range; use a percentage above 0, up to 100", *p)
		}
		if Or(c.MaxRatio, 1) < 1 {
			at.key("max_ratio").fail("%v would fail a version that is as good as the old one; use 1 or more", *c.MaxRatio)
		}
	case CheckLatency:
		if p := c.Percentile; p != nil && (*p < 1 || *p > 100) {
			at.key("percentile").fail("%v is out of range; use 1 to 100, such as 99 or 99.9", *p)
		}
		if Or(c.Max, 1) <= 0 {
			at.key("max").fail("must be above 0; write a duration such as 500ms, or a number of seconds")
		}
	case CheckAlarm:
		at.key("names").eachMatches(c.Names, alarmForm)
		if len(c.Names) > maxAlarms {
			at.key("names").fail("lists %d alarms, and a check takes %d; use a composite alarm or a second check", len(c.Names), maxAlarms)
		}
	case CheckPrometheus:
		at.key("url").url(c.URL)
		checkQuery(at.key("query"), r, c.Query)
		at.key("token_secret").secret(c.TokenSecret)
		if c.Max == nil && c.Min == nil {
			at.key("max").fail("is missing, so the check could never fail; add max, min or both")
		} else if c.Max != nil && c.Min != nil && *c.Min > *c.Max {
			at.key("min").fail("%v is above max, so the check could never pass; lower it or raise max", *c.Min)
		}
	}
}

// checkQuery fills in the placeholders as a release will, so that a wrong one shows before it starts.
func checkQuery(at place, r Route, query string) {
	at.expression(query)
	values := promql.Values{Route: "route", Side: "green", OldSide: "blue"}
	if r.Consul.VersionMeta != "" {
		values.Version, values.OldVersion = "2", "1"
	}
	if _, err := promql.Fill(query, values); err != nil {
		at.fail("%v", err)
		return
	}
	values.OldVersion = ""
	if _, err := promql.Fill(query, values); err != nil && !r.FeedsBlue() {
		at.fail("uses {{old_version}}, which is known only where Consul feeds blue; add consul.blue, or select by {{old_side}}")
	}
}

// checkEvidence refuses a check that the route's load balancers have no figures for.
func checkEvidence(at place, c Check, balancers []LoadBalancer) {
	switch c.Type {
	case CheckErrorRate, CheckLatency:
		for _, b := range balancers {
			if t, known := typeNamed(b.Type); known && !t.requestMetrics {
				at.fail("%s reads an ALB's request metrics, which type %s does not have; use a prometheus or alarm check", c.Type, b.Type)
				return
			}
			if c.Type == CheckErrorRate && b.AWS().ProtocolVersion == "GRPC" {
				at.fail("error_rate cannot see gRPC errors, which are sent as HTTP 200; use a prometheus or alarm check")
				return
			}
		}
	case CheckAlarm:
		if all(balancers, outsideAWS) {
			at.fail("alarm reads CloudWatch in the region of an AWS load balancer, and the route has none; use a prometheus check")
		}
	}
}

func checkNotify(at place, n Notify) {
	if !checkVariant(at, n, n.Type) {
		return
	}
	at.key("topic_arn").matches(n.TopicARN, topicForm)
	at.key("url").url(n.URL)
	at.key("url_secret").secret(n.URLSecret)
	at.key("signing_secret").secret(n.SigningSecret)
	for i, u := range n.URLs {
		at.key("urls").item(i).required(u, "the URL, or remove the entry")
		at.key("urls").item(i).url(u)
	}
	if n.Type == NotifyWebhook && (n.URL == "") == (n.URLSecret == "") {
		at.key("url").fail("a webhook takes exactly one of url and url_secret; use url_secret if the URL holds a token")
	}
}
