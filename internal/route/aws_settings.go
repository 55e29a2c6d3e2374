package route

import (
	"path"
	"strings"
)

// The keys that several of AWS's types share.

// AWSCommon holds the keys of every AWS type.
type AWSCommon struct {
	RoleARN             string `json:"role_arn,omitempty"`
	GreenTargetGroupARN string `json:"green_target_group_arn,omitempty"`

	EnableHealthCheck             *bool     `json:"enable_health_check,omitempty"`
	HealthCheckPath               string    `json:"health_check_path,omitempty"`
	HealthCheckProtocol           string    `json:"health_check_protocol,omitempty"`
	HealthCheckPort               string    `json:"health_check_port,omitempty"`
	HealthCheckInterval           *Duration `json:"health_check_interval,omitempty"`
	HealthCheckTimeout            *Duration `json:"health_check_timeout,omitempty"`
	HealthCheckHealthyThreshold   *int      `json:"health_check_healthy_threshold,omitempty"`
	HealthCheckUnhealthyThreshold *int      `json:"health_check_unhealthy_threshold,omitempty"`

	DeregistrationDelay *Duration         `json:"deregistration_delay,omitempty"`
	Attributes          map[string]string `json:"attributes,omitempty"`
	TargetGroupTags     map[string]string `json:"target_group_tags,omitempty"`
	GreenTags           map[string]string `json:"green_tags,omitempty"`
}

// AWSListener holds the keys of the AWS types that have a listener.
type AWSListener struct {
	ListenerARN        string            `json:"listener_arn,omitempty"`
	BlueTargetGroupARN string            `json:"blue_target_group_arn,omitempty"`
	VPCID              string            `json:"vpc_id,omitempty"`
	TargetType         string            `json:"target_type,omitempty"`
	LBTags             map[string]string `json:"lb_tags,omitempty"`
}

func (l AWSListener) key() string { return l.ListenerARN }

// cloudName is the NAME in listener/KIND/NAME/ID/ID.
func (l AWSListener) cloudName() string { return path.Base(path.Dir(path.Dir(l.ListenerARN))) }

// AWSWeighted holds the keys of the AWS types that split traffic.
type AWSWeighted struct {
	EnableStickiness *bool             `json:"enable_stickiness,omitempty"`
	Protocol         string            `json:"protocol,omitempty"`
	IPAddressType    string            `json:"ip_address_type,omitempty"`
	BlueTags         map[string]string `json:"blue_tags,omitempty"`
}

// awsOrder is the order in which the AWS types' keys are stored. A new key needs no place in it.
var awsOrder = strings.Fields(`role_arn listener_arn listener_rule_arn listener_rule_priority hosts paths headers
	enable_stickiness stickiness_duration preview blue_target_group_arn green_target_group_arn vpc_id protocol
	protocol_version target_type ip_address_type enable_health_check health_check_path health_check_matcher
	health_check_protocol health_check_port health_check_interval health_check_timeout health_check_healthy_threshold
	health_check_unhealthy_threshold deregistration_delay slow_start proxy_protocol preserve_client_ip stickiness_type
	target_failover attributes lb_tags target_group_tags blue_tags green_tags`)

var awsSpellings = map[string]func(string) string{
	"hosts":                 strings.ToLower,
	"target_type":           strings.ToLower,
	"ip_address_type":       strings.ToLower,
	"stickiness_type":       strings.ToLower,
	"target_failover":       strings.ToLower,
	"health_check_port":     strings.ToLower,
	"vpc_id":                strings.ToLower,
	"protocol":              strings.ToUpper,
	"protocol_version":      strings.ToUpper,
	"health_check_protocol": strings.ToUpper,
	"health_check_matcher":  withoutSpaces,
	"attributes": func(s string) string {
		if lower := strings.ToLower(s); lower == "true" || lower == "false" {
			return lower
		}
		return s
	},
	"listener_rule_arn": func(s string) string {
		if strings.EqualFold(s, DefaultRule) {
			return DefaultRule
		}
		return s
	},
}

// AWS is a copy of an entry of any of AWS's types, for the checks and the one adapter that those
// types share. A key that the entry's type lacks is empty.
type AWS struct {
	LoadBalancer
	AWSCommon
	AWSListener
	AWSWeighted
	ALBRule

	ProtocolVersion, HealthCheckMatcher string
	SlowStart                           *Duration
	ProxyProtocol, PreserveClientIP     *bool
	StickinessType, TargetFailover      string
}

// awsSettings is the settings of one of AWS's types.
type awsSettings interface{ aws() AWS }

// OnAWS reports whether the load balancer is of one of AWS's types.
func (b LoadBalancer) OnAWS() bool {
	s, _ := b.settings()
	_, onAWS := s.(awsSettings)
	return onAWS
}

// AWS returns the entry's AWS keys, which are all empty for a load balancer in another cloud.
func (b LoadBalancer) AWS() AWS {
	var entry AWS
	if s, onAWS := b.Settings.(awsSettings); onAWS {
		entry = s.aws()
	}
	entry.LoadBalancer = b
	return entry
}

// WeightsExistingRule reports whether the weights are in a rule, a listener or a URL map that outlasts the route.
func (b LoadBalancer) WeightsExistingRule() bool {
	s, _ := b.settings()
	alb, isALB := s.(ALB)
	return b.Weighted() && (!isALB || alb.ListenerRuleARN != "")
}
