package bench

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"

	"canarysync/internal/testkit/lambdarig"

	"github.com/aws/smithy-go/encoding/cbor"
)

// A quantity is something that is counted, and that AWS bills for in some way.
type quantity int

const (
	webhooks quantity = iota
	schedules
	commands
	reconciles
	// The seconds that each function spent waiting, for calls or otherwise.
	smallSeconds
	scheduleSeconds
	reconcileSeconds
	consulReads
	workSends
	workMessages
	inboxSends
	inboxMessages
	readUnits
	writeUnits
	logBytes
	metricsRead
	notifications
	quantities
)

type usage [quantities]float64

// plus returns u with some multiple of more added.
func (u usage) plus(times float64, more usage) usage {
	for q := range u {
		u[q] += times * more[q]
	}
	return u
}

// meter is the functions' log, and adds what it counts to what their stack does.
type meter struct {
	mu   sync.Mutex
	used usage
	// metrics are the names of the custom metrics in the log.
	metrics map[string]bool
}

func newMeter() *meter { return &meter{metrics: map[string]bool{}} }

func (m *meter) add(q quantity, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used[q] += float64(n)
}

// take returns what has been used since the last take.
func (m *meter) take(stack *lambdarig.Stack) usage {
	u := stack.Take()
	runs := u.Runs
	counted := usage{
		webhooks: float64(runs[lambdarig.Webhook].Count), schedules: float64(runs[lambdarig.Schedule].Count),
		commands: float64(runs[lambdarig.Command].Count), reconciles: float64(runs[lambdarig.Reconcile].Count),
		smallSeconds:    (runs[lambdarig.Webhook].Time + runs[lambdarig.Command].Time).Seconds(),
		scheduleSeconds: runs[lambdarig.Schedule].Time.Seconds(), reconcileSeconds: runs[lambdarig.Reconcile].Time.Seconds(),
		workSends: float64(u.Work.Requests), workMessages: float64(u.Work.Messages),
		inboxSends: float64(u.Inbox.Requests), inboxMessages: float64(u.Inbox.Messages),
		readUnits: float64(u.ReadUnits), writeUnits: float64(u.WriteUnits),
		consulReads: float64(u.ConsulReads), notifications: float64(u.Notifications),
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	used := m.used.plus(1, counted)
	m.used = usage{}
	return used
}

// logEventOverhead is what CloudWatch Logs adds to the size of each line.
const logEventOverhead = 26

// Write takes one line of JSON.
func (m *meter) Write(line []byte) (int, error) {
	m.add(logBytes, len(line)+logEventOverhead)
	var embedded struct {
		AWS struct {
			CloudWatchMetrics []struct{ Metrics []struct{ Name string } }
		} `json:"_aws"`
	}
	err := json.Unmarshal(line, &embedded)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, directive := range embedded.AWS.CloudWatchMetrics {
		for _, metric := range directive.Metrics {
			m.metrics[metric.Name] = true
		}
	}
	return len(line), err
}

// meteredCloudWatch counts the metrics that GetMetricData asks for, which is what it is billed by.
type meteredCloudWatch struct {
	next  http.RoundTripper
	meter *meter
}

func (c meteredCloudWatch) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.URL.Path, "/operation/GetMetricData") {
		return c.next.RoundTrip(r)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	value, err := cbor.Decode(body)
	if err != nil {
		return nil, err
	}
	request, _ := value.(cbor.Map)
	queries, _ := request["MetricDataQueries"].(cbor.List)
	c.meter.add(metricsRead, len(queries))
	r.Body = io.NopCloser(bytes.NewReader(body))
	return c.next.RoundTrip(r)
}
