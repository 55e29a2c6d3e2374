package record

import (
	"context"
	"encoding/json"
	"errors"

	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
)

// StackFreeze is the freeze of every route, those that come later included.
type StackFreeze struct {
	Header
	rollout.Freeze
	// Events are the last times that it was set and lifted, oldest first. They belong to no route's history.
	Events []event.Event
}

type storedStackFreeze struct {
	storedHeader
	Freeze storedFreeze  `json:"freeze,omitzero"`
	Events []storedEvent `json:"events,omitempty"`
}

var freezeKey = Key{Partition: fleet, Name: "freeze"}

// StackFreeze reads the stack's freeze, which is none until it is first saved.
func (r Records) StackFreeze(ctx context.Context) (StackFreeze, error) {
	freeze, err := get(ctx, r.Table, freezeKey, func(header Header, body []byte) (StackFreeze, error) {
		var s storedStackFreeze
		err := json.Unmarshal(body, &s)
		return StackFreeze{header, rollout.Freeze(s.Freeze), each(s.Events, func(e storedEvent) event.Event { return event.Event(e) })}, err
	})
	if errors.Is(err, ErrNotFound) {
		return freeze, nil
	}
	return freeze, err
}

// SaveStackFreeze writes the stack's freeze if nobody else has since it was read.
func (r Records) SaveStackFreeze(ctx context.Context, f *StackFreeze) error {
	return put(ctx, r.Table, freezeKey, &f.Header, storedStackFreeze{current, storedFreeze(f.Freeze), each(f.Events, func(e event.Event) storedEvent { return storedEvent(e) })})
}
