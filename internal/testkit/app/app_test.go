package app_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/clock"
	"canarysync/internal/testkit/app"
)

func TestAnAppsOwnFailuresAreNotDroppedRequests(t *testing.T) {
	web := app.New("web", "v2")
	web.SetErrorShare(0.1)
	got := app.Driver{Handler: web}.Send(100)
	require.Equal(t, 10, got.AppFailed)
	require.Zero(t, got.Dropped())
	require.Equal(t, 100.0, got.Percent("v2"))

	require.Equal(t, 3, app.Driver{Handler: http.NotFoundHandler()}.Send(3).Dropped())
}

func TestAnAppFailsTheRequestsBeyondItsCapacityInEachSecond(t *testing.T) {
	clk, web := clock.NewFake(), app.New("web", "v1")
	web.SetCapacity(clk, 4)
	driver := app.Driver{Handler: web}
	require.Equal(t, map[int]int{http.StatusOK: 4, http.StatusServiceUnavailable: 6}, driver.Send(10).Statuses)

	clk.Advance(time.Second)
	require.Zero(t, driver.Send(4).Failed)
}

func TestAStreamCountsEveryRequestOnce(t *testing.T) {
	web := app.New("web", "v1")
	server, err := app.Serve(web)
	require.NoError(t, err)
	defer server.Close()
	stream := app.Driver{URL: server.URL()}.Start(time.Millisecond)
	require.Eventually(t, func() bool { return stream.Result().Sent >= 3 }, 10*time.Second, time.Millisecond)
	first, rest := stream.Take(), stream.Stop()
	require.Equal(t, web.Served(), first.Versions["v1"]+rest.Versions["v1"])

	server.Close()
	got := app.Driver{URL: server.URL()}.Send(1)
	require.Equal(t, 1, got.Dropped())
	require.Error(t, got.LastError)
}
