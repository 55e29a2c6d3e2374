// Package message is what travels on the two queues.
package message

import (
	"encoding/json"
	"fmt"
	"time"

	"canarysync/internal/core/budget"
	"canarysync/internal/core/event"
)

// Work is a message on the work queue: a wake, unless Notify, Checkup or Survey is set.
type Work struct {
	Route string `json:"route,omitempty"`
	// Sweep asks for settings and tags to be checked too.
	Sweep bool `json:"sweep,omitempty"`
	// Priority is the least that the pass has. The route's records may call for more.
	Priority budget.Priority `json:"priority,omitempty"`
	// Booked is the calls that the budget holds for it, and is 0 for a wake that has yet to ask for its turn.
	Booked int `json:"booked,omitempty"`
	// Due is when a wake that has waited for its turn was asked for. A pass that began later covers it.
	Due time.Time `json:"due,omitzero"`
	// Chain counts the wakes in a row that led to this one, and are not on record.
	Chain int `json:"chain,omitempty"`
	// Cause is the trigger, for the logs.
	Cause   string        `json:"cause,omitempty"`
	Notify  *Notification `json:"notify,omitempty"`
	Checkup *Checkup      `json:"probe,omitempty"`
	Survey  *Survey       `json:"survey,omitempty"`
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
	case w.Survey != nil:
		m.Group = fmt.Sprint("survey/", w.Survey.Lane)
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
