// Live is the AWS part of `make live`. It deploys a stack to a real account, takes a route through
// it, and asks the load balancers what their documentation leaves open. It removes what it made,
// after a failure or Ctrl-C too. docs/testing.md lists its settings.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/hashicorp/consul/api"

	"canarysync/internal/cli"
	"canarysync/internal/clock"
	"canarysync/internal/testkit/tools"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal starts the clean-up. A second one ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Stdout))
}

// otherClouds holds, for each smoke test, the variable without which the Makefile leaves it out.
var otherClouds = []struct{ prefix, key, doc string }{
	{livePrefix + "GCP_", "PROJECT", "docs/gcp.md"},
	{livePrefix + "AZURE_", "LOAD_BALANCER_ID", "docs/azure.md"},
}

// run returns the exit code: 2 for what is wrong before anything is touched, and 1 for a failure.
func run(ctx context.Context, out io.Writer) int {
	othersNamed := false
	for _, cloud := range otherClouds {
		named := os.Getenv(cloud.prefix+cloud.key) != ""
		if !named && anySet(cloud.prefix) {
			fmt.Fprintf(out, "%s%s is not set, though other %[1]s* variables are; set it or unset them. See \"Smoke test\" in %[3]s.\n", cloud.prefix, cloud.key, cloud.doc)
			return 2
		}
		othersNamed = othersNamed || named
	}
	if !anySet(awsPrefix) {
		if othersNamed {
			fmt.Fprintf(out, "AWS is left out: no %s* variable is set.\n", awsPrefix)
			return 0
		}
		fmt.Fprintf(out, "No account is named, so nothing is tested. Set the %s* variables of a cloud; see \"Live tests\" in docs/testing.md.\n", livePrefix)
		return 2
	}
	t, err := newTrial(ctx, out)
	if err != nil {
		fmt.Fprintf(out, "%v\nNothing was changed. See \"Live tests\" in docs/testing.md.\n", err)
		return 2
	}
	if err := t.run(ctx); err != nil {
		fmt.Fprintf(out, "\nFAILED: %v\n", err)
		return 1
	}
	fmt.Fprintln(out, "\nPASSED. All that it made is removed, but for the bucket that sam keeps for uploads.")
	return 0
}

// accountPace suits a real account.
var accountPace = pace{poll: time.Second, lagPoll: 200 * time.Millisecond, patience: 5 * time.Minute, drain: time.Minute, settle: 30 * time.Second}

// newTrial reads the environment, and reports everything that it lacks. It makes no call.
func newTrial(ctx context.Context, out io.Writer) (*trial, error) {
	s, err := readSettings(os.Getenv)
	if err = errors.Join(err, needPrograms()); err != nil {
		return nil, err
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(s.region), config.WithRetryMaxAttempts(8))
	if err != nil {
		return nil, fmt.Errorf("reading the AWS configuration: %w; check AWS_PROFILE and the other AWS_* variables", err)
	}
	consul, err := api.NewClient(api.DefaultConfig())
	if err != nil {
		return nil, fmt.Errorf("reading the Consul configuration: %w; check the CONSUL_* variables", err)
	}
	name := "live-" + strings.ToLower(rand.Text()[:8])
	return &trial{
		account:  account{settings: s, pace: accountPace, name: name, elb: elbv2.NewFromConfig(cfg), clock: clock.Real{}},
		stack:    "canarysync-" + name,
		deployer: sam{checkout: tools.Root(), aws: cfg, parameters: s.parameters, out: out},
		consul:   &tools.Consul{Client: consul},
		cli:      cli.Env{AWS: &cfg},
		out:      out,
	}, nil
}

func needPrograms() error {
	var missing []error
	for _, program := range []struct{ name, remedy string }{
		{"sam", "install the AWS SAM CLI, which deploys the stack"},
		{"make", "install it, as sam builds the functions with it"},
	} {
		if _, err := exec.LookPath(program.name); err != nil {
			missing = append(missing, fmt.Errorf("%s is not on PATH; %s", program.name, program.remedy))
		}
	}
	return errors.Join(missing...)
}

func anySet(prefix string) bool {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, prefix) && value != "" {
			return true
		}
	}
	return false
}
