package route

import "slices"

var notifyTypes = []Variant{
	{Type: NotifySNS, Keys: []string{"type", "topic_arn", "events"}, Required: []string{"topic_arn"}},
	{Type: NotifySlack, Keys: []string{"type", "url_secret", "events"}, Required: []string{"url_secret"}},
	{Type: NotifyWebhook, Keys: []string{"type", "url", "url_secret", "signing_secret", "headers_secret", "events"}},
	{Type: NotifyAlertmanager, Keys: []string{"type", "urls", "headers_secret", "events"}, Required: []string{"urls"}},
}

// NotifiedKinds lists the values of a destination's events.
var NotifiedKinds = []string{"started", "step", "waiting_for_approval", "promoted", "rolled_back", "failover", "stuck", "degraded", "recovered"}

var (
	labelForm = newForm(`[\PC\x{200D}]+`, 64, "printable characters")
	topicForm = newForm(`arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]+(\.fifo)?`, 400, "a topic's ARN, arn:aws:sns:REGION:ACCOUNT:NAME")
)

func checkRollout(at place, r Route) {
	rollout := r.Rollout
	if len(rollout.Steps) == 0 {
		at.key("steps").fail("is required; add at least one, such as {weight: 10, hold: 5m}")
	}
	for i, step := range rollout.Steps {
		weight := at.key("steps").item(i).key("weight")
		weight.between(&step.Weight, min(i, 1), 100)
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
	if rollout.Nomad != nil {
		checkNomad(at.key("nomad"), r)
	}
	checkTiming(at, r)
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

func checkNomad(at place, r Route) {
	n := r.Rollout.Nomad
	at.key("address").required(n.Address, "the address of Nomad's API, such as https://nomad.example.com:4646")
	at.key("address").url(n.Address)
	at.key("job").required(n.Job, "the job's ID")
	at.key("job").matches(n.Job, lineForm)
	at.key("namespace").matches(n.Namespace, nameForm)
	at.key("token_secret").secret(n.TokenSecret)
	at.key("tls_secret").secret(n.TLSSecret)
	needsTraffic := func(c Check) bool { return c.Type != CheckHTTP && c.Type != CheckWebhook }
	switch c, steps := r.Consul, r.Rollout.Steps; {
	case len(steps) == 1 && steps[0].Weight == 0 && slices.ContainsFunc(r.Rollout.Checks, needsTraffic):
		at.fail("promotes after the last listed step, and at 0%% only http and webhook checks are judged; add a step with traffic")
	case c.Green == nil || c.Blue == nil:
		at.fail("promotes by retagging, so selectors must choose both sides; give consul green: {tags: [canary]} and blue: {}, with the job's canary_tags")
	case c.ServiceKind != "":
		at.fail("cannot tell canaries from the rest behind a gateway; remove consul.service_kind, or this key")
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
	at.key("headers_secret").secret(n.HeadersSecret)
	checkEvents(at.key("events"), n)
	for i, u := range n.URLs {
		at.key("urls").item(i).required(u, "the URL, or remove the entry")
		at.key("urls").item(i).url(u)
	}
	if n.Type == NotifyWebhook {
		checkOneURL(at, n.URL, n.URLSecret)
	}
}

func checkEvents(at place, n Notify) {
	for i, kind := range n.Events {
		switch {
		case !slices.Contains(NotifiedKinds, kind):
			at.item(i).fail("%.80q is not a kind of event that is notified; use %s", kind, either(NotifiedKinds))
		case slices.Index(n.Events, kind) < i:
			at.item(i).fail("%s is listed twice; keep one", kind)
		}
	}
	if n.Type == NotifyAlertmanager && slices.Equal(n.Events, []string{"recovered"}) {
		at.fail("recovered only resolves alerts, so this Alertmanager would get none; add stuck or degraded")
	}
}

func checkOneURL(at place, url, urlSecret string) {
	if (url == "") == (urlSecret == "") {
		at.key("url").fail("a webhook takes exactly one of url and url_secret; use url_secret if the URL holds a token")
	}
}
