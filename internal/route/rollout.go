package route

import "time"

// Rollout describes a route's releases.
type Rollout struct {
	Steps    []Step    `json:"steps"`
	Deadline *Duration `json:"deadline,omitempty"`
	Checks   []Check   `json:"checks,omitempty"`
	Auto     bool      `json:"auto,omitempty"`
	Nomad    *Nomad    `json:"nomad,omitempty"`
	Windows  []Window  `json:"windows,omitempty"`
	Group    string    `json:"group,omitempty"`
	After    *After    `json:"after,omitempty"`
}

// After makes a route a later wave: a version starts here once Routes have served it for Soak.
type After struct {
	Routes []string `json:"routes"`
	Soak   Duration `json:"soak,omitempty"`
}

// Nomad names the job whose deployments a route's releases promote or fail.
type Nomad struct {
	Address     string `json:"address"`
	Job         string `json:"job"`
	Namespace   string `json:"namespace,omitempty"`
	TokenSecret string `json:"token_secret,omitempty"`
	TLSSecret   string `json:"tls_secret,omitempty"`
}

// StartsUnasked reports whether a release starts when something new appears. Nomad's canaries wait for one.
func (r Rollout) StartsUnasked() bool { return r.Auto || r.Nomad != nil }

// Patience is the longest that a step waits for health, for evidence or for approval.
func (r Rollout) Patience() time.Duration { return Or(r.Deadline, Duration(time.Hour)).Std() }

// Step gives the new side a weight and holds it. With Approve, the release then waits for a person.
type Step struct {
	Weight  int      `json:"weight"`
	Hold    Duration `json:"hold,omitempty"`
	Approve bool     `json:"approve,omitempty"`
}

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
	// webhook and alertmanager
	HeadersSecret string `json:"headers_secret,omitempty"`
	// Events are the kinds that the destination gets. None means all.
	Events []string `json:"events,omitempty"`
}
