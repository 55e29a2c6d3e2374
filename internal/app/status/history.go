package status

import (
	"context"
	"slices"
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

// History returns a route's newest events, or all for 0, oldest first. With an error, it still returns
// those that could be read.
func History(ctx context.Context, c *control.Control, name string, newest int) ([]Event, error) {
	entries, err := c.Records.History(ctx, name, newest)
	if len(entries) == 0 && err == nil {
		_, err = c.Route(ctx, name) // tells a quiet route from a mistyped name
	}
	if newest > 0 {
		slices.Reverse(entries)
	}
	return each(entries, func(entry record.Entry) Event { return eventOf(entry.Event) }), err
}

func eventOf(e event.Event) Event { return Event(e) }
