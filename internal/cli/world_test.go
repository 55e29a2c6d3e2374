package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/require"

	"canarysync/internal/provider/aws/stack"
	"canarysync/internal/testkit/rig"
)

const operator = "arn:aws:iam::123456789012:user/operator"

// world runs command lines against an in-process stack, which works while a command sleeps.
type world struct {
	*rig.Rig
	t     *testing.T
	ctx   context.Context
	stack *Stack
	vars  map[string]string
	stdin string
	// interactive puts a person at a terminal.
	interactive bool
	// halted keeps the stack's functions from running.
	halted bool
	// meanwhile is called after each of a command's sleeps.
	meanwhile func()
	mu        sync.Mutex
}

func newWorld(t *testing.T) *world {
	w := &world{Rig: rig.New(rig.Options{}), t: t, ctx: t.Context(), vars: map[string]string{}, meanwhile: func() {}}
	w.stack = &Stack{
		Outputs:    stack.Outputs{Name: rig.Stack, Status: "CREATE_COMPLETE", WebhookURL: "https://webhook.invalid", InboxDeadLetterQueueURL: "inbox-dead", ReconcileConcurrency: 50},
		Unreserved: func(context.Context) (int, error) { return 1000, nil },
		Control:    w.Control,
		Caller:     func(context.Context) string { return operator },
		Secret:     func(context.Context, bool) (string, error) { return rig.Token, nil },
		Depth: func(_ context.Context, url string) (int, error) {
			if url == "inbox-dead" {
				return w.DeadLetters.Len(), nil
			}
			return 0, nil
		},
	}
	return w
}

func (w *world) Now() time.Time { return w.Clock.Now() }

func (w *world) Sleep(ctx context.Context, d time.Duration) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.halted {
		w.Clock.Advance(d)
	} else {
		w.Run(d)
	}
	w.meanwhile()
	return ctx.Err()
}

// RoundTrip hands a request to the real webhook handler.
func (w *world) RoundTrip(req *http.Request) (*http.Response, error) {
	event := events.LambdaFunctionURLRequest{RawPath: req.URL.Path, Headers: map[string]string{"authorization": req.Header.Get("Authorization")}}
	event.RequestContext.HTTP.Method = req.Method
	resp, err := w.Webhook.Handle(req.Context(), event)
	return &http.Response{StatusCode: resp.StatusCode, Body: io.NopCloser(strings.NewReader(resp.Body))}, err
}

func (w *world) env(stdout, stderr io.Writer) Env {
	return Env{
		Stdin: strings.NewReader(w.stdin), Stdout: stdout, Stderr: stderr, Clock: w, Getenv: func(name string) string { return w.vars[name] },
		Interactive: func() bool { return w.interactive },
		AWS:         &w.AWSConfig, Consul: w.ConsulClient, HTTP: &http.Client{Transport: w},
		Stack: func(_ context.Context, name string) (*Stack, error) {
			if name != rig.Stack {
				return nil, stack.ErrNotFound
			}
			return w.stack, nil
		},
	}
}

type output struct{ out, err string }

// run runs a command line, which must end with the given code.
func (w *world) run(code int, args ...string) output {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	got := Run(w.ctx, args, w.env(&stdout, &stderr))
	w.t.Logf("$ canarysync %s\n%s%s", strings.Join(args, " "), &stderr, &stdout)
	require.Equal(w.t, code, got, "exit code")
	return output{stdout.String(), stderr.String()}
}

func decode[T any](t *testing.T, o output) T {
	t.Helper()
	var doc T
	require.NoError(t, json.Unmarshal([]byte(o.out), &doc))
	return doc
}

func (w *world) file(text string) string {
	path := filepath.Join(w.t.TempDir(), "routes.yaml")
	require.NoError(w.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// canary returns a routes file for an existing blue and two green instances.
func (w *world) canary(routeKeys string) (file string, blue, green []rig.Instance) {
	arn, blue := w.AddBlue(2)
	green = w.Start("v2", 2)
	return w.file(w.Routes(routeKeys, "blue_target_group_arn: "+arn)), blue, green
}

// edit returns a copy of a routes file with one replacement.
func (w *world) edit(file, from, to string) string {
	text, err := os.ReadFile(file)
	require.NoError(w.t, err)
	require.Contains(w.t, string(text), from)
	return w.file(strings.Replace(string(text), from, to, 1))
}

// another is a second route's entry, on the same listener.
func (w *world) another(name, priority string) string {
	text := w.Routes("", "hosts: ["+name+".example.com]\nlistener_rule_priority: "+priority)
	return strings.Replace(strings.TrimPrefix(text, "version: 1\nroutes:\n"), "name: web", "name: "+name, 1)
}

// greenWeight is what the simulator's first rule gives the group that the route created for green.
func (w *world) greenWeight() int {
	view := w.AWS.API()
	for arn, weight := range view.Rules(w.Listener)[0].Weights() {
		if strings.Contains(arn, "-green-") {
			return weight
		}
	}
	return -1
}

// once runs f in the first of a command's sleeps in which the condition holds.
func (w *world) once(condition func() bool, f func()) {
	w.meanwhile = func() {
		if condition() {
			w.meanwhile = func() {}
			f()
		}
	}
}

// interrupt presses Ctrl-C once the condition holds.
func (w *world) interrupt(condition func() bool) {
	ctx, cancel := context.WithCancel(w.t.Context())
	w.ctx = ctx
	w.once(condition, func() {
		cancel()
		w.ctx = w.t.Context()
	})
}

func always() bool { return true }
