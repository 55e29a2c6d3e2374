package stack_test

import (
	"context"
	"net/http/httptest"
	"net/url"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/provider/aws/stack"
	"canarysync/internal/testkit/tools"
)

func TestLookupAndCaller(t *testing.T) {
	moto, ctx := tools.RunMoto(t), t.Context()
	cfg := moto.Config()
	for name, outputs := range map[string]string{
		"ours":  `{"TableName": {"Value": "t"}, "WorkQueueUrl": {"Value": "w"}, "WebhookUrl": {"Value": "https://hook.example.com/"}}`,
		"other": `{"Bucket": {"Value": "b"}}`,
	} {
		_, err := cloudformation.NewFromConfig(cfg).CreateStack(ctx, &cloudformation.CreateStackInput{
			StackName: &name, TemplateBody: aws.String(`{"Resources": {}, "Outputs": ` + outputs + `}`),
		})
		require.NoError(t, err)
	}

	got, err := stack.Lookup(ctx, cfg, "ours")
	require.NoError(t, err)
	assert.Equal(t, stack.Outputs{Name: "ours", Status: "CREATE_COMPLETE", TableName: "t", WorkQueueURL: "w", WebhookURL: "https://hook.example.com"}, got)
	_, err = stack.Lookup(ctx, cfg, "other")
	assert.ErrorContains(t, err, "name a canarysync stack")
	_, err = stack.Lookup(ctx, cfg, "absent")
	assert.ErrorIs(t, err, stack.ErrNotFound)
	assert.ErrorContains(t, err, `"absent" in us-east-1`)
	_, err = stack.Lookup(ctx, aws.Config{}, "ours")
	assert.ErrorContains(t, err, "set AWS_REGION")

	assert.Contains(t, stack.Caller(ctx, cfg), "arn:aws:sts::"+tools.Account)
	moto.Stop()
	assert.Equal(t, "unknown", stack.Caller(ctx, cfg))
}

func TestARefusedConnectionBlamesTheNetwork(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	cfg := tools.AWSConfig(closed.URL, "made-up")
	cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	_, err := stack.Lookup(t.Context(), cfg, "ours")
	assert.ErrorContains(t, err, "check the network")
	assert.NotContains(t, err.Error(), "credentials")

	// With no credentials, the SDK's last resort is the instance's, and that fails as a connection too.
	cfg.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, &smithy.OperationError{ServiceID: "ec2imds", Err: &url.Error{Op: "Get", Err: syscall.ECONNREFUSED}}
	})
	_, err = stack.Lookup(t.Context(), cfg, "ours")
	assert.ErrorContains(t, err, "check your AWS credentials")
}
