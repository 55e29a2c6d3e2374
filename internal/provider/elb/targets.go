package elb

import (
	"context"
	"slices"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"canarysync/internal/core/lb"
)

// targetsPerCall is below any limit of AWS's, which now and then refuses larger calls.
const targetsPerCall = 100

func describeTarget(t lb.Target) types.TargetDescription {
	d := types.TargetDescription{Id: &t.ID}
	if t.Port != 0 {
		d.Port = new(int32(t.Port))
	}
	return d
}

// isBadTarget reports whether AWS refused a call for one of the targets in it.
func isBadTarget(err error) bool { return hasCode(err, "ValidationError", "InvalidTarget") }

// deregister echoes each target as AWS described it: with the port left out, AWS reports success
// and removes nothing.
func (s *session) deregister(ctx context.Context, g *group, targets []lb.Target) error {
	described := map[lb.Target]types.TargetDescription{}
	for _, m := range g.members {
		if m.Target != nil && g.Shape.TargetType == "ip" {
			described[targetOf(m.Target)] = *m.Target
		}
	}
	return inBatches(targets, func(batch []lb.Target) error {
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
		if err == nil {
			s.refused.MadeRoom()
		}
		return err
	})
}

// inBatches sends all the targets that AWS will take. One bad target fails its whole call, so such
// a batch is halved until the bad ones stand alone; those are the error.
func inBatches(targets []lb.Target, send func([]lb.Target) error) error {
	var rejected lb.Rejected
	pending := slices.Collect(slices.Chunk(targets, targetsPerCall))
	for len(pending) > 0 {
		batch := pending[0]
		pending = pending[1:]
		switch err := send(batch); {
		case err == nil:
		case !isBadTarget(err):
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
