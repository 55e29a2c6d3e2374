package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// Commanded returns the weight and the release as they will be once a pass has read every command.
func (s State) Commanded(intent Intent, now time.Time) rollout.State {
	state := s.Rollout
	for _, cmd := range intent.Commands {
		if cmd.Seq > s.Consumed {
			state, _, _ = state.Apply(intent.Route, cmd, now) // a refusal leaves it as it was
		}
	}
	return state
}

// Peer is the route as others see it.
func (s State) Peer(intent Intent, now time.Time) rollout.Peer {
	startsUnasked := intent.Route.StartsUnasked() && intent.Leave == plan.Stay
	return rollout.Peer{Name: intent.Route.Name, State: s.Commanded(intent, now), StartsUnasked: startsUnasked}
}

// Fleet reads what a route's releases depend on in the rest of the stack. What cannot be read is named in the result.
func (r Records) Fleet(ctx context.Context, def route.Route, now time.Time) rollout.Fleet {
	var fleet rollout.Fleet
	if def.Rollout == nil {
		return fleet
	}
	var freeze StackFreeze
	var freezeErr, membersErr, leadersErr error
	var wg sync.WaitGroup
	wg.Go(func() { freeze, freezeErr = r.StackFreeze(ctx) })
	wg.Go(func() { fleet.Members, membersErr = r.members(ctx, def, now) })
	fleet.Leaders, leadersErr = r.leaders(ctx, def, now)
	wg.Wait()
	fleet.Freeze = freeze.Freeze
	if freezeErr != nil {
		freezeErr = fmt.Errorf("it is not known whether the stack is frozen: %w", freezeErr)
	}
	if err := errors.Join(freezeErr, membersErr, leadersErr); err != nil {
		fleet.WhyUnknown = fmt.Sprintf("%.600s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return fleet
}

func (r Records) members(ctx context.Context, def route.Route, now time.Time) ([]rollout.Peer, error) {
	if def.Group() == "" {
		return nil, nil
	}
	index, err := r.Index(ctx, Members(def.Group()))
	if err != nil {
		return nil, fmt.Errorf("the routes of group %s could not be read: %w", def.Group(), err)
	}
	others := slices.DeleteFunc(slices.Clone(index.Routes), func(name string) bool { return name == def.Name })
	members, err := r.peers(ctx, others, now, func(intent Intent) bool { return intent.Route.Group() == def.Group() })
	if len(others) == len(index.Routes) {
		err = errors.Join(err, fmt.Errorf("it is not listed in group %s yet; apply its routes file again", def.Group()))
	}
	return members, err
}

func (r Records) leaders(ctx context.Context, def route.Route, now time.Time) ([]rollout.Peer, error) {
	leaders, err := r.peers(ctx, def.Leaders(), now, func(Intent) bool { return true })
	if err != nil {
		return leaders, err
	}
	for _, name := range def.Leaders() {
		if !slices.ContainsFunc(leaders, func(p rollout.Peer) bool { return p.Name == name }) {
			return leaders, fmt.Errorf("it comes after %s, which the stack does not have; apply that route, or remove it from rollout.after", name)
		}
	}
	return leaders, nil
}

// peers reads those of some routes that exist and meet a test. With an error, it still returns the rest.
func (r Records) peers(ctx context.Context, names []string, now time.Time, counts func(Intent) bool) ([]rollout.Peer, error) {
	peers, errs := make([]rollout.Peer, len(names)), make([]error, len(names))
	var wg sync.WaitGroup
	for i, name := range names {
		wg.Go(func() {
			// The state comes second, so a command that has left the intent is in it.
			intent, err := r.Intent(ctx, name)
			if errors.Is(err, ErrNotFound) || err == nil && !counts(intent) {
				return
			}
			var state State
			if err == nil {
				state, err = r.State(ctx, name)
			}
			if err != nil {
				errs[i] = fmt.Errorf("route %s could not be read: %w", name, err)
				return
			}
			peers[i] = state.For(intent).Peer(intent, now)
		})
	}
	wg.Wait()
	return slices.DeleteFunc(peers, func(p rollout.Peer) bool { return p.Name == "" }), errors.Join(errs...)
}
