package gcp

import (
	"encoding/json"
	"time"

	"canarysync/internal/core/lb"
)

// memo is what one session leaves for the next.
type memo struct {
	// Running holds each resource's unfinished operation, by link. A resource takes one at a time.
	Running map[string]operation `json:"running,omitempty"`
	// Held lists the links of what carries the route's marks, to be let go of once the routes file
	// stops naming it.
	Held []string `json:"held,omitempty"`
	// Batch limits the next attach to a group, by link, while a bad endpoint is being singled out.
	Batch map[string]int `json:"batch,omitempty"`
	// Refused holds the endpoints that Google would not take.
	Refused map[string]refusal `json:"refused,omitempty"`
}

type refusal struct {
	Why   string    `json:"why"`
	Until time.Time `json:"until"`
}

// recall takes an unreadable memo for none, since it is only a hint.
func recall(stored lb.Memo) memo {
	empty := func() memo {
		return memo{Running: map[string]operation{}, Batch: map[string]int{}, Refused: map[string]refusal{}}
	}
	m := empty()
	if json.Unmarshal(stored, &m) != nil || m.Running == nil || m.Batch == nil || m.Refused == nil {
		return empty()
	}
	return m
}
