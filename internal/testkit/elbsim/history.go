package elbsim

import "time"

// always is the time of set-up, before anything that a clock shows.
var always time.Time

// memory is how long a replaced value is kept, and so bounds delays and stale reads.
const memory = time.Hour

// history is a value over time. The API, a stale read and the data plane are the same state read
// at different times, so nothing has to run when the clock moves. Stored values are never mutated.
type history[T any] []version[T]

type version[T any] struct {
	since time.Time
	value T
}

func (h history[T]) versionAt(t time.Time) version[T] {
	for i := len(h) - 1; i >= 0; i-- {
		if !h[i].since.After(t) {
			return h[i]
		}
	}
	return version[T]{}
}

// at returns the zero value for a time before the first version.
func (h history[T]) at(t time.Time) T { return h.versionAt(t).value }

// with returns the history in which value holds from t on.
func (h history[T]) with(t time.Time, value T) history[T] {
	for len(h) > 0 && !h[len(h)-1].since.Before(t) {
		h = h[:len(h)-1]
	}
	for len(h) > 1 && t.Sub(h[1].since) > memory {
		h = h[1:]
	}
	return append(h, version[T]{t, value})
}

// moment is when an edit is checked, and from when it holds: the same but for set-up.
type moment struct{ now, from time.Time }

func (s *Sim) edit() moment {
	now := s.clock.Now()
	return moment{now, now}
}

func (s *Sim) setUp() moment { return moment{s.clock.Now(), always} }

// table finds resources by ARN and lists them in order of creation.
type table[T any] struct {
	byARN map[string]T
	all   []T
}

func (t *table[T]) add(arn string, item T) {
	if t.byARN == nil {
		t.byARN = map[string]T{}
	}
	t.byARN[arn] = item
	t.all = append(t.all, item)
}
