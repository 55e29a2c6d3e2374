package route

import "time"

// Rollout describes a route's releases.
type Rollout struct {
	Steps    []Step    `json:"steps"`
	Deadline *Duration `json:"deadline,omitempty"`
	Checks   []Check   `json:"checks,omitempty"`
	Auto     bool      `json:"auto,omitempty"`
}

// Patience is the longest that a step waits for health, for evidence or for approval.
func (r Rollout) Patience() time.Duration { return Or(r.Deadline, Duration(time.Hour)).Std() }

// Step gives the new side a weight and holds it. With Approve, the release then waits for a person.
type Step struct {
	Weight  int      `json:"weight"`
	Hold    Duration `json:"hold,omitempty"`
	Approve bool     `json:"approve,omitempty"`
}

// The check types.
const (
	CheckErrorRate  = "error_rate"
	CheckLatency    = "latency"
	CheckAlarm      = "alarm"
	CheckPrometheus = "prometheus"
)

// TargetHealthCheck names the check that every release has. No other check may take the name.
const TargetHealthCheck = "target_health"

// Check judges the new side. Which keys apply depends on Type.
type Check struct {
	Type string `json:"type"`
	Name string `json:"name,omitempty"`

	// error_rate: the ceiling, and how many times the old side's rate is tolerated (default 1).
	MaxPercent *float64 `json:"max_percent,omitempty"`
	MaxRatio   *float64 `json:"max_ratio,omitempty"`
	// latency: 99 unless given.
	Percentile *float64 `json:"percentile,omitempty"`
	// alarm
	Names []string `json:"names,omitempty"`
	// prometheus
	URL         string `json:"url,omitempty"`
	Query       string `json:"query,omitempty"`
	TokenSecret string `json:"token_secret,omitempty"`
	// latency (in seconds) and prometheus
	Max *Bound `json:"max,omitempty"`
	Min *Bound `json:"min,omitempty"`
}

// Bound is a check's limit. The file may write it as a duration (500ms), which is kept in seconds.
type Bound float64

// The notification types.
const (
	NotifySNS          = "sns"
	NotifySlack        = "slack"
	NotifyWebhook      = "webhook"
	NotifyAlertmanager = "alertmanager"
)

// Notify is one destination for a route's notifications. Which keys apply depends on Type.
type Notify struct {
	Type string `json:"type"`
	// sns
	TopicARN string `json:"topic_arn,omitempty"`
	// slack takes URLSecret; webhook takes URL or URLSecret, and SigningSecret.
	URL           string `json:"url,omitempty"`
	URLSecret     string `json:"url_secret,omitempty"`
	SigningSecret string `json:"signing_secret,omitempty"`
	// alertmanager: every member of the cluster.
	URLs []string `json:"urls,omitempty"`
}
