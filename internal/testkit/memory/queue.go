package memory

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/clock"
	"canarysync/internal/provider/aws/queue"
)

const dedupWindow = 5 * time.Minute

// Delivery is a message as its consumer gets it.
type Delivery struct {
	message.Outgoing
	// MessageID is the queue's own name for the message.
	MessageID string
	Sent      time.Time
	// Receives counts the deliveries, this one included.
	Receives int
}

type held struct {
	Delivery
	due time.Time
}

// Queue is a queue in memory. It treats a message with a Group as a FIFO queue does, and any
// other as a standard queue does.
type Queue struct {
	clock    clock.Clock
	mu       sync.Mutex
	messages []held
	seen     map[string]time.Time
	serial   int
}

// NewQueue returns an empty queue.
func NewQueue(c clock.Clock) *Queue { return &Queue{clock: c, seen: map[string]time.Time{}} }

// Send adds the messages. As in SQS, a repeated ID is dropped without an error, even when the
// first message has been handled since.
func (q *Queue) Send(ctx context.Context, messages ...message.Outgoing) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.clock.Now()
	maps.DeleteFunc(q.seen, func(_ string, at time.Time) bool { return now.Sub(at) >= dedupWindow })
	var failed []error
	for _, m := range messages {
		if err := queue.Check(m, m.Group != ""); err != nil {
			failed = append(failed, err)
			continue
		}
		if m.Group != "" && m.ID != "" {
			if _, repeat := q.seen[m.ID]; repeat {
				continue
			}
			q.seen[m.ID] = now
		}
		q.serial++
		m.Body = bytes.Clone(m.Body)
		q.messages = append(q.messages, held{
			Delivery: Delivery{Outgoing: m, MessageID: "message-" + strconv.Itoa(q.serial), Sent: now},
			due:      now.Add(time.Duration(queue.DelaySeconds(m)) * time.Second),
		})
	}
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d messages were not sent to the queue in memory: %w", len(failed), len(messages), failed[0])
	}
	return nil
}

// Receive removes and returns the oldest message that is due and first in its group.
func (q *Queue) Receive() (Delivery, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.clock.Now()
	blocked := map[string]bool{}
	for i, m := range q.messages {
		if m.due.After(now) || blocked[m.Group] {
			blocked[m.Group] = m.Group != ""
			continue
		}
		q.messages = slices.Delete(q.messages, i, i+1)
		m.Receives++
		return m.Delivery, true
	}
	return Delivery{}, false
}

// Return puts back a message whose handling failed. It comes again after the given time, and holds
// up its group until then.
func (q *Queue) Return(d Delivery, after time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.messages = slices.Insert(q.messages, 0, held{Delivery: d, due: q.clock.Now().Add(after)})
}

// Len counts the messages in the queue, due or not.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.messages)
}
