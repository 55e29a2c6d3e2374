package lambdarig

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"canarysync/internal/lambda/wire"
	"canarysync/internal/testkit/tools"
)

// Function is one of the stack's.
type Function int

// The functions.
const (
	Webhook Function = iota
	Schedule
	Command
	Reconcile
	functions
)

func (f Function) String() string {
	return [...]string{"Webhook", "Schedule", "Command", "Reconcile"}[f]
}

// Template is what template.yaml says, with its parameters at their defaults.
type Template struct {
	DescribeRate float64
	timeouts     [functions]time.Duration
	work, inbox  mapping
}

// mapping is a queue and its poller.
type mapping struct {
	batchSize, concurrency, maxReceives int
	visibility                          time.Duration
}

type resource struct {
	Properties struct {
		Timeout           int `yaml:"Timeout"`
		VisibilityTimeout int `yaml:"VisibilityTimeout"`
		RedrivePolicy     struct {
			MaxReceiveCount int `yaml:"maxReceiveCount"`
		} `yaml:"RedrivePolicy"`
		Events map[string]struct {
			Properties struct {
				// Queue is NAME.Arn, from a GetAtt.
				Queue         string `yaml:"Queue"`
				BatchSize     int    `yaml:"BatchSize"`
				ScalingConfig struct {
					// MaximumConcurrency is a number, or a parameter's name from a Ref.
					MaximumConcurrency string `yaml:"MaximumConcurrency"`
				} `yaml:"ScalingConfig"`
			} `yaml:"Properties"`
		} `yaml:"Events"`
	} `yaml:"Properties"`
}

func readTemplate(t testing.TB) Template {
	text, err := os.ReadFile(filepath.Join(tools.Root(), "template.yaml"))
	require.NoError(t, err)
	var file struct {
		Parameters map[string]struct {
			Default string `yaml:"Default"`
		} `yaml:"Parameters"`
		Resources map[string]resource `yaml:"Resources"`
	}
	require.NoError(t, yaml.Unmarshal(text, &file))
	number := func(value string) float64 {
		if parameter, ok := file.Parameters[value]; ok {
			value = parameter.Default
		}
		n, err := strconv.ParseFloat(value, 64)
		require.NoError(t, err)
		return n
	}
	mappingOf := func(f Function) (m mapping) {
		for _, event := range file.Resources[f.String()+"Function"].Properties.Events {
			poller := event.Properties
			queue := file.Resources[strings.TrimSuffix(poller.Queue, ".Arn")].Properties
			m = mapping{
				batchSize: poller.BatchSize, concurrency: int(number(poller.ScalingConfig.MaximumConcurrency)),
				maxReceives: queue.RedrivePolicy.MaxReceiveCount, visibility: time.Duration(queue.VisibilityTimeout) * time.Second,
			}
		}
		require.Positive(t, m.batchSize*m.maxReceives*int(m.visibility.Seconds()), "template.yaml: the queue and poller of %sFunction", f)
		return m
	}
	template := Template{DescribeRate: number("DescribeRate"), work: mappingOf(Reconcile), inbox: mappingOf(Command)}
	for f := range functions {
		template.timeouts[f] = time.Duration(file.Resources[f.String()+"Function"].Properties.Timeout) * time.Second
		require.Positive(t, template.timeouts[f], "template.yaml: the timeout of %sFunction", f)
	}
	return template
}

// deployedRetryer takes the SDK's retry policy from the functions' own wiring, which makes no call.
func deployedRetryer(t testing.TB) func() aws.Retryer {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "CANARYSYNC_STACK", "CANARYSYNC_TABLE", "CANARYSYNC_WORK_QUEUE_URL", "CANARYSYNC_INBOX_QUEUE_URL"} {
		t.Setenv(name, "made-up")
	}
	return wire.New().AWS.Retryer
}
