package queue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"canarysync/internal/app/message"
)

// MaxDelay is the longest that SQS holds a message back.
const MaxDelay = 15 * time.Minute

var identifier = regexp.MustCompile(`^[!-~]{1,128}$`)

// Check refuses what SQS would, so that the queue in memory is no more forgiving.
func Check(m message.Outgoing, fifo bool) error {
	switch {
	case len(m.Body) == 0:
		return errors.New("the body is empty")
	case m.Delay > MaxDelay:
		return fmt.Errorf("a delay of %s is above the limit of %s", m.Delay, MaxDelay)
	case !fifo:
		return nil
	case m.Delay > 0:
		return errors.New("a FIFO queue cannot delay a message")
	case !identifier.MatchString(m.Group) || !identifier.MatchString(cmp.Or(m.ID, "unique")):
		return fmt.Errorf("group %q and id %q must be 1 to 128 ASCII characters without spaces", m.Group, m.ID)
	}
	return nil
}

// DelaySeconds rounds up, so that a message never comes early.
func DelaySeconds(m message.Outgoing) int32 { return int32(math.Ceil(max(0, m.Delay).Seconds())) }

// failures counts unsent messages and keeps the first cause.
type failures struct {
	count int
	first error
}

func (f *failures) add(n int, err error) {
	f.count += n
	if f.first == nil {
		f.first = err
	}
}

func (f *failures) err(queue string, total int) error {
	if f.count == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d messages were not sent to queue %s: %w", f.count, total, queue, f.first)
}
