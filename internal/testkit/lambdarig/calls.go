package lambdarig

import (
	"context"
	"errors"
	"net/http"
	"time"

	"canarysync/internal/app/record"
	"canarysync/internal/clock"
)

// How long calls take. A call to AWS's API, Consul or the table takes effect halfway through.
const (
	BalancerTime = 100 * time.Millisecond
	ConsulTime   = 20 * time.Millisecond
	// TableTime is for an item, or for each page of a listing.
	TableTime = 10 * time.Millisecond
	// SendTime is for each ten messages.
	SendTime = 10 * time.Millisecond
	// DeliveryTime is from a queue, or a watch, to a function.
	DeliveryTime = 50 * time.Millisecond
)

func wait(ctx context.Context, d time.Duration) error { return clock.Real{}.Sleep(ctx, d) }

// halfway makes a call in the middle of d. One that is cut off after that has taken effect, and fails.
func halfway(ctx context.Context, d time.Duration, call func() error) error {
	if err := wait(ctx, d/2); err != nil {
		return err
	}
	err := call()
	if cutOff := wait(ctx, d/2); cutOff != nil {
		return cutOff
	}
	return err
}

type slowTransport struct {
	next    http.RoundTripper
	takes   time.Duration
	arrived func()
}

func (t slowTransport) RoundTrip(r *http.Request) (response *http.Response, err error) {
	err = halfway(r.Context(), t.takes, func() error {
		t.arrived()
		response, err = t.next.RoundTrip(r) //nolint:bodyclose // it is in memory, and the caller's to close
		return err
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// sending counts and times the sends to one queue.
func (s *Stack) sending(of func(*Usage) *Sent) func(context.Context, int) error {
	return func(ctx context.Context, messages int) error {
		requests := (messages + 9) / 10
		s.count(func(u *Usage) {
			of(u).Requests += requests
			of(u).Messages += messages
		})
		return wait(ctx, time.Duration(requests)*SendTime)
	}
}

// slowTable counts and times the calls to the table.
type slowTable struct {
	next  record.Table
	stack *Stack
}

func (t slowTable) read(items ...record.Item) {
	t.stack.count(func(u *Usage) {
		u.Reads, u.ReadUnits = u.Reads+units(page, items...), u.ReadUnits+units(readUnit, items...)
	})
}

func (t slowTable) write(ctx context.Context, item record.Item, call func() error) error {
	return halfway(ctx, TableTime, func() error {
		err := call()
		t.stack.count(func(u *Usage) {
			u.Writes, u.WriteUnits = u.Writes+1, u.WriteUnits+units(writeUnit, item)
			if errors.Is(err, record.ErrConflict) {
				u.Conflicts++
			}
		})
		return err
	})
}

func (t slowTable) Get(ctx context.Context, key record.Key) (item record.Item, err error) {
	err = halfway(ctx, TableTime, func() error {
		item, err = t.next.Get(ctx, key)
		t.read(item)
		return err
	})
	return item, err
}

func (t slowTable) List(ctx context.Context, partition string, newest int) (items []record.Item, err error) {
	err = halfway(ctx, TableTime, func() error {
		items, err = t.next.List(ctx, partition, newest)
		t.read(items...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return items, wait(ctx, time.Duration(units(page, items...)-1)*TableTime)
}

func (t slowTable) Put(ctx context.Context, item record.Item) (rev int64, err error) {
	err = t.write(ctx, item, func() error {
		rev, err = t.next.Put(ctx, item)
		return err
	})
	return rev, err
}

func (t slowTable) Set(ctx context.Context, item record.Item) error {
	return t.write(ctx, item, func() error { return t.next.Set(ctx, item) })
}

func (t slowTable) Delete(ctx context.Context, key record.Key, rev int64) error {
	return t.write(ctx, record.Item{Key: key}, func() error { return t.next.Delete(ctx, key, rev) })
}
