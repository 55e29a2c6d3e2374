package words_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/core/words"
)

func TestOnlyOneIsSingular(t *testing.T) {
	assert.Equal(t, "0 targets", words.Count(0, "target"))
	assert.Equal(t, "1 target", words.Count(1, "target"))
	assert.Equal(t, "1200000 requests", words.Count(1.2e6, "request"))
}

func TestASpanEndsWithoutZeros(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"0s": -time.Second, "40s": 40 * time.Second, "2m": 2*time.Minute + time.Millisecond, "1m30s": 90 * time.Second,
		"10m": 10 * time.Minute, "1h": time.Hour, "1h30m": 90 * time.Minute, "1h5s": time.Hour + 5*time.Second,
	} {
		assert.Equal(t, want, words.Span(d))
	}
}
