package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
)

// The account is a new one too, with Lambda's lowest limit.
func TestAStackWithoutAWebhookDoesTheMainJob(t *testing.T) {
	t.Parallel()
	s := deploy(t, sandbox.Options{Sim: brisk, LambdaConcurrency: 10, Parameters: map[string]string{"EnableWebhook": "false", "ReconcileConcurrency": "20"}})
	require.Nil(t, s.Function(sandbox.Webhook))
	w := s.site("zurich")
	instances := s.add(1, sandbox.InstanceSpec{Service: w.name})
	group := s.apply(w.routes(30)).group()
	splits(t, w.Send, "v2", 30)

	for _, command := range []string{"watches", "relay"} {
		assert.Regexp(t, "has no webhook.*"+s.Outputs.InboxQueueURL, s.cli.run(1, command).Error.Message)
	}
	warnings := map[string]string{}
	for _, f := range s.cli.run(0, "doctor").Findings {
		if f.Level != "ok" {
			warnings[f.Check] = f.Detail
		}
	}
	assert.Len(t, warnings, 2)
	assert.Contains(t, warnings["webhook"], "has no webhook")
	assert.Regexp(t, "26 invocations.*10 unreserved.*ReconcileConcurrency=4", warnings["Lambda concurrency"])

	s.rest()
	instances = append(instances, s.add(1, sandbox.InstanceSpec{Service: w.name})...)
	s.send(`{"route": "zurich", "action": "sync"}`)
	s.serves(group, instances...)
}
