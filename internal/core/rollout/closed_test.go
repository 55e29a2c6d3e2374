package rollout_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

func utc(t *testing.T, text string) time.Time {
	at, err := time.Parse("2006-01-02 15:04", text)
	require.NoError(t, err)
	return at
}

// windowed is a route with windows, each written as "days from to zone".
func windowed(windows ...string) route.Route {
	r := route.Route{Rollout: &route.Rollout{}}
	for _, w := range windows {
		parts := strings.Fields(w)
		r.Rollout.Windows = append(r.Rollout.Windows, route.Window{Days: strings.Split(parts[0], ","), From: parts[1], To: parts[2], Timezone: parts[3]})
	}
	return r
}

// Berlin's clocks skip from 02:00 to 03:00 on Sunday 2026-03-29, at 01:00 UTC, and go back on Sunday 2026-10-25, at 01:00 UTC.
func TestWindowsGoByTheClockOnTheWall(t *testing.T) {
	const office, open = "mon,fri 09:00 16:00 Europe/Berlin", ""
	for name, c := range map[string]struct{ window, now, opens string }{
		"its first minute":                {office, "2026-03-27 08:00", open},
		"its last":                        {office, "2026-03-27 14:59", open},
		"into summer time":                {office, "2026-03-27 15:00", "2026-03-30 07:00"},
		"into winter time":                {office, "2026-10-23 14:00", "2026-10-26 08:00"},
		"a start that is skipped":         {"sun 02:30 04:00 Europe/Berlin", "2026-03-29 00:00", "2026-03-29 01:00"},
		"a window that is skipped":        {"sun 02:00 03:00 Europe/Berlin", "2026-03-22 02:00", "2026-04-05 00:00"},
		"an hour that comes twice":        {"sun 02:00 02:30 Europe/Berlin", "2026-10-25 00:30", "2026-10-25 01:00"},
		"past midnight, by its first day": {"sat 22:00 06:00 Europe/Berlin", "2026-10-25 04:59", open},
		"and not the morning of that day": {"sat 22:00 06:00 Europe/Berlin", "2026-10-24 02:00", "2026-10-24 20:00"},
		"the zone's day, and not UTC's":   {"mon 09:00 24:00 Pacific/Auckland", "2026-01-04 20:00", open},
		"a change of half an hour":        {"sun 09:00 10:00 Australia/Lord_Howe", "2026-10-03 00:00", "2026-10-03 22:00"},
	} {
		closed := rollout.State{}.Closed(windowed(c.window), rollout.Freeze{}, utc(t, c.now))
		if c.opens == open {
			assert.Nil(t, closed, name)
		} else if assert.NotNil(t, closed, name) {
			assert.Equal(t, utc(t, c.opens), closed.Opens.UTC(), name)
		}
	}
}

func TestARouteOpensOnceEveryFreezeIsOverAndAWindowIsOpen(t *testing.T) {
	now, r := utc(t, "2026-01-05 10:00"), windowed("wed 09:00 16:00 UTC", "mon,tue 09:00 16:00 UTC")
	own := rollout.State{Freeze: rollout.Freeze{By: "ops", Reason: "migration", Since: now, Until: utc(t, "2026-01-05 18:00")}}
	stack := rollout.Freeze{By: "lead", Since: now, Until: utc(t, "2026-01-05 12:00")}
	assert.EqualValues(t, "it is frozen by ops until 2026-01-05T18:00:00Z (migration), and its next window after that opens on Tue 2026-01-06 09:00 UTC", own.Closed(r, stack, now).String())
	assert.Equal(t, stack.Until, rollout.State{}.Closed(r, stack, now).Opens)
	assert.Nil(t, rollout.State{}.Closed(r, stack, stack.Until))

	stack.Until = time.Time{}
	assert.Equal(t, &rollout.Closure{Cause: rollout.StackFreeze, Freeze: stack}, own.Closed(r, stack, now))
}

func TestAZoneThatCannotBeLoadedIsClosed(t *testing.T) {
	closed := rollout.State{}.Closed(windowed("mon 00:00 24:00 Atlantis/Capital"), rollout.Freeze{}, utc(t, "2026-01-05 10:00"))
	assert.Contains(t, closed.String(), "check their time zones")
}
