// Package telemetry writes the functions' logs and CloudWatch metrics, both as lines of JSON.
package telemetry

import (
	"encoding/json"
	"io"
	"log/slog"
	"math"
	"time"
)

// Namespace is the CloudWatch namespace of the metrics.
const Namespace = "canarysync"

// Logger returns a logger that writes one JSON object a line.
func Logger(w io.Writer) *slog.Logger { return slog.New(slog.NewJSONHandler(w, nil)) }

// Value is one measurement. Unit is one of CloudWatch's, such as Count or Milliseconds, or empty.
type Value struct {
	Name, Unit string
	Value      float64
}

// Count is a Value that counts things.
func Count(name string, n int) Value { return Value{Name: name, Unit: "Count", Value: float64(n)} }

type metadata struct {
	Timestamp         int64
	CloudWatchMetrics []directive
}

type directive struct {
	Namespace  string
	Dimensions [][]string
	Metrics    []definition
}

type definition struct {
	Name string
	Unit string `json:",omitempty"`
}

// Emit writes one line in CloudWatch's embedded metric format, with the dimension Stack. Names must
// be distinct, and at most 100. A value that is not finite is left out, so that it cannot cost the others.
func Emit(w io.Writer, now time.Time, stack string, values ...Value) {
	// The format wants each value at the root under its own name, which no struct can express.
	line := map[string]any{}
	var metrics []definition
	for _, v := range values {
		if math.IsNaN(v.Value) || math.IsInf(v.Value, 0) {
			continue
		}
		line[v.Name] = v.Value
		metrics = append(metrics, definition{Name: v.Name, Unit: v.Unit})
	}
	if len(metrics) == 0 {
		return
	}
	line["Stack"] = stack
	line["_aws"] = metadata{
		Timestamp:         now.UnixMilli(),
		CloudWatchMetrics: []directive{{Namespace: Namespace, Dimensions: [][]string{{"Stack"}}, Metrics: metrics}},
	}
	// Where the log cannot be written, there is nowhere to say so.
	_ = json.NewEncoder(w).Encode(line)
}
