package handler_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/core/event"
	"canarysync/internal/lambda/handler"
	"canarysync/internal/lambda/telemetry"
	"canarysync/internal/testkit/rig"
)

// deployed returns a converged route whose Consul has one instance that no pass has seen.
func deployed(t testing.TB, opts rig.Options) *rig.Rig {
	r := rig.New(opts)
	blue, _ := r.AddBlue(2)
	r.Start("v2", 2)
	require.NoError(t, r.Apply(r.Routes("", "blue_target_group_arn: "+blue)))
	r.Run(100 * time.Second)
	r.Watching, r.Scheduled = false, false
	r.Run(20 * time.Second)
	r.Start("v2", 1)
	return r
}

func TestEverySampleEventDoesItsJob(t *testing.T) {
	synced := func(t *testing.T, r *rig.Rig) { require.Equal(t, 3, *r.Web().State.Report.Balancers[0].Green.Wanted) }
	weight := func(want int) func(*testing.T, *rig.Rig) {
		return func(t *testing.T, r *rig.Rig) { require.Equal(t, want, *r.Web().State.Report.Balancers[0].GreenWeight) }
	}
	outcomes := map[string]func(*testing.T, *rig.Rig){
		"webhook.json": synced, "schedule.json": synced, "reconcile.json": synced,
		"command.json": weight(25), "command-sns.json": weight(35), "command-eventbridge.json": weight(45),
		"reconcile-notification.json": func(t *testing.T, r *rig.Rig) { require.Equal(t, event.Failover, r.Notified[0].Kind) },
	}
	samples, err := filepath.Glob("../../../events/*.json")
	require.NoError(t, err)
	require.Len(t, samples, len(outcomes))
	for _, path := range samples {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			r := deployed(t, rig.Options{})
			function := map[byte]any{'w': r.Webhook.Handle, 's': r.Schedule.Handle, 'c': r.CommandFunc.Handle, 'r': r.WorkFunc.Handle}[name[0]]
			payload, err := os.ReadFile(path)
			require.NoError(t, err)
			_, err = lambda.NewHandler(function).Invoke(t.Context(), payload)
			require.NoError(t, err)
			r.Drain()
			outcomes[name](t, r)
		})
	}
}

func request(method, path, authorization string) events.LambdaFunctionURLRequest {
	req := events.LambdaFunctionURLRequest{RawPath: path, Headers: map[string]string{"authorization": authorization}}
	req.RequestContext.HTTP.Method = method
	return req
}

// counted counts reads, which every use of the table by the webhook begins with.
type counted struct {
	record.Table
	reads int
}

func (c *counted) Get(ctx context.Context, key record.Key) (record.Item, error) {
	c.reads++
	return c.Table.Get(ctx, key)
}

func TestTheWebhookAnswersEachRequestWithItsStatus(t *testing.T) {
	const path, good = "/v1/routes/web/sync", "Bearer " + rig.Token
	for name, c := range map[string]struct {
		req           events.LambdaFunctionURLRequest
		status, reads int
	}{
		"a watch":             {request("POST", path, good), 202, 1},
		"typed loosely":       {request("POST", "/"+path+"/", " bearer  "+rig.Token+" "), 202, 1},
		"no token":            {request("POST", path, ""), 401, 0},
		"a wrong token":       {request("POST", path, good+"x"), 401, 0},
		"another scheme":      {request("POST", path, "Basic "+rig.Token), 401, 0},
		"no token, no route":  {request("POST", "/v1/routes/nothing/sync", "Bearer x"), 401, 0},
		"an unknown route":    {request("POST", "/v1/routes/nothing/sync", good), 404, 1},
		"another path":        {request("POST", "/v1/routes/web/abort", good), 404, 0},
		"GET instead of POST": {request("GET", path, good), 405, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := deployed(t, rig.Options{})
			table := &counted{Table: r.Control.Records.Table}
			r.Control.Records.Table = table
			response, err := r.Webhook.Handle(t.Context(), c.req)
			require.NoError(t, err)
			require.Equal(t, c.status, response.StatusCode, response.Body)
			require.Equal(t, c.reads, table.reads)
			require.Equal(t, c.status == 202, r.Work.Len() == 1)
		})
	}
}

func TestAnUnreadableSecretLetsNobodyInAndKeepsTheTokenOutOfTheLog(t *testing.T) {
	var log bytes.Buffer
	h := handler.Webhook{Log: telemetry.Logger(&log), Accepts: func(context.Context, string) (bool, error) { return false, errors.New("denied") }}
	response, err := h.Handle(t.Context(), request("POST", "/v1/routes/web/sync", "Bearer "+rig.Token))
	require.NoError(t, err)
	require.Equal(t, 503, response.StatusCode)
	require.Contains(t, log.String(), "denied")
	require.NotContains(t, log.String(), rig.Token)
}

func TestLogsNameTheRouteAndMetricsCountTheWork(t *testing.T) {
	var log bytes.Buffer
	r := deployed(t, rig.Options{Log: &log})
	log.Reset()
	r.Hook("web")
	r.Drain()
	var writes float64
	for decoder := json.NewDecoder(&log); decoder.More(); {
		var line map[string]any
		require.NoError(t, decoder.Decode(&line))
		if line["_aws"] != nil {
			writes += line["Writes"].(float64)
			continue
		}
		require.Equal(t, "web", line["route"])
		require.Equal(t, "webhook", line["trigger"])
	}
	require.InDelta(t, 1, writes, 0)
}

func FuzzWebhookWakesOnlyWithTheToken(f *testing.F) {
	f.Add("POST", "/v1/routes/web/sync", "Bearer "+rig.Token, "[]")
	f.Add("POST", "/v1/routes/%2e%2e/sync", "Bearer", "\x00")
	f.Add("PUT", "//v1/routes/web/sync", "bearer\t"+rig.Token, "{")
	r := deployed(f, rig.Options{})
	f.Fuzz(func(t *testing.T, method, path, authorization, body string) {
		req := request(method, path, authorization)
		req.Body = body
		response, err := r.Webhook.Handle(t.Context(), req)
		require.NoError(t, err)
		require.True(t, json.Valid([]byte(response.Body)))
		require.Contains(t, []int{202, 401, 404, 405}, response.StatusCode)
		if response.StatusCode != 401 {
			require.Contains(t, authorization, rig.Token)
		}
	})
}
