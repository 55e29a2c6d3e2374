package rollout

import (
	"errors"
	"fmt"
	"time"

	"canarysync/internal/core/event"
	"canarysync/internal/route"
)

// Action is what a command asks for.
type Action string

// The actions.
const (
	SetWeight Action = "weight"
	Clear     Action = "clear"
	Start     Action = "start"
	Pause     Action = "pause"
	Resume    Action = "resume"
	Approve   Action = "approve"
	Promote   Action = "promote"
	Abort     Action = "abort"
	Suspend   Action = "suspend"
	Unsuspend Action = "unsuspend"
)

// Command is an operator's or a message's request.
type Command struct {
	// Seq orders a route's commands.
	Seq    int64  `json:"seq"`
	Action Action `json:"action"`
	Weight int    `json:"weight,omitempty"`
	// Version makes a start wait for that value of version_meta.
	Version string    `json:"version,omitempty"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	// Queued is true for a message, which may have been written long before it arrived.
	Queued bool `json:"queued,omitempty"`
	// Release and Step bind an approval to the gate that was open when it was given.
	Release int `json:"release,omitempty"`
	Step    int `json:"step,omitempty"`
}

// ErrStale marks a command that was meant for an earlier state of affairs, and is passed over.
var ErrStale = errors.New("out of date")

// Apply carries out a command. On error the State is as it was, and the error says what to do.
func (s State) Apply(r route.Route, cmd Command, now time.Time) (State, []event.Event, error) {
	c := s.change(r, now)
	if err := c.apply(cmd); err != nil {
		return s, nil, err
	}
	c.runClock()
	return c.State, c.events, nil
}

func (c *change) apply(cmd Command) error {
	if cmd.Action == Suspend || cmd.Action == Unsuspend {
		c.Suspended = cmd.Action == Suspend
		c.tell(event.Command, cmd.By, "%s", cmd.Action)
		return nil
	}
	if !c.route.HasBlue() && cmd.Action != Clear {
		return errors.New("it has no blue side, so green takes all traffic; give it blue_target_group_arn, consul.blue or consul.version_meta")
	}
	if cmd.Queued && c.Release != nil && cmd.At.Before(c.Release.StartedAt) {
		return fmt.Errorf("%w: it was sent before %s started", ErrStale, c.Release.Name())
	}
	switch cmd.Action {
	case SetWeight, Clear:
		return c.setWeight(cmd)
	case Start:
		return c.start(cmd)
	case Abort:
		c.abort("aborted by "+cmd.By, cmd.By, true)
		return nil
	case Pause, Resume, Approve, Promote:
		if !c.Release.Active() {
			return fmt.Errorf("there is no release to %s; start one with `canarysync rollout start %s`", cmd.Action, c.route.Name)
		}
		return c.steer(cmd)
	}
	return fmt.Errorf("this version does not know the action %q; upgrade the stack", cmd.Action)
}

func (c *change) setWeight(cmd Command) error {
	switch {
	case c.Release.Active():
		return fmt.Errorf("%s sets the weight until it ends; end it with `canarysync rollout abort %s` or `promote`", c.Release.Name(), c.route.Name)
	case cmd.Action == Clear && c.route.Rollout != nil && c.Stored != nil && (c.Release != nil || c.Base != ""):
		// green_weight was only the starting weight, and by now may mean an old or aborted version.
		c.closeRelease()
		c.store(&Stored{Percent: c.base().Share(100), By: "the side last released"})
		c.tell(event.Command, cmd.By, "the weight was cleared, which gives all traffic to %s, the side last released", c.base())
	case cmd.Action == Clear:
		c.store(nil)
		c.tell(event.Command, cmd.By, "the stored weight was cleared")
	case cmd.Weight < 0 || cmd.Weight > 100:
		return fmt.Errorf("%d is not a weight; give a whole number from 0 to 100", cmd.Weight)
	case !c.route.Weighted() && cmd.Weight%100 != 0:
		return fmt.Errorf("one of its load balancers has no weights, so %d is not possible; give 0 or 100", cmd.Weight)
	default:
		c.store(&Stored{Percent: cmd.Weight, By: cmd.By})
		c.tell(event.Command, cmd.By, "green's weight was set to %d%%", cmd.Weight).GreenWeight = new(cmd.Weight)
	}
	c.closeRelease()
	return nil
}

// closeRelease puts the last release in the past, so that an abort takes back what comes after it.
func (c *change) closeRelease() {
	switch r := c.Release; {
	case r == nil:
	case r.Phase == RollingBack:
		r.Phase = RolledBack
	case r.Phase == Promoted && c.Base == r.From:
		c.Base = r.To
	}
}

func (c *change) start(cmd Command) error {
	switch {
	case c.route.Rollout == nil:
		return errors.New("it has no rollout in the routes file; add its steps and apply the file")
	case c.Release.Active():
		return fmt.Errorf("%s is still running; follow it with `canarysync rollout wait %s`, or abort it", c.Release.Name(), c.route.Name)
	case cmd.Version != "" && c.route.Consul.VersionMeta == "":
		return errors.New("it has no consul.version_meta, so a release has no version; leave the version out")
	}
	c.open(cmd.By, cmd.At)
	c.Release.Version = cmd.Version
	c.tellRelease(event.Command, cmd.By, "was asked for")
	return nil
}

func (c *change) steer(cmd Command) error {
	r := c.Release
	switch cmd.Action {
	case Pause:
		r.Paused = true
	case Resume:
		r.Paused = false
	case Promote:
		r.Paused, r.Skipping = false, true
		if r.Phase != Pending {
			c.enter(len(r.Steps) - 1)
		}
	default:
		if cmd.Release != r.Number || cmd.Step != r.Step || cmd.Queued && cmd.At.Before(r.StepAt) {
			return fmt.Errorf("%w: it was given before step %d began", ErrStale, r.Step+1)
		}
		if r.Phase == Pending || !r.Steps[r.Step].Approve {
			return fmt.Errorf("step %d of %s needs no approval; `canarysync status %s` shows what it waits for", r.Step+1, r.Name(), c.route.Name)
		}
		r.Approved = true
	}
	c.tellRelease(event.Command, cmd.By, "was told to %s", cmd.Action)
	return nil
}

// runClock stops the release's clock while it is paused or its route suspended, and starts it again
// where it stood.
func (c *change) runClock() {
	r := c.Release
	if r == nil {
		return
	}
	switch stopped := r.Active() && (r.Paused || c.Suspended); {
	case stopped && r.FrozenAt.IsZero():
		r.FrozenAt = c.now
	case !stopped && !r.FrozenAt.IsZero():
		r.Clock, r.FrozenAt = r.Clock.Add(c.now.Sub(r.FrozenAt)), time.Time{}
	}
}
