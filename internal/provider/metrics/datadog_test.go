package metrics_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/judge"
	"canarysync/internal/route"
)

// The answers are in the form of Datadog's published API model. None is from Datadog itself.

var datadog = route.Check{Type: route.CheckDatadog, Query: "sum:errors{*} / sum:hits{*}", Site: "datadoghq.eu", APIKeySecret: "token", AppKeySecret: "pair"}

func TestDatadogsPointsAreAveragedByTheMinuteAndANullIsNoZero(t *testing.T) {
	samples, err := read(t, datadog, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "https://api.datadoghq.eu/api/v1/query", r.URL.Scheme+"://"+r.URL.Host+r.URL.Path)
		assert.Equal(t, []string{datadog.Query, fmt.Sprint(start.Unix()), fmt.Sprint(start.Unix() + 180)}, []string{r.FormValue("query"), r.FormValue("from"), r.FormValue("to")})
		assert.Equal(t, []string{secretValues["token"], secretValues["pair"]}, []string{r.Header.Get("DD-API-KEY"), r.Header.Get("DD-APPLICATION-KEY")})
		at := func(second int64) float64 { return float64(1000 * (start.Unix() + second)) }
		fmt.Fprintf(w, `{"status":"ok","series":[{"pointlist":[[%f,1],[%f,null],[%f,3],[%f,null],[%f,5],[%f,9]]}]}`, at(0), at(20), at(40), at(60), at(120), at(180))
	})
	require.NoError(t, err)
	assert.Equal(t, []judge.Sample{{At: start, Value: 2}, {At: start.Add(2 * time.Minute), Value: 5}}, samples)
}

func TestNoDataFromDatadogIsNoSample(t *testing.T) {
	for _, body := range []string{`{"status":"ok","series":[]}`, `{"status":"ok","series":[{"pointlist":[]}]}`} {
		samples, err := read(t, datadog, answering(200, body))
		require.NoError(t, err)
		assert.Empty(t, samples)
	}
}

func TestAnErrorFromDatadogNamesItsCause(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		`failed: "Error parsing query"`: answering(200, `{"status":"error","error":"Error parsing query","series":[]}`),
		`failed: "from is invalid"`:     answering(400, `{"errors":["from is invalid"]}`),
		"scope timeseries_query":        answering(403, `{"errors":["Forbidden: s3cret"]}`),
		"2 series":                      answering(200, `{"status":"ok","series":[{},{}]}`),
		"503 Service Unavailable":       answering(503, "<html>"),
		"no answer in time":             nil,
	} {
		_, err := read(t, datadog, handler)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
