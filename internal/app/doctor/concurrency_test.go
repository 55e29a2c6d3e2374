package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestATightLambdaLimitGetsAWarningAndACapThatFits(t *testing.T) {
	hooked := Stack{HasWebhook: true, Concurrency: Concurrency{Reconcile: 50}}
	for name, c := range map[string]struct {
		stack              Stack
		routes, unreserved int
		level              Level
		detail             string
	}{
		"the usual limit":         {hooked, 200, 1000, OK, "256 invocations at once, and the account has 1000 unreserved$"},
		"just enough":             {hooked, 44, 100, OK, "100 invocations"},
		"a new account":           {hooked, 1, 10, Warn, "Service Quotas, or deploy with ReconcileConcurrency=3$"},
		"no cap is low enough":    {hooked, 3, 10, Warn, "Service Quotas$"},
		"watches of many routes":  {hooked, 60, 100, Warn, "ReconcileConcurrency=34$"},
		"the webhook has its own": {Stack{HasWebhook: true, Concurrency: Concurrency{Reconcile: 50, Webhook: 20}}, 60, 100, OK, "56 invocations"},
		"no webhook":              {Stack{Concurrency: Concurrency{Reconcile: 4}}, 60, 10, OK, "10 invocations"},
	} {
		level, detail := judgeConcurrency(c.stack, c.routes, c.unreserved)
		assert.Equal(t, c.level, level, name)
		assert.Regexp(t, c.detail, detail, name)
	}
}
