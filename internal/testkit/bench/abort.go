package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/clock"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// The fake clock stands still unless told, so timing an abort takes assumed times for its steps.
// They are added up even where the real steps run side by side.
const (
	deliveryTime = 50 * time.Millisecond
	tableTime    = 10 * time.Millisecond
	consulTime   = 20 * time.Millisecond
	balancerTime = 100 * time.Millisecond
)

// timeAbort aborts a split route during its pass in a sweep, behind a backlog of its wakes. It returns
// the time from that pass's end to the write that takes green's traffic away.
func (f *fleet) timeAbort(ctx context.Context) (time.Duration, error) {
	name := f.names[len(f.names)-1]
	outputs, err := f.outputs(ctx, name)
	if err != nil {
		return 0, err
	}
	green := outputs["target_group_arn"]
	var (
		once          sync.Once
		aborted       bool
		abortErr      error
		ended, landed time.Time
	)
	f.chargeReads()
	f.AWS.Before(func(c elbsim.Call) elbsim.Fault {
		f.Clock.Advance(balancerTime)
		if slices.Contains(c.Resources, green) {
			once.Do(func() { aborted, abortErr = true, f.abortBehindWakes(ctx, name) })
		}
		return elbsim.Fault{}
	})
	f.AWS.AfterWrite(func(c elbsim.Call) {
		if rule := f.AWS.API().Rule(c.Resources[0]); c.Action == "ModifyRule" && rule.ARN == outputs["listener_rule_arn"] && rule.Weight(green) == 0 {
			landed = f.Clock.Now()
		}
	})
	if err := f.Schedule.Handle(ctx); err != nil {
		return 0, err
	}
	// One consumer serves every route here, where Lambda would run several.
	for limit := f.Clock.Now().Add(2 * time.Minute); landed.IsZero() && abortErr == nil; {
		if f.Clock.Now().After(limit) {
			return 0, fmt.Errorf("the abort of %s did not land in two minutes", name)
		}
		f.Clock.Advance(deliveryTime)
		for rig.Deliver(ctx, f.Inbox, f.CommandFunc.Handle) {
		}
		if rig.Deliver(ctx, f.Work, f.WorkFunc.Handle) && aborted && ended.IsZero() {
			ended = f.Clock.Now()
		}
	}
	return landed.Sub(ended), abortErr
}

func (f *fleet) abortBehindWakes(ctx context.Context, name string) error {
	var errs []error
	for range queuedWakes {
		errs = append(errs, f.Control.Wake(ctx, message.Work{Route: name, Cause: "bench"}))
	}
	_, err := f.Control.Command(ctx, name, "", rollout.Command{Action: rollout.Abort, By: rig.Operator})
	return errors.Join(append(errs, err)...)
}

// chargeReads makes the reconcile function's calls to the table and to Consul take time.
func (f *fleet) chargeReads() {
	f.Worker.Records.Table = meteredTable{f.Worker.Records.Table, func(int, int) { f.Clock.Advance(tableTime) }}
	f.Reconciler.Consul = slowConsul{f.Reconciler.Consul, f.Clock}
}

type slowConsul struct {
	reconcile.Consul
	clock *clock.Fake
}

func (c slowConsul) Instances(ctx context.Context, q catalog.Query) catalog.Answer {
	c.clock.Advance(consulTime)
	return c.Consul.Instances(ctx, q)
}
