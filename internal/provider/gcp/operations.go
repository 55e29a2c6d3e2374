package gcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"canarysync/internal/core/lb"
)

// How long a pass waits for one operation, and for all. An abort queues behind the pass, so the
// rest is left to the next one.
const (
	operationPatience = 3 * time.Second
	sessionPatience   = 6 * time.Second
)

const done = "DONE"

// operation is a write that Google has accepted.
type operation struct {
	Name string `json:"name"`
	// What completes "... backend service web-green".
	What string `json:"what"`
	// Attaching are on their way into the backend service that Service names.
	Attaching []storedTarget `json:"attaching,omitempty"`
	Service   string         `json:"service,omitempty"`
	// Detaching are on their way out, whatever the group still lists.
	Detaching []storedTarget `json:"detaching,omitempty"`
}

// storedTarget is a target as the memo holds it.
type storedTarget struct {
	ID   string `json:"id"`
	Port int    `json:"port,omitempty"`
}

func (op operation) on(l link) string { return op.What + " " + l.label() }

// write starts an operation on a resource and follows it briefly. start gets a fresh request ID.
func (s *session) write(ctx context.Context, l link, op operation, start func(id string) (*compute.Operation, error)) error {
	if earlier, running := s.memo.Running[string(l)]; running && s.unfollowed[string(l)] == "" {
		return stillRunning(l, earlier)
	}
	started, err := start(uuid.NewString())
	if err != nil {
		return s.ended(l, op, explain(err))
	}
	op.Name = started.Name
	s.memo.Running[string(l)] = op
	delete(s.unfollowed, string(l))
	if started.Status != done {
		if started = s.wait(ctx, l, op.Name); started == nil || started.Status != done {
			return stillRunning(l, op)
		}
	}
	delete(s.memo.Running, string(l))
	return s.ended(l, op, outcome(started))
}

func stillRunning(l link, op operation) error {
	return fmt.Errorf("%w: Google is still %s; the next pass goes on", lb.ErrNotYet, op.on(l))
}

// wait returns nil where no answer came. Google may also answer early; either way the next read
// looks again.
func (s *session) wait(ctx context.Context, l link, name string) *compute.Operation {
	if s.patience <= 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(operationPatience, s.patience))
	defer cancel()
	defer func(began time.Time) { s.patience -= time.Since(began) }(time.Now())
	var op *compute.Operation
	if l.zone() == "" {
		op, _ = s.api.GlobalOperations.Wait(l.project(), name).Context(ctx).Do()
	} else {
		op, _ = s.api.ZoneOperations.Wait(l.project(), l.zone(), name).Context(ctx).Do()
	}
	return op
}

// follow looks up the operations that are still running. One that cannot be looked up holds nothing
// back: Google itself refuses a write to a busy resource.
func (s *session) follow(ctx context.Context) {
	links := slices.Sorted(maps.Keys(s.memo.Running))
	found, errs := make([]*compute.Operation, len(links)), make([]error, len(links))
	var calls batch
	for i, key := range links {
		l, name := link(key), s.memo.Running[key].Name
		calls.add(func() error {
			if l.zone() == "" {
				found[i], errs[i] = s.api.GlobalOperations.Get(l.project(), name).Context(ctx).Do()
			} else {
				found[i], errs[i] = s.api.ZoneOperations.Get(l.project(), l.zone(), name).Context(ctx).Do()
			}
			return nil
		})
	}
	_ = calls.run() // each call keeps its own error
	s.unfollowed = map[string]string{}
	for i, key := range links {
		l, op := link(key), s.memo.Running[key]
		switch err := explain(errs[i]); {
		case is(err, (*failure).missing):
			delete(s.memo.Running, key) // Google has forgotten it, so it is long over
		case err != nil:
			s.unfollowed[key] = fmt.Sprintf("the operation %s could not be looked up: %v", op.on(l), err)
		case found[i].Status == done:
			delete(s.memo.Running, key)
			s.report(l, op, s.ended(l, op, outcome(found[i])))
		}
	}
}

// report notes a failure that came after its own pass, unless it only asks for another try.
func (s *session) report(l link, op operation, err error) {
	if err != nil && !errors.Is(err, errNarrowed) && !errors.Is(err, lb.ErrNotYet) && !errors.Is(err, lb.ErrThrottled) {
		s.failures = append(s.failures, fmt.Sprintf("%s failed (%s): %v", op.on(l), op.Name, err))
	}
}

// unfinished lists the operations that are still running. The busy ones forbid any write: those on the URL map,
// and on a route that is leaving all. The attaching ones add endpoints, which may get requests at any moment.
func (s *session) unfinished(leaving bool) (busy, attaching []string) {
	for _, key := range slices.Sorted(maps.Keys(s.memo.Running)) {
		op, l := s.memo.Running[key], link(key)
		switch name := "the operation " + op.on(l); {
		case s.unfollowed[key] != "":
		case leaving || l.collection() == urlMaps:
			busy = append(busy, name)
		case len(op.Attaching) > 0:
			attaching = append(attaching, name)
		}
	}
	return busy, attaching
}
