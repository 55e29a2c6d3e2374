package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

const guide = `
Real:      Consul, and the four functions under the Lambda Runtime Interface Emulator.
Emulated:  the table, the queues and the secret, on moto, from template.yaml.
Simulated: IAM and the load balancers. The ALB's blue group serves v1, and two v2 of web are in Consul.
Consul already watches the services of the sample routes.

In another terminal, ". %[1]s/env" sets these:

%[2]s
Then try:

  canarysync apply -f $SANDBOX/routes.yaml --wait    # 10%% to v2
  canarysync weight web 50
  canarysync status
  curl $CONTROL/traffic                              # send 200 requests and count the answers
  curl -H 'Host: %[3]s' %[4]s

  curl $CONTROL/instances                            # list the instances
  curl $CONTROL/instances -d version=v3              # add one; -d errors=0.5 makes it a bad one
  curl $CONTROL/instances -d behavior=hang           # or 404, empty or reset; it passes its health check
  curl $CONTROL/instances/%[5]s -X DELETE            # take one out of Consul
  curl $CONTROL/instances/%[5]s/crash -X POST        # or crash it
  tail -f $SANDBOX/functions.log

A judged release, which takes about eight minutes:

  canarysync apply -f $SANDBOX/release.yaml --wait
  curl "$CONTROL/traffic?route=checkout&seconds=900" &
  curl $CONTROL/instances -d service=checkout -d version=v2   # with -d behavior=empty, it gets no request
  canarysync status checkout --watch

Other load balancers (-d tag=green adds an instance to green):

  canarysync apply -f $SANDBOX/nlb.yaml --wait && curl "$CONTROL/traffic?route=mqtt"
  canarysync apply -f $SANDBOX/gwlb.yaml --wait && canarysync weight firewall 100 --wait

These variables hold the stack's operator policy, and may also write to load balancers and the inbox.
For other rights, set AWS_ACCESS_KEY_ID to operator, reader (the read-only policy) or admin:

  AWS_ACCESS_KEY_ID=reader canarysync weight web 0   # denied

Ctrl-C stops everything.
`

func upCommand() *cobra.Command {
	opts := sandbox.Options{Sim: elbsim.Options{Delay: 2 * time.Second, Initial: 2 * time.Second, HealthLag: 2 * time.Second, MetricLag: 10 * time.Second, IdleTimeout: 2 * time.Second}}
	var slow bool
	cmd := &cobra.Command{
		Use: "up", Short: "Run the whole stack until Ctrl-C", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if slow {
				opts.Sim = elbsim.Options{}
			}
			return up(cmd.Context(), cmd.OutOrStdout(), opts)
		},
	}
	cmd.Flags().DurationVar(&opts.Schedule, "schedule", 10*time.Second, "time between sweeps; 0 turns them off")
	cmd.Flags().BoolVar(&slow, "aws-delays", false, "have the load balancer take as long as AWS does")
	cmd.Flags().BoolVar(&opts.Consul.ACLs, "acls", false, "turn on Consul's ACLs")
	return cmd
}

func up(ctx context.Context, out io.Writer, opts sandbox.Options) error {
	dir, err := os.MkdirTemp("", "canarysync-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	log, err := os.Create(filepath.Join(dir, "functions.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	opts.Log = log

	fmt.Fprintln(out, "Building the functions, and starting Consul and moto...")
	s, err := sandbox.Start(ctx, opts)
	if err != nil {
		return err
	}
	defer s.Close()
	samples, stop, err := setUpSamples(s)
	defer stop()
	if err != nil {
		return err
	}
	control, err := app.Serve(controls(s, samples))
	if err != nil {
		return err
	}
	defer control.Close()

	script := exports(append(s.EnvOf(sandbox.Developer), "SANDBOX="+dir, "CONTROL="+control.URL()))
	files := map[string]string{"env": script}
	for _, sample := range samples {
		files[sample.file] = sample.routes
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, guide, dir, script, sandbox.Host, s.URL, s.Instances()[0].ID)
	<-ctx.Done()
	fmt.Fprintln(out, "\nStopping.")
	return nil
}

// exports also unsets what would lead the CLI past the sandbox, such as a profile.
func exports(vars []string) string {
	unset := []string{"AWS_PROFILE"}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); sandbox.IsOverridden(variable) && !slices.Contains(unset, name) {
			unset = append(unset, name)
		}
	}
	var script strings.Builder
	fmt.Fprintf(&script, "  unset %s\n", strings.Join(unset, " "))
	for _, variable := range vars {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&script, "  export %s=%s\n", name, quote(value))
	}
	fmt.Fprintf(&script, "  export PATH=%s:\"$PATH\"\n", quote(filepath.Join(tools.Root(), "bin")))
	// Some versions of the AWS CLI send SQS calls to AWS itself in spite of the variable.
	script.WriteString(`  aws() { command aws --endpoint-url "$AWS_ENDPOINT_URL" "$@"; }` + "\n")
	return script.String()
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
