package cli

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"canarysync/internal/app/control"
)

// maxReason is in characters. A longer reason is cut, since no abort may fail for its length.
const maxReason = 300

// reasonFlag adds --reason to a command that changes something.
func (a *app) reasonFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.reason, "reason", "", "why, in `words` that the history keeps")
}

// author is who runs this command, and why.
func (a *app) author(ctx context.Context, s *Stack) control.Author {
	reason := strings.TrimSpace(clean(a.reason))
	if utf8.RuneCountInString(reason) > maxReason {
		a.err.say(yellow, "warning: only the first %d characters of --reason are kept", maxReason)
	}
	return control.Author{By: s.Caller(ctx), Reason: fmt.Sprintf("%.*s", maxReason, reason)}
}
