package bench

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/testkit/rig"
	"canarysync/internal/testkit/tools"
)

func TestAThousandQueuedWakesTakeTwoPassesAndEndRight(t *testing.T) {
	b, err := drainBacklog(t.Context())
	require.NoError(t, err)
	assert.LessOrEqual(t, b.passes, 2)
	assert.Len(t, b.want, 110)
	assert.Equal(t, b.want, b.got)
}

func TestFiveHundredRoutesUnderThrottling(t *testing.T) {
	f, err := newFleet(t.Context(), sweptRoutes, rig.Options{})
	require.NoError(t, err)
	w, err := f.watchSweeps(t.Context(), 8)
	require.NoError(t, err)

	t.Run("the sweep keeps to half of the describe rate, and writes nothing", func(t *testing.T) {
		assert.LessOrEqual(t, w.peakMinute, 60*describeRate/2)
		assert.Zero(t, w.throttled)
		assert.Zero(t, w.writes)
	})
	t.Run("split routes are checked every minute", func(t *testing.T) {
		assert.Zero(t, w.missed)
		assert.LessOrEqual(t, w.splitGap, splitWait)
	})
	t.Run("the rest take turns", func(t *testing.T) {
		assert.GreaterOrEqual(t, w.turns, 450*w.minutes/30, "a full turn takes at most half an hour")
		assert.Equal(t, 1, w.most, "none has a second turn while others wait")
	})
	t.Run("an abort does not wait for the wakes ahead of it", func(t *testing.T) {
		took, err := f.timeAbort(t.Context())
		require.NoError(t, err)
		assert.Positive(t, took)
		assert.LessOrEqual(t, took, 2*time.Second)
	})
}

func TestTheDocsGiveTheRequestsThatABadVersionHurts(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Run(t.Context(), &out, Options{Log: io.Discard}, "hurt"))
	assert.NotContains(t, out.String(), "missed")
	page, err := os.ReadFile(filepath.Join(tools.Root(), "docs", "performance.md"))
	require.NoError(t, err)
	for line := range strings.Lines(out.String()) {
		assert.True(t, strings.Contains(string(page), line), "docs/performance.md lacks: %s", line)
	}
}

func TestThePlansThatAreTimedReplaceTargets(t *testing.T) {
	_, _, err := timePlans(1000, 1)
	assert.NoError(t, err)
}

func TestCallsSideBySideCountOnce(t *testing.T) {
	between := func(from, to int64) span { return span{time.Unix(from, 0), time.Unix(to, 0)} }
	parts := []span{between(18, 25), between(12, 15), between(13, 14), between(5, 11), between(14, 16), between(30, 31)}
	assert.Equal(t, 7*time.Second, between(10, 20).covered(parts))
}

func TestItemsAreBilledInWholeUnits(t *testing.T) {
	sized := func(n int) record.Item { return record.Item{Body: make([]byte, n-itemOverhead)} }
	assert.Equal(t, 1, units(4096))
	assert.Equal(t, 1, units(1024, sized(1024)))
	assert.Equal(t, 2, units(1024, sized(1025)))
	assert.Equal(t, 2, units(4096, sized(2000), sized(2000), sized(2000)))
}

func TestAnHourOfOneRouteIsCounted(t *testing.T) {
	m := newMeter()
	hour, err := countHour(t.Context(), 1, m)
	require.NoError(t, err)
	assert.EqualValues(t, 2, hour[webhooks])
	assert.EqualValues(t, 60+2+hour[inboxMessages], hour[workMessages], "sweeps, webhooks and follow-ups")
	assert.GreaterOrEqual(t, hour[writeUnits], hour[workMessages])
	assert.Contains(t, m.metrics, "Passes")
}

func TestTheDocsNameEveryMeasureAndItem(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(tools.Root(), "docs", "performance.md"))
	require.NoError(t, err)
	for _, name := range Names() {
		assert.Contains(t, string(page), "`"+name+"`")
	}
	for _, cells := range bill(nil) {
		assert.Contains(t, string(page), "| "+strings.Join(cells, " | ")+" |")
	}
}
