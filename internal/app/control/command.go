package control

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
)

const (
	// maxPending bounds the commands that wait for a pass, and with them the intent's size.
	maxPending = 100
	// maxRecent is how many message IDs are remembered. An older repeat is known by its time.
	maxRecent = 200
)

// Receipt says what became of a command.
type Receipt struct {
	// Rev is the intent's revision. A state whose IntentRev has reached it reflects the command.
	Rev int64
	// Ignored says why a repeated or outdated message was passed over.
	Ignored string
	// Rollout is the weight and the release as the command leaves them.
	Rollout rollout.State
}

// Command records a command and wakes its route. id is a message's, and is empty from the CLI.
func (c *Control) Command(ctx context.Context, name, id string, cmd rollout.Command) (Receipt, error) {
	receipt, err := retryConflicts(ctx, func() (Receipt, error) {
		r, err := c.Route(ctx, name)
		if err != nil {
			return Receipt{}, err
		}
		receipt, err := r.admit(id, cmd, c.Clock.Now())
		if err == nil && receipt.Ignored == "" {
			err = c.save(ctx, &r.Intent)
		}
		receipt.Rev = r.Intent.Rev
		return receipt, err
	})
	if err != nil {
		return receipt, err
	}
	// A repeat wakes the route too: its first delivery may have failed right here.
	return receipt, c.Wake(ctx, message.Work{Route: name, Cause: string(cmd.Action)})
}

// Deliver acts on an inbox message.
func (c *Control) Deliver(ctx context.Context, in message.Inbox) (Receipt, error) {
	if in.Action != message.Sync {
		by := fmt.Sprintf("inbox message %.80s", in.ID)
		return c.Command(ctx, in.Route, in.ID, rollout.Command{Action: in.Action, Weight: in.Weight, Version: in.Version, By: by, At: in.At, Queued: true})
	}
	wake := message.Work{Route: in.Route, Cause: "inbox"}
	_, err := c.intent(ctx, in.Route)
	switch {
	case in.Wake != nil && errors.Is(err, ErrUnknownRoute):
		return Receipt{Ignored: "the route was deleted while its wake was waiting"}, nil
	case err != nil:
		return Receipt{}, err
	case in.Wake != nil:
		wake.Sweep, wake.Chain, wake.Cause = in.Wake.Sweep, in.Wake.Chain, in.Wake.Cause
	}
	return Receipt{}, c.Wake(ctx, wake)
}

// admit adds a command to the intent, unless it is a repeat, out of date or refused.
func (r *Route) admit(id string, cmd rollout.Command, now time.Time) (Receipt, error) {
	intent, before := &r.Intent, r.Rollout(now)
	if intent.Leave != plan.Stay && cmd.Action != rollout.Unsuspend && cmd.Action != rollout.Suspend {
		return Receipt{}, Refusal{intent.Route.Name, errors.New("it is being deleted; apply its routes file again to keep it")}
	}
	// A time in the future would outrank every command until then.
	if !cmd.Queued || cmd.At.After(now) {
		cmd.At = now
	}
	digest, newest := sha256.Sum256([]byte(id)), r.newest(cmd.Action)
	key := hex.EncodeToString(digest[:8])
	switch {
	case id != "" && slices.Contains(intent.Recent, key):
		return Receipt{Ignored: "it has been acted on before", Rollout: before}, nil
	case cmd.Queued && newest != nil && cmd.At.Before(*newest):
		return Receipt{Ignored: "a newer command has been acted on", Rollout: before}, nil
	}
	if cmd.Action == rollout.Approve && before.Release != nil {
		cmd.Release, cmd.Step = before.Release.Number, before.Release.Step
	}
	after, _, err := before.Apply(intent.Route, cmd, now)
	switch {
	case errors.Is(err, rollout.ErrStale):
		return Receipt{Ignored: err.Error(), Rollout: before}, nil
	case err != nil:
		return Receipt{}, Refusal{intent.Route.Name, err}
	}
	if err := r.enqueue(cmd); err != nil {
		return Receipt{}, err
	}
	if newest != nil && cmd.At.After(*newest) {
		*newest = cmd.At
	}
	if id != "" {
		intent.Recent = append(intent.Recent[max(len(intent.Recent)-maxRecent+1, 0):], key)
	}
	return Receipt{Rollout: after}, nil
}

// newest points at the time of the latest command that an older one of this action could undo.
func (r *Route) newest(action rollout.Action) *time.Time {
	switch action {
	case rollout.SetWeight, rollout.Clear, rollout.Start, rollout.Promote, rollout.Abort:
		return &r.Intent.TrafficAt
	case rollout.Pause, rollout.Resume:
		return &r.Intent.PauseAt
	}
	return nil
}

func (r *Route) dropConsumed() {
	r.Intent.Commands = slices.DeleteFunc(r.Intent.Commands, func(c rollout.Command) bool { return c.Seq <= r.State.Consumed })
}

// enqueue drops the commands that a pass has taken in, and adds one. There is room for an abort even
// when others have filled the list.
func (r *Route) enqueue(cmd rollout.Command) error {
	intent := &r.Intent
	r.dropConsumed()
	limit := maxPending
	if cmd.Action == rollout.Abort || cmd.Action == rollout.Suspend {
		limit *= 2
	}
	if len(intent.Commands) >= limit {
		return fmt.Errorf("route %q has %d commands waiting for a pass; see `canarysync doctor`, then try again", intent.Route.Name, len(intent.Commands))
	}
	intent.Seq++
	cmd.Seq = intent.Seq
	intent.Commands = append(intent.Commands, cmd)
	return nil
}
