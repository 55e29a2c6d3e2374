package cli

import (
	"context"

	"github.com/spf13/cobra"

	"canarysync/internal/route"
	"canarysync/internal/route/cts"
)

type importJSON struct {
	File    route.File `json:"file"`
	Notes   []string   `json:"notes"`
	Skipped []string   `json:"skipped_tasks"`
}

func (a *app) importCommand() *cobra.Command {
	const example = `  canarysync import cts config.hcl > routes.yaml
  canarysync import cts cts.d --state web.tfstate --state api.tfstate > routes.yaml`
	var states []string
	cmd := &cobra.Command{
		Use: "cts CONFIG...", Short: "Print a routes file for Consul-Terraform-Sync tasks", Args: takes("CONFIG..."), Example: example,
		Long: `Print a routes file for the tasks in Consul-Terraform-Sync configuration files or folders.
Whatever cannot be carried over is named on standard error. If a whole task is left out,
the exit code is 3.`,
		RunE: a.run(func(_ context.Context, configs []string) error {
			result, err := cts.Import(cts.Options{Configs: configs, States: states})
			if err != nil {
				return usageError{err}
			}
			a.emit(importJSON{File: result.File, Notes: list(result.Notes), Skipped: list(result.Skipped)}, func() {
				a.printImport(result.File, result.Notes)
			})
			if len(result.Skipped) > 0 {
				return exitNotConverged
			}
			return nil
		}),
	}
	cmd.Flags().StringArrayVar(&states, "state", nil, "a task's Terraform state `file`, to take over its live rule and group; may be repeated")
	return parent(&cobra.Command{
		Use: "import", Short: "Write a routes file from a live listener or another tool's configuration", Example: importALBExample + "\n" + example,
	}, a.importALBCommand(), cmd)
}

func (a *app) printImport(file route.File, notes []string) {
	a.out.raw(string(route.Marshal(file))) // YAML escapes control characters
	for _, note := range notes {
		a.err.say(yellow, "note: %s", note)
	}
}
