// Package notice is what a pass has to say about a route: what it withheld or skipped, and why.
package notice

import (
	"fmt"
	"time"
)

// Level is how much a notice matters, and whether waiting can help.
type Level string

// The levels. Every one but Warning means that the route has not converged.
const (
	Warning Level = "warning" // worth knowing; nothing is withheld
	Skipped Level = "skipped" // an instance or a target was left out
	Waiting Level = "waiting" // a health check or a timer is running
	Stalled Level = "stalled" // may end by itself, but should not last
	Blocked Level = "blocked" // something has to change first
	Refused Level = "refused" // no write is allowed
	Failed  Level = "failed"  // a call failed
)

// Transient reports whether time alone may end a notice of this level.
func (l Level) Transient() bool { return l == Waiting || l == Stalled }

// Serious reports whether a notice of this level makes the route stuck, if it lasts.
func (l Level) Serious() bool { return l == Stalled || l == Blocked || l == Refused || l == Failed }

// Notice is something withheld, skipped or worth knowing.
type Notice struct {
	Level Level
	Code  Code
	// Rule is the number of the safety rule behind it, or 0.
	Rule int
	// Message says what, why and what to do.
	Message string
	// Until is when a timer ends.
	Until time.Time
}

// New makes a notice, with the rule that its code belongs to.
func New(level Level, code Code, format string, args ...any) Notice {
	return Notice{Level: level, Code: code, Rule: rules[code], Message: fmt.Sprintf(format, args...)}
}

// Ending returns the notice with the time at which its timer ends.
func (n Notice) Ending(until time.Time) Notice {
	n.Until = until
	return n
}

// WorthAnotherLook reports whether a pass in a few seconds may find the notice gone.
func (n Notice) WorthAnotherLook() bool {
	return n.Level.Transient() || n.Level == Failed || n.Code == ConsulUnknown || n.Code == NoFailover
}
