package message

import (
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
)

// Survey asks whether things are still as some routes' last passes left them. It holds all that this takes, so
// that it costs no read of the table. Its Work names the first of its routes.
type Survey struct {
	// Lane is its message group. The surveys of one lane run one at a time.
	Lane     int             `json:"lane"`
	Consul   []ConsulSurvey  `json:"consul,omitempty"`
	Listener *ListenerSurvey `json:"listener,omitempty"`
}

// ConsulSurvey is one route's reads, and the digest of what they last gave.
type ConsulSurvey struct {
	Route  string        `json:"route"`
	Reads  catalog.Reads `json:"reads"`
	Digest string        `json:"digest"`
}

// ListenerSurvey is the rules of one listener, which one call reads.
type ListenerSurvey struct {
	ARN  string `json:"arn"`
	Role string `json:"role,omitempty"`
	// Routes has the route of each of Rules.
	Routes []string        `json:"routes"`
	Rules  []lb.RuleWeight `json:"rules"`
}
