package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/clock"
	"canarysync/internal/testkit/tools"
)

// sharedClock is the machine's clock plus a lead that the test moves and other processes read from a
// file. The judge needs whole, closed minutes, so three releases would take half an hour in real time.
//
// Production binaries have no switch for their clock. The test builds its own with `go build -overlay`,
// whose one difference is that clock.Real.Now adds the lead. The lead moves in steps and only between
// passes, so that a slow machine makes the test slower, but changes nothing in what the stack sees.
type sharedClock struct {
	clock.Real
	file string
	lead atomic.Int64
}

func (c *sharedClock) Now() time.Time { return c.Real.Now().Add(c.Lead()) }

func (c *sharedClock) Lead() time.Duration { return time.Duration(c.lead.Load()) }

func (c *sharedClock) advance(t *testing.T, d time.Duration) {
	t.Helper()
	c.lead.Add(int64(d))
	require.NoError(t, os.WriteFile(c.file+".next", []byte(c.Lead().String()), 0o600))
	require.NoError(t, os.Rename(c.file+".next", c.file))
}

// buildOnSharedClock returns a clock, and a folder with the functions and the command line that follow it.
func buildOnSharedClock(t *testing.T) (*sharedClock, string) {
	t.Helper()
	needTools(t)
	dir, err := os.MkdirTemp(built, "clock")
	require.NoError(t, err)
	c := &sharedClock{file: filepath.Join(dir, "lead")}
	c.advance(t, 0)

	const now = "time.Now().UTC()"
	pkg := filepath.Join(tools.Root(), "internal", "clock")
	source, err := os.ReadFile(filepath.Join(pkg, "clock.go"))
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), now))
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(pkg, "clock.go"): filepath.Join(dir, "clock.go"),
		filepath.Join(pkg, "ahead.go"): filepath.Join(tools.Root(), "test", "e2e", "testdata", "ahead.go"),
	}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "clock.go"), []byte(strings.Replace(string(source), now, now+".Add(ahead())", 1)), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	require.NoError(t, inCheckout("go", "build", "-overlay", filepath.Join(dir, "overlay.json"),
		"-ldflags", "-s -w -X 'canarysync/internal/clock.aheadFile="+c.file+"'", "-o", dir, "./functions/...", "./cmd/canarysync"))
	return c, dir
}
