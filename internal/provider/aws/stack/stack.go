// Package stack finds a deployed canarysync stack, and says who is calling it.
package stack

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
)

// ErrNotFound is returned for a stack that is not deployed.
var ErrNotFound = errors.New("no such stack")

// Outputs are those of template.yaml, with the stack's name, CloudFormation's status for it, and the
// parameters that the CLI needs.
type Outputs struct {
	Name                    string `json:"name"`
	Status                  string `json:"status"`
	TableName               string `json:"table_name"`
	WorkQueueURL            string `json:"work_queue_url"`
	InboxQueueURL           string `json:"inbox_queue_url"`
	InboxQueueARN           string `json:"inbox_queue_arn"`
	WorkDeadLetterQueueURL  string `json:"work_dead_letter_queue_url"`
	InboxDeadLetterQueueURL string `json:"inbox_dead_letter_queue_url"`
	// WebhookURL has no slash at its end. It and the secret are empty for a stack without a webhook.
	WebhookURL        string `json:"webhook_url"`
	WebhookSecretARN  string `json:"webhook_secret_arn"`
	ReconcileRoleARN  string `json:"reconcile_role_arn"`
	OperatorPolicyARN string `json:"operator_policy_arn"`
	ReadOnlyPolicyARN string `json:"read_only_policy_arn"`
	// DashboardURL is empty for a stack without a dashboard.
	DashboardURL string `json:"dashboard_url"`

	// ReconcileConcurrency is 0 for a stack whose template has no such parameter.
	ReconcileConcurrency int  `json:"reconcile_concurrency"`
	WebhookConcurrency   int  `json:"webhook_concurrency"`
	ReserveConcurrency   bool `json:"reserve_concurrency"`
}

// Lookup reads the outputs of the stack with this name.
func Lookup(ctx context.Context, cfg aws.Config, name string) (Outputs, error) {
	if cfg.Region == "" {
		return Outputs{}, fmt.Errorf("no region to look for stack %q in; set AWS_REGION or give --region", name)
	}
	out, err := cloudformation.NewFromConfig(cfg).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	refusal, refused := errors.AsType[smithy.APIError](err)
	if (refused && strings.Contains(refusal.ErrorMessage(), "does not exist")) || (err == nil && len(out.Stacks) == 0) {
		return Outputs{}, fmt.Errorf("%w: %q in %s; check --stack and AWS_REGION or --region, or deploy it with `sam build && sam deploy --guided`", ErrNotFound, name, cfg.Region)
	}
	if cause := networkFailure(err); cause != nil {
		return Outputs{}, fmt.Errorf("reading stack %q: no answer from AWS: %w; check the network, and AWS_REGION, AWS_ENDPOINT_URL and HTTPS_PROXY", name, cause)
	}
	if isDenied(err) {
		return Outputs{}, fmt.Errorf("access denied to stack %q (%s); check --stack and AWS_REGION or --region, and that you hold the policy in that stack's OperatorPolicyArn or ReadOnlyPolicyArn output", name, refusal.ErrorMessage())
	}
	if err != nil {
		return Outputs{}, fmt.Errorf("reading stack %q: %w; check your AWS credentials, which need the policy in the stack's OperatorPolicyArn output", name, err)
	}
	found := out.Stacks[0]
	values := map[string]string{}
	for _, o := range found.Outputs {
		values[aws.ToString(o.OutputKey)] = aws.ToString(o.OutputValue)
	}
	parameters := map[string]string{}
	for _, p := range found.Parameters {
		parameters[aws.ToString(p.ParameterKey)] = aws.ToString(p.ParameterValue)
	}
	number := func(parameter string) int {
		n, _ := strconv.Atoi(parameters[parameter]) // 0 where it is absent
		return n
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
		ReadOnlyPolicyARN:       values["ReadOnlyPolicyArn"],
		ReconcileConcurrency:    number("ReconcileConcurrency"),
		WebhookConcurrency:      number("WebhookConcurrency"),
		ReserveConcurrency:      parameters["ReserveConcurrency"] == "true",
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

func isDenied(err error) bool {
	refusal, refused := errors.AsType[smithy.APIError](err)
	return refused && strings.HasPrefix(refusal.ErrorCode(), "AccessDenied")
}

// ExplainSecret gives a denied read of the webhook's secret the remedy that fits a CLI user. Other
// errors pass through.
func ExplainSecret(err error) error {
	if refusal, _ := errors.AsType[smithy.APIError](err); isDenied(err) {
		return fmt.Errorf("access denied to the webhook's secret (%s); reading it takes the policy in the stack's OperatorPolicyArn output", refusal.ErrorMessage())
	}
	return err
}

// UnreservedConcurrency returns how many invocations at one time Lambda allows, in all, to the
// functions of this account and region that have reserved none.
func UnreservedConcurrency(ctx context.Context, cfg aws.Config) (int, error) {
	out, err := lambda.NewFromConfig(cfg).GetAccountSettings(ctx, &lambda.GetAccountSettingsInput{})
	switch {
	case isDenied(err):
		return 0, fmt.Errorf("%w; the policy in the stack's OperatorPolicyArn output allows that", err)
	case err != nil:
		return 0, fmt.Errorf("%w; check that Lambda's API can be reached", err)
	case out.AccountLimit == nil || out.AccountLimit.UnreservedConcurrentExecutions == nil:
		return 0, errors.New("lambda:GetAccountSettings reported no limit; look up Lambda's concurrent executions in Service Quotas")
	}
	return int(*out.AccountLimit.UnreservedConcurrentExecutions), nil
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
