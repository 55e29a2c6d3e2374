package route_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnUnknownKeyGetsTheRightKeyOrNoGuess(t *testing.T) {
	const noGuess = "unknown key; remove it, or use one that docs/routes.md lists"
	for _, c := range []struct {
		scenario
		message string
	}{
		{scenario{"", "", alb + ", priority: 5"}, "unknown key; did you mean listener_rule_priority?"},
		{scenario{"", "", alb + ", interval: 10"}, "unknown key; did you mean health_check_interval?"},
		{scenario{"", "", alb + ", healthCheckPath: /up"}, "unknown key; did you mean health_check_path?"},
		{scenario{"", "", alb + ", ptahs: /a"}, "unknown key; did you mean paths?"},
		{scenario{"", "", alb + ", path: /a"}, "unknown key; did you mean paths?"},
		{scenario{"", "notify: [{type: webhook, url: 'http://h', headers: h}]", alb}, "unknown key; did you mean headers_secret?"},
		{scenario{"", "weight: 5", canary}, "unknown key; did you mean green_weight or weight_from?"},

		{scenario{"", "", alb + ", source_ips: [10.0.0.0/8]"}, noGuess},
		{scenario{"", "", alb + ", health_check_grace: 10"}, noGuess},
		{scenario{"", "", nlb + ", priority: 5"}, noGuess},
		{scenario{"", "notify: [{type: webhook, url: 'http://h', ttl: 5}]", alb}, noGuess},
		{scenario{"", "notify: [{type: webhook, url: 'http://h', name: ops}]", alb}, noGuess},
		{scenario{"", checks("type: error_rate, colours: {A: b}"), canary}, "unknown key; remove it, or use type, name, max_percent, max_ratio, client_errors, mode, warmup or failures"},

		{scenario{"", checks("type: error_rate, deadline: 1h"), canary}, "unknown key here; move it under rollout"},
		{scenario{"", "", canary + ", green_weight: 5"}, "unknown key here; move it directly under a route"},
		{scenario{"", "", alb + ", port: 80"}, "unknown key here; move it under consul"},
		{scenario{"", "max_load: 2", alb}, "unknown key here; move it under safety"},
	} {
		if problems := problemsOf(t, c.file()); assert.Len(t, problems, 1, c.file()) {
			assert.Equal(t, c.message, problems[0].Message, c.file())
		}
	}
}
