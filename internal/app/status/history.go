package status

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"canarysync/internal/app/control"
	"canarysync/internal/app/record"
	"canarysync/internal/core/event"
)

// Event is one entry of a route's history.
type Event struct {
	ID           string     `json:"id"`
	At           time.Time  `json:"at"`
	Stack        string     `json:"stack,omitempty"`
	Route        string     `json:"route"`
	Kind         event.Kind `json:"kind"`
	Summary      string     `json:"summary"`
	NextStep     string     `json:"next_step,omitempty"`
	Ends         event.Kind `json:"ends,omitempty"`
	By           string     `json:"by,omitempty"`
	Reason       string     `json:"reason,omitempty"`
	LoadBalancer string     `json:"load_balancer,omitempty"`
	Region       string     `json:"region,omitempty"`
	GreenWeight  *int       `json:"green_weight,omitempty"`
	BlueVersion  string     `json:"blue_version,omitempty"`
	GreenVersion string     `json:"green_version,omitempty"`
	Release      int        `json:"release,omitempty"`
	Version      string     `json:"version,omitempty"`
	Figures      []string   `json:"figures,omitempty"`
}

// Span narrows a history. The zero value is all of it.
type Span struct {
	// Newest is how many events are wanted, or 0 for all.
	Newest int
	Since  time.Time
}

// History returns a route's events, oldest first. With an error, it still returns those that could be read.
func History(ctx context.Context, c *control.Control, name string, span Span) ([]Event, error) {
	entries, err := span.read(func(newest int) ([]record.Entry, error) { return c.Records.History(ctx, name, newest) })
	if name == control.AllRoutes || len(entries) == 0 && err == nil {
		if _, err = c.Route(ctx, name); err != nil { // tells a quiet route from a mistyped name
			return []Event{}, err
		}
	}
	return span.cut(entries, nil), err
}

// StackHistory is History for all routes, with the freezes of the whole stack.
func StackHistory(ctx context.Context, c *control.Control, span Span) ([]Event, error) {
	entries, err := span.read(func(newest int) ([]record.Entry, error) { return c.Records.StackHistory(ctx, newest) })
	freeze, freezeErr := c.Records.StackFreeze(ctx)
	return span.cut(entries, freeze.Events), errors.Join(err, freezeErr)
}

// firstPage is how many events are read to begin with, where only a time bounds them.
const firstPage = 200

// read gets at least the entries of the span, by asking for more of the newest until they reach back far enough.
func (s Span) read(newest func(int) ([]record.Entry, error)) ([]record.Entry, error) {
	if s.Newest > 0 || s.Since.IsZero() {
		return newest(s.Newest)
	}
	for n := firstPage; ; n *= 4 {
		if entries, err := newest(n); err != nil || len(entries) < n || entries[n-1].At.Before(s.Since) {
			return entries, err
		}
	}
}

func (s Span) cut(entries []record.Entry, more []event.Event) []Event {
	events := append(each(entries, func(entry record.Entry) Event { return Event(entry.Event) }), each(more, func(e event.Event) Event { return Event(e) })...)
	events = slices.DeleteFunc(events, func(e Event) bool { return e.At.Before(s.Since) })
	slices.SortFunc(events, func(a, b Event) int { return cmp.Or(strings.Compare(a.ID, b.ID), strings.Compare(a.Route, b.Route)) })
	if s.Newest > 0 {
		return events[max(len(events)-s.Newest, 0):]
	}
	return events
}
