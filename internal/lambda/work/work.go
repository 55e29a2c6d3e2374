// Package work decodes the reconcile function's events, and logs what became of them.
package work

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"canarysync/internal/app/message"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/app/status"
	"canarysync/internal/core/event"
	"canarysync/internal/core/notice"
	"canarysync/internal/lambda/handler"
	"canarysync/internal/lambda/telemetry"
	"canarysync/internal/provider/notify"
	"canarysync/internal/route"
)

// Sender delivers one notification.
type Sender interface {
	Send(ctx context.Context, sinks []route.Notify, destination string, e event.Event) error
}

// Examiner answers `canarysync doctor`.
type Examiner interface {
	Answer(ctx context.Context, checkup message.Checkup) error
}

// Handler serves the work queue.
type Handler struct {
	Worker   *reconcile.Worker
	Sender   Sender
	Examiner Examiner
	Surveyor reconcile.Surveyor
	Log      *slog.Logger
	Metrics  io.Writer
}

// Handle acknowledges every wake, whatever came of it, so that nothing blocks a route's queue. Only a
// notification is returned to be tried again, in a group of its own.
func (h Handler) Handle(ctx context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
	var response events.SQSEventResponse
	for _, m := range batch.Records {
		var work message.Work
		switch err := json.Unmarshal([]byte(m.Body), &work); {
		case err != nil || work.Route == "" && work.Checkup == nil:
			h.Log.Error("a message on the work queue is not canarysync's, and is dropped; send commands to the inbox", "message_id", m.MessageId)
		case work.Checkup != nil:
			if err := h.Examiner.Answer(ctx, *work.Checkup); err != nil {
				h.Log.Error("`canarysync doctor` could not be answered; run it again", "cause", err.Error())
			}
		case work.Survey != nil:
			h.survey(ctx, *work.Survey, handler.SentAt(m, h.now()))
		case work.Notify == nil:
			h.wake(ctx, work, handler.SentAt(m, h.now()))
		case !h.notify(ctx, work):
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: m.MessageId})
		}
	}
	return response, nil
}

func (h Handler) now() time.Time { return h.Worker.Reconciler.Clock.Now() }

func (h Handler) emit(values ...telemetry.Value) {
	telemetry.Emit(h.Metrics, h.now(), h.Worker.Stack, values...)
}

func (h Handler) wake(ctx context.Context, wake message.Work, sent time.Time) {
	log, began := h.Log.With("route", wake.Route, "trigger", wake.Cause), h.now()
	outcome, err := h.Worker.Wake(ctx, wake, sent)
	if err != nil {
		log.Error("the route's records or queues failed; the schedule tries again", "cause", err.Error())
	}
	if outcome.BudgetErr != nil {
		log.Warn("the pass ran outside the budget of load balancer calls", "cause", outcome.BudgetErr.Error())
	}
	if outcome.Skipped != "" {
		log.Debug("wake skipped", "cause", outcome.Skipped)
		return
	}
	for _, write := range outcome.Applied {
		op := status.WriteOf(write.Op)
		log.Info("wrote", "load_balancer", write.LoadBalancer, "verb", op.Verb, "resource", op.Label, "changes", op.Changes, "targets", op.Targets, "cause", op.Why)
	}
	kinds := map[event.Kind]int{}
	for _, e := range outcome.Events {
		kinds[e.Kind]++
		log.Info(e.Summary, "event", e.Kind, "cause", e.By, "figures", e.Figures)
	}
	report, failed := outcome.State.Report, 0
	if err != nil || report.Failed() {
		failed = 1
	}
	if err == nil {
		log.Log(ctx, severity(report), "pass finished", "converged", report.Converged, "writes", len(outcome.Applied), "notices", status.NoticesOf(report.AllNotices()))
	}
	h.emit(
		telemetry.Count("Passes", 1), telemetry.Count("FailedPasses", failed), telemetry.Count("Writes", len(outcome.Applied)),
		telemetry.Count("Throttles", outcome.Throttled), telemetry.Count("Failovers", kinds[event.Failover]), telemetry.Count("Rollbacks", kinds[event.Rollback]),
		telemetry.Value{Name: "PassMilliseconds", Unit: "Milliseconds", Value: float64(h.now().Sub(began).Milliseconds())},
	)
}

func (h Handler) survey(ctx context.Context, survey message.Survey, sent time.Time) {
	woken, err := h.Surveyor.Survey(ctx, survey, h.now().Sub(sent))
	if err != nil {
		h.Log.Warn("a survey failed; the next is in a minute", "cause", err.Error())
	}
	h.Log.Debug("surveyed", "woken", woken)
}

func severity(report record.Report) slog.Level {
	switch {
	case report.Failed():
		return slog.LevelError
	case report.Has(notice.Level.Serious):
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

func (h Handler) notify(ctx context.Context, work message.Work) (done bool) {
	n := work.Notify
	log := h.Log.With("route", work.Route, "event", n.Event.Kind, "destination", n.Destination)
	intent, err := h.Worker.Records.Intent(ctx, work.Route)
	if err == nil || errors.Is(err, record.ErrNotFound) {
		err = h.Sender.Send(ctx, intent.Route.Notify, n.Destination, n.Event)
	}
	switch {
	case errors.Is(err, notify.ErrGone):
		log.Info("a notification is dropped", "cause", err.Error())
	case err != nil:
		log.Error("a notification failed, and will be tried again", "cause", err.Error())
		h.emit(telemetry.Count("NotifyFailures", 1))
		return false
	}
	return true
}
