// The bench command measures canarysync's speed and cost on this machine, with no cloud account.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"canarysync/internal/testkit/bench"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	opts := bench.Options{Log: os.Stderr}
	root := &cobra.Command{
		Use: "bench [MEASURE...]", Short: "Measure canarysync against its targets",
		Long:      "Prints a Markdown table, and the detail behind it to standard error.\nThe measures are " + strings.Join(bench.Names(), ", ") + "; the default is all.",
		ValidArgs: bench.Names(), Args: cobra.OnlyValidArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(_ *cobra.Command, names []string) error { return bench.Run(ctx, os.Stdout, opts, names...) },
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.Flags().StringSliceVar(&opts.Tags, "tags", nil, "build the functions with these build tags too")
	root.AddCommand(&cobra.Command{
		Use: "cost", Short: "Work out the monthly AWS cost from counted calls", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return bench.Cost(ctx, os.Stdout, opts) },
	})
	err := root.Execute()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
