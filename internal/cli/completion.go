package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"canarysync/internal/route"
)

// completionTimeout keeps a shell from hanging on a stack that cannot be reached.
const completionTimeout = 3 * time.Second

// addCompletion adds cobra's own completion command, with examples.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"})
	parent(cmd).Example = "  canarysync completion bash > /etc/bash_completion.d/canarysync"
	for _, shell := range cmd.Commands() {
		shell.Example = "  " + shell.CommandPath()
	}
}

// completeRoutes offers the routes of the command's -f, or else of the stack.
func (a *app) completeRoutes(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 && !strings.Contains(cmd.Use, "ROUTE...") || cmd.Flags().Changed("all") || cmd.Flags().Changed("group") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	// A failure has nowhere to be shown, and leaves nothing to offer.
	var routes []route.Route
	if file := cmd.Flags().Lookup("file"); file != nil && file.Changed {
		if paths, ok := file.Value.(*fileNames); ok && !slices.Contains(*paths, route.Stdin) {
			routes, _ = a.load(*paths)
		}
	} else if s, err := a.stack(ctx); err == nil {
		routes, _ = s.routes(ctx)
	}
	return slices.DeleteFunc(routeNames(routes), func(name string) bool {
		return !strings.HasPrefix(name, prefix) || slices.Contains(args, name)
	}), cobra.ShellCompDirectiveNoFileComp
}

// completeFlag offers the values that the stack's routes have for something.
func (a *app) completeFlag(cmd *cobra.Command, flag string, valueOf func(route.Route) string) {
	// Cobra's error is only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		values := map[string]bool{}
		if s, err := a.stack(ctx); err == nil {
			routes, _ := s.routes(ctx) // a failure has nowhere to be shown
			for _, r := range routes {
				if value := valueOf(r); value != "" && strings.HasPrefix(value, prefix) {
					values[value] = true
				}
			}
		}
		return slices.Sorted(maps.Keys(values)), cobra.ShellCompDirectiveNoFileComp
	})
}

func ownerOf(r route.Route) string { return r.Owner }

// routes returns the stack's definitions: with an error, those that could be read.
func (s *Stack) routes(ctx context.Context) ([]route.Route, error) {
	intents, err := s.Control.Records.Intents(ctx)
	routes := make([]route.Route, len(intents))
	for i, intent := range intents {
		routes[i] = intent.Route
	}
	return routes, err
}
