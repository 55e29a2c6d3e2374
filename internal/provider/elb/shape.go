package elb

import (
	"cmp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

const genevePort = 6081

// shape is what cannot change about a target group, but for its port.
type shape struct {
	Protocol    string `json:"protocol,omitempty"`
	Version     string `json:"version,omitempty"`
	TargetType  string `json:"target_type,omitempty"`
	AddressType string `json:"address_type,omitempty"`
	VPC         string `json:"vpc,omitempty"`
}

// shape returns what a created group looks like behind a listener.
func (sp spec) shape(on listener) shape {
	b := sp.entry
	sh := shape{
		Protocol:    strings.ToUpper(b.Protocol),
		TargetType:  cmp.Or(strings.ToLower(b.TargetType), "ip"),
		AddressType: cmp.Or(strings.ToLower(b.IPAddressType), "ipv4"),
		VPC:         cmp.Or(b.VPCID, on.VPC),
	}
	switch b.Type {
	case route.TypeALB:
		sh.Protocol = cmp.Or(sh.Protocol, "HTTP")
		sh.Version = cmp.Or(strings.ToUpper(b.ProtocolVersion), "HTTP1")
	case route.TypeGWLB:
		sh.Protocol = "GENEVE"
	default:
		if on.Protocol == "UDP" || on.Protocol == "TCP_UDP" {
			sh.Protocol = cmp.Or(sh.Protocol, on.Protocol)
		}
		sh.Protocol = cmp.Or(sh.Protocol, "TCP")
	}
	return sh
}

func shapeOf(g types.TargetGroup) shape {
	return shape{
		Protocol:    string(g.Protocol),
		Version:     strings.ToUpper(aws.ToString(g.ProtocolVersion)),
		TargetType:  string(g.TargetType),
		AddressType: cmp.Or(string(g.IpAddressType), "ipv4"),
		VPC:         aws.ToString(g.VpcId),
	}
}

func (sh shape) http() bool   { return sh.Protocol == "HTTP" || sh.Protocol == "HTTPS" }
func (sh shape) udp() bool    { return sh.Protocol == "UDP" || sh.Protocol == "TCP_UDP" }
func (sh shape) geneve() bool { return sh.Protocol == "GENEVE" }
func (sh shape) grpc() bool   { return sh.Version == "GRPC" }

// port is a placeholder: every target carries its own, so that instances can change port without
// a new group.
func (sh shape) port() int32 {
	if sh.geneve() {
		return genevePort
	}
	return 80
}

func (sh shape) accepts() lb.Accepts {
	accepts := lb.Accepts{Addressing: lb.IPv4}
	switch {
	case sh.TargetType == "instance":
		accepts.Addressing = lb.InstanceID
	case sh.AddressType == "ipv6":
		accepts.Addressing = lb.IPv6
	}
	if sh.geneve() {
		accepts.FixedPort = genevePort
	}
	return accepts
}
