package elb

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"canarysync/internal/core/lb"
)

// targetsPerCall is below any limit of AWS's, which now and then refuses larger calls.
const targetsPerCall = 100

// sharedSpace is the one range that AWS accepts outside a VPC besides the private ones.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func describeTarget(t lb.Target) types.TargetDescription {
	d := types.TargetDescription{Id: &t.ID}
	if t.Port != 0 {
		d.Port = new(int32(t.Port))
	}
	return d
}

// locate describes an IP target for registering, or says why AWS would not take it. AWS demands a
// zone for an address outside the VPC's subnets, and refuses one for an address inside.
func locate(t lb.Target, subnets []netip.Prefix) (d types.TargetDescription, why string) {
	d = describeTarget(t)
	addr, err := netip.ParseAddr(t.ID)
	switch {
	case err != nil:
		return d, "not an IP address"
	case slices.ContainsFunc(subnets, func(p netip.Prefix) bool { return p.Contains(addr) }):
		return d, ""
	case addr.Is4() && !addr.IsPrivate() && !sharedSpace.Contains(addr):
		return d, "not a private address; set consul.address to pick a private one"
	}
	d.AvailabilityZone = new("all")
	return d, ""
}

// misplaced reports whether AWS disagrees about an address being inside the VPC.
func misplaced(err error) bool {
	return hasCode(err, "ValidationError", "InvalidTarget") && slices.ContainsFunc(
		[]string{"within the VPC", "outside the VPC", "not in the VPC"},
		func(fragment string) bool { return strings.Contains(message(err), fragment) })
}

func (s *session) register(ctx context.Context, g *group, targets []lb.Target) error {
	if len(targets) == 0 {
		return nil
	}
	var subnets []netip.Prefix
	var rejected lb.Rejected
	byAddress := g.Shape.TargetType == "ip"
	cached := false
	if byAddress {
		var err error
		if subnets, cached, err = s.api.subnets.of(ctx, g.Shape.VPC, false); err != nil {
			return err
		}
		targets = slices.DeleteFunc(slices.Clone(targets), func(t lb.Target) bool {
			_, why := locate(t, subnets)
			if why != "" {
				rejected = append(rejected, lb.Rejection{Target: t, Why: why})
			}
			return why != ""
		})
	}
	send := func(batch []lb.Target) error {
		in := &elbv2.RegisterTargetsInput{TargetGroupArn: &g.ARN}
		for _, t := range batch {
			d := describeTarget(t)
			if byAddress {
				d, _ = locate(t, subnets)
			}
			in.Targets = append(in.Targets, d)
		}
		g.stale |= partHealth
		_, err := s.api.RegisterTargets(ctx, in)
		return err
	}
	return inBatches(targets, rejected, func(batch []lb.Target) error {
		err := send(batch)
		if !cached || !misplaced(err) {
			return err
		}
		if subnets, cached, err = s.api.subnets.of(ctx, g.Shape.VPC, true); err != nil {
			return err
		}
		return send(batch)
	})
}

// deregister echoes each target as AWS described it: with the port left out, AWS reports success
// and removes nothing.
func (s *session) deregister(ctx context.Context, g *group, targets []lb.Target) error {
	described := map[lb.Target]types.TargetDescription{}
	for _, m := range g.members {
		if m.Target != nil && g.Shape.TargetType == "ip" {
			described[targetOf(m.Target)] = *m.Target
		}
	}
	return inBatches(targets, nil, func(batch []lb.Target) error {
		in := &elbv2.DeregisterTargetsInput{TargetGroupArn: &g.ARN}
		for _, t := range batch {
			d, known := described[t]
			if !known {
				d = describeTarget(t)
			}
			in.Targets = append(in.Targets, d)
		}
		g.stale |= partHealth
		_, err := s.api.DeregisterTargets(ctx, in)
		return err
	})
}

// inBatches sends all the targets that AWS will take. One bad target fails its whole call, so such
// a batch is halved until the bad ones stand alone; they are then added to rejected.
func inBatches(targets []lb.Target, rejected lb.Rejected, send func([]lb.Target) error) error {
	pending := slices.Collect(slices.Chunk(targets, targetsPerCall))
	for len(pending) > 0 {
		batch := pending[0]
		pending = pending[1:]
		switch err := send(batch); {
		case err == nil:
		case !hasCode(err, "ValidationError", "InvalidTarget"):
			return err
		case len(batch) == 1:
			rejected = append(rejected, lb.Rejection{Target: batch[0], Why: message(err)})
		default:
			pending = append(pending, batch[:len(batch)/2], batch[len(batch)/2:])
		}
	}
	if len(rejected) > 0 {
		return rejected
	}
	return nil
}
