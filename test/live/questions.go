package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go"
)

// What only an account can settle.
const (
	askMixedTags = "May one DescribeTags call mix resource types?"
	askIdleALB   = "Is a group at weight 0 health-checked on an ALB?"
	askIdleNLB   = "Is a group at weight 0 health-checked on an NLB?"
	askDraining  = "Can a draining IP be registered again at once?"
	askLag       = "How long do reads lag writes?"
)

type answer struct{ question, text string }

// ask puts each question to resources made for it, and removes them. A "no" is an answer like any
// other. The error is for a question that could not be settled, and for a failed clean-up.
func (a account) ask(ctx context.Context) (answers []answer, err error) {
	s, setUpErr := a.makeScratch(ctx)
	var failures []error
	for _, q := range []struct {
		question string
		settle   func(context.Context, scratch) (string, error)
	}{
		{askMixedTags, a.mixedTags}, {askIdleALB, a.idleOnALB}, {askIdleNLB, a.idleOnNLB}, {askDraining, a.drainingTarget}, {askLag, a.readLag},
	} {
		text, err := "", setUpErr
		if err == nil {
			text, err = q.settle(ctx, s)
		}
		if err != nil {
			text = "not settled: " + err.Error()
			failures = append(failures, fmt.Errorf("not settled: %s", q.question))
		}
		answers = append(answers, answer{q.question, text})
	}
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	return answers, errors.Join(append(failures, a.sweep(ctx))...)
}

// refusal returns AWS's words if it found a request invalid, as opposed to denying or throttling it.
func refusal(err error) (string, bool) {
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok || !hasCode(err, "ValidationError", "InvalidTarget", "InvalidConfigurationRequest") {
		return "", false
	}
	return api.ErrorCode() + ": " + api.ErrorMessage(), true
}

func (a account) mixedTags(ctx context.Context, s scratch) (string, error) {
	resources := []string{s.balancer, a.listener, s.rule, s.busy}
	describe := func(arns ...string) (out *elbv2.DescribeTagsOutput, err error) {
		err = a.persist(ctx, func() (err error) {
			out, err = a.elb.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: arns})
			return err
		})
		return out, err
	}
	// Each is read alone first, so that a refusal can only be of the mix.
	for _, resource := range resources {
		if _, err := describe(resource); err != nil {
			return "", err
		}
	}
	out, err := describe(resources...)
	switch why, refused := refusal(err); {
	case refused:
		return "no: " + why, nil
	case err != nil:
		return "", err
	case len(out.TagDescriptions) != len(resources):
		return fmt.Sprintf("no: it described %d of %d resources", len(out.TagDescriptions), len(resources)), nil
	}
	return "yes: one call described a load balancer, a listener, a rule and a target group", nil
}

func (a account) idleOnALB(ctx context.Context, s scratch) (string, error) {
	return a.idleGroup(ctx, s.idle, func() error { return a.setRuleWeights(ctx, s, 1, 1) })
}

// idleOnNLB adds a group beside those that the listener has, and then puts its actions back.
func (a account) idleOnNLB(ctx context.Context, _ scratch) (text string, err error) {
	if a.nlbListener == "" {
		return "not asked: " + awsPrefix + "NLB_LISTENER_ARN is not set", nil
	}
	listener, vpc, err := a.describeListener(ctx, a.nlbListener)
	if err != nil {
		return "", err
	}
	group, err := a.createGroup(ctx, "nlb", vpc, types.ProtocolEnumTcp)
	if err != nil {
		return "", err
	}
	defer func() {
		ctx, cancel := cleanUpContext(ctx)
		defer cancel()
		err = errors.Join(err, leftBehind("group "+a.name+"-nlb in the NLB listener's action", a.setNLBActions(ctx, listener.DefaultActions)))
	}()
	setWeight := func(weight int) error {
		weights := weightsOf(listener.DefaultActions)
		weights[group] = weight
		return a.setNLBActions(ctx, forward(weights))
	}
	if err := setWeight(0); err != nil {
		return "", err
	}
	return a.idleGroup(ctx, group, func() error { return setWeight(1) })
}

// idleGroup watches a group at weight 0. Before it answers no, it raises the weight: a target that
// goes unchecked then too, as in a zone that is off, says nothing about weights.
func (a account) idleGroup(ctx context.Context, group string, raise func() error) (string, error) {
	idle, err := a.awaitVerdict(ctx, group)
	if err != nil {
		return "", err
	}
	if isVerdict(idle) {
		return fmt.Sprintf("yes: its target became %s", idle), nil
	}
	if err := raise(); err != nil {
		return "", err
	}
	weighted, err := a.awaitVerdict(ctx, group)
	if err != nil {
		return "", err
	}
	if !isVerdict(weighted) {
		return "", errUnchecked(weighted)
	}
	return fmt.Sprintf("no: its target was still %s after %s, and became %s at weight 1", idle, a.patience, weighted), nil
}

func errUnchecked(state types.TargetHealthStateEnum) error {
	return fmt.Errorf("the target stays %s in a group with weight; give %sTARGET a server in one of the load balancer's zones", state, awsPrefix)
}

// isVerdict reports whether a state can only have come from a health check.
func isVerdict(state types.TargetHealthStateEnum) bool {
	return state == types.TargetHealthStateEnumHealthy || state == types.TargetHealthStateEnumUnhealthy
}

// awaitVerdict returns the server's state once it has been checked, or time is up.
func (a account) awaitVerdict(ctx context.Context, group string) (state types.TargetHealthStateEnum, err error) {
	_, err = a.within(ctx, a.patience, func() (bool, error) {
		state, err = a.health(ctx, group, a.target.Port())
		return isVerdict(state), err
	})
	return state, err
}

// drainingTarget watches until well after the drain would have ended, since AWS might take the
// registration and still drop the target then.
func (a account) drainingTarget(ctx context.Context, s scratch) (string, error) {
	state, err := a.awaitVerdict(ctx, s.busy)
	if err != nil {
		return "", err
	}
	if !isVerdict(state) {
		return "", errUnchecked(state)
	}
	port, began := a.target.Port(), a.clock.Now()
	if _, err := a.elb.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{TargetGroupArn: &s.busy, Targets: a.server(port)}); err != nil {
		return "", err
	}
	if err := a.expect(ctx, "the target to show as draining", func() (bool, error) {
		state, err := a.health(ctx, s.busy, port)
		return state == types.TargetHealthStateEnumDraining, err
	}); err != nil {
		return "", err
	}

	err = a.registerTarget(ctx, s.busy, port)
	if why, refused := refusal(err); refused {
		return "no: " + why, nil
	} else if err != nil {
		return "", err
	}
	registered := a.clock.Now()
	if into := registered.Sub(began); into > a.drain/2 {
		return "", fmt.Errorf("it was registered %s into a drain of %s, too late to tell; run again", into.Round(time.Second), a.drain)
	}
	state, back, err := a.watchReturn(ctx, s.busy, began.Add(a.drain+a.drain/2))
	if err != nil {
		return "", err
	}
	// AWS times the drain, not this clock, so an end near the expected one is the drain running out.
	cutShort := back.Sub(began) < a.drain-a.drain/4
	switch took := back.Sub(registered).Round(100 * time.Millisecond); {
	case state == absent:
		return "no: the call succeeded, but the target was gone once the drain had ended", nil
	case back.IsZero():
		return "no: the call succeeded, but the target is still draining", nil
	case !cutShort:
		return fmt.Sprintf("no: the call succeeded, but the target drained for %s more, and is now %s", took, state), nil
	default:
		return fmt.Sprintf("yes: it stopped draining after %s, and is %s now that the drain would have ended", took, state), nil
	}
}

// watchReturn returns the server's state at the end, and since when every read has shown it
// registered, or else the zero time. One such read proves nothing: it may be from before the drain.
func (a account) watchReturn(ctx context.Context, group string, end time.Time) (state types.TargetHealthStateEnum, back time.Time, err error) {
	_, err = a.within(ctx, end.Sub(a.clock.Now()), func() (bool, error) {
		state, err = a.health(ctx, group, a.target.Port())
		if state == absent || state == types.TargetHealthStateEnumDraining {
			back = time.Time{}
		} else if back.IsZero() {
			back = a.clock.Now()
		}
		return false, err
	})
	return state, back, err
}
