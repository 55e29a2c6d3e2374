package elbsim

import (
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"time"
)

// Flow is a connection's 5-tuple.
type Flow struct {
	Source, Destination netip.AddrPort
	Protocol            string
}

// Pick is where traffic goes. Target is empty when the group has none to offer.
type Pick struct{ Group, Target string }

// PickFlow returns where an NLB or Gateway Load Balancer listener sends a flow's next packet. A flow
// that it has seen stays with its target until AWS would end or rebalance it; a new one follows the
// weights and stickiness. It panics for any other ARN.
func (s *Sim) PickFlow(listenerARN string, flow Flow) Pick {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, now := must(s.flowListener(listenerARN)), s.clock.Now()
	if pick := l.flows[flow]; pick.Target != "" && s.keeps(l, pick, now) {
		return pick
	}
	l.flows[flow] = s.newFlow(l, flow, now)
	return l.flows[flow]
}

func (s *Sim) flowListener(arn string) (*listener, error) {
	l, err := s.listener(arn)
	if err == nil && l.balancer.Type == ALB {
		return nil, invalid("Listener '%s' speaks HTTP; use Handler", arn)
	}
	return l, err
}

func (s *Sim) newFlow(l *listener, flow Flow, now time.Time) Pick {
	configured := now.Add(-s.opts.Delay)
	r := s.flowRule(l, flow, configured)
	spec, source := r.spec.at(configured), flow.Source.Addr().String()
	arn := l.sources[source]
	if forward := spec.Forward(); !forward.Sticky {
		clear(l.sources)
		arn = r.wheel.next(forward.Groups)
	} else if spec.Weight(arn) == 0 {
		arn = r.wheel.next(forward.Groups)
		l.sources[source] = arn
	}
	g := s.groups.byARN[arn]
	group := g.spec.at(configured)
	targets := s.reachedFromDNS(l.balancer, g, now)
	if len(targets) == 0 {
		return Pick{Group: arn}
	}
	if l.balancer.Type == NLB && !group.on(attrSticky) {
		return Pick{arn, g.takeTurn(targets)}
	}
	// CRC-32 spreads keys that differ in one digit, as consecutive ports do.
	sum := crc32.ChecksumIEEE([]byte(flowKey(group, flow)))
	return Pick{arn, targets[sum%uint32(len(targets))].Addr()}
}

// flowRule is the first rule for the source's address family, or else the default one.
func (s *Sim) flowRule(l *listener, flow Flow, configured time.Time) *rule {
	family := "ipv6"
	if flow.Source.Addr().Is4() {
		family = "ipv4"
	}
	for _, r := range l.rulesAt(configured) {
		if !r.Default && r.Conditions[0].Family == family {
			return s.rules.byARN[r.ARN]
		}
	}
	return s.rules.byARN[l.DefaultRule]
}

// flowKey is the part of a flow that decides its target.
func flowKey(g *Group, f Flow) string {
	switch kind := g.Attributes[attrStickyType]; {
	case !g.on(attrSticky):
		return fmt.Sprint(f.Source, f.Destination, f.Protocol)
	case kind == "source_ip_dest_ip_proto":
		return fmt.Sprint(f.Source.Addr(), f.Destination.Addr(), f.Protocol)
	case kind == "source_ip_dest_ip":
		return fmt.Sprint(f.Source.Addr(), f.Destination.Addr())
	}
	return f.Source.Addr().String()
}

// keeps reports whether an open flow stays with its target.
func (s *Sim) keeps(l *listener, pick Pick, now time.Time) bool {
	configured := now.Add(-s.opts.Delay)
	if !slices.ContainsFunc(l.rulesAt(configured), func(r *Rule) bool { return r.Weight(pick.Group) > 0 }) {
		return false
	}
	g := s.groups.byARN[pick.Group]
	spec, target := g.spec.at(configured), g.byAddr[pick.Target]
	rebalance := spec.Attributes[attrFailoverRemoved] == "rebalance"
	if !g.holds(configured, pick.Target) {
		draining := target != nil && configured.Before(target.history.at(configured).drained)
		return draining || !rebalance && !spec.on(attrDrainTermination)
	}
	state, _ := s.health(g, target, configured, now)
	if state != Unhealthy || !rebalance && !spec.on(attrFailTermination) {
		return true
	}
	// A group that fails open goes on using its unhealthy targets.
	return slices.ContainsFunc(s.routable(g, now), func(t Target) bool { return t.Addr() == pick.Target })
}
