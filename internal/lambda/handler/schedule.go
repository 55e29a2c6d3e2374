package handler

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"canarysync/internal/app/control"
	"canarysync/internal/app/schedule"
	"canarysync/internal/lambda/telemetry"
)

// Schedule serves the one-minute schedule.
type Schedule struct {
	Control *control.Control
	// DescribeRate is the stack's budget, in load balancer calls a second.
	DescribeRate float64
	Stack        string
	Log          *slog.Logger
	Metrics      io.Writer
}

// Handle runs one sweep. It needs nothing from the event. The runtime logs the error.
func (h Schedule) Handle(ctx context.Context) error {
	sweep, err := schedule.Run(ctx, h.Control, h.DescribeRate)
	values := []telemetry.Value{telemetry.Count("Routes", sweep.Routes), telemetry.Count("SplitRoutes", sweep.Split), telemetry.Count("StuckRoutes", sweep.Stuck)}
	if err == nil {
		// Only a whole sweep counts, so that the alarm for a silent schedule covers a failing one.
		values = append(values, telemetry.Count("Sweeps", 1))
	}
	telemetry.Emit(h.Metrics, h.Control.Clock.Now(), h.Stack, values...)
	if err != nil {
		return fmt.Errorf("the sweep did not reach every route; the next is in a minute: %w", err)
	}
	h.Log.Info("swept", "routes", sweep.Routes, "woken", sweep.Woken, "overdue", sweep.Overdue)
	return nil
}
