package cli

import (
	"context"

	"github.com/spf13/cobra"

	"canarysync/internal/app/relay"
)

func (a *app) watchesCommand() *cobra.Command {
	var flags webhookFlags
	var placeholder bool
	cmd := &cobra.Command{
		Use: "watches", Short: "Print Consul agent watches that wake the routes", Args: takes(),
		Long: `Print a Consul agent configuration file whose watches call the webhook whenever a route's
instances or weight key change. Put it on one or two agents, whose default token can read those
services, nodes and keys, and run consul reload. Print it again when routes are added.

A watch never retries, so a lost call waits for the schedule. relay does retry.`,
		Example: `  canarysync watches > /etc/consul.d/canarysync.json
  canarysync watches -f routes.yaml --placeholder > watches.json.tmpl`,
		RunE: a.run(func(ctx context.Context, _ []string) error { return a.watches(ctx, flags, placeholder) }),
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&placeholder, "placeholder", false, "write ${"+tokenVariable+"} in place of the secret")
	return cmd
}

func (a *app) watches(ctx context.Context, flags webhookFlags, placeholder bool) error {
	token := a.Getenv(tokenVariable)
	if placeholder {
		token = "${" + tokenVariable + "}"
	}
	w, err := a.webhook(ctx, flags, token)
	if err != nil {
		return err
	}
	routes, err := w.routes(ctx)
	if err != nil {
		return err
	}
	secret, err := w.secret(ctx, false)
	if err != nil {
		return err
	}
	config, skipped := relay.Watches(routes, w.url, secret)
	a.out.json(config)
	switch {
	case len(routes) == 0:
		a.err.say(yellow, "note: there are no routes to watch; apply some first, or give -f")
	case !placeholder && len(config.Watches) > 0:
		a.err.say(yellow, "note: the output holds the webhook's secret, so let only Consul read it; --placeholder leaves it out")
	}
	for _, why := range skipped {
		a.err.say(yellow, "note: %s", why)
	}
	if len(skipped) > 0 {
		return exitNotConverged
	}
	return nil
}
