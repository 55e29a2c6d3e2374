package metrics

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/provider/web"
)

// Webhook asks a user's own service for a verdict.
type Webhook struct {
	Client  *http.Client
	Secrets web.Secrets
}

// The request is in the form of a notification's. docs/checks.md describes it, and no field is ever renamed.
type (
	webhookRequest struct {
		Type      string      `json:"type"`
		Timestamp time.Time   `json:"timestamp"`
		Data      webhookData `json:"data"`
	}
	webhookData struct {
		Route      string    `json:"route"`
		Release    int       `json:"release"`
		Step       int       `json:"step"`
		StepBegan  time.Time `json:"step_began"`
		Weight     int       `json:"weight"`
		Side       lb.Side   `json:"side"`
		Version    string    `json:"version"`
		OldVersion string    `json:"old_version"`
		Targets    []string  `json:"targets"`
		OldTargets []string  `json:"old_targets"`
	}
	webhookAnswer struct {
		Verdict string `json:"verdict"`
		// Detail is meant to be a string, but nothing else there may void a verdict.
		Detail json.RawMessage `json:"detail"`
	}
)

var webhookVerdicts = map[string]judge.Verdict{"pass": judge.Pass, "fail": judge.Fail, "wait": judge.Lacking}

// Read returns the webhook's verdict. Any other answer is an error.
func (w Webhook) Read(ctx context.Context, q checks.Question) ([]judge.Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	req, who, err := w.request(ctx, q)
	if err != nil {
		return nil, err
	}
	got, err := web.Do(w.Client, req)
	if err != nil {
		return nil, fmt.Errorf("no verdict from %s: %w; check that the function's network can reach it, and that it answers within %s, with \"wait\" if need be", who, err, readTimeout)
	}
	credentials := "that it has the key in signing_secret"
	if q.Check.SigningSecret == "" {
		credentials = "what it wants of a caller; this check sends no credentials but a signature, with signing_secret"
	}
	if err := refusal(who, got, credentials, q.Now); err != nil {
		return nil, err
	}
	var answer webhookAnswer
	readable := json.Unmarshal(bytes.TrimPrefix(got.Body, []byte("\ufeff")), &answer) == nil
	verdict := webhookVerdicts[strings.ToLower(strings.TrimSpace(answer.Verdict))]
	if !readable || got.Status/100 != 2 || verdict == "" {
		said := "no verdict"
		if answer.Verdict != "" {
			said = fmt.Sprintf("the verdict %.20q, which does not count", answer.Verdict)
		}
		return nil, fmt.Errorf(`%s answered %s with %s; have it answer 200 and {"verdict": "pass"}, "fail" or "wait"`, who, got, said)
	}
	var detail string
	if json.Unmarshal(answer.Detail, &detail) != nil {
		detail = string(answer.Detail)
	}
	return []judge.Sample{{At: q.Now, Verdict: verdict, Detail: fmt.Sprintf("%.300s", detail)}}, nil
}

// request also returns what messages may call the webhook, whose address may be a secret.
func (w Webhook) request(ctx context.Context, q checks.Question) (req *http.Request, who string, err error) {
	address := q.Check.URL
	if secret := q.Check.URLSecret; secret != "" {
		if address, err = w.Secrets.Get(ctx, secret); err != nil {
			return nil, "", fmt.Errorf("url_secret: %w", err)
		}
		who = "the webhook in secret " + secret
	}
	if !web.IsURL(address) {
		return nil, "", fmt.Errorf("%s is not a URL; store only the URL, starting with https://", who)
	}
	r := q.Release
	body, err := json.Marshal(webhookRequest{Type: "canarysync.check", Timestamp: q.Now, Data: webhookData{
		Route: r.Route, Release: r.Number, Step: r.Step, StepBegan: q.Began, Weight: r.Weight, Side: r.New, Version: r.Version, OldVersion: r.OldVersion,
		Targets: append([]string{}, q.Targets...), OldTargets: append([]string{}, q.OldTargets...),
	}})
	if err != nil {
		return nil, "", err
	}
	if req, err = http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body)); err != nil {
		return nil, "", err
	}
	id := fmt.Sprintf("%s-%d-%d-%d", strings.ReplaceAll(r.Route, ".", "_"), r.Number, r.Step, q.Now.UnixMilli())
	if req.Header, err = web.Signed(ctx, w.Secrets, q.Check.SigningSecret, id, q.Now, body); err != nil {
		return nil, "", err
	}
	req.Header.Set("Content-Type", "application/json")
	if who == "" {
		who = "the webhook at " + req.URL.Host
	}
	return req, who, nil
}
