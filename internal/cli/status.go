package cli

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"canarysync/internal/app/control"
	"canarysync/internal/app/status"
)

const watchEvery = 2 * time.Second

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use: "status [ROUTE]", Short: "Show weights, targets, holds and releases", Args: takes("[ROUTE]"), ValidArgsFunction: a.completeRoutes,
		Long: "Show every route in a line, or one in full, as the stack's last pass left it.",
		Example: `  canarysync status
  canarysync status web --watch
  canarysync status web --json`,
		RunE: a.run(func(ctx context.Context, args []string) error {
			s, err := a.stack(ctx)
			if err != nil {
				return err
			}
			if watch {
				return a.watchStatus(ctx, s, args)
			}
			routes, err := readRoutes(ctx, s, args)
			if err != nil && len(routes) == 0 {
				return err
			}
			if a.showStatus(routes, len(args) > 0); err != nil {
				a.complain(err)
				return exitFailed
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing it until Ctrl-C")
	return cmd
}

// readRoutes reads the named route, or all that can be read.
func readRoutes(ctx context.Context, s *Stack, names []string) ([]control.Route, error) {
	if len(names) == 0 {
		return s.Control.Routes(ctx)
	}
	r, err := s.Control.Route(ctx, names[0])
	if err != nil {
		return nil, err
	}
	return []control.Route{r}, nil
}

// watchStatus redraws a terminal every time. Anywhere else it prints only when something has changed.
func (a *app) watchStatus(ctx context.Context, s *Stack, names []string) error {
	for shown := ""; ; {
		routes, err := readRoutes(ctx, s, names)
		switch now := digest(routes); {
		case ctx.Err() != nil:
		case errors.Is(err, control.ErrUnknownRoute), err != nil && len(routes) == 0 && shown == "":
			return err
		case err != nil && len(routes) == 0:
			a.complain(err)
		case a.out.width > 0 && !a.json, now != shown:
			if a.out.width > 0 && !a.json {
				a.out.raw(eraseScreen)
			} else if shown != "" && !a.json {
				a.out.say(plain, "")
			}
			shown = now
			if a.out.width > 0 && !a.json {
				// Identifiers do not change, and would push what does off the screen.
				for _, r := range routes {
					for i := range r.State.Report.Balancers {
						r.State.Report.Balancers[i].Outputs = nil
					}
				}
			}
			if a.showStatus(routes, len(names) > 0); err != nil {
				a.complain(err)
			}
		}
		if a.Clock.Sleep(ctx, watchEvery) != nil || a.out.broken != nil {
			return exitDone // Ctrl-C is how a watch ends
		}
	}
}

// digest is what status shows, less what only time changes.
func digest(routes []control.Route) string {
	statuses := make([]status.Route, len(routes))
	for i, r := range routes {
		statuses[i] = status.Of(r, time.Time{})
		if statuses[i].LastPass = (time.Time{}); statuses[i].Release != nil {
			statuses[i].Release.HoldEnds, statuses[i].Release.Deadline = time.Time{}, time.Time{}
		}
	}
	data, _ := json.Marshal(statuses) // these types always encode
	return string(data)
}

func (a *app) showStatus(routes []control.Route, inFull bool) {
	statuses := make([]status.Route, len(routes))
	for i, r := range routes {
		statuses[i] = status.Of(r, a.Clock.Now())
	}
	a.emit(routesJSON[status.Route]{statuses}, func() {
		switch {
		case inFull:
			a.printStatus(statuses[0])
		case len(statuses) == 0:
			a.out.say(plain, "The stack has no routes; `canarysync apply -f FILE` adds some.")
		default:
			a.printOverview(statuses)
		}
	})
}
