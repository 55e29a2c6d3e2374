package lambdarig

import (
	"time"

	"canarysync/internal/app/record"
)

// Usage is what the functions and the Operator have used.
type Usage struct {
	Runs        [functions]Runs
	Work, Inbox Sent
	// Reads and Writes are calls to the table. Conflicts are the writes whose condition failed, which are billed too.
	Reads, Writes, Conflicts int
	ReadUnits, WriteUnits    int
	ConsulReads              int
	Notifications            int
	// DeadLetters are the messages that were received too often.
	DeadLetters int
}

// Runs are one function's invocations.
type Runs struct {
	Count, TimedOut int
	Time, Longest   time.Duration
}

// Sent is what was sent to a queue.
type Sent struct{ Requests, Messages int }

// Take returns what has been used since the last Take.
func (s *Stack) Take() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	used := s.used
	s.used = Usage{}
	return used
}

func (s *Stack) count(add func(*Usage)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	add(&s.used)
}

// DynamoDB's sizes, in bytes. Reads are strongly consistent.
const (
	writeUnit = 1 << 10
	readUnit  = 4 << 10
	page      = 1 << 20
	// itemOverhead is the attributes' names, the revision and the write's token or the expiry.
	itemOverhead = 50
)

// units counts as DynamoDB does: in whole units, and at least one.
func units(unit int, items ...record.Item) int {
	size := 0
	for _, item := range items {
		size += len(item.Partition) + len(item.Name) + len(item.Body) + itemOverhead
	}
	return max(1, (size+unit-1)/unit)
}
