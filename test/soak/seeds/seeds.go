// Package seeds reads from the environment which seeds a simulation is to play.
package seeds

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// Chosen returns and logs the seeds that SOAK_SEED and SOAK_SEEDS ask for, or else the usual ones from 1 on.
// A random first seed is never among those.
func Chosen(t *testing.T, usual uint64) (first, count uint64) {
	t.Helper()
	first, count = 1, Setting(t, "SOAK_SEEDS", usual)
	if os.Getenv("SOAK_SEED") == "random" {
		first = usual + 1 + rand.Uint64N(1_000_000_000)
	} else if seed := Setting(t, "SOAK_SEED", 0); seed > 0 {
		first, count = seed, Setting(t, "SOAK_SEEDS", 1)
	}
	t.Logf("SOAK_SEED=%d SOAK_SEEDS=%d", first, count)
	return first, count
}

// Setting reads a whole number from an environment variable, if that is set.
func Setting(t *testing.T, name string, otherwise uint64) uint64 {
	t.Helper()
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	require.NoError(t, err, "%s must be a whole number", name)
	return n
}
