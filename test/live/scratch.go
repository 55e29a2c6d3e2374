package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// scratch is what the questions are asked of on the ALB: a rule that forwards to a busy group and
// gives an idle one weight 0, and a spare group that nothing forwards to.
type scratch struct {
	balancer, rule, busy, idle, spare string
}

func (a account) makeScratch(ctx context.Context) (s scratch, err error) {
	listener, vpc, err := a.describeListener(ctx, a.listener)
	if err != nil {
		return s, err
	}
	s.balancer = aws.ToString(listener.LoadBalancerArn)
	for role, group := range map[string]*string{"busy": &s.busy, "idle": &s.idle, "spare": &s.spare} {
		if *group, err = a.createGroup(ctx, role, vpc, types.ProtocolEnumHttp); err != nil {
			return s, err
		}
	}
	err = a.persist(ctx, func() error {
		out, err := a.elb.CreateRule(ctx, &elbv2.CreateRuleInput{
			ListenerArn: &a.listener, Priority: &a.priority, Actions: forward(map[string]int{s.busy: 1, s.idle: 0}),
			Conditions: []types.RuleCondition{{Field: new("host-header"), HostHeaderConfig: &types.HostHeaderConditionConfig{Values: []string{a.host()}}}},
		})
		if err == nil {
			s.rule = aws.ToString(out.Rules[0].RuleArn)
		}
		return err
	})
	return s, err
}

func (a account) describeListener(ctx context.Context, arn string) (listener types.Listener, vpc string, err error) {
	listeners, err := a.elb.DescribeListeners(ctx, &elbv2.DescribeListenersInput{ListenerArns: []string{arn}})
	if err != nil {
		return listener, "", err
	}
	if len(listeners.Listeners) == 0 {
		return listener, "", fmt.Errorf("there is no listener %s", arn)
	}
	listener = listeners.Listeners[0]
	balancers, err := a.elb.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{LoadBalancerArns: []string{aws.ToString(listener.LoadBalancerArn)}})
	if err != nil {
		return listener, "", err
	}
	if len(balancers.LoadBalancers) == 0 {
		return listener, "", fmt.Errorf("listener %s has no load balancer", arn)
	}
	return listener, aws.ToString(balancers.LoadBalancers[0].VpcId), nil
}

// createGroup makes a group that holds the server, with quick health checks.
func (a account) createGroup(ctx context.Context, role, vpc string, protocol types.ProtocolEnum) (string, error) {
	out, err := a.elb.CreateTargetGroup(ctx, &elbv2.CreateTargetGroupInput{
		Name: new(a.name + "-" + role), VpcId: &vpc, TargetType: types.TargetTypeEnumIp, Protocol: protocol, Port: new(int32(a.target.Port())),
		HealthCheckIntervalSeconds: new(int32(10)), HealthCheckTimeoutSeconds: new(int32(5)), HealthyThresholdCount: new(int32(2)), UnhealthyThresholdCount: new(int32(2)),
	})
	if err != nil {
		return "", err
	}
	group := aws.ToString(out.TargetGroups[0].TargetGroupArn)
	return group, a.persist(ctx, func() error {
		_, err := a.elb.ModifyTargetGroupAttributes(ctx, &elbv2.ModifyTargetGroupAttributesInput{TargetGroupArn: &group, Attributes: []types.TargetGroupAttribute{
			{Key: new("deregistration_delay.timeout_seconds"), Value: new(strconv.Itoa(int(a.drain.Seconds())))},
		}})
		if err != nil {
			return err
		}
		return a.registerTarget(ctx, group, a.target.Port())
	})
}

func (a account) server(port uint16) []types.TargetDescription {
	return []types.TargetDescription{{Id: new(a.target.Addr().String()), Port: new(int32(port))}}
}

func (a account) registerTarget(ctx context.Context, group string, port uint16) error {
	_, err := a.elb.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: &group, Targets: a.server(port)})
	return err
}

// absent is the state of a target that its group does not list.
const absent types.TargetHealthStateEnum = "absent"

func (a account) health(ctx context.Context, group string, port uint16) (types.TargetHealthStateEnum, error) {
	out, err := a.elb.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &group})
	if err != nil {
		return absent, err
	}
	for _, member := range out.TargetHealthDescriptions {
		if aws.ToInt32(member.Target.Port) == int32(port) && member.TargetHealth != nil {
			return member.TargetHealth.State, nil
		}
	}
	return absent, nil
}

func (a account) setRuleWeights(ctx context.Context, s scratch, busy, idle int) error {
	_, err := a.elb.ModifyRule(ctx, &elbv2.ModifyRuleInput{RuleArn: &s.rule, Actions: forward(map[string]int{s.busy: busy, s.idle: idle})})
	return err
}

func (a account) setNLBActions(ctx context.Context, actions []types.Action) error {
	return a.persist(ctx, func() error {
		_, err := a.elb.ModifyListener(ctx, &elbv2.ModifyListenerInput{ListenerArn: &a.nlbListener, DefaultActions: actions})
		return err
	})
}

func forward(weights map[string]int) []types.Action {
	config := &types.ForwardActionConfig{}
	for _, group := range slices.Sorted(maps.Keys(weights)) {
		config.TargetGroups = append(config.TargetGroups, types.TargetGroupTuple{TargetGroupArn: &group, Weight: new(int32(weights[group]))})
	}
	return []types.Action{{Type: types.ActionTypeEnumForward, ForwardConfig: config}}
}
