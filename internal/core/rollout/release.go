package rollout

import (
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// HealthCheck is the name of the check that every release has.
const HealthCheck = "target_health"

// open makes a pending release with its own copy of the steps.
func (c *change) open(by string, at time.Time) {
	steps := slices.Clone(c.route.Rollout.Steps)
	if len(steps) == 0 || steps[len(steps)-1].Weight < 100 {
		steps = append(steps, route.Step{Weight: 100})
	}
	c.closeRelease()
	number := 1
	if c.Release != nil {
		number = c.Release.Number + 1
	}
	c.Release = &Release{Number: number, Phase: Pending, By: by, Steps: steps, StartedAt: at, Clock: c.now}
}

func (c *change) turn(phase Phase) {
	c.Release.Phase, c.Release.Clock, c.Release.FrozenAt = phase, c.now, time.Time{}
}

// enter begins a step.
func (c *change) enter(step int) {
	r := c.Release
	r.Step, r.StepAt, r.HeldAt, r.Approved = step, c.now, time.Time{}, false
	c.turn(Shifting)
	c.store(&Stored{Percent: r.To.Share(r.Steps[step].Weight), By: fmt.Sprintf("%s, step %d", r.Name(), step+1)})
}

// abort sends all traffic back. It works from every state: with no release running it undoes the
// last promotion, or the weight that was set by hand.
func (c *change) abort(reason, by string, byOperator bool) {
	r := c.Release
	if r.Active() && r.Phase == Pending {
		r.Reason, r.Paused = reason, false
		c.turn(RolledBack)
		c.retire(r.Version, true)
		r.CalledOff, c.Emptied = r.Version == "", ""
		c.tellRelease(event.Rollback, by, "ended before it moved any traffic: %s", reason)
		// An operator still wants traffic back that was split beforehand.
		if !byOperator || c.Want(c.route, catalog.Weight{}).Percent%100 == 0 {
			return
		}
	}
	back := c.base()
	undoes := r.Active() || r != nil && r.Phase == Promoted && r.From == back
	c.store(&Stored{Percent: back.Share(100), By: "abort: " + reason, Abort: true, ByOperator: byOperator})
	c.distrust(back.Other())
	c.retire(*c.Versions.Of(back.Other()), true)
	if !undoes {
		c.tell(event.Rollback, by, "all traffic goes back to %s: %s", back, reason).GreenWeight = new(c.Stored.Percent)
		return
	}
	r.Reason, r.Paused = reason, false
	c.turn(RollingBack)
	c.tellRelease(event.Rollback, by, "is aborted, so traffic is to go back to %s: %s", back, reason)
}

func (c *change) promote(reason string) {
	c.Release.Reason, c.Release.Paused = reason, false
	if !c.Release.ExposedAt.IsZero() {
		c.PromotedSince = c.Release.ExposedAt
	}
	c.turn(Promoted)
	c.tellRelease(event.Promoted, "canarysync", "is promoted: %s", reason)
}

// release takes the running release one transition further, and reports whether it did.
func (c *change) release(seen Observation) bool {
	r := c.Release
	if r.Phase == Pending {
		return c.begin(seen)
	}
	if r.ExposedAt.IsZero() && seen.any(func(o plan.Outcome) bool { return o.GreenWeight != nil && r.To.Share(*o.GreenWeight) > 0 }) {
		r.ExposedAt = c.now
	}
	c.note(seen)
	for _, result := range r.Checks {
		if result.Verdict == judge.Fail {
			c.abort(fmt.Sprintf("%s failed: %s", result.Check, result.Detail), "check "+result.Check, false)
			return true
		}
	}
	if last := len(r.Steps) - 1; r.Step < last && seen.all(func(o plan.Outcome) bool { return o.FailedOver == r.To }) {
		c.enter(last)
		c.tellRelease(event.Stepped, "safety rule 4", "goes to its last step, because %s died and %s took all traffic", r.From, r.To)
		return true
	}
	return !r.Paused && c.progress(seen)
}

// progress moves a release that is neither failed nor paused.
func (c *change) progress(seen Observation) bool {
	r := c.Release
	step := r.Steps[r.Step]
	holdEnds, deadline := r.Timers(c.rollout(), c.now)
	late := !c.now.Before(deadline)
	everywhere := seen.all(func(o plan.Outcome) bool { return hasWeight(o, r) })
	switch {
	case r.Phase == Shifting && everywhere && r.Skipping:
		c.promote("asked for by an operator")
	case r.Phase == Shifting && everywhere:
		r.HeldAt = c.now
		c.turn(Holding)
		c.tellRelease(event.Stepped, "canarysync", "is at step %d of %d: %s has %d%% for %s", r.Step+1, len(r.Steps), r.To, step.Weight, step.Hold.Std())
	case r.Phase == Shifting && late:
		c.giveUp(fmt.Sprintf("%s did not get %d%%", r.To, step.Weight), seen.obstacle())
	case r.Phase == Shifting, c.now.Before(holdEnds), seen.Checks == nil && r.Judged():
		return false
	case r.Phase == Approval && !r.Approved && late:
		c.giveUp("no approval came", "start it again, and approve it in time")
	case !everywhere || c.lacking() != nil:
		if !late {
			return false
		}
		why := seen.obstacle()
		if result := c.lacking(); result != nil {
			why = result.Check + ": " + result.Detail
		}
		c.giveUp("the evidence did not come", why)
	case step.Approve && !r.Approved && r.Phase == Approval:
		return false
	case step.Approve && !r.Approved:
		c.turn(Approval)
		c.tellRelease(event.Approval, "canarysync", "passed step %d at %d%%, and waits up to %s for `canarysync rollout approve %s`", r.Step+1, step.Weight, c.rollout().Patience(), c.route.Name)
	case r.Step == len(r.Steps)-1:
		c.promote("every step passed")
	default:
		c.tellRelease(event.Verdict, "canarysync", "passed step %d at %d%%", r.Step+1, step.Weight)
		c.enter(r.Step + 1)
	}
	return true
}

func (c *change) rollout() route.Rollout { return route.Or(c.route.Rollout, route.Rollout{}) }

func (c *change) giveUp(what, why string) {
	c.abort(fmt.Sprintf("%s within the deadline of %s: %s", what, c.rollout().Patience(), why), "deadline", false)
}

// begin settles a pending release's direction and version, from what the load balancers show.
func (c *change) begin(seen Observation) bool {
	r := c.Release
	from, _ := c.serving(seen)
	version, why := *c.Versions.Of(from.Other()), ""
	switch {
	case !seen.all(func(o plan.Outcome) bool { return o.GreenWeight != nil && !o.Returning }):
		why = seen.obstacle()
	case c.route.Consul.VersionMeta == "":
	case r.Version != "" && r.Version == *c.Versions.Of(from):
		r.From, r.To = from.Other(), from
		c.promote("that version already serves")
		return true
	case !seen.CensusKnown || !seen.has(version) || r.Version != "" && r.Version != version:
		why = fmt.Sprintf("no instance of a new version is registered with meta %q", c.route.Consul.VersionMeta)
	}
	if _, deadline := r.Timers(c.rollout(), c.now); why != "" && !c.now.Before(deadline) {
		c.giveUp("it could not begin", why)
		return true
	}
	if why != "" || r.Paused {
		return false
	}
	r.From, r.To, r.Version, r.OldVersion = from, from.Other(), version, *c.Versions.Of(from)
	c.Base, c.Emptied = from, ""
	c.retire(version, false)
	if r.Skipping {
		c.enter(len(r.Steps) - 1)
	} else {
		c.enter(0)
	}
	c.tellRelease(event.Started, r.By, "started, from %s to %s in %d steps", r.From, r.To, len(r.Steps))
	return true
}

// hasWeight reports whether a load balancer is at the step, or past it because the old side died.
func hasWeight(o plan.Outcome, r *Release) bool {
	old := o.Of(r.From)
	return o.Reached || o.FailedOver == r.To || o.GreenWeight != nil && r.To.Share(*o.GreenWeight) == 100 && (old == nil || !old.Fit)
}

// note takes in the latest verdicts, and records each one that has changed.
func (c *change) note(seen Observation) {
	r := c.Release
	before := r.Checks
	r.Checks = []judge.Result{health(seen, r)}
	switch {
	case seen.Checks != nil:
		r.Checks, r.Ledger = append(r.Checks, seen.Checks...), seen.Ledger
	case r.Judged() && len(before) > 0:
		r.Checks = append(r.Checks, before[1:]...)
	}
	for _, result := range r.Checks {
		i := slices.IndexFunc(before, func(b judge.Result) bool { return b.Check == result.Check })
		if i >= 0 && before[i].Verdict != result.Verdict || i < 0 && result.Verdict != judge.Lacking {
			e := c.tell(event.Verdict, "check "+result.Check, "%s: %s is now %s", r.Name(), result.Check, result.Verdict)
			e.Release, e.Version, e.Figures = r.Number, r.Version, []string{result.Detail}
		}
	}
}

func (c *change) lacking() *judge.Result {
	for i, result := range c.Release.Checks {
		if result.Verdict != judge.Pass {
			return &c.Release.Checks[i]
		}
	}
	return nil
}

// health judges the new side's targets. A side that is not up yet lacks evidence; one that dies with
// traffic on it has failed.
func health(seen Observation, r *Release) judge.Result {
	result := judge.Result{Check: HealthCheck, Verdict: judge.Pass}
	healthy := 0
	for _, o := range seen.Balancers {
		side := o.Of(r.To)
		switch {
		case o.FailedOver == r.From, side != nil && side.Dead && o.GreenWeight != nil && r.To.Share(*o.GreenWeight) > 0:
			result.Verdict, result.Detail = judge.Fail, fmt.Sprintf("%s is dead on %s: it has %s", r.To, o.Label, targets(side))
			return result
		case side == nil:
			result.Verdict, result.Detail = judge.Lacking, o.Label+" could not be read"
		case side.Wanted == nil && side.Fit && seen.Doubt != "":
			result.Verdict, result.Detail = judge.Lacking, seen.Doubt
		case !side.Fit:
			result.Verdict, result.Detail = judge.Lacking, fmt.Sprintf("%s is not fit on %s: %s", r.To, o.Label, targets(side))
		default:
			healthy += side.Healthy()
		}
	}
	if result.Verdict == judge.Pass {
		result.Detail = fmt.Sprintf("%d healthy targets", healthy)
	}
	return result
}

func targets(side *plan.SideStatus) string {
	if side == nil {
		return "it has no group"
	}
	text := fmt.Sprintf("%d healthy targets", side.Healthy())
	if n := side.Targets[lb.Unhealthy]; n > 0 {
		text += fmt.Sprintf(", %d unhealthy", n)
	}
	if side.Wanted != nil {
		text += fmt.Sprintf(", %d passing instances in Consul", *side.Wanted)
	}
	return text
}
