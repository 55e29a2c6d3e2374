package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go"

	"canarysync/internal/clock"
)

// pace holds a run's times.
type pace struct {
	// poll is the pause between reads, and lagPoll the one while their lag is measured.
	poll, lagPoll time.Duration
	// patience is the longest wait for any one thing.
	patience time.Duration
	// drain is the deregistration delay of the group that is asked about, and settle the route's.
	drain, settle time.Duration
}

// account reads and writes the load balancers with the caller's own rights, and none of the product's code.
type account struct {
	settings
	pace
	// name is the route's, and starts the name of every group that the run makes. It is new each time.
	name  string
	elb   *elbv2.Client
	clock clock.Clock
}

func (a account) host() string { return a.name + ".example.com" }

// inspect finds what would stop a run, before anything is made.
func (a account) inspect(ctx context.Context) error {
	rule, err := a.ruleAtPriority(ctx)
	if err != nil {
		return fmt.Errorf("reading the listener: %w; check %sLISTENER_ARN, the AWS credentials and the network", err, awsPrefix)
	}
	if rule != nil {
		return fmt.Errorf("the listener has a rule at priority %d; give %sPRIORITY a free one", a.priority, awsPrefix)
	}
	return nil
}

func (a account) rules(ctx context.Context) ([]types.Rule, error) {
	var rules []types.Rule
	for pages := elbv2.NewDescribeRulesPaginator(a.elb, &elbv2.DescribeRulesInput{ListenerArn: &a.listener}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		rules = append(rules, page.Rules...)
	}
	return rules, nil
}

// ruleAtPriority returns nil while the run's priority is free.
func (a account) ruleAtPriority(ctx context.Context) (*types.Rule, error) {
	rules, err := a.rules(ctx)
	for _, rule := range rules {
		if aws.ToString(rule.Priority) == strconv.Itoa(int(a.priority)) {
			return &rule, nil
		}
	}
	return nil, err
}

// ours returns the ARNs of the run's groups, and of the listener's rules that forward to them.
func (a account) ours(ctx context.Context) (rules, groups []string, err error) {
	for pages := elbv2.NewDescribeTargetGroupsPaginator(a.elb, &elbv2.DescribeTargetGroupsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, nil, err
		}
		for _, group := range page.TargetGroups {
			if strings.HasPrefix(aws.ToString(group.TargetGroupName), a.name+"-") {
				groups = append(groups, aws.ToString(group.TargetGroupArn))
			}
		}
	}
	all, err := a.rules(ctx)
	for _, rule := range all {
		weights := weightsOf(rule.Actions)
		if slices.ContainsFunc(groups, func(group string) bool { _, named := weights[group]; return named }) {
			rules = append(rules, aws.ToString(rule.RuleArn))
		}
	}
	return rules, groups, err
}

// sweep removes the run's rules and groups. It finds them by name, so that a create whose answer was
// lost leaves nothing either, and ends only when a read shows none.
func (a account) sweep(ctx context.Context) error {
	var lastErr error
	err := a.expect(ctx, "them to be deleted", func() (bool, error) {
		rules, groups, err := a.ours(ctx)
		if err != nil {
			return false, err
		}
		// A group is in use for a while after its rule has gone, so a failure is only tried again.
		var failures []error
		for _, rule := range rules {
			_, err := a.elb.DeleteRule(ctx, &elbv2.DeleteRuleInput{RuleArn: &rule})
			failures = append(failures, err)
		}
		for _, group := range groups {
			_, err := a.elb.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: &group})
			failures = append(failures, err)
		}
		lastErr = errors.Join(failures...)
		return len(rules)+len(groups) == 0, nil
	})
	return leftBehind(fmt.Sprintf("the target groups named %s-* and their rule", a.name), errors.Join(err, lastErr))
}

// weightsOf returns the weight of each group that the actions forward to.
func weightsOf(actions []types.Action) map[string]int {
	weights := map[string]int{}
	for _, action := range actions {
		if action.TargetGroupArn != nil {
			weights[*action.TargetGroupArn] = 1
		}
		if action.ForwardConfig == nil {
			continue
		}
		for _, group := range action.ForwardConfig.TargetGroups {
			weight := int32(1)
			if group.Weight != nil {
				weight = *group.Weight
			}
			weights[aws.ToString(group.TargetGroupArn)] = int(weight)
		}
	}
	return weights
}

// within polls until a condition holds or time is up, and reports which. What has just been created
// may not be found at first, which counts as not yet.
func (a account) within(ctx context.Context, limit time.Duration, holds func() (bool, error)) (bool, error) {
	for deadline := a.clock.Now().Add(limit); ; {
		ok, err := holds()
		late := !a.clock.Now().Before(deadline)
		if err != nil && (late || !hasCode(err, "TargetGroupNotFound", "RuleNotFound")) {
			return false, err
		}
		if ok && err == nil || late {
			return ok, nil
		}
		if err := a.clock.Sleep(ctx, a.poll); err != nil {
			return false, err
		}
	}
}

// expect is within, for a condition that must come to hold.
func (a account) expect(ctx context.Context, what string, holds func() (bool, error)) error {
	ok, err := a.within(ctx, a.patience, holds)
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	if !ok {
		return fmt.Errorf("waited %s in vain for %s", a.patience, what)
	}
	return nil
}

// persist makes a call that names something just created.
func (a account) persist(ctx context.Context, call func() error) error {
	_, err := a.within(ctx, a.patience, func() (bool, error) { return true, call() })
	return err
}

func hasCode(err error, codes ...string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode())
}
