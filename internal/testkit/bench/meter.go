package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"github.com/aws/smithy-go/encoding/cbor"

	"canarysync/internal/app/control"
	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/provider/metrics"
	"canarysync/internal/testkit/rig"
)

// A quantity is something that is counted, and that AWS bills for in some way.
type quantity int

const (
	webhooks quantity = iota
	schedules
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

// meter counts what a rig's functions use. It is their log too.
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
func (m *meter) take() usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	used := m.used
	m.used = usage{}
	return used
}

func (m *meter) attach(r *rig.Rig) {
	r.Control.Records.Table = meteredTable{r.Control.Records.Table, func(read, written int) {
		m.add(readUnits, read)
		m.add(writeUnits, written)
	}}
	r.Control.Work, r.Control.Inbox = meteredQueue{r.Work, m, workSends, workMessages}, meteredQueue{r.Inbox, m, inboxSends, inboxMessages}
	r.Worker.Records, r.Worker.Work, r.Worker.Inbox = r.Control.Records, r.Control.Work, r.Control.Inbox
	cfg := r.AWSConfig.Copy()
	cfg.HTTPClient = meteredCloudWatch{r.Regions.Transport(), m}
	r.Checker.CloudWatch = metrics.NewCloudWatch(cfg)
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

type meteredQueue struct {
	control.Queue
	meter           *meter
	sends, messages quantity
}

func (q meteredQueue) Send(ctx context.Context, messages ...message.Outgoing) error {
	q.meter.add(q.sends, (len(messages)+9)/10)
	q.meter.add(q.messages, len(messages))
	return q.Queue.Send(ctx, messages...)
}

// meteredCloudWatch counts the metrics that GetMetricData asks for, which is what it is billed by.
type meteredCloudWatch struct {
	next  http.RoundTripper
	meter *meter
}

func (c meteredCloudWatch) Do(r *http.Request) (*http.Response, error) {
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

// meteredTable reports each call with its request units, as DynamoDB counts them: a strongly
// consistent read by the 4 KB, a write by the KB, and at least one.
type meteredTable struct {
	record.Table
	used func(read, written int)
}

// itemOverhead is the attributes' names, the revision and the write's token or the expiry.
const itemOverhead = 50

func units(unit int, items ...record.Item) int {
	size := 0
	for _, item := range items {
		size += len(item.Partition) + len(item.Name) + len(item.Body) + itemOverhead
	}
	return max(1, (size+unit-1)/unit)
}

func (t meteredTable) Get(ctx context.Context, key record.Key) (record.Item, error) {
	item, err := t.Table.Get(ctx, key)
	t.used(units(4096, item), 0)
	return item, err
}

func (t meteredTable) List(ctx context.Context, partition string, newest int) ([]record.Item, error) {
	items, err := t.Table.List(ctx, partition, newest)
	t.used(units(4096, items...), 0)
	return items, err
}

func (t meteredTable) Put(ctx context.Context, item record.Item) (int64, error) {
	t.used(0, units(1024, item))
	return t.Table.Put(ctx, item)
}

func (t meteredTable) Set(ctx context.Context, item record.Item) error {
	t.used(0, units(1024, item))
	return t.Table.Set(ctx, item)
}
