package gcp

import (
	"encoding/json"
	"path"
	"time"

	"canarysync/internal/core/lb"
	"canarysync/internal/provider/refused"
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
	// Refused holds the targets that could not be attached.
	Refused refused.List `json:"refused_targets,omitzero"`
}

// recall takes an unreadable memo for none, since it is only a hint.
func recall(stored lb.Memo, sp spec) memo {
	empty := func() memo { return memo{Running: map[string]operation{}, Batch: map[string]int{}} }
	m := struct {
		memo
		// ByEndpoint is an earlier form of Refused, by ZONE/VM/TARGET, that names no service.
		ByEndpoint map[string]struct {
			Why   string    `json:"why"`
			Until time.Time `json:"until"`
		} `json:"refused"`
	}{memo: empty()}
	if json.Unmarshal(stored, &m) != nil || m.Running == nil || m.Batch == nil {
		return empty()
	}
	for endpoint, r := range m.ByEndpoint {
		for _, svc := range sp.services() {
			m.Refused.AddUntil(r.Until, svc.link.name(), lb.Rejection{Target: refused.ParseTarget(path.Base(endpoint)), Why: r.Why})
		}
	}
	return m.memo
}
