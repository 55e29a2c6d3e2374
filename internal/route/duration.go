package route

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration is written in any form that ParseDuration reads.
type Duration time.Duration

// Std converts to the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// Seconds returns the whole seconds in d.
func (d Duration) Seconds() int { return int(d.Std() / time.Second) }

// MarshalText writes hours at most, never days, which every released version can read back.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.Std().String()), nil }

// UnmarshalText reads what ParseDuration does.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	if err == nil {
		*d = Duration(parsed)
	}
	return err
}

// ParseDuration reads 90s, 5m, 1h30m, 1d12h or a number of seconds. A day is 24 hours, and comes
// first. Letter case and spaces mean nothing, and a negative duration is an error.
func ParseDuration(text string) (time.Duration, error) {
	s := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		s += "s"
	}
	d, ok := withDays(s)
	if !ok || d < 0 {
		return 0, fmt.Errorf("%.80q is not a duration; write 90s, 5m, 1d or a number of seconds", text)
	}
	return d, nil
}

// withDays is time.ParseDuration with a leading count of days.
func withDays(s string) (time.Duration, bool) {
	count, rest, hasDays := strings.Cut(s, "d")
	if !hasDays {
		d, err := time.ParseDuration(s)
		return d, err == nil
	}
	if strings.Trim(count, "0123456789.") != "" || strings.ContainsAny(rest, "+-") {
		return 0, false
	}
	asHours, err := time.ParseDuration(count + "h")
	if err != nil {
		return 0, false
	}
	var remainder time.Duration
	if rest != "" {
		if remainder, err = time.ParseDuration(rest); err != nil {
			return 0, false
		}
	}
	if asHours > (math.MaxInt64-remainder)/24 {
		return 0, false
	}
	return 24*asHours + remainder, true
}
