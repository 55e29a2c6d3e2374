package elbsim

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const genevePort = 6081

type group struct {
	arn      string
	spec     history[*Group] // nil once deleted; without tags and targets
	balancer history[*balancer]
	members  []*member
	byAddr   map[string]*member
	turn     int
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,30}[A-Za-z0-9])?$`)

func (s *Sim) group(t time.Time, arn string) (*group, *Group, error) {
	if g := s.groups.byARN[arn]; g != nil && g.spec.at(t) != nil {
		return g, g.spec.at(t), nil
	}
	return nil, nil, s.missing(arn, "targetgroup", "target group", "TargetGroupNotFound")
}

func (s *Sim) groupNamed(t time.Time, name string) *group {
	for _, g := range s.groups.all {
		if spec := g.spec.at(t); spec != nil && spec.Name == name {
			return g
		}
	}
	return nil
}

// createGroup returns an existing group of the same name and settings untouched, whoever made it.
func (s *Sim) createGroup(m moment, spec Group) (*group, error) {
	tags := spec.Tags
	spec.Tags, spec.Targets = nil, nil
	if err := cmp.Or(s.completeGroup(&spec), checkTags(tags)); err != nil {
		return nil, err
	}
	if g := s.groupNamed(m.now, spec.Name); g != nil {
		if !sameSettings(*g.spec.at(m.now), spec) {
			return nil, refuse("DuplicateTargetGroupName", "A target group with the same name '%s' exists, but with different settings", spec.Name)
		}
		return g, nil
	}
	if err := s.checkGroupQuota(m.now, spec.Protocol); err != nil {
		return nil, err
	}
	spec.ARN = s.arn("targetgroup/" + spec.Name + "/" + s.newID())
	spec.Attributes = defaultAttributes(&spec)
	g := &group{arn: spec.ARN, byAddr: map[string]*member{}}
	g.spec = g.spec.with(m.from, &spec)
	s.groups.add(g.arn, g)
	return g, s.addTags(m, g.arn, tags)
}

func sameSettings(a, b Group) bool {
	return a.Protocol == b.Protocol && a.ProtocolVersion == b.ProtocolVersion && a.Port == b.Port && a.VPC == b.VPC &&
		a.TargetType == b.TargetType && a.IPAddressType == b.IPAddressType && a.HealthCheck == b.HealthCheck
}

func (s *Sim) checkGroupQuota(t time.Time, protocol string) error {
	quota, count := s.opts.Quotas.Groups, 0
	if protocol == "GENEVE" {
		quota = s.opts.Quotas.GeneveGroups
	}
	for _, g := range s.groups.all {
		if spec := g.spec.at(t); spec != nil && (spec.Protocol == "GENEVE") == (protocol == "GENEVE") {
			count++
		}
	}
	if count >= quota {
		return refuse("TooManyTargetGroups", "The quota of %d target groups has been reached", quota)
	}
	return nil
}

// completeGroup fills in AWS's defaults and checks the result.
func (s *Sim) completeGroup(g *Group) error {
	g.TargetType = cmp.Or(g.TargetType, "instance")
	g.IPAddressType = cmp.Or(g.IPAddressType, "ipv4")
	web := g.Protocol == "HTTP" || g.Protocol == "HTTPS"
	if web {
		g.ProtocolVersion = cmp.Or(g.ProtocolVersion, "HTTP1")
	}
	switch {
	case !namePattern.MatchString(g.Name):
		return invalid("Target group name '%s' must be up to 32 letters, digits and hyphens, with no hyphen at either end", g.Name)
	case !slices.Contains([]string{"ip", "instance", "lambda"}, g.TargetType):
		return invalid("Target type '%s' must be one of 'instance, ip, lambda'", g.TargetType)
	case g.IPAddressType != "ipv4" && g.IPAddressType != "ipv6":
		return invalid("IP address type '%s' must be one of 'ipv4, ipv6'", g.IPAddressType)
	case g.IPAddressType == "ipv6" && (g.TargetType == "lambda" || g.Protocol == "GENEVE"):
		return invalid("IP address type 'ipv6' is not supported for this target group")
	case !web && g.ProtocolVersion != "":
		return invalid("A protocol version can only be specified for HTTP and HTTPS target groups")
	case web && !slices.Contains([]string{"HTTP1", "HTTP2", "GRPC"}, g.ProtocolVersion):
		return invalid("Protocol version '%s' must be one of 'HTTP1, HTTP2, GRPC'", g.ProtocolVersion)
	case g.TargetType == "lambda":
		if g.Protocol != "" || g.Port != 0 || g.VPC != "" {
			return invalid("Protocol, port and VPC ID cannot be specified for target groups with target type 'lambda'")
		}
	case g.Protocol == "" || typeFor(g.Protocol) == "":
		return invalid("Protocol '%s' must be one of 'HTTP, HTTPS, TCP, TLS, UDP, TCP_UDP, QUIC, TCP_QUIC, GENEVE'", g.Protocol)
	case g.Port < 1 || g.Port > 65535:
		return inRange("Port", g.Port, 1, 65535)
	case g.Protocol == "GENEVE" && g.Port != genevePort:
		return invalid("The port of a GENEVE target group must be 6081")
	case len(s.zonesOf(g.VPC)) == 0:
		return invalid("The VPC ID '%s' is not found", g.VPC)
	}
	return completeHealthCheck(g)
}

func completeHealthCheck(g *Group) error {
	h := &g.HealthCheck
	protocol, port, interval, timeout, codes := "TCP", "traffic-port", 30, 10, "200-399"
	switch g.Protocol {
	case "HTTP":
		protocol, timeout, codes = "HTTP", 5, "200"
	case "HTTPS":
		protocol, codes = "HTTP", "200"
	case "GENEVE":
		port, interval, timeout = "80", 10, 5
	case "":
		protocol, port, interval, timeout, codes = "", "", 35, 30, "200"
	}
	h.Protocol, h.Port = cmp.Or(h.Protocol, protocol), cmp.Or(h.Port, port)
	h.Interval, h.Timeout = cmp.Or(h.Interval, interval), cmp.Or(h.Timeout, timeout)
	h.HealthyThreshold, h.UnhealthyThreshold = cmp.Or(h.HealthyThreshold, 5), cmp.Or(h.UnhealthyThreshold, 2)
	if g.ProtocolVersion == "GRPC" {
		h.Path, h.GRPCCode = cmp.Or(h.Path, "/AWS.ALB/healthcheck"), cmp.Or(h.GRPCCode, "12")
	} else if h.Protocol != "TCP" {
		h.Path, h.HTTPCode = cmp.Or(h.Path, "/"), cmp.Or(h.HTTPCode, codes)
	}
	return cmp.Or(
		inRange("Health check interval", h.Interval, 5, 300),
		inRange("Health check timeout", h.Timeout, 2, 120),
		inRange("Healthy threshold", h.HealthyThreshold, 2, 10),
		inRange("Unhealthy threshold", h.UnhealthyThreshold, 2, 10),
		checkHealthCheck(g),
	)
}

func checkHealthCheck(g *Group) error {
	h, kind := g.HealthCheck, typeFor(g.Protocol)
	highestCode := map[string]int{ALB: 499, NLB: 599, GWLB: 399}[kind]
	lambda := g.TargetType == "lambda"
	switch {
	case h.Disabled && !lambda:
		return invalid("Health check enabled must be true for target groups with target type '%s'", g.TargetType)
	case lambda && h.Protocol+h.Port != "":
		return invalid("Health check protocol and port cannot be specified for target groups with target type 'lambda'")
	case !lambda && h.Protocol != "HTTP" && h.Protocol != "HTTPS" && (h.Protocol != "TCP" || kind == ALB):
		return invalid("Health check protocol '%s' is not supported for target groups with protocol '%s'", h.Protocol, g.Protocol)
	case !lambda && h.Port != "traffic-port" && !between(1, 65535)(h.Port):
		return invalid("Health check port '%s' must be 'traffic-port' or between 1 and 65535", h.Port)
	case h.Timeout > h.Interval || h.Timeout == h.Interval && kind == ALB:
		return invalid("Health check timeout '%d' must be smaller than the interval '%d'", h.Timeout, h.Interval)
	case h.Protocol == "TCP":
		if h.Path+h.HTTPCode+h.GRPCCode != "" {
			return invalid("Health check paths and matchers are not supported for TCP health checks")
		}
	case !strings.HasPrefix(h.Path, "/") || len(h.Path) > 1024 || strings.ContainsAny(h.Path, " \t\r\n"):
		return invalid("Health check path '%s' must begin with '/', hold no spaces and be up to 1024 characters", h.Path)
	case g.ProtocolVersion == "GRPC":
		if h.HTTPCode != "" || !codesWithin(h.GRPCCode, 0, 99) {
			return invalid("The matcher of a GRPC target group must be a gRPC code between '0-99' inclusive")
		}
	case h.GRPCCode != "":
		return invalid("A gRPC code can only be specified for target groups with protocol version 'GRPC'")
	case !codesWithin(h.HTTPCode, 200, highestCode) || kind == GWLB && h.HTTPCode != "200-399":
		return invalid("Health check matcher HTTP code '%s' must be within '200-%d' inclusive", h.HTTPCode, highestCode)
	}
	return nil
}

// codesWithin checks a matcher such as 200, 200,202 or 200-299.
func codesWithin(matcher string, low, high int) bool {
	for part := range strings.SplitSeq(matcher, ",") {
		first, last, isRange := strings.Cut(part, "-")
		from, err := strconv.Atoi(first)
		if err != nil || from < low || from > high || isRange && !between(from, high)(last) {
			return false
		}
	}
	return true
}

func (s *Sim) editHealthCheck(m moment, arn string, edit func(*HealthCheck)) error {
	g, spec, err := s.group(m.now, arn)
	if err != nil {
		return err
	}
	next := *spec
	edit(&next.HealthCheck)
	if err := completeHealthCheck(&next); err != nil {
		return err
	}
	g.spec = g.spec.with(m.from, &next)
	return nil
}

// deleteGroup accepts a group that is already gone, and refuses one that the data plane still has.
func (s *Sim) deleteGroup(m moment, arn string) error {
	g := s.groups.byARN[arn]
	if g == nil {
		if !strings.HasPrefix(arn, s.arn("targetgroup/")) {
			return invalid("'%s' is not a valid target group ARN", arn)
		}
		return nil
	}
	if use := g.balancer.versionAt(m.now); use.value != nil || m.now.Sub(use.since) < s.opts.Delay {
		return refuse("ResourceInUse", "Target group '%s' is currently in use by a listener or a rule", arn)
	}
	g.spec = g.spec.with(m.from, nil)
	return nil
}
