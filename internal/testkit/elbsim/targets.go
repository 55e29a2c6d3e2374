package elbsim

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
)

// member is a target of one group, through every time that it was registered.
type member struct {
	id      string
	port    int
	addr    string
	history history[registration]
}

type registration struct {
	active  bool
	zone    string
	drained time.Time // when a deregistered target stops being listed
}

var instancePattern = regexp.MustCompile(`^i-[0-9a-f]{1,17}$`)

// identify gives a target the group's port where it has none, and one spelling of its address.
func identify(g *Group, t Target) (Target, error) {
	if g.TargetType == "lambda" {
		if !strings.HasPrefix(t.ID, "arn:aws:lambda:") || t.Port != 0 {
			return t, invalid("Target '%s' must be the ARN of a Lambda function, without a port", t.ID)
		}
		return t, nil
	}
	t.Port = cmp.Or(t.Port, g.Port)
	if g.TargetType == "ip" {
		ip, err := netip.ParseAddr(t.ID)
		if err != nil || ip.Is6() != (g.IPAddressType == "ipv6") {
			return t, invalid("The IP address '%s' is not a valid %s address", t.ID, strings.Replace(g.IPAddressType, "ip", "IP", 1))
		}
		t.ID = ip.String()
	} else if !instancePattern.MatchString(t.ID) {
		return t, invalid("Instance ID '%s' is not valid", t.ID)
	}
	return t, inRange("Port", t.Port, 1, 65535)
}

// place checks a target that is to be registered, and returns the zone that it reads back with.
func (s *Sim) place(g *Group, t Target) (string, error) {
	switch {
	case s.refused[t.ID]:
		return "", refuse("InvalidTarget", "The following targets are not valid and cannot be registered: '%s'", t.ID)
	case strings.HasSuffix(g.Protocol, "QUIC"):
		return "", invalid("Target '%s' needs a QUIC server ID, which is not simulated", t.ID)
	case g.Protocol == "GENEVE" && t.Port != genevePort:
		return "", invalid("The port of target '%s' must be 6081 in a GENEVE target group", t.ID)
	case g.TargetType == "lambda" && (t.Zone == "" || t.Zone == "all"):
		return "all", nil
	case g.TargetType != "ip" && t.Zone != "":
		return "", invalid("An Availability Zone cannot be specified for targets of type '%s'", g.TargetType)
	case g.TargetType != "ip":
		return "", nil
	}
	ip := netip.MustParseAddr(t.ID)
	if zone := s.zoneOf(g.VPC, ip); zone != "" {
		if t.Zone != "" && t.Zone != zone {
			return "", invalid("The Availability Zone '%s' is not valid for IP address '%s' because it is within the VPC, in '%s'", t.Zone, t.ID, zone)
		}
		return zone, nil
	}
	switch {
	case !s.reachable(ip):
		return "", invalid("The IP address '%s' is not in the VPC's subnets, the RFC 1918 range or the RFC 6598 range", t.ID)
	case t.Zone == "":
		return "", invalid("The Availability Zone is required for IP address '%s' because it is outside the VPC", t.ID)
	case t.Zone == "all" && needsZones(g):
		return "", invalid("Cross-zone load balancing is off, so you must specify an Availability Zone for IP address '%s'", t.ID)
	case t.Zone != "all" && (len(t.Zone) != len(s.opts.Region)+1 || !strings.HasPrefix(t.Zone, s.opts.Region)):
		return "", invalid("The Availability Zone '%s' is not valid", t.Zone)
	case typeFor(g.Protocol) == ALB && !needsZones(g):
		return "all", nil
	}
	return t.Zone, nil
}

// register applies all of the targets or none.
func (s *Sim) register(m moment, arn string, targets []Target) error {
	g, spec, err := s.group(m.now, arn)
	if err != nil {
		return err
	}
	var fresh []Target
	seen := map[string]bool{}
	for _, t := range targets {
		if t, err = identify(spec, t); err != nil {
			return err
		}
		if t.Zone, err = s.place(spec, t); err != nil {
			return err
		}
		if addr := t.Addr(); !seen[addr] && !g.holds(m.now, addr) {
			seen[addr] = true
			fresh = append(fresh, t)
		}
	}
	if err := s.checkTargetQuota(m.now, g, spec, len(fresh)); err != nil {
		return err
	}
	g.forget(m.now)
	for _, t := range fresh {
		addr := t.Addr()
		if g.byAddr[addr] == nil {
			g.byAddr[addr] = &member{id: t.ID, port: t.Port, addr: addr}
			g.members = append(g.members, g.byAddr[addr])
		}
		g.byAddr[addr].history = g.byAddr[addr].history.with(m.from, registration{active: true, zone: t.Zone})
	}
	return nil
}

func (s *Sim) checkTargetQuota(now time.Time, g *group, spec *Group, more int) error {
	quota := s.opts.Quotas.TargetsPerGroup
	if spec.TargetType == "lambda" {
		quota = 1
	}
	if g.size(now)+more > quota {
		return refuse("TooManyTargets", "The quota of %d targets per target group has been reached", quota)
	}
	if b := g.balancer.at(now); b != nil {
		return s.checkBalancerTargets(now, b, groupsOf(b.rulesAt(now)), more)
	}
	return nil
}

func (s *Sim) checkBalancerTargets(now time.Time, b *balancer, groups map[string]bool, more int) error {
	q := s.opts.Quotas
	quota := map[string]int{ALB: q.TargetsPerALB, NLB: q.TargetsPerNLB, GWLB: q.TargetsPerGWLB}[b.Type]
	for arn := range groups {
		more += s.groups.byARN[arn].size(now)
	}
	if more > quota {
		return refuse("TooManyTargets", "The quota of %d targets per load balancer has been reached", quota)
	}
	return nil
}

// deregister passes over an unknown target, which includes one whose own port was left out.
func (s *Sim) deregister(m moment, arn string, targets []Target) error {
	g, spec, err := s.group(m.now, arn)
	if err != nil {
		return err
	}
	var leaving []*member
	for _, t := range targets {
		if t, err = identify(spec, t); err != nil {
			return err
		}
		if g.holds(m.now, t.Addr()) {
			leaving = append(leaving, g.byAddr[t.Addr()])
		}
	}
	drained := m.now.Add(spec.seconds(attrDeregistrationDelay))
	for _, target := range leaving {
		target.history = target.history.with(m.from, registration{zone: target.history.at(m.now).zone, drained: drained})
	}
	return nil
}

func (g *group) holds(t time.Time, addr string) bool {
	return g.byAddr[addr] != nil && g.byAddr[addr].history.at(t).active
}

func (g *group) size(t time.Time) int {
	n := 0
	for _, m := range g.members {
		if m.history.at(t).active {
			n++
		}
	}
	return n
}

// forget drops targets that left long ago, so that churn does not slow a long run.
func (g *group) forget(now time.Time) {
	g.members = slices.DeleteFunc(g.members, func(m *member) bool {
		r := m.history.at(now)
		gone := !r.active && now.Sub(r.drained) > memory
		if gone {
			delete(g.byAddr, m.addr)
		}
		return gone
	})
}

// targetsAt lists a group's targets as configured at one time, with their health at another: the
// data plane hears of edits late, but runs the health checks itself.
func (s *Sim) targetsAt(g *group, configured, now time.Time) []Target {
	var targets []Target
	for _, m := range g.members {
		r := m.history.at(configured)
		t := Target{ID: m.id, Port: m.port, Zone: r.zone}
		switch {
		case r.active:
			t.State, t.Reason = s.health(g, m, configured, now)
		case configured.Before(r.drained):
			t.State, t.Reason = Draining, "Target.DeregistrationInProgress"
		default:
			continue
		}
		targets = append(targets, t)
	}
	return targets
}

func (s *Sim) health(g *group, m *member, configured, now time.Time) (state, reason string) {
	spec, use, joined := g.spec.at(configured), g.balancer.versionAt(configured), m.history.versionAt(configured)
	zone := joined.value.zone
	if use.value == nil || zone != "" && zone != "all" && !slices.Contains(use.value.Zones, zone) {
		return Unused, "Target.NotInUse"
	}
	if spec.HealthCheck.Disabled {
		return Unavailable, "Target.HealthCheckDisabled"
	}
	b := cmp.Or(s.backends[m.addr], &noBackend)
	firstResult := later(use.since, joined.since).Add(max(0, cmp.Or(b.initial, s.opts.Initial)))
	if now.Before(firstResult) {
		return Initial, "Elb.InitialHealthChecking"
	}
	// The first probe comes just before its result, so a failure at that instant is noticed late too.
	probed := later(firstResult.Add(-time.Nanosecond), now.Add(-s.opts.HealthLag))
	up := b.up.versionAt(probed)
	switch {
	case up.value:
		return Healthy, ""
	case !up.since.Before(firstResult) && probed.Sub(up.since) < spec.seconds(attrFailDraining):
		return UnhealthyDraining, "Target.FailedHealthChecks"
	}
	return Unhealthy, "Target.FailedHealthChecks"
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
