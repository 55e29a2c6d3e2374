package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"canarysync/internal/app/dryrun"
)

const (
	formatText     = "text"
	formatMarkdown = "markdown"
)

type diffFlags struct {
	reviewFlags
	format   string
	exitCode bool
}

func (a *app) diffCommand() *cobra.Command {
	var flags diffFlags
	cmd := &cobra.Command{
		Use: "diff -f FILE [ROUTE...]", Short: "Show how the stack's routes differ from the files", ValidArgsFunction: a.completeRoutes,
		Long: `Show how the stored routes differ from the files, key by key, and which routes of the files'
owners the files lack. Nothing is written, and the stack's read-only policy is enough.

It also says what apply would refuse, so give it the --prune, --take-over, --skip-busy and
--no-check that apply will get. A refusal exits 1. A difference exits 0, or 3 with --exit-code.`,
		Example: `  canarysync diff -f routes/
  canarysync diff -f routes/ --prune --format markdown > comment.md
  canarysync diff -f routes/ --exit-code --no-check`,
		PreRunE: func(*cobra.Command, []string) error {
			switch flags.format = strings.ToLower(flags.format); {
			case flags.format != formatText && flags.format != formatMarkdown:
				return usagef("--format is %s or %s, and --json gives JSON", formatText, formatMarkdown)
			case flags.format == formatMarkdown && a.json:
				return usagef("give --format markdown or --json, not both")
			}
			return nil
		},
		RunE: a.run(func(ctx context.Context, names []string) error { return a.diff(ctx, names, flags) }),
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&flags.format, "format", formatText, "text, or markdown for a pull request")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{formatText, formatMarkdown}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	cmd.Flags().BoolVar(&flags.exitCode, "exit-code", false, "exit 3 if anything differs")
	return cmd
}

func (a *app) diff(ctx context.Context, names []string, flags diffFlags) error {
	d, err := a.compare(ctx, names, flags.reviewFlags)
	if err != nil {
		// A pull request's comment has to say why it has no differences.
		if flags.format == formatMarkdown {
			a.out.raw(markdownOfFailure(err))
		}
		return err
	}
	a.emit(d, func() {
		if flags.format == formatMarkdown {
			a.out.raw(markdownOf(d))
			return
		}
		a.warnOfUnchecked(d.Warnings)
		a.printLines(differenceLines(d))
		a.out.say(bold, "%s", diffSummary(d))
		a.printLines(refusalLines(d))
	})
	switch {
	case len(d.Refusals) > 0:
		a.err.say(red, "canarysync: apply would be refused, and store no route")
		return exitFailed
	case d.Differs && flags.exitCode:
		return exitNotConverged
	}
	return nil
}

func (a *app) compare(ctx context.Context, names []string, flags reviewFlags) (dryrun.Diff, error) {
	set, err := a.readToReview(flags, names)
	if err != nil {
		return dryrun.Diff{}, err
	}
	s, err := a.stack(ctx)
	if err != nil {
		return dryrun.Diff{}, err
	}
	review, err := dryrun.Compare(ctx, s.Control, set, flags.Options)
	if err == nil && !flags.noCheck && len(review.Refusals) == 0 {
		err = a.precheck(ctx, s, &review)
	}
	return review.Diff(), err
}
