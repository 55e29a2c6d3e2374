package elbsim_test

import (
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"

	"canarysync/internal/clock"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
)

const blueAddr, greenAddr = "10.0.1.5:8080", "10.0.5.5:8080"

// world is an HTTPS ALB whose one rule sends everything to blue, with green idle and unattached.
type world struct {
	*elbsim.Sim
	t                                *testing.T
	clock                            *clock.Fake
	client                           *elb.Client
	alb, listener, rule, blue, green string
	driver                           app.Driver
}

func config(transport http.RoundTripper) aws.Config {
	return aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: new("http://127.0.0.1"),
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
		HTTPClient:   &http.Client{Transport: transport},
		Retryer:      func() aws.Retryer { return aws.NopRetryer{} },
	}
}

func newWorld(t *testing.T, opts elbsim.Options) *world {
	w := &world{t: t, clock: clock.NewFake()}
	w.Sim = elbsim.New(w.clock, opts)
	t.Cleanup(w.Close)
	w.client = elb.NewFromConfig(config(w.Transport()))
	w.alb = w.AddLoadBalancer(elbsim.LoadBalancer{Name: "edge"})
	w.listener = w.AddListener(w.alb, "HTTPS", 443)
	w.blue, w.green = w.AddGroup(elbsim.Group{Name: "blue"}), w.AddGroup(elbsim.Group{Name: "green"})
	w.AddTargets(w.blue, blueAddr)
	w.AddTargets(w.green, greenAddr)
	w.SetHandler(blueAddr, app.New("web", "v1"))
	w.SetHandler(greenAddr, app.New("web", "v2"))
	w.rule = w.AddRule(w.listener, elbsim.Rule{
		Priority: 10, Conditions: []elbsim.Condition{elbsim.Hosts("web.example.com")}, Actions: []elbsim.Action{elbsim.ForwardTo(w.blue)},
	})
	w.driver = app.Driver{Handler: w.Handler(w.listener), Host: "web.example.com"}
	return w
}

func (w *world) settle(err error) {
	w.t.Helper()
	require.NoError(w.t, err)
	w.clock.Advance(w.Delay())
}

func split(blue string, blueWeight int, green string, greenWeight int) []elbsim.Weighted {
	return []elbsim.Weighted{{ARN: blue, Weight: blueWeight}, {ARN: green, Weight: greenWeight}}
}

func (w *world) forward(blue, green int32) types.Action {
	return types.Action{Type: "forward", ForwardConfig: &types.ForwardActionConfig{TargetGroups: []types.TargetGroupTuple{
		{TargetGroupArn: &w.blue, Weight: &blue}, {TargetGroupArn: &w.green, Weight: &green},
	}}}
}

func (w *world) modify(actions ...types.Action) error {
	return errOf(w.client.ModifyRule(w.t.Context(), &elb.ModifyRuleInput{RuleArn: &w.rule, Actions: actions}))
}

func (w *world) createRule(priority int32, hosts ...string) error {
	return errOf(w.client.CreateRule(w.t.Context(), &elb.CreateRuleInput{
		ListenerArn: &w.listener, Priority: &priority, Actions: []types.Action{w.forward(1, 1)},
		Conditions: []types.RuleCondition{{Field: new("host-header"), Values: hosts}},
	}))
}

func (w *world) createGroup(edit func(*elb.CreateTargetGroupInput)) (*elb.CreateTargetGroupOutput, error) {
	in := &elb.CreateTargetGroupInput{Name: new("new"), Protocol: "HTTP", Port: new(int32(80)), VpcId: new(elbsim.DefaultVPC), TargetType: "ip"}
	edit(in)
	return w.client.CreateTargetGroup(w.t.Context(), in)
}

func target(id, zone string) types.TargetDescription {
	t := types.TargetDescription{Id: &id, Port: new(int32(8080))}
	if zone != "" {
		t.AvailabilityZone = &zone
	}
	return t
}

func (w *world) register(targets ...types.TargetDescription) error {
	return errOf(w.client.RegisterTargets(w.t.Context(), &elb.RegisterTargetsInput{TargetGroupArn: &w.blue, Targets: targets}))
}

func (w *world) attribute(group, key, value string) error {
	return errOf(w.client.ModifyTargetGroupAttributes(w.t.Context(), &elb.ModifyTargetGroupAttributesInput{
		TargetGroupArn: &group, Attributes: []types.TargetGroupAttribute{{Key: &key, Value: &value}},
	}))
}

func (w *world) tag(key, value string) error {
	return errOf(w.client.AddTags(w.t.Context(), &elb.AddTagsInput{ResourceArns: []string{w.rule}, Tags: []types.Tag{{Key: &key, Value: &value}}}))
}

func (w *world) health(group string) []types.TargetHealthDescription {
	w.t.Helper()
	out, err := w.client.DescribeTargetHealth(w.t.Context(), &elb.DescribeTargetHealthInput{TargetGroupArn: &group})
	require.NoError(w.t, err)
	return out.TargetHealthDescriptions
}

func (w *world) describeRule() types.Rule {
	w.t.Helper()
	out, err := w.client.DescribeRules(w.t.Context(), &elb.DescribeRulesInput{RuleArns: []string{w.rule}})
	require.NoError(w.t, err)
	return out.Rules[0]
}

func errOf[T any](_ T, err error) error { return err }

func requireCode(t *testing.T, code string, err error) {
	t.Helper()
	var refusal smithy.APIError
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, code, refusal.ErrorCode(), refusal.ErrorMessage())
}
