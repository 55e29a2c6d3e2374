package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"canarysync/internal/cli"
)

// The command line's exit codes.
const (
	exitDone       = 0
	exitRolledBack = 4
)

const routesFile = `version: 1
routes:
  - name: %s
    consul: {service: %s, green: {tags: [green]}, blue: {}}
    green_weight: 10
    safety: {settle: %s}
    load_balancers:
      - type: alb
        listener_arn: %q
        listener_rule_priority: %d
        hosts: [%s]
        health_check_path: /
        deregistration_delay: 1s
`

// operate gives the commands of a route's life. Every write is the stack's, made with its role, and
// each result is read back from AWS instead of being taken from the command.
func (t *trial) operate(ctx context.Context) error {
	limit := t.patience.String()
	if err := t.command(ctx, t.out, exitDone, "apply", "-f", "-", "--wait", "--timeout", limit); err != nil {
		return err
	}
	green, err := t.greenGroup(ctx)
	if err != nil {
		return err
	}
	if err := t.expectShare(ctx, green, 10); err != nil {
		return err
	}
	for _, step := range []struct {
		args        []string
		exit, share int
	}{
		{[]string{"weight", t.name, "60"}, exitDone, 60},
		{[]string{"rollout", "abort", t.name}, exitRolledBack, 0},
	} {
		if err := t.command(ctx, t.out, step.exit, append(step.args, "--wait", "--timeout", limit)...); err != nil {
			return err
		}
		if err := t.expectShare(ctx, green, step.share); err != nil {
			return err
		}
	}
	if err := t.command(ctx, t.out, exitDone, "delete", t.name, "--yes", "--timeout", limit); err != nil {
		return err
	}
	return t.expect(ctx, "the route's rule and groups to be gone", func() (bool, error) {
		rules, groups, err := t.ours(ctx)
		return len(rules)+len(groups) == 0, err
	})
}

// command runs the command line on the stack, with the routes file as its standard input.
func (t *trial) command(ctx context.Context, stdout io.Writer, want int, args ...string) error {
	line := "canarysync " + strings.Join(args, " ")
	t.announce(line)
	env := t.cli
	env.Stdin = strings.NewReader(fmt.Sprintf(routesFile, t.name, t.service(), t.settle, t.listener, t.priority, t.host()))
	env.Stdout, env.Stderr = stdout, t.out
	if code := cli.Run(ctx, append(args, "--stack", t.stack), env); code != want {
		return fmt.Errorf("`%s` exited %d instead of %d, and its output above says why", line, code, want)
	}
	return nil
}

func (t *trial) greenGroup(ctx context.Context) (string, error) {
	var out bytes.Buffer
	if err := t.command(ctx, &out, exitDone, "status", t.name, "--json"); err != nil {
		return "", fmt.Errorf("%w: %s", err, &out)
	}
	var status struct {
		Routes []struct {
			LoadBalancers []struct {
				Outputs struct {
					Green string `json:"target_group_arn"`
				} `json:"outputs"`
			} `json:"load_balancers"`
		} `json:"routes"`
	}
	if err := json.Unmarshal(out.Bytes(), &status); err != nil || len(status.Routes) != 1 || len(status.Routes[0].LoadBalancers) != 1 {
		return "", fmt.Errorf("status does not show the route's load balancer: %s", &out)
	}
	green := status.Routes[0].LoadBalancers[0].Outputs.Green
	fmt.Fprintf(t.out, "green is %s\n", green)
	return green, nil
}

// expectShare waits until the rule, as AWS describes it, gives a group this percentage.
func (t *trial) expectShare(ctx context.Context, group string, percent int) error {
	err := t.expect(ctx, fmt.Sprintf("the rule to give green %d%%", percent), func() (bool, error) {
		rule, err := t.ruleAtPriority(ctx)
		if rule == nil {
			return false, err
		}
		shares, total := weightsOf(rule.Actions), 0
		for _, weight := range shares {
			total += weight
		}
		return total > 0 && 100*shares[group] == percent*total, nil
	})
	if err == nil {
		fmt.Fprintf(t.out, "AWS shows green at %d%%\n", percent)
	}
	return err
}
