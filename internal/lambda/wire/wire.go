// Package wire reads the environment that template.yaml gives the functions, and builds what they
// have in common.
package wire

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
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
	cfg := awsConfig()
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
func awsConfig() aws.Config {
	role := aws.Credentials{AccessKeyID: Need("AWS_ACCESS_KEY_ID"), SecretAccessKey: Need("AWS_SECRET_ACCESS_KEY"), SessionToken: os.Getenv("AWS_SESSION_TOKEN")}
	cfg := aws.Config{
		Region:      Need("AWS_REGION"),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return role, nil }),
		HTTPClient:  awshttp.NewBuildableClient().WithTimeout(callTimeout).Freeze(),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) { o.MaxAttempts, o.MaxBackoff = 5, time.Second })
		},
	}
	if endpoint := os.Getenv("AWS_ENDPOINT_URL"); endpoint != "" {
		cfg.BaseEndpoint = &endpoint
	}
	return cfg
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
