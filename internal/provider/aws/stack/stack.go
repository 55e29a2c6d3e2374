// Package stack finds a deployed canarysync stack, and says who is calling it.
package stack

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
)

// ErrNotFound is returned for a stack that is not deployed.
var ErrNotFound = errors.New("no such stack")

// Outputs are those of template.yaml, with the stack's name and CloudFormation's status for it.
type Outputs struct {
	Name                    string `json:"name"`
	Status                  string `json:"status"`
	TableName               string `json:"table_name"`
	WorkQueueURL            string `json:"work_queue_url"`
	InboxQueueURL           string `json:"inbox_queue_url"`
	InboxQueueARN           string `json:"inbox_queue_arn"`
	WorkDeadLetterQueueURL  string `json:"work_dead_letter_queue_url"`
	InboxDeadLetterQueueURL string `json:"inbox_dead_letter_queue_url"`
	// WebhookURL has no slash at its end.
	WebhookURL        string `json:"webhook_url"`
	WebhookSecretARN  string `json:"webhook_secret_arn"`
	ReconcileRoleARN  string `json:"reconcile_role_arn"`
	OperatorPolicyARN string `json:"operator_policy_arn"`
	// DashboardURL is empty for a stack without a dashboard.
	DashboardURL string `json:"dashboard_url"`
}

// Lookup reads the outputs of the stack with this name.
func Lookup(ctx context.Context, cfg aws.Config, name string) (Outputs, error) {
	if cfg.Region == "" {
		return Outputs{}, fmt.Errorf("no region to look for stack %q in; set AWS_REGION", name)
	}
	out, err := cloudformation.NewFromConfig(cfg).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	refusal, refused := errors.AsType[smithy.APIError](err)
	if (refused && strings.Contains(refusal.ErrorMessage(), "does not exist")) || (err == nil && len(out.Stacks) == 0) {
		return Outputs{}, fmt.Errorf("%w: %q in %s; check --stack and AWS_REGION, or deploy it with `sam build && sam deploy --guided`", ErrNotFound, name, cfg.Region)
	}
	if cause := networkFailure(err); cause != nil {
		return Outputs{}, fmt.Errorf("reading stack %q: no answer from AWS: %w; check the network, and AWS_REGION, AWS_ENDPOINT_URL and HTTPS_PROXY", name, cause)
	}
	if err != nil {
		return Outputs{}, fmt.Errorf("reading stack %q: %w; check your AWS credentials, which need the policy in the stack's OperatorPolicyArn output", name, err)
	}
	found := out.Stacks[0]
	values := map[string]string{}
	for _, o := range found.Outputs {
		values[aws.ToString(o.OutputKey)] = aws.ToString(o.OutputValue)
	}
	o := Outputs{
		Name:                    aws.ToString(found.StackName),
		Status:                  string(found.StackStatus),
		TableName:               values["TableName"],
		WorkQueueURL:            values["WorkQueueUrl"],
		InboxQueueURL:           values["InboxQueueUrl"],
		InboxQueueARN:           values["InboxQueueArn"],
		WorkDeadLetterQueueURL:  values["WorkDeadLetterQueueUrl"],
		InboxDeadLetterQueueURL: values["InboxDeadLetterQueueUrl"],
		WebhookURL:              strings.TrimRight(values["WebhookUrl"], "/"),
		WebhookSecretARN:        values["WebhookSecretArn"],
		ReconcileRoleARN:        values["ReconcileRoleArn"],
		OperatorPolicyARN:       values["OperatorPolicyArn"],
		DashboardURL:            values["DashboardUrl"],
	}
	if o.TableName == "" || o.WorkQueueURL == "" {
		return Outputs{}, fmt.Errorf("stack %q (%s) lacks the TableName and WorkQueueUrl outputs; let its deployment finish, or name a canarysync stack with --stack", name, o.Status)
	}
	return o, nil
}

// networkFailure returns the cause of a call that got no answer, and nil for any other error. No answer
// from the instance metadata service means something else: that no credentials were found.
func networkFailure(err error) error {
	for call, ok := errors.AsType[*smithy.OperationError](err); ok; call, ok = errors.AsType[*smithy.OperationError](call.Err) {
		if call.ServiceID == "ec2imds" {
			return nil
		}
	}
	if sending, ok := errors.AsType[*url.Error](err); ok {
		return sending
	}
	return nil
}

// Caller returns the ARN of whoever holds the credentials, or "unknown": a name for the history is
// not worth failing or delaying an abort.
func Caller(ctx context.Context, cfg aws.Config) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	out, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil || out.Arn == nil {
		return "unknown"
	}
	return *out.Arn
}
