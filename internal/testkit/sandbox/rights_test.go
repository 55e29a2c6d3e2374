package sandbox

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	tabletypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/provider/aws/stack"
	"canarysync/internal/provider/aws/store"
)

func failure[T any](_ T, err error) error { return err }

// checkDenials has the official clients decode a denial in each wire protocol.
func checkDenials(t *testing.T, s *Sandbox) {
	ctx, cfg, state := t.Context(), s.ConfigOf(Reader), record.Key{Partition: "state", Name: "other"}
	table := store.NewDynamo(cfg, s.Outputs.TableName)
	for action, c := range map[string]struct {
		err    error
		code   string
		status int
	}{
		"dynamodb:PutItem": {
			failure(dynamodb.NewFromConfig(cfg).PutItem(ctx, &dynamodb.PutItemInput{TableName: &s.Outputs.TableName, Item: map[string]tabletypes.AttributeValue{
				"pk": &tabletypes.AttributeValueMemberS{Value: state.Partition}, "sk": &tabletypes.AttributeValueMemberS{Value: state.Name},
			}})),
			"AccessDeniedException", http.StatusBadRequest},
		"secretsmanager:GetSecretValue": {
			failure(secretsmanager.NewFromConfig(cfg).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &s.Outputs.WebhookSecretARN})),
			"AccessDeniedException", http.StatusBadRequest},
		"events:PutEvents": {
			failure(eventbridge.NewFromConfig(cfg).PutEvents(ctx, &eventbridge.PutEventsInput{Entries: []eventtypes.PutEventsRequestEntry{{}}})),
			"AccessDeniedException", http.StatusBadRequest},
		"sqs:SendMessage": {
			failure(sqs.NewFromConfig(cfg).SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &s.Outputs.InboxQueueURL, MessageBody: new("{}")})),
			"AccessDenied", http.StatusForbidden},
		"sns:Publish": {
			failure(sns.NewFromConfig(cfg).Publish(ctx, &sns.PublishInput{TopicArn: new("arn:aws:sns:us-east-1:123456789012:any"), Message: new("hello")})),
			"AuthorizationError", http.StatusForbidden},
		"cloudwatch:ListDashboards": {
			failure(cloudwatch.NewFromConfig(cfg).ListDashboards(ctx, &cloudwatch.ListDashboardsInput{})),
			"AccessDenied", http.StatusForbidden},
		"cloudformation:DescribeStacks": {
			failure(cloudformation.NewFromConfig(cfg).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: new("other")})),
			"AccessDenied", http.StatusForbidden},
		"elasticloadbalancing:DeleteTargetGroup": {
			failure(elbv2.NewFromConfig(cfg).DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: &s.BlueGroupARN})),
			"AccessDenied", http.StatusForbidden},
		"lambda:GetAccountSettings": {failure(stack.UnreservedConcurrency(ctx, cfg)), "AccessDeniedException", http.StatusForbidden},
		"sts:AssumeRole": {
			failure(sts.NewFromConfig(cfg).AssumeRole(ctx, &sts.AssumeRoleInput{RoleArn: new("arn:aws:iam::111122223333:role/any"), RoleSessionName: new("test")})),
			"AccessDenied", http.StatusForbidden},
	} {
		refusal, ok := errors.AsType[smithy.APIError](c.err)
		require.True(t, ok, "%s: %v", action, c.err)
		assert.Equal(t, c.code, refusal.ErrorCode(), action)
		assert.Contains(t, refusal.ErrorMessage(), "user/reader is not authorized to perform: "+action)
		response, ok := errors.AsType[*awshttp.ResponseError](c.err)
		require.True(t, ok, action)
		assert.Equal(t, c.status, response.HTTPStatusCode(), action)
	}
	_, err := table.Get(ctx, state)
	assert.ErrorIs(t, err, record.ErrNotFound, "a denied write is not carried out")

	assert.ErrorContains(t, s.CheckRights(Reader), "reader: dynamodb:PutItem")
	assert.Contains(t, s.TakeDenials(Reader), "dynamodb:PutItem")
	assert.NoError(t, s.CheckRights(Reader))
}

func checkRoles(t *testing.T, s *Sandbox) {
	const (
		account  = ":us-east-1:123456789012:"
		has, ask = "aws:ResourceTag/canarysync:stack", "aws:RequestTag/canarysync:stack"
	)
	type keys = map[string]string
	item := func(action, partition string) Need {
		return Need{"dynamodb:" + action, "arn:aws:dynamodb" + account + "table/" + s.Outputs.TableName, keys{"dynamodb:LeadingKeys": partition}}
	}
	elb := func(action, resource string, context keys) Need {
		return Need{"elasticloadbalancing:" + action, resource, context}
	}
	secret := func(name string) Need {
		return Need{Action: "secretsmanager:GetSecretValue", Resource: "arn:aws:secretsmanager" + account + "secret:" + name + "-AbCdEf"}
	}
	for _, c := range []struct {
		caller string
		need   Need
		want   bool
	}{
		{Webhook, item("PutItem", "seen"), true},
		{Webhook, item("PutItem", "intent"), false},
		{Schedule, item("PutItem", "state"), false},
		{Command, item("PutItem", "state"), false},
		{Reconcile, item("PutItem", "history#web"), true},
		{Reconcile, item("PutItem", "intent"), false},
		{Reconcile, elb("RegisterTargets", s.BlueGroupARN, keys{has: StackName}), true},
		{Reconcile, elb("RegisterTargets", s.BlueGroupARN, nil), false},
		{Reconcile, elb("RegisterTargets", s.BlueGroupARN, keys{has: "other"}), false},
		{Reconcile, elb("CreateRule", s.ListenerARN, nil), false},
		{Reconcile, elb("AddTags", s.BlueGroupARN, keys{ask: StackName}), true},
		{Reconcile, elb("AddTags", s.BlueGroupARN, keys{ask: StackName, has: "other"}), false},
		{Reconcile, elb("AddTags", s.BlueGroupARN, nil), false},
		{Reconcile, elb("AddTags", s.LoadBalancerARN, nil), true},
		{Reconcile, elb("AddTags", s.LoadBalancerARN, keys{has: "other"}), false},
		{Reconcile, elb("DeleteLoadBalancer", s.LoadBalancerARN, keys{has: StackName}), false},
		{Reconcile, secret("canarysync/slack"), true},
		{Reconcile, secret("database"), false},
		{Reconcile, Need{Action: "sts:AssumeRole", Resource: "arn:aws:iam::111122223333:role/any"}, false},
		{Command, elb("ModifyRule", s.ListenerARN, keys{has: StackName}), false},
		{Operator, item("PutItem", "intent"), true},
		{Operator, item("PutItem", "state"), false},
		{Reader, item("Query", "history#web"), true},
		{Reader, item("PutItem", "intent"), false},
		{Reader, item("DeleteItem", "intent"), false},
		{Reader, Need{Action: "secretsmanager:GetSecretValue", Resource: s.Outputs.WebhookSecretARN}, false},
		{RoleIn("111122223333"), elb("DescribeRules", "*", nil), false},
		{Operator, elb("ModifyRule", s.ListenerARN, keys{has: StackName}), false},
	} {
		assert.Equal(t, c.want, s.Grants(c.caller, c.need), "%s %+v", c.caller, c.need)
	}
}

func TestAPolicyIsEvaluatedAsByIAM(t *testing.T) {
	allow := statement{Effect: "Allow", Actions: []string{"sqs:*"}, Resources: []string{"queue-?"}}
	send := Need{Action: "sqs:SendMessage", Resource: "queue-1"}
	assert.True(t, policy{allow}.allows(send))
	assert.False(t, policy{}.allows(send))
	assert.False(t, policy{allow}.allows(Need{Action: "sqs:SendMessage", Resource: "queue-10"}))
	assert.False(t, policy{allow, {Effect: "Deny", Actions: []string{"*"}, Resources: []string{"*"}}}.allows(send))

	allow.Conditions = []condition{{Operator: "DateLessThan"}}
	assert.ErrorContains(t, policy{allow}.check(), "DateLessThan is not simulated")
}

// No EC2 client is linked, so this reads the answer as one would.
func TestEC2DeniesInItsOwnEnvelope(t *testing.T) {
	w := httptest.NewRecorder()
	deny(w, request{service: "ec2"}, "someone", Need{Action: "ec2:DescribeSubnets", Resource: "*"})
	assert.Equal(t, http.StatusForbidden, w.Code)
	assert.Contains(t, w.Body.String(), "<Response><Errors><Error><Code>UnauthorizedOperation</Code>")
}
