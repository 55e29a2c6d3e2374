package route

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Window is a time of the week in which releases may start and rise. It goes by the clock on the wall, so it
// follows daylight saving. One whose To is not after its From ends on the next day.
type Window struct {
	// Days are those on which it begins. None means all.
	Days     []string `json:"days,omitempty"`
	From     string   `json:"from"`
	To       string   `json:"to"`
	Timezone string   `json:"timezone,omitempty"`
}

// Weekdays are the values of days, in the order of time.Weekday.
var Weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

const minutesInDay = 24 * 60

// Zone is UTC unless one is named.
func (w Window) Zone() (*time.Location, error) { return time.LoadLocation(cmp.Or(w.Timezone, "UTC")) }

// Hours are a window's days, and its times as minutes of the day.
type Hours struct {
	days     []string
	from, to int
}

// Hours reads the times of a valid window.
func (w Window) Hours() Hours {
	from, _ := minuteOfDay(w.From)
	to, _ := minuteOfDay(w.To)
	return Hours{w.Days, from, to}
}

// Covers reports whether the window is open at a time, which has to be in the window's zone.
func (h Hours) Covers(local time.Time) bool {
	now, today := local.Hour()*60+local.Minute(), int(local.Weekday())
	beginsOn := func(day int) bool { return len(h.days) == 0 || slices.Contains(h.days, Weekdays[day%7]) }
	if h.from < h.to {
		return beginsOn(today) && h.from <= now && now < h.to
	}
	return beginsOn(today) && h.from <= now || beginsOn(today+6) && now < h.to
}

// minuteOfDay reads a time on the 24-hour clock. 24:00 is the end of the day.
func minuteOfDay(text string) (int, bool) {
	if text == "24:00" {
		return minutesInDay, true
	}
	t, err := time.Parse("15:04", text)
	return t.Hour()*60 + t.Minute(), err == nil
}

// spellTime gives an hour its leading zero.
func spellTime(text string) string {
	if t, err := time.Parse("15:04", text); err == nil {
		return t.Format("15:04")
	}
	return text
}

// spellDay shortens a day's full name.
func spellDay(text string) string {
	for day, short := range Weekdays {
		if strings.EqualFold(text, time.Weekday(day).String()) {
			return short
		}
	}
	return strings.ToLower(text)
}

func checkWindow(at place, w Window) {
	for i, day := range w.Days {
		at.key("days").item(i).required(day, "a day, or remove the entry")
		at.key("days").item(i).oneOf(day, Weekdays)
	}
	from, okFrom := checkTimeOfDay(at.key("from"), w.From)
	to, okTo := checkTimeOfDay(at.key("to"), w.To)
	switch {
	case okFrom && from == minutesInDay:
		at.key("from").fail(`24:00 is the end of a day; write "00:00" for its start`)
	case okFrom && okTo && from == to:
		at.key("to").fail(`is the same as from; for a whole day, write from: "00:00" and to: "24:00"`)
	}
	if _, err := w.Zone(); err != nil || w.Timezone == "Local" || w.Timezone == "localtime" {
		at.key("timezone").fail("%.80q is not a time zone; give its name in the tz database, in the same letter case, such as Europe/Berlin, America/New_York or UTC", w.Timezone)
	}
}

func checkTimeOfDay(at place, text string) (int, bool) {
	at.required(text, `a time on the 24-hour clock, such as "09:00"`)
	minute, ok := minuteOfDay(text)
	if !ok && text != "" {
		at.fail(`%.40q is not a time of day; write it on the 24-hour clock, such as "09:00" or "16:30"`, text)
	}
	return minute, ok
}
