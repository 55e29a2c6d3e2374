// Package plan decides what to write to a route's load balancers. It holds the safety rules, and it
// is pure: no I/O, no clock of its own, and no change to its input.
//
// A plan is always safe to apply in full, in part or not at all, because every write in it is
// justified by what was read, never by another write of the same plan having worked.
package plan

import (
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// Input is everything that a plan depends on.
type Input struct {
	Route route.Route
	Owner lb.Owner
	Now   time.Time
	Want  Want
	// Fingerprint changes whenever the route's definition does. It tells an edit to the routes file
	// from an edit to the load balancer.
	Fingerprint string
	// Suspended stops every write but an operator's abort.
	Suspended bool
	Balancers []Balancer
}

// Balancer is one load balancer, as read, with the instances that feed it.
type Balancer struct {
	Key, Label string
	// View is nil where the load balancer could not be read.
	View   *lb.View
	Sides  catalog.Sides
	Memory Memory
	// Leave, when set, plans the route's departure instead.
	Leave Leave
}

// Want is the weight that the route should have, before the safety rules.
type Want struct {
	Percent int
	// By says who or what asks for it.
	By string
	// Hold keeps the live weight; Percent then means nothing.
	Hold bool
	// Stored is true for a weight set by a command or a release, rather than configured.
	Stored bool
	// Abort needs only the load balancer. ByOperator lets it act on a suspended route too.
	Abort, ByOperator bool
	// Release clears a side of earlier instances before it gets its first traffic.
	Release bool
	// Untried is a side that holds something new or aborted, and so is no fallback.
	Untried lb.Side
	// Epoch changes with every command or release decision about the weight.
	Epoch int
}

// Plan is what one round of a pass should do.
type Plan struct {
	Balancers []Outcome `json:"load_balancers"`
}

// Outcome is the plan for one load balancer.
type Outcome struct {
	Key string `json:"-"`
	Status
	// Ops are in the order in which to apply them.
	Ops []lb.Op `json:"changes"`
	// Notices say what was withheld or skipped, and why.
	Notices []Notice `json:"notices"`
	// Memory is to be stored, before any Shift or Deregister is applied if possible.
	Memory Memory `json:"-"`
	// Events are what the read showed to have happened.
	Events []event.Event `json:"-"`
	// Reached is true when the wanted weight has been read back.
	Reached bool `json:"-"`
	// Returning is true while a write is planned that takes the live weight back: an abort, a failover
	// or the repair of a hand edit.
	Returning bool `json:"-"`
	// Stranded is true while an abort cannot go back, and health checks under way will not change that.
	Stranded bool `json:"-"`
	// Inherited is true where there is no record, yet the load balancer has the route's marks.
	Inherited bool `json:"-"`
	// FailedOver is the side that a failover has given all traffic to, for as long as that holds.
	FailedOver lb.Side `json:"-"`
	// Retagged is true once all of green's instances have turned up in blue and are healthy there.
	Retagged bool `json:"-"`
	// Gone is true when a departing route has nothing left on the load balancer.
	Gone bool `json:"-"`
}

// Status is a load balancer as it was read.
type Status struct {
	Label string `json:"name"`
	// GreenWeight is nil while the route carries no traffic, or the load balancer is unreadable.
	GreenWeight *int              `json:"green_weight"`
	Blue        *SideStatus       `json:"blue,omitempty"`
	Green       *SideStatus       `json:"green,omitempty"`
	Outputs     map[string]string `json:"outputs,omitempty"`
}

// Of returns one side's status, which is nil where there is no such side.
func (s Status) Of(side lb.Side) *SideStatus {
	if side == lb.Blue {
		return s.Blue
	}
	return s.Green
}

// SideStatus is one side's targets.
type SideStatus struct {
	Fit  bool `json:"fit"`
	Dead bool `json:"dead"`
	// Wanted counts eligible instances. It is nil where Consul does not feed the side, or is in doubt.
	Wanted *int `json:"wanted,omitempty"`
	// Instances counts the side's instances in Consul, whatever their health.
	Instances int               `json:"instances"`
	Targets   map[lb.Health]int `json:"targets"`
}

// Healthy counts the targets that the load balancer calls healthy, or does not check.
func (s SideStatus) Healthy() int { return s.Targets[lb.Healthy] + s.Targets[lb.Unchecked] }

// Make plans one round.
func Make(in Input) Plan {
	all := make([]*balancer, len(in.Balancers))
	for i := range in.Balancers {
		all[i] = observe(&in, &in.Balancers[i])
	}
	var p Plan
	for _, b := range all {
		switch {
		case !b.writable:
		case b.Leave != Stay:
			b.leave()
		case b.View.Capabilities.Weights:
			b.split(all)
		default:
			b.cutOver(all)
		}
		switch b.Leave {
		case Stay:
			b.noteBuilding()
		case Keep:
			b.giveUp()
		}
		if in.Suspended {
			b.suspend()
		}
		p.Balancers = append(p.Balancers, b.out)
	}
	return p
}

// split plans a load balancer with weights, in the order add, shift, remove (rule 2). An abort or a
// failover goes ahead of the additions, so that no slow or failing call can stand in its way.
func (b *balancer) split(all []*balancer) {
	d := b.decide(all)
	b.out.Returning = d.urgent() || d.cause == byRepair
	shift := b.shift(d)
	setUp, afterShift := b.resources(shift)
	adds, removes := b.targets()
	switch {
	case shift == nil:
		b.add(setUp, adds)
	case d.urgent() && b.shiftStandsAlone(*shift):
		b.add([]lb.Op{*shift}, setUp, adds)
	default:
		b.add(setUp, adds, []lb.Op{*shift})
	}
	b.add(afterShift, b.extras(), removes, b.retire())
	if b.out.Reached && shift == nil {
		b.mem.Reached = b.in.Want.Epoch
	}
}

func (b *balancer) add(lists ...[]lb.Op) {
	for _, ops := range lists {
		b.out.Ops = append(b.out.Ops, ops...)
	}
}

// suspend takes back everything but an operator's abort that has yet to land. Once it has, the load
// balancer is the operator's again, to edit by hand.
func (b *balancer) suspend() {
	want, planned := b.in.Want, b.out.Ops
	b.out.Ops, b.out.Retagged = nil, false
	if !b.writable || !want.Abort || !want.ByOperator || b.Memory.Reached == want.Epoch {
		b.out.Memory, b.out.Events, b.out.Notices = b.Memory, nil, nil
		return
	}
	shifts := slices.ContainsFunc(planned, func(op lb.Op) bool { return op.Verb == lb.Shift })
	for _, op := range planned {
		moves := op.Verb == lb.Register || op.Verb == lb.Deregister
		if b.View.Capabilities.Weights {
			// A rule that is not marked as the route's yet must be, before it is written to.
			moves = op.Verb == lb.Shift || shifts && op.Verb == lb.Tag && op.Claim && op.Resource == b.View.Rule.Key
		}
		if moves {
			b.out.Ops = append(b.out.Ops, op)
		}
	}
}
