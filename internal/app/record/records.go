package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"canarysync/internal/core/event"
)

// The table's partitions. Each function's role is limited to those that it needs.
const (
	intents = "intent"
	states  = "state"
	seen    = "seen"
	probes  = "probe"
	history = "history#"
)

// How long records that only describe the past are kept.
const (
	historyLife = 90 * 24 * time.Hour
	probeLife   = time.Hour
)

// Table is where the records are kept.
type Table interface {
	Get(ctx context.Context, key Key) (Item, error)
	List(ctx context.Context, partition string, newest int) ([]Item, error)
	Put(ctx context.Context, item Item) (rev int64, err error)
	Set(ctx context.Context, item Item) error
	Delete(ctx context.Context, key Key, rev int64) error
}

// Records reads and writes a stack's records. A missing one is ErrNotFound, and a write that
// lost a race is ErrConflict.
type Records struct{ Table Table }

// Intent reads a route's intent.
func (r Records) Intent(ctx context.Context, name string) (Intent, error) {
	return get[Intent](ctx, r.Table, Key{Partition: intents, Name: name})
}

// Intents reads every route's intent, by name. It returns those that open, and an error for the rest.
func (r Records) Intents(ctx context.Context) ([]Intent, error) {
	return list[Intent](ctx, r.Table, intents, 0)
}

// SaveIntent writes an intent if nobody else has since it was read, and updates its Rev.
func (r Records) SaveIntent(ctx context.Context, intent *Intent) error {
	return put(ctx, r.Table, Key{Partition: intents, Name: intent.Route.Name}, intent)
}

// DeleteIntent removes an intent if nobody has written it since it was read.
func (r Records) DeleteIntent(ctx context.Context, intent Intent) error {
	return r.Table.Delete(ctx, Key{Partition: intents, Name: intent.Route.Name}, intent.Rev)
}

// State reads a route's state, which is the zero value before its first pass. See also State.For.
func (r Records) State(ctx context.Context, name string) (State, error) {
	state, err := get[State](ctx, r.Table, Key{Partition: states, Name: name})
	if errors.Is(err, ErrNotFound) {
		return State{}, nil
	}
	return state, err
}

// States reads every route's state, by name. It returns those that open, and an error for the rest.
func (r Records) States(ctx context.Context) ([]State, error) {
	return list[State](ctx, r.Table, states, 0)
}

// SaveState writes a state if nobody else has since it was read, and updates its Rev.
func (r Records) SaveState(ctx context.Context, state *State) error {
	return put(ctx, r.Table, Key{Partition: states, Name: state.Name}, state)
}

// DeleteState removes a state if nobody has written it since it was read.
func (r Records) DeleteState(ctx context.Context, state State) error {
	return r.Table.Delete(ctx, Key{Partition: states, Name: state.Name}, state.Rev)
}

// History reads a route's newest events, newest first. 0 reads them all, oldest first.
func (r Records) History(ctx context.Context, name string, newest int) ([]Entry, error) {
	return list[Entry](ctx, r.Table, history+name, newest)
}

// AddHistory stores an event. Storing it again changes nothing.
func (r Records) AddHistory(ctx context.Context, e event.Event) error {
	return set(ctx, r.Table, Key{Partition: history + e.Route, Name: e.ID}, &Entry{Event: e}, e.At.Add(historyLife))
}

// Seen reads when a route's webhook was last called.
func (r Records) Seen(ctx context.Context, name string) (Seen, error) {
	return get[Seen](ctx, r.Table, Key{Partition: seen, Name: name})
}

// SetSeen stores when a route's webhook was last called.
func (r Records) SetSeen(ctx context.Context, name string, at time.Time) error {
	return set(ctx, r.Table, Key{Partition: seen, Name: name}, &Seen{Route: name, At: at}, at.Add(historyLife))
}

// Probe reads a probe's answer.
func (r Records) Probe(ctx context.Context, id string) (Probe, error) {
	return get[Probe](ctx, r.Table, Key{Partition: probes, Name: id})
}

// SetProbe stores a probe's answer.
func (r Records) SetProbe(ctx context.Context, id string, probe Probe) error {
	return set(ctx, r.Table, Key{Partition: probes, Name: id}, &probe, probe.At.Add(probeLife))
}

type headed interface{ header() *Header }

// pointer is a pointer to a record.
type pointer[T any] interface {
	*T
	headed
}

func get[T any, P pointer[T]](ctx context.Context, table Table, key Key) (T, error) {
	item, err := table.Get(ctx, key)
	if err != nil {
		var none T
		return none, err
	}
	return decode[T, P](item)
}

func list[T any, P pointer[T]](ctx context.Context, table Table, partition string, newest int) ([]T, error) {
	items, err := table.List(ctx, partition, newest)
	records := make([]T, 0, len(items))
	for _, item := range items {
		if record, broken := decode[T, P](item); broken != nil {
			err = errors.Join(err, broken)
		} else {
			records = append(records, record)
		}
	}
	return records, err
}

func decode[T any, P pointer[T]](item Item) (T, error) {
	var record, none T
	err := json.Unmarshal(item.Body, &record)
	header := P(&record).header()
	switch {
	case header.Format > Format:
		return none, fmt.Errorf("the %s record of %q has format %d, and this build reads up to %d; upgrade canarysync", item.Partition, item.Name, header.Format, Format)
	case err != nil:
		return none, fmt.Errorf("the %s record of %q is damaged (%w); restore it by point-in-time recovery, or delete it", item.Partition, item.Name, err)
	}
	header.Rev = item.Rev
	return record, nil
}

func encode(key Key, record headed) (Item, error) {
	record.header().Format = Format
	body, err := json.Marshal(record)
	return Item{Key: key, Rev: record.header().Rev, Body: body}, err
}

func put(ctx context.Context, table Table, key Key, record headed) error {
	item, err := encode(key, record)
	if err != nil {
		return err
	}
	rev, err := table.Put(ctx, item)
	if err == nil {
		record.header().Rev = rev
	}
	return err
}

func set(ctx context.Context, table Table, key Key, record headed, expires time.Time) error {
	item, err := encode(key, record)
	if err != nil {
		return err
	}
	item.Expires = expires.Unix()
	return table.Set(ctx, item)
}
