// Package message is what travels on the two queues.
package message

import (
	"encoding/json"
	"time"

	"canarysync/internal/core/event"
)

// Work is a message on the work queue: a wake, unless Notify or Checkup is set.
type Work struct {
	Route string `json:"route,omitempty"`
	// Sweep asks for settings and tags to be checked too.
	Sweep bool `json:"sweep,omitempty"`
	// Chain counts the follow-ups that led to this wake.
	Chain int `json:"chain,omitempty"`
	// Cause is the trigger, for the logs.
	Cause   string        `json:"cause,omitempty"`
	Notify  *Notification `json:"notify,omitempty"`
	Checkup *Checkup      `json:"probe,omitempty"`
	// Abort is set only on the way through the inbox.
	Abort *Abort `json:"abort,omitempty"`
}

// Abort is a release's abort that the table would not take, sent to the inbox so that it is not lost.
type Abort struct {
	Release int    `json:"release"`
	Reason  string `json:"reason"`
	By      string `json:"by"`
}

// Notification is one event on its way to one destination.
type Notification struct {
	Destination string      `json:"destination"`
	Event       event.Event `json:"event"`
}

// Checkup asks what Consul, and the secrets and checks of some routes, look like from the reconcile
// function.
type Checkup struct {
	ID       string   `json:"id"`
	Services []string `json:"services,omitempty"`
	Routes   []string `json:"routes,omitempty"`
}

// Message addresses the work to its group. A route's wakes share one, which makes for one writer.
// The other groups hold a "/", which no route name does, so they can never hold up a route.
func (w Work) Message() Outgoing {
	m := Outgoing{Body: encode(w), Group: w.Route}
	switch {
	case w.Notify != nil:
		m.Group = "notify/" + w.Route + "/" + w.Notify.Destination
		m.ID = w.Notify.Event.ID + "/" + w.Notify.Destination
	case w.Checkup != nil:
		m.Group = "probe/"
	}
	return m
}

// Later returns the wake as an inbox message, since only the inbox can delay one.
func (w Work) Later(delay time.Duration) Outgoing {
	return Outgoing{Body: encode(body{Route: w.Route, Action: string(Sync), Wake: &w}), Delay: delay}
}

func encode[T Work | body](v T) []byte {
	data, _ := json.Marshal(v) // these types hold nothing that can fail to encode
	return data
}
