package route_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/route"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90": 90 * time.Second, "0.5": 500 * time.Millisecond, "1h30m": 90 * time.Minute,
		"1d": 24 * time.Hour, "1d12h": 36 * time.Hour, "1.5d": 36 * time.Hour, "2D 30m": 48*time.Hour + 30*time.Minute,
	} {
		got, err := route.ParseDuration(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "soon", "-1s", "d", "-1d", "1d-1h", "1d12", "1d1d", "1h1d", "1day", "1..d", "300000d", "106751d24h"} {
		_, err := route.ParseDuration(text)
		assert.ErrorContains(t, err, "is not a duration", text)
	}
}

func TestARoutesFileTakesDays(t *testing.T) {
	r := mustParse(t, scenario{"", "rollout: {deadline: 1d12h, " + steps + "}", canary}.file()).Routes[0]
	assert.Equal(t, 36*time.Hour, r.Rollout.Patience())
}
