package gcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"canarysync/internal/core/lb"
)

// The Consul node meta that says which VM a node is.
const (
	metaInstance = "gcp-instance"
	metaZone     = "gcp-zone"
)

// maxBatch is the most endpoints that one call takes.
const maxBatch = 500

// register attaches targets, each to the group that suits it. One group's trouble stops no other.
func (s *session) register(ctx context.Context, svc *service, op lb.Op) error {
	usable := slices.DeleteFunc(slices.Clone(svc.groups), func(g *group) bool { return !g.holdsVMs() && !g.hybrid() || !s.behind(svc, g) })
	joining := map[*group][]placement{}
	// A target on its way into one group must not be given to another meanwhile.
	bound := map[lb.Target]*group{}
	for _, g := range usable {
		for _, target := range s.memo.Running[string(g.link)].Attaching {
			bound[lb.Target(target)] = g
		}
	}
	now := s.cloud.opts.Clock.Now()
	fresh, due, _ := s.memo.Refused.Sift(now, op.Resource, op.Targets)
	for _, target := range slices.Concat(fresh, due) {
		p, choices := placementOf(target, op.NodeMeta[target]), usable
		if g := bound[target]; g != nil {
			choices = []*group{g}
		}
		if g, why := p.choose(choices, func(g *group) int { return len(g.endpoints) + len(joining[g]) }); g != nil {
			joining[g] = append(joining[g], p)
		} else {
			s.memo.Refused.Add(now, op.Resource, 0, lb.Rejection{Target: target, Why: why})
		}
	}
	var errs []error
	for _, g := range usable {
		errs = append(errs, s.attach(ctx, op.Resource, g, joining[g]))
	}
	_, _, rejected := s.memo.Refused.Sift(now, op.Resource, op.Targets)
	if err := gravest(errs); err != nil || len(rejected) == 0 {
		return err
	}
	return rejected
}

// gravest prefers a failure to a wait.
func gravest(errs []error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !errors.Is(err, lb.ErrNotYet) }); i >= 0 {
		return errs[i]
	}
	return cmp.Or(errs...)
}

// placement is where a target runs. A target outside Google Cloud has no VM.
type placement struct {
	Target   lb.Target
	VM, Zone string
}

func placementOf(target lb.Target, meta map[string]string) placement {
	// A VM's metadata gives its zone as projects/NUMBER/zones/ZONE.
	read := func(key string) string {
		_, name := path.Split(strings.ToLower(strings.TrimSpace(meta[key])))
		return name
	}
	return placement{Target: target, VM: read(metaInstance), Zone: read(metaZone)}
}

// choose picks the emptiest group that can take a target, or says why none can. A VM never goes into
// a hybrid group, where Google may drop its traffic.
func (p placement) choose(groups []*group, size func(*group) int) (*group, string) {
	hasHybrid := slices.ContainsFunc(groups, (*group).hybrid)
	fitting := slices.DeleteFunc(slices.Clone(groups), func(g *group) bool {
		if p.VM != "" {
			return !g.holdsVMs() || g.link.zone() != p.Zone
		}
		return !g.hybrid() || p.Zone != "" && g.link.zone() != p.Zone
	})
	switch {
	case len(fitting) > 0:
		return slices.MinFunc(fitting, func(a, b *group) int { return cmp.Compare(size(a), size(b)) }), ""
	case len(groups) == 0:
		return nil, "none of the side's endpoint groups can be used"
	case p.VM == "" && !hasHybrid, p.Zone == "":
		return nil, fmt.Sprintf("its VM is not known; give its Consul node the meta %s and %s", metaInstance, metaZone)
	case p.VM == "":
		return nil, fmt.Sprintf("the side has no hybrid endpoint group in zone %.63q; add one, or correct the node meta %s", p.Zone, metaZone)
	}
	return nil, fmt.Sprintf("the side has no %s endpoint group in zone %.63q; add one, or correct the node meta %s", vmEndpoints, p.Zone, metaZone)
}

// attach adds endpoints to one of a service's groups, but for those that Google will not take.
func (s *session) attach(ctx context.Context, service string, g *group, left []placement) error {
	began := s.cloud.opts.Clock.Now()
	for {
		left = slices.DeleteFunc(left, func(p placement) bool {
			_, _, waiting := s.memo.Refused.Sift(began, service, []lb.Target{p.Target})
			return len(waiting) > 0
		})
		if len(left) == 0 {
			return nil
		}
		some := left[:min(len(left), s.batchSize(g.link))]
		request := &compute.NetworkEndpointGroupsAttachEndpointsRequest{}
		op := operation{What: "attaching endpoints to", Service: service}
		for _, p := range some {
			op.Attaching = append(op.Attaching, storedTarget(p.Target))
			request.NetworkEndpoints = append(request.NetworkEndpoints, &compute.NetworkEndpoint{IpAddress: p.Target.ID, Port: int64(p.Target.Port), Instance: p.VM})
		}
		switch err := s.write(ctx, g.link, op, func(id string) (*compute.Operation, error) {
			return s.api.NetworkEndpointGroups.AttachNetworkEndpoints(g.link.project(), g.link.zone(), g.link.name(), request).RequestId(id).Context(ctx).Do()
		}); {
		case err == nil:
			left = left[len(some):]
		case !errors.Is(err, errNarrowed):
			return err
		}
	}
}

func (s *session) batchSize(l link) int {
	if size := s.memo.Batch[string(l)]; size > 0 {
		return min(size, maxBatch)
	}
	return maxBatch
}

// errNarrowed means that Google refused a batch; the next attempt sends half of it, or leaves its one endpoint out.
var errNarrowed = errors.New("a batch of endpoints was refused")

// ended learns from how a write ended, in its own pass or a later one. One bad endpoint may fail its
// whole batch, so batches halve until it stands alone, and then grow again.
func (s *session) ended(l link, op operation, err error) error {
	f, _ := errors.AsType[*failure](err)
	switch {
	case len(op.Attaching) == 0:
	case err == nil:
		if s.memo.Batch[string(l)] = 2 * s.batchSize(l); s.batchSize(l) == maxBatch {
			delete(s.memo.Batch, string(l))
		}
	case f == nil || !f.invalid():
	case len(op.Attaching) > 1:
		s.memo.Batch[string(l)] = len(op.Attaching) / 2
		return errNarrowed
	default:
		s.memo.Refused.Add(s.cloud.opts.Clock.Now(), op.Service, 0, lb.Rejection{Target: lb.Target(op.Attaching[0]), Why: f.message})
		return errNarrowed
	}
	return err
}

// deregister detaches targets from every group that lists them, as it lists them.
func (s *session) deregister(ctx context.Context, svc *service, targets []lb.Target) error {
	going := setOf(targets)
	var errs []error
	for _, g := range svc.groups {
		if op := s.memo.Running[string(g.link)]; slices.ContainsFunc(op.Attaching, func(t storedTarget) bool { return going[lb.Target(t)] }) {
			errs = append(errs, stillRunning(g.link, op)) // it is not listed yet, and would be left behind
		}
		var listed []*compute.NetworkEndpoint
		for _, e := range g.endpoints {
			if g.live != nil && going[g.target(e.NetworkEndpoint)] {
				listed = append(listed, e.NetworkEndpoint)
			}
		}
		for some := range slices.Chunk(listed, maxBatch) {
			errs = append(errs, s.detach(ctx, g, some))
		}
	}
	return gravest(errs)
}

func (s *session) detach(ctx context.Context, g *group, endpoints []*compute.NetworkEndpoint) error {
	op := operation{What: "detaching endpoints from"}
	request := &compute.NetworkEndpointGroupsDetachEndpointsRequest{}
	for _, e := range endpoints {
		target := g.target(e)
		op.Detaching = append(op.Detaching, storedTarget(target))
		request.NetworkEndpoints = append(request.NetworkEndpoints,
			&compute.NetworkEndpoint{IpAddress: e.IpAddress, Ipv6Address: e.Ipv6Address, Port: int64(target.Port), Instance: e.Instance})
	}
	return s.write(ctx, g.link, op, func(id string) (*compute.Operation, error) {
		return s.api.NetworkEndpointGroups.DetachNetworkEndpoints(g.link.project(), g.link.zone(), g.link.name(), request).RequestId(id).Context(ctx).Do()
	})
}
