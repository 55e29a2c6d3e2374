package sandbox

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"canarysync/internal/testkit/tools"
)

// pollEvery is for messages that come due by themselves. A send is noticed at once, at the endpoint.
const pollEvery = 500 * time.Millisecond

// poller stands in for an event source mapping. Ordering and redrive are moto's.
type poller struct {
	mapping
	sandbox *Sandbox
	client  *sqs.Client
	sent    chan struct{}
	busy    sync.Mutex
}

func newPoller(s *Sandbox, m mapping) *poller {
	return &poller{mapping: m, sandbox: s, client: sqs.NewFromConfig(s.Moto.Config()), sent: make(chan struct{}, 1)}
}

// Pause leaves messages in their queues, except for Drain. It returns once no batch is running.
func (s *Sandbox) Pause() {
	for _, p := range s.pollers {
		p.busy.Lock()
		defer p.busy.Unlock()
	}
	s.paused.Store(true)
}

// Resume undoes Pause.
func (s *Sandbox) Resume() {
	s.paused.Store(false)
	for _, p := range s.pollers {
		p.nudge()
	}
}

// Drain returns once every message that is due has been handled. Delayed ones stay queued.
func (s *Sandbox) Drain(ctx context.Context) error {
	// Holding every poller keeps a batch from running unseen between two looks.
	for _, p := range s.pollers {
		p.busy.Lock()
		defer p.busy.Unlock()
	}
	for handled := true; handled; {
		handled = false
		for _, p := range s.pollers {
			got, err := p.poll(ctx)
			if err != nil {
				return err
			}
			handled = handled || got
		}
	}
	return nil
}

func (p *poller) nudge() {
	select {
	case p.sent <- struct{}{}:
	default:
	}
}

func (p *poller) run(ctx context.Context) {
	for ctx.Err() == nil {
		p.busy.Lock()
		got := false
		if !p.sandbox.paused.Load() {
			// A failed poll is tried again, as Lambda's would be.
			got, _ = p.poll(ctx)
		}
		p.busy.Unlock()
		if got {
			continue
		}
		select {
		case <-p.sent:
		case <-time.After(pollEvery):
		case <-ctx.Done():
		}
	}
}

// poll hands one batch to the function, and reports whether there was one.
func (p *poller) poll(ctx context.Context) (bool, error) {
	out, err := p.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &p.QueueURL, MaxNumberOfMessages: p.BatchSize, MessageAttributeNames: []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil || len(out.Messages) == 0 {
		return false, err
	}
	var event events.SQSEvent
	for _, m := range out.Messages {
		event.Records = append(event.Records, p.record(m))
	}
	var response events.SQSEventResponse
	err = p.sandbox.functions[p.Function].Invoke(ctx, event, &response)
	failed := p.failed(event.Records, response, err)
	for _, m := range event.Records {
		var err error
		if retry := p.sandbox.opts.RetryAfter; !slices.Contains(failed, m.MessageId) {
			_, err = p.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &p.QueueURL, ReceiptHandle: &m.ReceiptHandle})
		} else if retry > 0 {
			_, err = p.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: &p.QueueURL, ReceiptHandle: &m.ReceiptHandle, VisibilityTimeout: int32(retry.Seconds())})
		}
		if err != nil {
			return true, err
		}
	}
	return true, nil
}

func (p *poller) record(m types.Message) events.SQSMessage {
	record := events.SQSMessage{
		MessageId: aws.ToString(m.MessageId), ReceiptHandle: aws.ToString(m.ReceiptHandle), Body: aws.ToString(m.Body), Md5OfBody: aws.ToString(m.MD5OfBody),
		Attributes: m.Attributes, MessageAttributes: map[string]events.SQSMessageAttribute{},
		EventSource: "aws:sqs", EventSourceARN: p.QueueARN, AWSRegion: tools.Region,
	}
	if sent, err := strconv.ParseInt(m.Attributes["SentTimestamp"], 10, 64); err == nil && p.sandbox.opts.Lead != nil {
		record.Attributes["SentTimestamp"] = strconv.FormatInt(sent+p.sandbox.opts.Lead().Milliseconds(), 10)
	}
	for name, a := range m.MessageAttributes {
		record.MessageAttributes[name] = events.SQSMessageAttribute{DataType: aws.ToString(a.DataType), StringValue: a.StringValue, BinaryValue: a.BinaryValue}
	}
	return record
}

// failed follows Lambda: an error or an unknown id fails the whole batch, and the list of failures
// counts only where the mapping asks for it.
func (m mapping) failed(batch []events.SQSMessage, response events.SQSEventResponse, err error) []string {
	var all, named []string
	for _, record := range batch {
		all = append(all, record.MessageId)
	}
	if err != nil {
		return all
	}
	if !m.ReportsFailures {
		return nil
	}
	for _, failure := range response.BatchItemFailures {
		if !slices.Contains(all, failure.ItemIdentifier) {
			return all
		}
		named = append(named, failure.ItemIdentifier)
	}
	return named
}
