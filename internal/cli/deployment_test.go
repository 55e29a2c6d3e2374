package cli

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/app/doctor"
)

func TestAStackWithoutAWebhookSaysSoAndWhatToDo(t *testing.T) {
	w, _, _ := released(t, "green_weight: 10")
	w.stack.WebhookURL, w.stack.InboxQueueURL = "", "inbox-url"
	const said = `has no webhook \(EnableWebhook=false\).*schedule.*inbox-url.*EnableWebhook=true`
	for _, args := range [][]string{{"watches"}, {"watches", "--placeholder"}, {"relay"}, {"relay", "--url", "https://other.invalid"}} {
		o := w.run(1, args...)
		assert.Regexp(t, said, o.err)
		assert.Empty(t, o.out)
	}
	warnings := findings(t, w.run(0, "doctor", "--json"), doctor.Warn)
	assert.Regexp(t, said, warnings)
	assert.NotContains(t, warnings, "canarysync watches")
}

func TestDoctorWarnsWhereLambdaMayThrottleTheStack(t *testing.T) {
	w, _, _ := released(t, "green_weight: 10")
	warnings := func() string { return findings(t, w.run(0, "doctor", "--json"), doctor.Warn) }
	assert.NotContains(t, warnings(), "Lambda concurrency")

	w.stack.Unreserved = func(context.Context) (int, error) { return 10, nil }
	assert.Regexp(t, "Lambda concurrency: .*has 10 unreserved.*ReconcileConcurrency=3", warnings())

	w.stack.Unreserved = func(context.Context) (int, error) { return 0, errors.New("denied") }
	assert.Contains(t, warnings(), "limit could not be read: denied")

	w.stack.ReserveConcurrency = true
	assert.NotContains(t, warnings(), "Lambda concurrency")

	w.stack.ReserveConcurrency, w.stack.ReconcileConcurrency = false, 0
	assert.Contains(t, warnings(), "deploy the current template")
}
