package observe

import (
	"slices"
	"time"

	"canarysync/internal/core/lb"
)

// Write is one of our own writes that a read may not show yet. It is stored before it is sent, so the
// list also holds the writes of a pass that was killed.
type Write struct {
	// Number orders the writes of one load balancer.
	Number int
	// At is when the call returned, or else when it was about to be made.
	At       time.Time
	Verb     lb.Verb
	Resource string
	Targets  []lb.Target
	// Forward is what a shift writes, and Before what it replaces.
	Forward, Before lb.Forward
	// Landed is true once the load balancer has accepted the write. Otherwise it may or may not have
	// taken effect, even if its call failed.
	Landed bool
	// Shown is true once a read has shown a shift. That is less sure, since the read may be from before
	// a hand edit that the shift was to undo.
	Shown bool
}

// Sending returns the memory with an op among its recent writes, and the op's number. before is the
// forward action that the op was planned from.
func (m Memory) Sending(op lb.Op, before lb.Forward, now time.Time) (Memory, int) {
	w := Write{Number: 1, At: now, Verb: op.Verb, Resource: op.Resource, Targets: op.Targets}
	if len(m.Writes) > 0 {
		w.Number = m.Writes[len(m.Writes)-1].Number + 1
	}
	if op.Forward != nil {
		w.Forward, w.Before = *op.Forward, before
	}
	m.Writes = append(slices.Clip(m.Writes), w)
	return m, w.Number
}

// Landed returns the memory once the load balancer has accepted a write, for these of its targets.
func (m Memory) Landed(number int, targets []lb.Target, now time.Time) Memory {
	return m.amend(number, func(w *Write) { w.At, w.Targets, w.Landed = now, targets, true })
}

// Failed returns the memory once a write's call has failed, which does not show that it had no effect.
func (m Memory) Failed(number int, now time.Time) Memory {
	return m.amend(number, func(w *Write) { w.At = now })
}

// NotSent returns the memory without a write that was left out after all.
func (m Memory) NotSent(number int) Memory {
	m.Writes = slices.DeleteFunc(slices.Clone(m.Writes), func(w Write) bool { return w.Number == number })
	return m
}

func (m Memory) amend(number int, edit func(*Write)) Memory {
	m.Writes = slices.Clone(m.Writes)
	for i := range m.Writes {
		if m.Writes[i].Number == number {
			edit(&m.Writes[i])
		}
	}
	return m
}

// stillRunning dates from now the last write of each kind, if its outcome is unknown, since that may be the
// operation that the cloud is still carrying out.
func stillRunning(writes []Write, now time.Time) []Write {
	writes = slices.Clone(writes)
	for i, w := range writes {
		replaced := slices.ContainsFunc(writes[i+1:], func(later Write) bool { return later.Verb == w.Verb && later.Resource == w.Resource })
		if !w.Landed && !replaced {
			writes[i].At = now
		}
	}
	return writes
}

// recent returns the writes that a read may lag behind.
func recent(writes []Write, lag time.Duration, readAt time.Time) (kept []Write) {
	for _, w := range writes {
		if readAt.Before(w.At.Add(lag)) {
			kept = append(kept, w)
		}
	}
	return kept
}

func shiftsAmong(writes []Write) []Write {
	return slices.DeleteFunc(slices.Clone(writes), func(w Write) bool { return w.Verb != lb.Shift })
}

// inEffect returns the shifts of which one has had the last word: the last that has landed or been
// shown, and all after it.
func inEffect(shifts []Write) []Write {
	for i, w := range slices.Backward(shifts) {
		if w.Landed || w.Shown {
			return shifts[i:]
		}
	}
	return shifts
}
