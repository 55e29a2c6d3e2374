package rollout

import (
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/core/notice"
	"canarysync/internal/route"
)

// Freeze keeps releases from starting or rising. The zero value is none.
type Freeze struct {
	By, Reason string
	// Until is zero for one that lasts until it is lifted.
	Since, Until time.Time
}

// Holds reports whether the freeze is in force.
func (f Freeze) Holds(now time.Time) bool {
	return !f.Since.IsZero() && (f.Until.IsZero() || now.Before(f.Until))
}

// Lasts says for how long, to follow "frozen".
func (f Freeze) Lasts() string {
	if f.Until.IsZero() {
		return "until it is unfrozen"
	}
	return "until " + f.Until.UTC().Format(time.RFC3339)
}

// Outlasts reports whether the freeze ends after another.
func (f Freeze) Outlasts(other Freeze) bool {
	return !other.Until.IsZero() && (f.Until.IsZero() || f.Until.After(other.Until))
}

// ClosedBy is what a route can be closed by.
type ClosedBy string

// The causes of a Closure.
const (
	RouteFreeze ClosedBy = "freeze"
	StackFreeze ClosedBy = "stack_freeze"
	Windows     ClosedBy = "windows"
)

// Closure is why no release of a route may start or rise.
type Closure struct {
	Cause ClosedBy
	// Freeze is the one that lasts longest, if any holds.
	Freeze Freeze
	// Opens is when every freeze is over and a window is open. It is zero where a person has to act first.
	Opens time.Time
}

// Closed returns nil where releases may start and rise. stack is the whole stack's freeze.
func (s State) Closed(r route.Route, stack Freeze, now time.Time) *Closure {
	if r.Rollout == nil {
		return nil
	}
	c := s.frozen(stack, now)
	switch windows := r.Rollout.Windows; {
	case c == nil:
		if opens := nextOpen(windows, now); !opens.Equal(now) {
			return &Closure{Cause: Windows, Opens: opens}
		}
	case !c.Freeze.Until.IsZero():
		c.Opens = nextOpen(windows, c.Freeze.Until)
	}
	return c
}

func (s State) frozen(stack Freeze, now time.Time) *Closure {
	switch {
	case stack.Holds(now) && (!s.Freeze.Holds(now) || !s.Freeze.Outlasts(stack)):
		return &Closure{Cause: StackFreeze, Freeze: stack}
	case s.Freeze.Holds(now):
		return &Closure{Cause: RouteFreeze, Freeze: s.Freeze}
	}
	return nil
}

// windowSearch is two weeks, since daylight saving can skip the whole of one week's window.
const windowSearch = 15 * 24 * time.Hour

// nextOpen returns the first time from a given one at which a window is open, or zero if there is none. It asks the
// clock on the wall minute by minute, so it needs to know nothing of hours that are skipped or repeated.
func nextOpen(windows []route.Window, from time.Time) time.Time {
	if len(windows) == 0 {
		return from
	}
	var first time.Time
	for _, w := range windows {
		hours := w.Hours()
		zone, err := w.Zone()
		for t := from; err == nil && t.Sub(from) < windowSearch && (first.IsZero() || t.Before(first)); t = t.Truncate(time.Minute).Add(time.Minute) {
			if hours.Covers(t.In(zone)) {
				first = t.In(zone)
			}
		}
	}
	return first
}

func (c *Closure) String() string {
	opens := c.Opens.Format("Mon 2006-01-02 15:04 MST")
	if c.Cause == Windows {
		if c.Opens.IsZero() {
			return "none of its rollout.windows can open; check their time zones, and upgrade the stack if one is new"
		}
		return "it is outside its rollout.windows, and the next opens on " + opens
	}
	text := fmt.Sprintf("it is frozen by %s %s", c.Freeze.By, c.Freeze.Lasts())
	if c.Cause == StackFreeze {
		text = fmt.Sprintf("the whole stack is frozen by %s %s", c.Freeze.By, c.Freeze.Lasts())
	}
	if c.Freeze.Reason != "" {
		text += " (" + c.Freeze.Reason + ")"
	}
	if c.Opens.After(c.Freeze.Until) {
		text += ", and its next window after that opens on " + opens
	}
	return text
}

func (c *Closure) holdup() holdup {
	return holdup{code: notice.Closed, why: c.String(), until: c.Opens}
}

// CheckStart refuses a start under a freeze, which would otherwise go off whenever that is lifted. One outside
// the route's windows waits for the next.
func (s State) CheckStart(name string, cmd Command, stack Freeze, now time.Time) error {
	c := s.frozen(stack, now)
	if c == nil || cmd.Action != Start || cmd.Hotfix {
		return nil
	}
	lift := "`canarysync unfreeze " + name + "`"
	if c.Cause == StackFreeze {
		lift = "`canarysync unfreeze --all`"
	}
	return fmt.Errorf("%s; for a hotfix use `canarysync rollout start %s --override-freeze`, or else %s first", c, name, lift)
}

func (m *machine) freeze(cmd Command) error {
	switch {
	case cmd.Action == Unfreeze && !m.Freeze.Holds(m.now):
		return ignored("the route has no freeze of its own")
	case cmd.Action == Unfreeze:
		m.Freeze = Freeze{}
		m.tell(event.Command, cmd.By, "the route was unfrozen")
	default:
		m.Freeze = Freeze{By: cmd.By, Reason: cmd.Reason, Since: slices.MinFunc([]time.Time{cmd.At, m.now}, time.Time.Compare), Until: cmd.Until}
		m.tell(event.Command, cmd.By, "the route was frozen %s", m.Freeze.Lasts())
	}
	return nil
}
