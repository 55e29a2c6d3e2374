package route

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"canarysync/internal/route/placeholder"
)

// The check types.
const (
	CheckHTTP       = "http"
	CheckErrorRate  = "error_rate"
	CheckLatency    = "latency"
	CheckAlarm      = "alarm"
	CheckPrometheus = "prometheus"
	CheckCloudWatch = "cloudwatch"
	CheckDatadog    = "datadog"
	CheckWebhook    = "webhook"
)

// The names of the checks that are not in the file, which no other may take. Every release has the first.
const (
	TargetHealthCheck = "target_health"
	NomadCheck        = "nomad"
)

// A check's modes.
const (
	ModeGate    = "gate"    // may fail, and must pass
	ModeGuard   = "guard"   // may fail, and never blocks
	ModeObserve = "observe" // only reports
)

// Check judges the new side. Which keys apply depends on Type.
type Check struct {
	Type string `json:"type"`
	Name string `json:"name,omitempty"`

	// error_rate: the ceiling, and how many times the old side's rate is tolerated (default 1).
	MaxPercent   *float64 `json:"max_percent,omitempty"`
	MaxRatio     *float64 `json:"max_ratio,omitempty"`
	ClientErrors *bool    `json:"client_errors,omitempty"`
	// latency: 99 unless given.
	Percentile *float64 `json:"percentile,omitempty"`
	// alarm
	Names []string `json:"names,omitempty"`

	// http
	Path         string    `json:"path,omitempty"`
	Method       string    `json:"method,omitempty"`
	Host         string    `json:"host,omitempty"`
	Scheme       string    `json:"scheme,omitempty"`
	Port         *int      `json:"port,omitempty"`
	Status       string    `json:"status,omitempty"`
	BodyContains string    `json:"body_contains,omitempty"`
	Timeout      *Duration `json:"timeout,omitempty"`

	// prometheus. Some are also keys of http, datadog or webhook.
	URL             string            `json:"url,omitempty"`
	Query           string            `json:"query,omitempty"`
	TokenSecret     string            `json:"token_secret,omitempty"`
	BasicAuthSecret string            `json:"basic_auth_secret,omitempty"`
	SigV4           bool              `json:"sigv4,omitempty"`
	Headers         map[string]string `json:"headers,omitempty"`
	// webhook
	URLSecret     string `json:"url_secret,omitempty"`
	SigningSecret string `json:"signing_secret,omitempty"`
	// cloudwatch
	Namespace  string            `json:"namespace,omitempty"`
	Metric     string            `json:"metric,omitempty"`
	Dimensions map[string]string `json:"dimensions,omitempty"`
	Statistic  string            `json:"statistic,omitempty"`
	Expression string            `json:"expression,omitempty"`
	// datadog
	Site         string `json:"site,omitempty"`
	APIKeySecret string `json:"api_key_secret,omitempty"`
	AppKeySecret string `json:"app_key_secret,omitempty"`

	// latency (in seconds), prometheus, cloudwatch and datadog
	Max *Bound `json:"max,omitempty"`
	Min *Bound `json:"min,omitempty"`

	// Every type takes these.
	Mode     string   `json:"mode,omitempty"`
	Warmup   Duration `json:"warmup,omitempty"`
	Failures *int     `json:"failures,omitempty"`
}

// Bound is a check's limit. The file may write it as a duration (500ms), which is kept in seconds.
type Bound float64

// FailuresInARow is how many bad readings fail the check.
func (c Check) FailuresInARow() int {
	if c.Type == CheckHTTP {
		return Or(c.Failures, 3)
	}
	return Or(c.Failures, 1)
}

// Screens reports whether the check has a say before the new side's first traffic.
func (c Check) Screens() bool {
	return (c.Type == CheckHTTP || c.Type == CheckAlarm) && c.Mode != ModeObserve
}

// ByTheMinute reports whether the check reads whole minutes, which come some minutes late.
func (c Check) ByTheMinute() bool {
	return slices.Contains([]string{CheckErrorRate, CheckLatency, CheckCloudWatch, CheckDatadog}, c.Type)
}

// ProbeTimeout is how long an http check waits for a whole answer.
func (c Check) ProbeTimeout() time.Duration { return Or(c.Timeout, Duration(2*time.Second)).Std() }

// WantedStatus is an http check's status codes, as in 200-299 or 200,302.
func (c Check) WantedStatus() string { return cmp.Or(c.Status, "200-299") }

// TakesStatus reports whether a status code passes an http check.
func (c Check) TakesStatus(code int) bool {
	ranges, _ := statusRanges(c.WantedStatus())
	return slices.ContainsFunc(ranges, func(r [2]int) bool { return r[0] <= code && code <= r[1] })
}

func statusRanges(text string) (ranges [][2]int, valid bool) {
	for part := range strings.SplitSeq(text, ",") {
		if class, isClass := strings.CutSuffix(strings.ToLower(part), "xx"); isClass {
			part = class + "00-" + class + "99"
		}
		from, to, isRange := strings.Cut(part, "-")
		low, _ := strconv.Atoi(from)
		high := low
		if isRange {
			high, _ = strconv.Atoi(to)
		}
		if low < 200 || high < low || high > 599 {
			return nil, false
		}
		ranges = append(ranges, [2]int{low, high})
	}
	return ranges, true
}

// Filled returns the check with a release's values in place of its placeholders. With an error, key names
// where the fault is.
func (c Check) Filled(values placeholder.Values) (filled Check, key string, err error) {
	switch c.Type {
	case CheckPrometheus:
		c.Query, err = values.PromQL(c.Query)
		return c, "query", err
	case CheckDatadog:
		c.Query, err = values.Datadog(c.Query)
		return c, "query", err
	}
	c.Dimensions = maps.Clone(c.Dimensions)
	for _, name := range slices.Sorted(maps.Keys(c.Dimensions)) {
		if c.Dimensions[name], err = values.Plain(c.Dimensions[name]); err != nil {
			return c, "dimensions", err
		}
	}
	c.Expression, err = values.CloudWatch(c.Expression)
	return c, "expression", err
}
