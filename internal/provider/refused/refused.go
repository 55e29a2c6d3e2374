// Package refused remembers the targets that a load balancer would not take, so that an adapter asks
// again only after a wait that grows. An adapter keeps one List in its memo.
package refused

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"canarysync/internal/core/lb"
)

// A wait doubles with each refusal, from the first to the longest. A sound target that found no room
// is capacity that the route lacks, so it waits less.
const (
	firstWait, longestWait             = time.Minute, 15 * time.Minute
	firstNoRoomWait, longestNoRoomWait = 15 * time.Second, time.Minute

	// unwantedAfter is how long a target may be due and not asked for before it is forgotten.
	unwantedAfter = time.Hour
	// longestWhy is in characters.
	longestWhy = 300
)

// List holds the refusals of one load balancer, by the Resource.Key of each group. The zero List is empty.
type List struct {
	refusals map[key]refusal
}

type key struct {
	group  string
	target lb.Target
}

type refusal struct {
	Why    string `json:"why"`
	NoRoom bool   `json:"no_room,omitempty"`
	// Size is how many targets the group held when it had no room.
	Size int `json:"size,omitempty"`
	// Wait is in seconds, and ends at Due, in Unix time.
	Wait int64 `json:"wait"`
	Due  int64 `json:"due"`
}

func (r refusal) waiting(now time.Time) bool { return now.Unix() < r.Due }

func (r refusal) of(target lb.Target) lb.Rejection {
	return lb.Rejection{Target: target, Why: r.Why, NoRoom: r.NoRoom}
}

// IsZero reports whether there is nothing to store.
func (l List) IsZero() bool { return len(l.refusals) == 0 }

// Add notes that a group refused targets. size is how many it holds, and matters only for NoRoom.
func (l *List) Add(now time.Time, group string, size int, rejections ...lb.Rejection) {
	for _, one := range rejections {
		at := key{group, one.Target}
		next := refusal{Why: fmt.Sprintf("%.*s", longestWhy, one.Why), NoRoom: one.NoRoom}
		wait, longest := firstWait, longestWait
		if one.NoRoom {
			next.Size, wait, longest = size, firstNoRoomWait, longestNoRoomWait
		}
		if last, again := l.refusals[at]; again && last.NoRoom == one.NoRoom {
			wait = min(max(wait, 2*time.Duration(last.Wait)*time.Second), longest)
		}
		next.Wait, next.Due = int64(wait.Seconds()), now.Add(wait).Unix()
		l.put(at, next)
	}
}

// AddUntil notes a refusal whose wait is already running.
func (l *List) AddUntil(due time.Time, group string, one lb.Rejection) {
	l.put(key{group, one.Target}, refusal{Why: one.Why, Due: due.Unix()})
}

func (l *List) put(at key, r refusal) {
	if l.refusals == nil {
		l.refusals = map[key]refusal{}
	}
	l.refusals[at] = r
}

// Sift divides the targets of a Register: those with no refusal, those that are due another try,
// and those that have to wait.
func (l *List) Sift(now time.Time, group string, targets []lb.Target) (fresh, due []lb.Target, waiting lb.Rejected) {
	for _, target := range targets {
		switch r, known := l.refusals[key{group, target}]; {
		case !known:
			fresh = append(fresh, target)
		case r.waiting(now):
			waiting = append(waiting, r.of(target))
		default:
			due = append(due, target)
		}
	}
	return fresh, due, waiting
}

// Review forgets what the groups just read have outdated, and fills in each one's Refused.
func (l *List) Review(now time.Time, groups []lb.Group) {
	maps.DeleteFunc(l.refusals, func(_ key, r refusal) bool { return !r.waiting(now.Add(-unwantedAfter)) })
	for i := range groups {
		g := &groups[i]
		for _, m := range g.Members {
			if m.Health != lb.Draining {
				delete(l.refusals, key{g.Key, m.Target})
			}
		}
		size := Size(g.Members)
		for at, r := range l.refusals {
			switch {
			case at.group != g.Key:
			case r.NoRoom && size < r.Size:
				delete(l.refusals, at)
			case r.waiting(now):
				g.Refused = append(g.Refused, r.of(at.target))
			}
		}
		slices.SortFunc(g.Refused, func(a, b lb.Rejection) int {
			return cmp.Or(cmp.Compare(a.Target.ID, b.Target.ID), cmp.Compare(a.Target.Port, b.Target.Port))
		})
	}
}

// MadeRoom forgets every NoRoom refusal, after a target was removed. A quota may be the whole load
// balancer's, so the group does not matter.
func (l *List) MadeRoom() {
	maps.DeleteFunc(l.refusals, func(_ key, r refusal) bool { return r.NoRoom })
}

// Forget drops a group's refusals, after a change to the group that may have removed their cause.
func (l *List) Forget(group string) {
	maps.DeleteFunc(l.refusals, func(at key, _ refusal) bool { return at.group == group })
}

// Size counts the members that are not on their way out.
func Size(members []lb.Member) (n int) {
	for _, m := range members {
		if m.Health != lb.Draining {
			n++
		}
	}
	return n
}
