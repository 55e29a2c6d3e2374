package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"canarysync/internal/app/message"
	"canarysync/internal/app/pacing"
	"canarysync/internal/core/budget"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// Listeners reads all of a listener's rules at once.
type Listeners interface {
	Strayed(ctx context.Context, listener route.LoadBalancer, expected []lb.RuleWeight) ([]lb.RuleWeight, error)
}

const (
	// surveyReads is how many routes' reads one survey has under way.
	surveyReads = 8
	// surveyTimeout ends a survey of a Consul that hangs, since the next one of its lane is waiting.
	surveyTimeout = 10 * time.Second
)

// Surveyor finds the routes that need a pass without running one, and wakes them. It writes nothing.
type Surveyor struct {
	Consul    Consul
	Listeners Listeners
	Work      Queue
}

// Survey returns how many routes it woke. One that has waited for so long that the next has been sent is dropped.
func (s Surveyor) Survey(ctx context.Context, survey message.Survey, age time.Duration) (int, error) {
	if age > pacing.Period {
		return 0, errors.New("a survey waited for over a minute, and is dropped; check that Consul answers quickly, and ReconcileConcurrency")
	}
	wakes := s.changedInConsul(ctx, survey.Consul)
	strayed, err := s.strayed(ctx, survey.Listener)
	if wakes = append(wakes, strayed...); len(wakes) > 0 {
		err = errors.Join(err, s.Work.Send(ctx, wakes...))
	}
	return len(wakes), err
}

func (s Surveyor) changedInConsul(ctx context.Context, routes []message.ConsulSurvey) (wakes []message.Outgoing) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	changed := make([]bool, len(routes))
	var reads errgroup.Group
	reads.SetLimit(surveyReads)
	for i, r := range routes {
		reads.Go(func() error {
			answers, key := askConsul(ctx, s.Consul, r.Reads)
			changed[i] = answers.AnyKnown() && catalog.Digest(answers, key) != r.Digest
			return nil
		})
	}
	_ = reads.Wait() // a failure is in the answers
	for i, r := range routes {
		if changed[i] {
			wakes = append(wakes, message.Work{Route: r.Route, Priority: budget.Targets, Cause: "survey"}.Message())
		}
	}
	return wakes
}

func (s Surveyor) strayed(ctx context.Context, listener *message.ListenerSurvey) (wakes []message.Outgoing, err error) {
	if listener == nil || len(listener.Routes) != len(listener.Rules) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var alb route.ALB
	alb.ListenerARN, alb.RoleARN = listener.ARN, listener.Role
	strayed, err := s.Listeners.Strayed(ctx, route.NewLoadBalancer(alb), listener.Rules)
	if err != nil {
		return nil, fmt.Errorf("the rules of listener %s could not be read, so its routes wait for their sweeps: %w", listener.ARN, err)
	}
	for i, rule := range listener.Rules {
		if slices.Contains(strayed, rule) {
			wakes = append(wakes, message.Work{Route: listener.Routes[i], Priority: budget.Release, Cause: "survey"}.Message())
		}
	}
	return wakes, nil
}
