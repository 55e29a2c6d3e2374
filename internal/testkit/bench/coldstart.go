package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"canarysync/internal/app/message"
	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

const coldStarts = 101

func (s *session) coldStart(ctx context.Context) ([]row, error) {
	dir, err := s.binaries(ctx)
	if err != nil {
		return nil, err
	}
	names := []string{sandbox.Reconcile, "ordinary", "byhand"}
	samples := make([][]time.Duration, len(names))
	for range coldStarts {
		for i, name := range names {
			took, err := untilFirstCall(ctx, filepath.Join(dir, name))
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], took)
		}
	}
	for i, name := range names {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		s.note("%s, %.1f MiB: %s", name, float64(info.Size())/mib, spread(samples[i]))
	}
	ours, ordinary, byHand := median(samples[0]), median(samples[1]), median(samples[2])
	return []row{{
		Measure: "Cold start of `reconcile`, to its first AWS call",
		Figure: fmt.Sprintf("%.2f times a one-call function (%.1f ms against %.1f ms); %.2f times one that skips the SDK's configuration chain",
			ratio(ours, ordinary), ms(ours), ms(ordinary), ratio(ours, byHand)),
		Target: "at most 2 times", Met: ratio(ours, ordinary) <= 2,
	}}, nil
}

// untilFirstCall starts a function with a wake waiting. The Lambda emulator would add the same time to
// every binary and so flatter the ratio: one handler here is both the runtime API and AWS.
func untilFirstCall(ctx context.Context, binary string) (time.Duration, error) {
	event, err := json.Marshal(events.SQSEvent{Records: []events.SQSMessage{{MessageId: "1", Body: string(message.Work{Route: "web"}.Message().Body)}}})
	if err != nil {
		return 0, err
	}
	called := make(chan time.Time, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(time.Minute).UnixMilli(), 10))
		_, _ = w.Write(event)
	})
	mux.HandleFunc("POST /{$}", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case called <- time.Now():
		default:
		}
		// The call is left unanswered until the process is stopped.
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	env := append(tools.AWSEnv(server.URL, "bench"),
		"AWS_LAMBDA_RUNTIME_API="+server.Listener.Addr().String(), "CONSUL_HTTP_ADDR="+server.URL,
		"CANARYSYNC_STACK=bench", "CANARYSYNC_TABLE=table", "CANARYSYNC_EVENT_BUS=default", "CANARYSYNC_DESCRIBE_RATE=5",
		"CANARYSYNC_WORK_QUEUE_URL="+server.URL+"/work.fifo", "CANARYSYNC_INBOX_QUEUE_URL="+server.URL+"/inbox")

	began := time.Now()
	process, err := tools.Start(ctx, tools.Spec{Path: binary, Env: env})
	if err != nil {
		return 0, err
	}
	defer process.Stop()
	at, err := await(ctx, called)
	if err != nil {
		return 0, fmt.Errorf("%s made no AWS call: %w\n%s", filepath.Base(binary), err, process.Output())
	}
	return at.Sub(began), nil
}

// await returns when something happened that should be quick.
func await(ctx context.Context, happened <-chan time.Time) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	select {
	case at := <-happened:
		return at, nil
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
}
