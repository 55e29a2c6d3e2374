package telemetry_test

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/lambda/telemetry"
)

func TestMetricsAreOneLineInTheEmbeddedFormat(t *testing.T) {
	var out bytes.Buffer
	telemetry.Emit(&out, time.UnixMilli(1767603600123), "prod",
		telemetry.Value{Name: "Passes", Unit: "Count", Value: 2},
		telemetry.Value{Name: "Broken", Value: math.NaN()},
		telemetry.Value{Name: "Share", Value: 0.5})

	assert.JSONEq(t, `{"Stack": "prod", "Passes": 2, "Share": 0.5, "_aws": {"Timestamp": 1767603600123, "CloudWatchMetrics": [
		{"Namespace": "canarysync", "Dimensions": [["Stack"]], "Metrics": [{"Name": "Passes", "Unit": "Count"}, {"Name": "Share"}]}]}}`, out.String())
	assert.Equal(t, out.Len()-1, strings.Index(out.String(), "\n"))
}

func TestNoValuesWriteNoLine(t *testing.T) {
	var out bytes.Buffer
	telemetry.Emit(&out, time.Unix(0, 0), "prod", telemetry.Value{Name: "Broken", Value: math.Inf(1)})
	assert.Empty(t, out.String())
}

func TestALineBreakInALoggedValueStaysInItsLine(t *testing.T) {
	var out bytes.Buffer
	telemetry.Logger(&out).Info("pass", "route", "a\nb")
	assert.Contains(t, out.String(), `"msg":"pass","route":"a\nb"}`)
	assert.Equal(t, 1, strings.Count(out.String(), "\n"))
}
