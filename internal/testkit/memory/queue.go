package memory

import (
	"bytes"
	"container/heap"
	"context"
	"fmt"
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
	// place orders the messages that are due, lowest first.
	place int
	// offered is true while the message is in waiting or ready.
	offered bool
}

// Queue is a queue in memory. It treats a message with a Group as a FIFO queue does, and any
// other as a standard queue does.
type Queue struct {
	*contents
	before func(ctx context.Context, messages int) error
}

type contents struct {
	clock   clock.Clock
	changed chan struct{}

	mu sync.Mutex
	// groups holds each group's messages in order, and inFlight the groups that Take has locked.
	groups   map[string][]*held
	inFlight map[string]bool
	// Messages with none ahead of them in a group are offered: in waiting until due, and then in ready.
	waiting, ready           line
	seen                     map[string]time.Time
	serial, returned, length int
}

// NewQueue returns an empty queue.
func NewQueue(c clock.Clock) *Queue {
	return &Queue{contents: &contents{
		clock: c, changed: make(chan struct{}, 1),
		groups: map[string][]*held{}, inFlight: map[string]bool{}, seen: map[string]time.Time{},
		waiting: line{before: func(a, b *held) bool { return a.due.Before(b.due) }},
		ready:   line{before: func(a, b *held) bool { return a.place < b.place }},
	}}
}

// Through returns the same queue for a sender whose every Send first calls before, and fails if that does.
func (q *Queue) Through(before func(ctx context.Context, messages int) error) *Queue {
	return &Queue{contents: q.contents, before: before}
}

// Send adds the messages. As in SQS, a repeated ID is dropped without an error, even when the
// first message has been handled since.
func (q *Queue) Send(ctx context.Context, messages ...message.Outgoing) error {
	if q.before != nil {
		if err := q.before(ctx, len(messages)); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.clock.Now()
	var failed []error
	for _, m := range messages {
		if err := queue.Check(m, m.Group != ""); err != nil {
			failed = append(failed, err)
			continue
		}
		if m.Group != "" && m.ID != "" {
			if first, repeat := q.seen[m.ID]; repeat && now.Sub(first) < dedupWindow {
				continue
			}
			q.seen[m.ID] = now
		}
		q.serial++
		m.Body = bytes.Clone(m.Body)
		q.insert(len(q.groups[m.Group]), &held{
			Delivery: Delivery{Outgoing: m, MessageID: "message-" + strconv.Itoa(q.serial), Sent: now},
			due:      now.Add(time.Duration(queue.DelaySeconds(m)) * time.Second), place: q.serial,
		})
	}
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d messages were not sent to the queue in memory: %w", len(failed), len(messages), failed[0])
	}
	return nil
}

// Receive removes and returns the oldest message that is due and first in its group.
func (q *Queue) Receive() (Delivery, bool) {
	d, ok := q.Take()
	if ok {
		q.Done(d)
	}
	return d, ok
}

// Take is Receive for consumers that run side by side: the message's group gives out no other
// until Done or Return.
func (q *Queue) Take() (Delivery, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for now := q.clock.Now(); q.waiting.Len() > 0 && !q.waiting.held[0].due.After(now); {
		heap.Push(&q.ready, heap.Pop(&q.waiting))
	}
	for q.ready.Len() > 0 {
		m := heap.Pop(&q.ready).(*held)
		m.offered = false
		if m.Group != "" {
			if q.inFlight[m.Group] || q.groups[m.Group][0] != m {
				continue // a returned message has got ahead of it
			}
			q.groups[m.Group], q.inFlight[m.Group] = q.groups[m.Group][1:], true
		}
		q.length--
		m.Receives++
		return m.Delivery, true
	}
	return Delivery{}, false
}

// Done ends the handling of a message from Take.
func (q *Queue) Done(d Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.inFlight, d.Group)
	if rest := q.groups[d.Group]; len(rest) > 0 {
		q.offer(rest[0])
	} else {
		delete(q.groups, d.Group)
	}
}

// Return puts back a message whose handling failed. It comes again after the given time, and holds
// up its group until then.
func (q *Queue) Return(d Delivery, after time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.inFlight, d.Group)
	q.returned++
	q.insert(0, &held{Delivery: d, due: q.clock.Now().Add(after), place: -q.returned})
}

// Len counts the messages in the queue, due or not.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.length
}

// Await is for the queue's one poller, once Take has found nothing. It returns when there may be a
// message, or the context ends. It waits on the time package's timers, so not with a fake clock.
func (q *Queue) Await(ctx context.Context) {
	var due <-chan time.Time
	q.mu.Lock()
	if q.waiting.Len() > 0 {
		due = time.After(q.waiting.held[0].due.Sub(q.clock.Now()))
	}
	q.mu.Unlock()
	select {
	case <-due:
	case <-q.changed:
	case <-ctx.Done():
	}
}

// insert adds a message, at an index in its group if it has one.
func (q *contents) insert(index int, m *held) {
	q.length++
	if m.Group != "" {
		q.groups[m.Group] = slices.Insert(q.groups[m.Group], index, m)
	}
	if index == 0 && !q.inFlight[m.Group] {
		q.offer(m)
	}
}

func (q *contents) offer(m *held) {
	if m.offered {
		return
	}
	m.offered = true
	heap.Push(&q.waiting, m)
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// line is a heap of messages.
type line struct {
	held   []*held
	before func(a, b *held) bool
}

func (l *line) Len() int           { return len(l.held) }
func (l *line) Less(i, j int) bool { return l.before(l.held[i], l.held[j]) }
func (l *line) Swap(i, j int)      { l.held[i], l.held[j] = l.held[j], l.held[i] }
func (l *line) Push(m any)         { l.held = append(l.held, m.(*held)) }

func (l *line) Pop() any {
	last := l.held[len(l.held)-1]
	l.held = l.held[:len(l.held)-1]
	return last
}
