package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"canarysync/internal/app/status"
	"canarysync/internal/core/event"
)

type historyJSON struct {
	Route  string         `json:"route"`
	Events []status.Event `json:"events"`
}

func (a *app) historyCommand() *cobra.Command {
	var newest uint16
	cmd := &cobra.Command{
		Use: "history ROUTE", Short: "Show who or what changed a route, and why", Args: takes("ROUTE"), ValidArgsFunction: a.completeRoutes,
		Long: `Show a route's commands, weight changes, verdicts and repairs, oldest first, with the figures
behind them. Events are kept for 90 days, also after the route is deleted.`,
		Example: `  canarysync history web
  canarysync history web -n 0 --json`,
		RunE: a.run(func(ctx context.Context, args []string) error { return a.history(ctx, args[0], int(newest)) }),
	}
	cmd.Flags().Uint16VarP(&newest, "limit", "n", 30, "show this `number` of the newest events; 0 shows all")
	return cmd
}

func (a *app) history(ctx context.Context, name string, newest int) error {
	s, err := a.stack(ctx)
	if err != nil {
		return err
	}
	events, err := status.History(ctx, s.Control, name, newest)
	if err != nil && len(events) == 0 {
		return err
	}
	doc := historyJSON{Route: name, Events: events}
	if a.emit(doc, func() { a.printHistory(doc) }); err != nil {
		a.complain(err)
		return exitFailed
	}
	return nil
}

func (a *app) printHistory(doc historyJSON) {
	if len(doc.Events) == 0 {
		a.out.say(plain, "%s: nothing has happened yet", doc.Route)
	}
	styles := map[event.Kind]style{
		event.Rollback: red, event.Failover: red, event.Stuck: red, event.Degraded: red, event.Aborted: red,
		event.Promoted: green, event.Recovered: green, event.Approval: yellow, event.Ignored: yellow,
	}
	var rows []row
	for _, e := range doc.Events {
		text := e.Summary
		if e.LoadBalancer != "" {
			text = e.LoadBalancer + ": " + text
		}
		if e.By != "" {
			text += " [" + e.By + "]"
		}
		if e.Reason != "" {
			text += " reason: " + e.Reason
		}
		rows = append(rows, row{styles[e.Kind], []string{e.At.UTC().Format(time.RFC3339), string(e.Kind), text}})
		for _, figure := range e.Figures {
			rows = append(rows, row{faint, []string{"", "", "  " + figure}})
		}
		if e.NextStep != "" {
			rows = append(rows, row{faint, []string{"", "", "  next step: " + e.NextStep}})
		}
	}
	a.out.table(rows)
}
