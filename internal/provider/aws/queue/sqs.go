// Package queue sends messages to SQS.
package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"canarysync/internal/app/message"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const batchSize = 10

// SQS is one queue, FIFO or standard as its URL says.
type SQS struct {
	client *sqs.Client
	url    string
}

// NewSQS returns the queue at that URL. It makes no call.
func NewSQS(cfg aws.Config, url string) *SQS { return &SQS{client: sqs.NewFromConfig(cfg), url: url} }

// Send sends the messages in order. One that fails does not stop the others: the error counts
// those that were not sent.
func (q *SQS) Send(ctx context.Context, messages ...message.Outgoing) error {
	var failed failures
	var entries []types.SendMessageBatchRequestEntry
	fifo := strings.HasSuffix(q.url, ".fifo")
	for i, m := range messages {
		if err := Check(m, fifo); err != nil {
			failed.add(1, err)
			continue
		}
		entry := types.SendMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), MessageBody: aws.String(string(m.Body)), DelaySeconds: DelaySeconds(m)}
		if fifo {
			entry.MessageGroupId, entry.MessageDeduplicationId = aws.String(m.Group), aws.String(cmp.Or(m.ID, rand.Text()))
		}
		entries = append(entries, entry)
	}
	for batch := range slices.Chunk(entries, batchSize) {
		out, err := q.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &q.url, Entries: batch})
		if err != nil {
			failed.add(len(batch), fmt.Errorf("%w; check that SQS can be reached and that sqs:SendMessage is allowed", err))
			continue
		}
		for _, f := range out.Failed {
			failed.add(1, errors.New(aws.ToString(f.Code)+": "+aws.ToString(f.Message)))
		}
	}
	return failed.err(path.Base(q.url), len(messages))
}

// Depth returns about how many messages the queue holds, those being handled included.
func (q *SQS) Depth(ctx context.Context) (int, error) {
	out, err := q.client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &q.url, AttributeNames: []types.QueueAttributeName{
		types.QueueAttributeNameApproximateNumberOfMessages,
		types.QueueAttributeNameApproximateNumberOfMessagesNotVisible,
		types.QueueAttributeNameApproximateNumberOfMessagesDelayed,
	}})
	if err != nil {
		return 0, fmt.Errorf("reading queue %s: %w; check that sqs:GetQueueAttributes is allowed", path.Base(q.url), err)
	}
	depth := 0
	for _, count := range out.Attributes {
		n, _ := strconv.Atoi(count)
		depth += n
	}
	return depth, nil
}
