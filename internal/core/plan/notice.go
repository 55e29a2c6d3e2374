package plan

import (
	"fmt"
	"strings"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
)

// Level is how much a notice matters, and whether waiting can help.
type Level string

// The levels. Every one but Warning means that the route has not converged.
const (
	Warning Level = "warning" // worth knowing; nothing is withheld
	Skipped Level = "skipped" // an instance or a target was left out
	Waiting Level = "waiting" // a health check or a timer is running
	Stalled Level = "stalled" // may clear by itself, but should not last
	Blocked Level = "blocked" // something has to change first
	Refused Level = "refused" // no write is allowed
	Failed  Level = "failed"  // a call failed
)

// Passes reports whether time alone may clear a notice of this level.
func (l Level) Passes() bool { return l == Waiting || l == Stalled }

// Sticks reports whether a notice of this level makes the route stuck, if it lasts.
func (l Level) Sticks() bool { return l == Stalled || l == Blocked || l == Refused || l == Failed }

// Notice is something withheld, skipped or worth knowing.
type Notice struct {
	Level Level `json:"level"`
	// Rule is the number of the safety rule behind it, or 0.
	Rule int `json:"safety_rule,omitempty"`
	// Message says what, why and what to do.
	Message string `json:"message"`
	// Until is when a timer ends.
	Until time.Time `json:"until,omitzero"`
}

// Clears reports whether another look soon may find the notice gone.
func (n Notice) Clears() bool { return n.Level.Passes() || n.Level == Failed || n.Rule == ruleUnknown }

// The safety rules that notices cite.
const (
	ruleUnknown   = 1
	ruleOrder     = 2
	ruleFit       = 3
	ruleFailover  = 4
	ruleFloor     = 5
	ruleDoubt     = 6
	ruleOwnership = 7
	ruleContain   = 8
	ruleGoingBack = 10
)

func (b *balancer) note(level Level, rule int, format string, args ...any) {
	b.out.Notices = append(b.out.Notices, Notice{Level: level, Rule: rule, Message: fmt.Sprintf(format, args...)})
}

func (b *balancer) noteUntil(until time.Time, rule int, format string, args ...any) {
	b.out.Notices = append(b.out.Notices, Notice{Level: Waiting, Rule: rule, Message: fmt.Sprintf(format, args...), Until: until})
}

// noteSkipped names the first few instances, since a fault in a template skips them all alike.
func (b *balancer) noteSkipped(messages []string) {
	const shown = 10
	for _, m := range messages[:min(len(messages), shown)] {
		b.note(Skipped, ruleContain, "%s", m)
	}
	if len(messages) > shown {
		b.note(Skipped, ruleContain, "%d more instances are skipped", len(messages)-shown)
	}
}

func (b *balancer) record(kind event.Kind, by string, weight *int, format string, args ...any) {
	b.out.Events = append(b.out.Events, event.Event{
		Kind: kind, By: by, LoadBalancer: b.Label, GreenWeight: weight, Summary: fmt.Sprintf(format, args...),
	})
}

// some lists the first few targets.
func some(targets []lb.Target) string {
	const shown = 4
	var names []string
	for _, t := range targets[:min(len(targets), shown)] {
		names = append(names, t.String())
	}
	if len(targets) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(targets)-shown)
	}
	return strings.Join(names, ", ")
}
