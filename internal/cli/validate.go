package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"canarysync/internal/core/words"
	"canarysync/internal/route"
)

type validateJSON struct {
	Valid    bool           `json:"valid"`
	Routes   []string       `json:"routes"`
	Warnings route.Problems `json:"warnings,omitempty"`
}

func (a *app) validateCommand() *cobra.Command {
	var files fileNames
	cmd := &cobra.Command{
		Use: "validate -f FILE", Short: "Check routes files, offline", Args: takes(),
		Long: "Check routes files, each by itself and all together, and report every problem with its line.\nIt calls neither Consul nor AWS.",
		Example: `  canarysync validate -f routes.yaml
  canarysync validate -f routes/
  canarysync validate -f - --json < routes.yaml`,
		RunE: a.run(func(context.Context, []string) error {
			set, err := a.read(files, nil)
			if err != nil {
				return err
			}
			set.Warnings = append(set.Warnings, set.AbsentLeaders()...)
			a.emit(validateJSON{Valid: true, Routes: routeNames(set.Routes), Warnings: set.Warnings}, func() {
				a.warnOf(set.Warnings)
				subject := "The file is"
				if len(set.Files) > 1 {
					subject = fmt.Sprintf("The %d files are", len(set.Files))
				}
				a.out.say(green, "%s valid: %s.", subject, words.Count(len(set.Routes), "route"))
			})
			return nil
		}),
	}
	fileFlag(cmd, &files, true)
	return cmd
}
