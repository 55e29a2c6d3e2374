package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
)

func TestAStackInTheHandsOfPeople(t *testing.T) {
	t.Parallel()
	s := deploy(t, sandbox.Options{Sim: brisk})
	w := s.site("till")
	s.add(1, sandbox.InstanceSpec{Service: w.name})
	s.apply(w.routes(10))

	s.step("doctor passes a sound stack", func(t *testing.T, s stack) {
		status, _ := s.post(w.name, s.WebhookSecret)
		require.Equal(t, http.StatusAccepted, status)
		got := s.cli.run(0, "doctor")
		assert.True(t, got.OK)
		var checks []string
		for _, f := range got.Findings {
			assert.Equal(t, "ok", f.Level, "%+v", f)
			checks = append(checks, f.Check)
		}
		assert.Subset(t, checks, []string{"stack", "secret", "webhook", "reconcile function", "consul reachable", "consul node:read", "last pass", "last webhook call"})
	})
	s.step("bad input changes nothing", func(_ *testing.T, s stack) { badInput(s, w) })
	s.step("a malformed message is kept, and holds up no other", func(t *testing.T, s stack) {
		bad := []string{`{"route": "till", "action":`, `{"route": "till", "action": "weight", "green_weight": 101}`, `{"route": "tlil", "action": "sync"}`}
		s.send(append(bad, `{"route": "till", "action": "weight", "green_weight": 40}`)...)
		splits(t, w.Send, "v2", 40)
		s.rest()

		assert.Regexp(t, `holds 3; .*command function's log.*redrive or purge`, s.failedCheck("inbox dead letters"))
		assert.ElementsMatch(t, bad, s.receive(s.Outputs.InboxDeadLetterQueueURL))
		assert.Equal(t, len(bad), strings.Count(s.Function(sandbox.Command).Output(), "is kept in the inbox's dead-letter queue"))
	})
	s.step("the webhook's secret rotates with no gap", func(_ *testing.T, s stack) { rotate(s, w) })
}

func badInput(s stack, w site) {
	t := s.t
	s.rest()
	s.ResetCalls()
	// Any pass would now make a write.
	waiting := s.add(1, sandbox.InstanceSpec{Service: w.name})
	defer s.deregister(waiting...)

	invalid := s.cli.save("invalid.yaml", strings.Replace(w.routes(50), "hosts:", "hots:", 1))
	for _, command := range []string{"validate", "plan", "sync", "apply"} {
		problems := s.cli.run(2, command, "-f", invalid).Error.Problems
		require.NotEmpty(t, problems, command)
		last := problems[len(problems)-1]
		assert.Equal(t, 11, last.Line, command)
		assert.Contains(t, last.Path, "hots", command)
		assert.Contains(t, last.Message, "did you mean hosts?", command)
	}
	assert.Contains(t, s.cli.run(2, "weight", w.name, "101").Error.Message, "0 to 100")

	status, message := s.post(w.name, "not-the-secret")
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.Contains(t, message, "Authorization: Bearer")
	assert.Subset(t, []string{"secretsmanager:GetSecretValue"}, s.actions(sandbox.Webhook), "no table or queue call")

	status, message = s.post("tlil", s.WebhookSecret)
	assert.Equal(t, http.StatusNotFound, status)
	assert.Regexp(t, `tlil.*no such route`, message)
	for _, args := range [][]string{{"weight", "tlil", "50"}, {"status", "tlil"}, {"rollout", "abort", "tlil"}, {"delete", "tlil"}} {
		assert.Regexp(t, "tlil.*no such route.*canarysync status", s.cli.run(1, args...).Error.Message)
	}

	s.rest()
	assert.Empty(t, s.actions(sandbox.Reconcile))
	assert.NotContains(t, s.actions(), "dynamodb:PutItem")
	assert.NotContains(t, s.actions(), "sqs:SendMessage")
	splits(t, w.Send, "v2", 10)
}

func rotate(s stack, w site) {
	t := s.t
	status := func(token string) int {
		code, _ := s.post(w.name, token)
		return code
	}
	coldStart := func() { require.NoError(t, s.Function(sandbox.Webhook).Restart(t.Context())) }
	first, second, third := s.WebhookSecret, "the-second-secret", "the-third-secret"

	require.Equal(t, http.StatusAccepted, status(first))
	s.putSecret(s.Outputs.WebhookSecretARN, second)
	until(t, "the warm function takes the new secret", func() bool {
		require.Equal(t, http.StatusAccepted, status(first))
		return status(second) == http.StatusAccepted
	})
	assert.Equal(t, http.StatusAccepted, status(first), "watches that have not been reloaded go on working")
	assert.Contains(t, s.cli.start("watches").exits(0), "Bearer "+second)

	coldStart()
	assert.Equal(t, http.StatusAccepted, status(first))
	assert.Equal(t, http.StatusAccepted, status(second))

	s.putSecret(s.Outputs.WebhookSecretARN, third)
	coldStart()
	assert.Equal(t, http.StatusUnauthorized, status(first))
	assert.Equal(t, http.StatusAccepted, status(second))
	assert.Equal(t, http.StatusAccepted, status(third))
	assert.NotContains(t, s.Function(sandbox.Webhook).Output(), first)
}

// failedCheck runs doctor, requires that a check fails, and returns what it says.
func (s stack) failedCheck(check string) string {
	s.t.Helper()
	got := s.cli.run(1, "doctor")
	assert.False(s.t, got.OK)
	for _, f := range got.Findings {
		if f.Check == check && f.Level == "fail" {
			return f.Detail
		}
	}
	require.Failf(s.t, "doctor missed it", "no failure of %q in %+v", check, got.Findings)
	return ""
}

func (s stack) putSecret(id, value string) {
	s.t.Helper()
	_, err := secretsmanager.NewFromConfig(s.Moto.Config()).PutSecretValue(s.t.Context(), &secretsmanager.PutSecretValueInput{SecretId: &id, SecretString: &value})
	require.NoError(s.t, err)
}

// receive returns the bodies of all that a queue holds.
func (s stack) receive(url string) []string {
	s.t.Helper()
	var bodies []string
	for client := sqs.NewFromConfig(s.Moto.Config()); ; {
		out, err := client.ReceiveMessage(s.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &url, MaxNumberOfMessages: 10, VisibilityTimeout: 600})
		require.NoError(s.t, err)
		if len(out.Messages) == 0 {
			return bodies
		}
		for _, m := range out.Messages {
			bodies = append(bodies, *m.Body)
		}
	}
}
