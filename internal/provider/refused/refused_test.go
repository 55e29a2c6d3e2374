package refused_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/provider/refused"
)

var (
	start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	one   = lb.Target{ID: "10.0.0.1", Port: 80}
)

func listed(l *refused.List, now time.Time, members ...lb.Member) []lb.Rejection {
	groups := []lb.Group{{Resource: lb.Resource{Key: "green"}, Members: members}}
	l.Review(now, groups)
	return groups[0].Refused
}

func reopened(t *testing.T, l *refused.List) (*refused.List, int) {
	data, err := json.Marshal(l)
	require.NoError(t, err)
	var again refused.List
	require.NoError(t, json.Unmarshal(data, &again))
	return &again, len(data)
}

func TestTheWaitDoublesUpToItsLimit(t *testing.T) {
	for noRoom, waits := range map[bool][]int{false: {60, 120, 240, 480, 900, 900}, true: {15, 30, 60, 60}} {
		l, now := &refused.List{}, start
		rejection := lb.Rejection{Target: one, Why: "no", NoRoom: noRoom}
		for _, seconds := range waits {
			l.Add(now, "green", 0, rejection)
			l, _ = reopened(t, l)
			now = now.Add(time.Duration(seconds) * time.Second)
			assert.Equal(t, []lb.Rejection{rejection}, listed(l, now.Add(-time.Second)))
			assert.Empty(t, listed(l, now))
		}
	}
}

func TestSiftKeepsGroupsApart(t *testing.T) {
	var l refused.List
	early, other := lb.Target{ID: "10.0.0.2"}, lb.Target{ID: "10.0.0.3"}
	l.Add(start.Add(-time.Minute), "green", 0, lb.Rejection{Target: early})
	l.Add(start, "green", 0, lb.Rejection{Target: one, Why: "no"})
	l.Add(start, "blue", 0, lb.Rejection{Target: other})
	fresh, due, waiting := l.Sift(start, "green", []lb.Target{one, early, other})
	assert.Equal(t, []lb.Target{other}, fresh)
	assert.Equal(t, []lb.Target{early}, due)
	assert.Equal(t, lb.Rejected{{Target: one, Why: "no"}}, waiting)
}

func TestARefusalIsForgotten(t *testing.T) {
	member := func(id string, health lb.Health) lb.Member {
		return lb.Member{Target: lb.Target{ID: id, Port: 80}, Health: health}
	}
	a, b := member("10.0.1.1", lb.Healthy), member("10.0.1.2", lb.Unhealthy)
	for name, c := range map[string]struct {
		noRoom    bool
		later     time.Duration
		members   []lb.Member
		forgotten bool
	}{
		"once the target is a member":          {members: []lb.Member{member(one.ID, lb.Initial)}, forgotten: true},
		"not while it only drains":             {members: []lb.Member{member(one.ID, lb.Draining)}},
		"once nobody has asked for an hour":    {later: 61 * time.Minute, forgotten: true},
		"not because a sound group shrinks":    {members: []lb.Member{a}},
		"once a full group has fewer targets":  {noRoom: true, members: []lb.Member{a, member("10.0.1.2", lb.Draining)}, forgotten: true},
		"not while a full group stays as full": {noRoom: true, members: []lb.Member{a, b}},
	} {
		var l refused.List
		l.Add(start, "green", 2, lb.Rejection{Target: one, NoRoom: c.noRoom})
		listed(&l, start.Add(c.later), c.members...)
		assert.Equal(t, c.forgotten, l.IsZero(), name)
	}
}

func TestEveryKindOfTargetIsStoredWithItsOwnReason(t *testing.T) {
	var l refused.List
	for _, target := range []lb.Target{one, {ID: "10.0.0.2"}, {ID: "2001:db8::1"}, {ID: "2001:db8::2", Port: 443}, {ID: "i-0abc", Port: 80}} {
		l.Add(start, "green", 0, lb.Rejection{Target: target, Why: "'" + target.ID + "' is not valid"})
	}
	again, _ := reopened(t, &l)
	require.Len(t, listed(again, start), 5)
	assert.Equal(t, listed(&l, start), listed(again, start))
}

func TestTheStoredListIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		why   func(int) string
		least int
	}{
		"one reason":   {func(int) string { return "no" }, 1000},
		"many reasons": {func(i int) string { return fmt.Sprintf("%d<%01000d", i, 0) }, 50},
	} {
		var l refused.List
		for i := range 5000 {
			l.Add(start, "green", 0, lb.Rejection{Target: lb.Target{ID: fmt.Sprintf("10.100.%d.%d", 100+i/100, 100+i%100), Port: 8080}, Why: c.why(i)})
		}
		again, size := reopened(t, &l)
		assert.LessOrEqual(t, size, 24<<10, name)
		assert.GreaterOrEqual(t, len(listed(again, start)), c.least, name)
	}
}
