package elbsim

import (
	"slices"
	"strconv"
	"time"
)

// ZonesInDNS lists the zones whose nodes a Network Load Balancer's name resolves to. A zone stays only
// while its node has a healthy target in every group that the load balancer names, whatever the
// weights. Where no zone does, all are listed.
func (s *Sim) ZonesInDNS(balancerARN string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.zonesInDNS(must(s.balancer(balancerARN)), s.clock.Now())
}

func (s *Sim) zonesInDNS(b *balancer, now time.Time) []string {
	configured := now.Add(-s.opts.Delay)
	zones := slices.Clone(b.Zones)
	for arn := range groupsOf(b.rulesAt(configured)) {
		g := s.groups.byARN[arn]
		spec, targets := g.spec.at(configured), s.targetsAt(g, configured, now)
		zones = slices.DeleteFunc(zones, func(zone string) bool {
			return !slices.ContainsFunc(targets, func(t Target) bool { return t.State == Healthy && b.reaches(zone, spec, t) })
		})
	}
	if len(zones) == 0 {
		return slices.Clone(b.Zones)
	}
	return zones
}

// reaches reports whether the node in a zone may send to a target. An instance has no zone here, and
// counts as being in all.
func (b *balancer) reaches(zone string, g *Group, t Target) bool {
	crossZone, err := strconv.ParseBool(g.Attributes[attrCrossZone])
	if err != nil {
		crossZone = b.crossZone()
	}
	return crossZone || t.Zone == zone || t.Zone == "all" || t.Zone == ""
}

func (b *balancer) crossZone() bool { return b.CrossZone || b.Type == ALB }

// reachedFromDNS lists the targets of a group to which some node in DNS may send.
func (s *Sim) reachedFromDNS(b *balancer, g *group, now time.Time) []Target {
	targets := s.routable(g, now)
	if b.Type != NLB {
		return targets
	}
	zones, spec := s.zonesInDNS(b, now), g.spec.at(now.Add(-s.opts.Delay))
	return slices.DeleteFunc(targets, func(t Target) bool {
		return !slices.ContainsFunc(zones, func(zone string) bool { return b.reaches(zone, spec, t) })
	})
}

type balancerInput struct {
	ARN string `xml:"LoadBalancerArn"`
}

func (s *Sim) describeBalancerAttributes(_ moment, in balancerInput) (any, error) {
	b, err := s.balancer(in.ARN)
	if err != nil {
		return nil, err
	}
	return attributesXML{Attributes: []pairXML{{attrCrossZone, strconv.FormatBool(b.crossZone())}}}, nil
}
