// Package wire reads the environment that template.yaml gives the functions, and builds what they
// have in common.
package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"canarysync/internal/app/control"
	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/lambda/telemetry"
	"canarysync/internal/provider/aws/queue"
	"canarysync/internal/provider/aws/store"
)

// Function is one function's share of the stack.
type Function struct {
	Stack   string
	AWS     aws.Config
	Control *control.Control
	Log     *slog.Logger
}

// callTimeout bounds one attempt at a call, so that a dead connection costs a retry and not the pass.
const callTimeout = 5 * time.Second

// New builds a function's clients, or ends the process saying what is missing.
func New() Function {
	cfg, err := awsConfig()
	if err != nil {
		Fatal(err)
	}
	return Function{
		Stack: Need("CANARYSYNC_STACK"), AWS: cfg, Log: telemetry.Logger(os.Stdout),
		Control: &control.Control{
			Records: record.Records{Table: store.NewDynamo(cfg, Need("CANARYSYNC_TABLE"))},
			Work:    queue.NewSQS(cfg, Need("CANARYSYNC_WORK_QUEUE_URL")),
			Inbox:   queue.NewSQS(cfg, Need("CANARYSYNC_INBOX_QUEUE_URL")),
			Clock:   clock.Real{},
		},
	}
}

// awsConfig signs with the function's role, as Lambda hands it over, and nothing else: there is no
// credential chain that could end at a file or a metadata address.
func awsConfig() (aws.Config, error) {
	fips, err := readFIPS(os.Getenv("AWS_USE_FIPS_ENDPOINT"))
	if err != nil {
		return aws.Config{}, err
	}
	role := aws.Credentials{AccessKeyID: Need("AWS_ACCESS_KEY_ID"), SecretAccessKey: Need("AWS_SECRET_ACCESS_KEY"), SessionToken: os.Getenv("AWS_SESSION_TOKEN")}
	cfg := aws.Config{
		Region:        Need("AWS_REGION"),
		Credentials:   aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return role, nil }),
		ConfigSources: []any{fips},
		HTTPClient:    awshttp.NewBuildableClient().WithTimeout(callTimeout).Freeze(),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) { o.MaxAttempts, o.MaxBackoff = 5, time.Second })
		},
	}
	if endpoint := os.Getenv("AWS_ENDPOINT_URL"); endpoint != "" {
		cfg.BaseEndpoint = &endpoint
	}
	return cfg, nil
}

// fipsSetting is AWS_USE_FIPS_ENDPOINT, in the form in which every SDK client looks for it.
type fipsSetting aws.FIPSEndpointState

func readFIPS(value string) (fipsSetting, error) {
	switch strings.ToLower(value) {
	case "true":
		return fipsSetting(aws.FIPSEndpointStateEnabled), nil
	case "false", "":
		return fipsSetting(aws.FIPSEndpointStateDisabled), nil
	}
	return 0, fmt.Errorf("AWS_USE_FIPS_ENDPOINT is %q; set it to true or false", value)
}

func (f fipsSetting) GetUseFIPSEndpoint(context.Context) (state aws.FIPSEndpointState, found bool, err error) {
	return aws.FIPSEndpointState(f), true, nil
}

// Need returns a variable that the template always sets.
func Need(name string) string {
	value := os.Getenv(name)
	if value == "" {
		Fatal(fmt.Errorf("%s is not set; deploy the function from template.yaml", name))
	}
	return value
}

// Fatal ends a function that cannot start.
func Fatal(err error) {
	telemetry.Logger(os.Stdout).Error("the function cannot start", "function", cmp.Or(os.Getenv("AWS_LAMBDA_FUNCTION_NAME"), os.Args[0]), "cause", err.Error())
	os.Exit(1)
}

// DescribeRate is the stack's budget, in load balancer calls a second.
func DescribeRate() float64 {
	rate, err := strconv.ParseFloat(Need("CANARYSYNC_DESCRIBE_RATE"), 64)
	if err != nil || rate <= 0 {
		Fatal(errors.New("CANARYSYNC_DESCRIBE_RATE is not a number above 0; correct the stack's DescribeRate parameter"))
	}
	return rate
}
