package cli

import (
	"context"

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
	var file string
	cmd := &cobra.Command{
		Use: "validate -f FILE", Short: "Check a routes file, offline", Args: takes(),
		Long: "Check a routes file, and report every problem with its line. It calls neither Consul nor AWS.",
		Example: `  canarysync validate -f routes.yaml
  canarysync validate -f - --json < routes.yaml`,
		RunE: a.run(func(context.Context, []string) error {
			loaded, err := a.read(file, nil)
			if err != nil {
				return err
			}
			a.emit(validateJSON{Valid: true, Routes: routeNames(loaded.Routes), Warnings: loaded.Warnings}, func() {
				a.warnOf(loaded.Warnings)
				a.out.say(green, "The file is valid: %s.", words.Count(len(loaded.Routes), "route"))
			})
			return nil
		}),
	}
	fileFlag(cmd, &file, true)
	return cmd
}
