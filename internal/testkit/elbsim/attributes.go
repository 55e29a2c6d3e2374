package elbsim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	attrDeregistrationDelay = "deregistration_delay.timeout_seconds"
	attrDrainTermination    = "deregistration_delay.connection_termination.enabled"
	attrSticky              = "stickiness.enabled"
	attrStickyType          = "stickiness.type"
	attrCookieName          = "stickiness.app_cookie.cookie_name"
	attrCrossZone           = "load_balancing.cross_zone.enabled"
	attrAlgorithm           = "load_balancing.algorithm.type"
	attrAnomalyMitigation   = "load_balancing.algorithm.anomaly_mitigation"
	attrSlowStart           = "slow_start.duration_seconds"
	attrFailOpenCount       = "target_group_health.unhealthy_state_routing.minimum_healthy_targets.count"
	attrFailOpenPercent     = "target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage"
	attrPreserveClientIP    = "preserve_client_ip.enabled"
	attrProxyProtocol       = "proxy_protocol_v2.enabled"
	attrFailTermination     = "target_health_state.unhealthy.connection_termination.enabled"
	attrFailDraining        = "target_health_state.unhealthy.draining_interval_seconds"
	attrFailoverRemoved     = "target_failover.on_deregistration"
	attrFailoverUnhealthy   = "target_failover.on_unhealthy"
	attrResetRemoved        = "send_tcp_reset.on_deregistration.enabled"
	attrResetUnhealthy      = "send_tcp_reset.on_unhealthy.enabled"
)

type attribute struct {
	initial string
	valid   func(string) bool
}

func oneOf(values ...string) func(string) bool {
	return func(v string) bool { return slices.Contains(values, v) }
}

// between accepts an integer in a range, or one of some other values.
func between(low, high int, others ...string) func(string) bool {
	return func(v string) bool {
		n, err := strconv.Atoi(v)
		return err == nil && n >= low && n <= high || slices.Contains(others, v)
	}
}

func flag(initial bool) attribute {
	return attribute{strconv.FormatBool(initial), oneOf("true", "false")}
}

// attributesOf lists the attributes that a group has.
func attributesOf(g *Group) map[string]attribute {
	all := map[string]attribute{attrSticky: flag(false)}
	if g.TargetType == "lambda" {
		all["lambda.multi_value_headers.enabled"] = flag(false)
		all[attrStickyType] = attribute{"lb_cookie", oneOf("lb_cookie", "app_cookie")}
		return all
	}
	all[attrDeregistrationDelay] = attribute{"300", between(0, 3600)}
	kind := typeFor(g.Protocol)
	if kind != GWLB {
		all[attrCrossZone] = attribute{"use_load_balancer_configuration", oneOf("true", "false", "use_load_balancer_configuration")}
		all["target_group_health.dns_failover.minimum_healthy_targets.count"] = attribute{"1", between(1, 1000, "off")}
		all["target_group_health.dns_failover.minimum_healthy_targets.percentage"] = attribute{"off", between(1, 100, "off")}
		all[attrFailOpenCount] = attribute{"1", between(1, 1000)}
		all[attrFailOpenPercent] = attribute{"off", between(1, 100, "off")}
	}
	switch kind {
	case ALB:
		all[attrStickyType] = attribute{"lb_cookie", oneOf("lb_cookie", "app_cookie")}
		all["stickiness.lb_cookie.duration_seconds"] = attribute{"86400", between(1, 604800)}
		all["stickiness.app_cookie.duration_seconds"] = attribute{"86400", between(1, 604800)}
		all[attrCookieName] = attribute{"", func(v string) bool { return !strings.HasPrefix(v, "AWSALB") }}
		all[attrAlgorithm] = attribute{"round_robin", oneOf("round_robin", "least_outstanding_requests", "weighted_random")}
		all[attrAnomalyMitigation] = attribute{"off", oneOf("on", "off")}
		all[attrSlowStart] = attribute{"0", between(30, 900, "0")}
		if g.ProtocolVersion == "HTTP2" {
			all["waf.http2.traffic_inspection_behavior"] = attribute{"inspect_immediately", oneOf("inspect_immediately", "inspect_after_sufficient_data")}
		}
		if g.ProtocolVersion != "HTTP1" {
			all["routing.http2.rst_stream_error_forwarding.enabled"] = flag(false)
		}
	case NLB:
		udp := carriesUDP(g.Protocol)
		all[attrStickyType] = attribute{"source_ip", oneOf("source_ip")}
		all[attrDrainTermination] = flag(udp)
		all[attrPreserveClientIP] = flag(udp || g.TargetType != "ip")
		all[attrProxyProtocol] = flag(false)
		all[attrFailTermination] = flag(!udp)
		all[attrFailDraining] = attribute{"0", between(0, 360000)}
	case GWLB:
		all[attrStickyType] = attribute{"source_ip_dest_ip_proto", oneOf("source_ip_dest_ip", "source_ip_dest_ip_proto")}
		all[attrFailoverRemoved] = attribute{"no_rebalance", oneOf("rebalance", "no_rebalance")}
		all[attrFailoverUnhealthy] = all[attrFailoverRemoved]
		all[attrResetRemoved] = flag(false)
		all[attrResetUnhealthy] = flag(false)
	}
	return all
}

func carriesUDP(protocol string) bool { return strings.HasSuffix(protocol, "UDP") }

func defaultAttributes(g *Group) map[string]string {
	values := map[string]string{}
	for key, a := range attributesOf(g) {
		values[key] = a.initial
	}
	return values
}

func (g *Group) on(key string) bool { return g.Attributes[key] == "true" }

// number is 0 for an attribute that is absent or off.
func (g *Group) number(key string) int {
	n, _ := strconv.Atoi(g.Attributes[key])
	return n
}

func (g *Group) seconds(key string) time.Duration { return time.Duration(g.number(key)) * time.Second }

func (s *Sim) setAttributes(m moment, arn string, changes map[string]string) error {
	g, spec, err := s.group(m.now, arn)
	if err != nil {
		return err
	}
	known := attributesOf(spec)
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		a, ok := known[key]
		if !ok {
			return invalid("Target group attribute key '%s' is not recognized for this target group", key)
		}
		if !a.valid(changes[key]) {
			return invalid("'%s' is not a valid value for target group attribute '%s'", changes[key], key)
		}
	}
	next := *spec
	next.Attributes = maps.Clone(spec.Attributes)
	maps.Copy(next.Attributes, changes)
	if err := cmp.Or(checkAttributes(&next), checkAttributesInUse(m.now, g, &next)); err != nil {
		return err
	}
	g.spec = g.spec.with(m.from, &next)
	return nil
}

// checkAttributes refuses values that are valid alone and not together.
func checkAttributes(g *Group) error {
	a := g.Attributes
	switch {
	case g.number(attrSlowStart) > 0 && a[attrAlgorithm] != "round_robin":
		return misconfigured("You cannot enable both slow start and the '%s' algorithm on a target group", a[attrAlgorithm])
	case a[attrAnomalyMitigation] == "on" && a[attrAlgorithm] != "weighted_random":
		return misconfigured("Anomaly mitigation requires the 'weighted_random' algorithm")
	case g.on(attrSticky) && a[attrStickyType] == "app_cookie" && a[attrCookieName] == "":
		return misconfigured("You must set an application cookie name to enable stickiness of type 'app_cookie'")
	case g.on(attrSticky) && typeFor(g.Protocol) == ALB && a[attrCrossZone] == "false":
		return misconfigured("Target stickiness is not supported when cross-zone load balancing is off")
	case g.on(attrSticky) && g.Protocol == "TLS":
		return misconfigured("Stickiness is not supported for TLS target groups")
	case carriesUDP(g.Protocol) && !g.on(attrPreserveClientIP):
		return misconfigured("Client IP preservation cannot be disabled for %s target groups", g.Protocol)
	case carriesUDP(g.Protocol) && g.on(attrFailTermination):
		return misconfigured("Unhealthy connection termination cannot be enabled for %s target groups", g.Protocol)
	case g.number(attrFailDraining) > 0 && g.on(attrFailTermination):
		return invalid("'%s' can only be set when '%s' is false", attrFailDraining, attrFailTermination)
	case a[attrFailoverRemoved] != a[attrFailoverUnhealthy]:
		return invalid("'%s' and '%s' must have the same value", attrFailoverRemoved, attrFailoverUnhealthy)
	case g.on(attrSticky) && (g.on(attrResetRemoved) || g.on(attrResetUnhealthy)):
		return misconfigured("Sending a TCP reset requires 5-tuple flow stickiness")
	}
	return nil
}

// checkAttributesInUse refuses values that the group's targets or rules do not allow.
func checkAttributesInUse(now time.Time, g *group, next *Group) error {
	if needsZones(next) {
		for _, m := range g.members {
			if r := m.history.at(now); r.active && r.zone == "all" {
				return misconfigured("Cross-zone load balancing cannot be turned off while a target has Availability Zone 'all'")
			}
		}
	}
	b := g.balancer.at(now)
	if b == nil || !next.on(attrSticky) {
		return nil
	}
	for _, r := range b.rulesAt(now) {
		forward := r.Forward()
		if len(forward.Groups) > 1 && forward.names(g.arn) && (!forward.Sticky || next.Attributes[attrStickyType] == "app_cookie") {
			return misconfigured("You can't enable this target stickiness on a target group in a weighted forward action; it needs group stickiness, and a type other than 'app_cookie'")
		}
	}
	return nil
}

// needsZones reports whether the group's targets cannot be in zone "all".
func needsZones(g *Group) bool {
	return typeFor(g.Protocol) == ALB && g.Attributes[attrCrossZone] == "false"
}
