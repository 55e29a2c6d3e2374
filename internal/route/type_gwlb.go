package route

// TypeGWLB is the listener of a Gateway Load Balancer.
const TypeGWLB = "gwlb"

// GWLB is the settings of type gwlb.
type GWLB struct {
	AWSCommon
	AWSListener
	StickinessType string `json:"stickiness_type,omitempty"`
	TargetFailover string `json:"target_failover,omitempty"`
}

func (GWLB) describe() balancerType { return gwlbType }

var gwlbType = balancerType{
	name: TypeGWLB, identity: "listener_arn", required: []string{"listener_arn"},
	order: awsOrder, spellings: awsSpellings,
	choices: map[string][]string{
		"stickiness_type":       {"source_ip_dest_ip_proto", "source_ip_dest_ip"},
		"target_failover":       {"rebalance", "no_rebalance"},
		"health_check_protocol": checkProtocols,
		"target_type":           targetTypes,
	},
}

func (s GWLB) aws() AWS {
	return AWS{AWSCommon: s.AWSCommon, AWSListener: s.AWSListener, StickinessType: s.StickinessType, TargetFailover: s.TargetFailover}
}

func (GWLB) weighted() bool { return false }

// namesBlue is false because a blue group here is only the placeholder that the listener was created with.
func (GWLB) namesBlue() bool { return false }

func (s GWLB) claims(at place, r Route) []claim {
	return defaultActionClaims(at, r, NewLoadBalancer(s).AWS())
}

func (s GWLB) check(at place, r Route) {
	b := NewLoadBalancer(s).AWS()
	checkAWS(at, r, b)
	checkHealthTiming(at, r, b, 10, true)
	refuseStickinessAttributes(at, b, "stickiness_type")
	if (b.BlueTargetGroupARN == "") == (b.GreenTargetGroupARN == "") {
		at.key("green_target_group_arn").fail("a Gateway Load Balancer forwards to one group; give exactly one of green_target_group_arn " +
			"(to feed the listener's group) and blue_target_group_arn (the listener's empty placeholder, for a created group to replace)")
	}
}
