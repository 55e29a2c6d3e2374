package route

import "path"

// TypeTargetGroup is an existing AWS target group, with no listener.
const TypeTargetGroup = "target_group"

// TargetGroup is the settings of type target_group. The group may be of any AWS type, so it takes
// the attribute keys of an ALB's and an NLB's.
type TargetGroup struct {
	AWSCommon
	HealthCheckMatcher string    `json:"health_check_matcher,omitempty"`
	SlowStart          *Duration `json:"slow_start,omitempty"`
	ProxyProtocol      *bool     `json:"proxy_protocol,omitempty"`
	PreserveClientIP   *bool     `json:"preserve_client_ip,omitempty"`
}

func (TargetGroup) describe() balancerType { return targetGroupType }

var targetGroupType = balancerType{
	name: TypeTargetGroup, identity: "green_target_group_arn", required: []string{"green_target_group_arn"},
	order: awsOrder, spellings: awsSpellings,
	choices: map[string][]string{"health_check_protocol": checkProtocols},
}

func (s TargetGroup) aws() AWS {
	return AWS{
		AWSCommon: s.AWSCommon, HealthCheckMatcher: s.HealthCheckMatcher,
		SlowStart: s.SlowStart, ProxyProtocol: s.ProxyProtocol, PreserveClientIP: s.PreserveClientIP,
	}
}

func (s TargetGroup) key() string { return s.GreenTargetGroupARN }

// cloudName is the NAME in targetgroup/NAME/ID.
func (s TargetGroup) cloudName() string { return path.Base(path.Dir(s.GreenTargetGroupARN)) }

func (TargetGroup) weighted() bool  { return false }
func (TargetGroup) namesBlue() bool { return false }

func (s TargetGroup) claims(at place, r Route) []claim {
	return groupClaims(at, r, NewLoadBalancer(s).AWS())
}

func (s TargetGroup) check(at place, r Route) {
	b := NewLoadBalancer(s).AWS()
	checkAWS(at, r, b)
	checkHealthTiming(at, r, b, 30, true)
	checkMatcher(at, b, nlbCodes, grpcCodes)
	checkSlowStart(at, b)
}
