package route

import "strings"

// TypeNLB is a listener of a Network Load Balancer.
const TypeNLB = "nlb"

// NLB is the settings of type nlb.
type NLB struct {
	AWSCommon
	AWSListener
	AWSWeighted
	HealthCheckMatcher string `json:"health_check_matcher,omitempty"`
	ProxyProtocol      *bool  `json:"proxy_protocol,omitempty"`
	PreserveClientIP   *bool  `json:"preserve_client_ip,omitempty"`
}

func (NLB) describe() balancerType { return nlbType }

var nlbType = balancerType{
	name: TypeNLB, identity: "listener_arn", required: []string{"listener_arn"}, blueKey: "blue_target_group_arn",
	order: awsOrder, spellings: awsSpellings,
	choices: map[string][]string{
		"protocol":              {"TCP", "UDP", "TCP_UDP", "TLS"},
		"health_check_protocol": checkProtocols,
		"target_type":           targetTypes,
		"ip_address_type":       ipAddressTypes,
	},
}

func (s NLB) aws() AWS {
	return AWS{
		AWSCommon: s.AWSCommon, AWSListener: s.AWSListener, AWSWeighted: s.AWSWeighted,
		HealthCheckMatcher: s.HealthCheckMatcher, ProxyProtocol: s.ProxyProtocol, PreserveClientIP: s.PreserveClientIP,
	}
}

func (NLB) weighted() bool    { return true }
func (s NLB) namesBlue() bool { return s.BlueTargetGroupARN != "" }

func (s NLB) claims(at place, r Route) []claim {
	return defaultActionClaims(at, r, NewLoadBalancer(s).AWS())
}

func (s NLB) check(at place, r Route) {
	b := NewLoadBalancer(s).AWS()
	checkAWS(at, r, b)
	checkHealthTiming(at, r, b, 30, true)
	checkMatcher(at, b, nlbCodes)
	refuseStickinessAttributes(at, b, "enable_stickiness")
	if b.Protocol == "TLS" && Or(b.EnableStickiness, false) {
		at.key("enable_stickiness").fail("AWS has no source IP stickiness for TLS; remove this key, or pass TLS through a TCP listener")
	}
	if strings.HasSuffix(b.Protocol, "UDP") && !Or(b.PreserveClientIP, true) {
		at.key("preserve_client_ip").fail("AWS always preserves the client's IP for %s; remove this key", b.Protocol)
	}
}
