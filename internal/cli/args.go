package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"canarysync/internal/core/words"
	"canarysync/internal/route"
)

// takes accepts the arguments that a command's usage line names. One in brackets is optional, and
// one with dots may be repeated.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !strings.Contains(strings.Join(names, ""), "..."):
			return fmt.Errorf("%.80q is one argument too many", args[len(names)])
		}
		return nil
	}
}

// noSuchCommand is the Args of a command that only holds others.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if word := strings.ToLower(args[0]); word == "abort" || word == "rollback" || word == "undo" {
		return fmt.Errorf("%q is not a command; `canarysync rollout abort ROUTE` sends traffic back", args[0])
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("%.80q is not a command (did you mean %s?)", args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("%.80q is not a command", args[0])
}

// parent makes a command that only holds others. By itself it is bad usage, so that a script that
// lost an argument does not pass.
func parent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args = noSuchCommand
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, child := range cmd.Commands() {
			names = append(names, child.Name())
		}
		return fmt.Errorf("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
	}
	return cmd
}

// timeout is a flag that reads a duration as the routes file does.
type timeout time.Duration

func (t *timeout) String() string { return words.Span(time.Duration(*t)) }
func (t *timeout) Type() string   { return "duration" }

func (t *timeout) Set(text string) error {
	d, err := route.ParseDuration(text)
	if err != nil {
		return errors.New("write it like 90s, 5m or 1d")
	}
	*t = timeout(d)
	return nil
}

const defaultTimeout = 5 * time.Minute

func timeoutFlag(cmd *cobra.Command, value *time.Duration, initial time.Duration) {
	*value = initial
	cmd.Flags().Var((*timeout)(value), "timeout", "the longest to wait")
}

// waitFlags are --wait and --timeout.
type waitFlags struct {
	wait    bool
	timeout time.Duration
}

func (w *waitFlags) add(cmd *cobra.Command, usage string, initial time.Duration) {
	cmd.Flags().BoolVar(&w.wait, "wait", false, usage)
	timeoutFlag(cmd, &w.timeout, initial)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("timeout") && !w.wait {
			return errors.New("--timeout goes with --wait")
		}
		return nil
	}
}

// fileName is a flag that cannot be empty: with an unset variable, `delete -f "$FILE"` would
// otherwise turn to the stack.
type fileName string

func (f *fileName) String() string { return string(*f) }
func (f *fileName) Type() string   { return "file" }

func (f *fileName) Set(text string) error {
	switch {
	case text == "":
		return errors.New("name a file, or - for standard input")
	case *f != "" && string(*f) != text:
		return errors.New("give one file at a time")
	}
	*f = fileName(text)
	return nil
}

// fileFlag adds -f. Cobra's errors here are only for a flag that does not exist.
func fileFlag(cmd *cobra.Command, path *string, required bool) {
	cmd.Flags().VarP((*fileName)(path), "file", "f", "the routes file, or - for standard input")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml", "json")
	if required {
		_ = cmd.MarkFlagRequired("file")
	}
}

// load reads a routes file, and returns the named routes or else all.
func (a *app) load(path string, names ...string) ([]route.Route, error) {
	file, err := a.read(path, names)
	return file.Routes, err
}

// loadAndWarn is load for a command that puts the routes to use. It prints the file's warnings.
func (a *app) loadAndWarn(path string, names ...string) ([]route.Route, error) {
	file, err := a.read(path, names)
	a.warnOf(file.Warnings)
	return file.Routes, err
}

func (a *app) warnOf(warnings route.Problems) {
	for _, w := range warnings {
		a.err.say(yellow, "warning: %s", w.String())
	}
}

// read narrows a routes file and its warnings to the named routes, if any are named.
func (a *app) read(path string, names []string) (route.Loaded, error) {
	read := route.Load
	if path == "-" {
		read = func(string) (route.Loaded, error) { return route.Read("stdin", a.Stdin) }
	}
	file, err := read(path)
	if err != nil {
		return route.Loaded{}, usageError{err}
	}
	all := routeNames(file.Routes)
	for _, name := range names {
		if slices.Contains(all, name) {
			continue
		}
		if hint := didYouMean(name, "", all); hint != "" {
			return route.Loaded{}, usagef("route %.80q is not in the file; %s", name, hint)
		}
		return route.Loaded{}, usagef("route %.80q is not in the file, which has: %.400s", name, strings.Join(all, ", "))
	}
	leftOut := func(name string) bool { return len(names) > 0 && !slices.Contains(names, name) }
	file.Routes = slices.DeleteFunc(file.Routes, func(r route.Route) bool { return leftOut(r.Name) })
	file.Warnings = slices.DeleteFunc(file.Warnings, func(p route.Problem) bool { return leftOut(p.Route) })
	return file, nil
}

func routeNames(routes []route.Route) []string {
	names := make([]string, len(routes))
	for i, r := range routes {
		names[i] = r.Name
	}
	return names
}
