package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"canarysync/internal/app/takeover"
	"canarysync/internal/provider/elb"
	"canarysync/internal/route"
)

type importALBJSON struct {
	File      route.File `json:"file"`
	Notes     []string   `json:"notes"`
	Skipped   []string   `json:"skipped_rules"`
	Unmatched []string   `json:"unmatched_groups"`
}

const importALBExample = `  canarysync import alb "$LISTENER_ARN" > routes.yaml
  canarysync import alb "$LISTENER_ARN" --datacenter dc1 --datacenter dc2 > routes.yaml`

func (a *app) importALBCommand() *cobra.Command {
	var source takeover.Source
	cmd := &cobra.Command{
		Use: "alb LISTENER_ARN", Short: "Print a routes file that takes over a listener's rules", Args: takes("LISTENER_ARN"), Example: importALBExample,
		Long: `Print a routes file that takes over the forwarding rules and the default action of an
Application Load Balancer's listener. Target groups are matched to Consul services by
their targets, so that the first plan moves no traffic. It only reads.

Whatever cannot be matched or taken over is named on standard error. If a forwarding
rule is left out, the exit code is 3.`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.run(func(ctx context.Context, args []string) error {
			source.ListenerARN = strings.TrimSpace(args[0])
			return a.importALB(ctx, source)
		}),
	}
	cmd.Flags().StringSliceVar(&source.Datacenters, "datacenter", nil, "a Consul datacenter's `name`, instead of the agent's; may be repeated")
	cmd.Flags().StringVar(&source.Namespace, "namespace", "", "the Consul Enterprise namespace's `name`")
	cmd.Flags().StringVar(&source.Partition, "partition", "", "the Consul Enterprise admin partition's `name`")
	cmd.Flags().StringVar(&source.RoleARN, "role-arn", "", "the `ARN` of a role to assume, for a listener in another account")
	for _, flag := range []string{"datacenter", "namespace", "partition", "role-arn"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.NoFileCompletions) // fails only for an unknown flag
	}
	return cmd
}

func (a *app) importALB(ctx context.Context, source takeover.Source) error {
	if err := source.Check(); err != nil {
		return usageError{err}
	}
	cfg, err := a.aws(ctx)
	if err != nil {
		return err
	}
	consul, err := a.consul()
	if err != nil {
		return err
	}
	result, err := takeover.Import(ctx, elb.New(cfg), consul, source)
	if err != nil {
		return err
	}
	if len(result.File.Routes) == 0 {
		return usagef("no rule could be imported: %s", strings.Join(result.Notes, ". Also: "))
	}
	a.emit(importALBJSON{File: result.File, Notes: list(result.Notes), Skipped: list(result.Skipped), Unmatched: list(result.Unmatched)},
		func() { a.printImport(result.File, result.Notes) })
	if len(result.Skipped) > 0 {
		return exitNotConverged
	}
	return nil
}
