package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/lambda/messages"

	"canarysync/internal/testkit/tools"
)

// Build compiles the four functions for this machine into a folder, for Options.Binaries.
func Build(ctx context.Context, dir string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", dir+string(filepath.Separator), "./functions/...")
	cmd.Dir = tools.Root()
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the functions: %w\n%s", err, out)
	}
	return nil
}

// Invocation is one run of a function.
type Invocation struct {
	Start time.Time
	Took  time.Duration
	Err   error
}

// Function is a binary under the emulator, which is the Process.
type Function struct {
	*tools.Process
	name, url string
	spec      tools.Spec
	// turn admits one invocation at a time, which is all that the emulator takes.
	turn sync.Mutex

	mu          sync.Mutex
	invocations []Invocation
}

// Function returns Webhook, Schedule, Command or Reconcile, or nil for one that the stack lacks.
func (s *Sandbox) Function(name string) *Function { return s.functions[name] }

func (s *Sandbox) startFunction(ctx context.Context, name, binary string, spec functionSpec) (*Function, error) {
	emulator, err := tools.Find("aws-lambda-rie")
	if err != nil {
		return nil, err
	}
	// The access key is the function's name, by which the endpoint tells the callers apart.
	env := append(tools.AWSEnv(s.Endpoint, name),
		"HTTP_PROXY="+s.proxyURL, "HTTPS_PROXY="+s.proxyURL,
		"AWS_LAMBDA_FUNCTION_NAME="+name,
		"AWS_LAMBDA_FUNCTION_TIMEOUT="+strconv.Itoa(spec.Timeout),
		"AWS_LAMBDA_FUNCTION_MEMORY_SIZE="+strconv.Itoa(spec.MemorySize))
	for key, value := range spec.Environment {
		env = append(env, key+"="+value)
	}
	addr := tools.FreeAddr()
	f := &Function{name: name, url: "http://" + addr + "/2015-03-31/functions/function/invocations", spec: tools.Spec{
		Path: emulator,
		Args: []string{"--log-level", "error", "--runtime-interface-emulator-address", addr, "--runtime-api-address", tools.FreeAddr(), binary},
		Env:  env, Dir: s.dir, Ready: tools.Listens(addr), Output: s.opts.Log,
	}}
	if f.Process, err = tools.Start(ctx, f.spec); err != nil {
		return nil, err
	}
	s.onClose(func() { f.Stop() })
	return f, nil
}

// Restart makes the next invocation a cold start. It waits for a running one.
func (f *Function) Restart(ctx context.Context) error {
	f.turn.Lock()
	defer f.turn.Unlock()
	f.Stop()
	p, err := tools.Start(ctx, f.spec)
	if err == nil {
		f.Process = p
	}
	return err
}

// Invoke sends an event as JSON, and decodes the answer into result unless that is nil. As on
// Lambda, an invocation that has begun runs to its end whatever becomes of the caller.
func (f *Function) Invoke(ctx context.Context, event, result any) error {
	payload, err := json.Marshal(event)
	if err != nil {
		return err
	}
	f.turn.Lock()
	defer f.turn.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	start := time.Now()
	answer, err := f.post(context.WithoutCancel(ctx), payload)
	f.mu.Lock()
	f.invocations = append(f.invocations, Invocation{Start: start, Took: time.Since(start), Err: err})
	f.mu.Unlock()
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

func (f *Function) post(ctx context.Context, payload []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, f.url, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	// The emulator answers 200 to a handler's error too, and to a timeout with plain text.
	var failure messages.InvokeResponse_Error
	_ = json.Unmarshal(answer, &failure)
	if resp.StatusCode != http.StatusOK || failure.Type != "" || !json.Valid(answer) {
		return nil, fmt.Errorf("the %s function failed: %s %s", f.name, resp.Status, answer)
	}
	return answer, nil
}

// Invocations returns those that have ended.
func (f *Function) Invocations() []Invocation {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.invocations)
}
