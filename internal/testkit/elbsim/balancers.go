package elbsim

import (
	"cmp"
	"slices"
	"strings"
)

type balancer struct {
	LoadBalancer
	listeners []*listener
}

type listener struct {
	Listener
	balancer *balancer
	rules    []*rule
	flows    map[Flow]Pick
	sources  map[string]string // source address to group, under NLB group stickiness
}

var arnTypes = map[string]string{ALB: "app", NLB: "net", GWLB: "gwy"}

// groupProtocols lists the protocols of the groups that a listener may forward to. A Gateway Load
// Balancer's listener has no protocol.
var groupProtocols = map[string][]string{
	"HTTP":     {"HTTP", "HTTPS"},
	"HTTPS":    {"HTTP", "HTTPS"},
	"TCP":      {"TCP", "TCP_UDP"},
	"TLS":      {"TCP", "TLS"},
	"UDP":      {"UDP", "TCP_UDP"},
	"TCP_UDP":  {"TCP_UDP"},
	"QUIC":     {"QUIC", "TCP_QUIC"},
	"TCP_QUIC": {"TCP_QUIC"},
	"":         {"GENEVE"},
}

// typeFor returns the type of load balancer that serves a group's protocol; a function has none.
func typeFor(protocol string) string {
	switch protocol {
	case "HTTP", "HTTPS", "":
		return ALB
	case "TCP", "TLS", "UDP", "TCP_UDP", "QUIC", "TCP_QUIC":
		return NLB
	case "GENEVE":
		return GWLB
	}
	return ""
}

func (s *Sim) balancer(arn string) (*balancer, error) {
	if b := s.balancers.byARN[arn]; b != nil {
		return b, nil
	}
	return nil, s.missing(arn, "loadbalancer", "load balancer", "LoadBalancerNotFound")
}

func (s *Sim) listener(arn string) (*listener, error) {
	if l := s.listeners.byARN[arn]; l != nil {
		return l, nil
	}
	return nil, s.missing(arn, "listener", "listener", "ListenerNotFound")
}

func (s *Sim) createBalancer(m moment, spec LoadBalancer) (string, error) {
	spec.Type = cmp.Or(spec.Type, ALB)
	spec.VPC = cmp.Or(spec.VPC, DefaultVPC)
	if spec.Zones = slices.Clone(spec.Zones); spec.Zones == nil {
		spec.Zones = s.zonesOf(spec.VPC)
	}
	if arnTypes[spec.Type] == "" || len(spec.Zones) == 0 || !namePattern.MatchString(spec.Name) {
		return "", invalid("A load balancer needs a valid name, a known type and a VPC with subnets")
	}
	spec.ARN = s.arn("loadbalancer/" + arnTypes[spec.Type] + "/" + spec.Name + "/" + s.newID())
	s.balancers.add(spec.ARN, &balancer{LoadBalancer: spec})
	return spec.ARN, s.addTags(m, spec.ARN, spec.Tags)
}

func (s *Sim) createListener(m moment, balancerARN, protocol string, port int, actions []Action) (string, error) {
	b, err := s.balancer(balancerARN)
	if err != nil {
		return "", err
	}
	if typeFor(cmp.Or(protocol, "GENEVE")) != b.Type {
		return "", refuse("UnsupportedProtocol", "Protocol '%s' is not for a load balancer of type '%s'", protocol, b.Type)
	}
	if b.Type == GWLB {
		protocol, port = "", 0
	}
	if slices.ContainsFunc(b.listeners, func(l *listener) bool { return l.Port == port }) {
		return "", refuse("DuplicateListener", "A listener already exists on this port for this load balancer")
	}
	arn := strings.Replace(b.ARN, ":loadbalancer/", ":listener/", 1) + "/" + s.newID()
	l := &listener{
		Listener: Listener{ARN: arn, LoadBalancer: b.ARN, Protocol: protocol, Port: port},
		balancer: b,
		flows:    map[Flow]Pick{},
		sources:  map[string]string{},
	}
	b.listeners = append(b.listeners, l)
	s.listeners.add(arn, l)
	l.DefaultRule, err = s.createRule(m, l, Rule{Default: true, Actions: actions})
	return arn, err
}
