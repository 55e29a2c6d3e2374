// Package handler decodes the Lambda events of the webhook, schedule and command functions, and logs
// what became of them. The reconcile function's is in package work, so that these three do not link
// the load balancer and Consul clients.
package handler

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"canarysync/internal/app/control"
	"canarysync/internal/app/message"
)

// Command serves the inbox.
type Command struct {
	Control     *control.Control
	DeadLetters control.Queue
	Log         *slog.Logger
}

// Handle acts on each message by itself. One that can never work goes to the dead-letter queue at
// once, and one that may work later is returned to the inbox.
func (h Command) Handle(ctx context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
	var response events.SQSEventResponse
	for _, m := range batch.Records {
		if !h.handle(ctx, m) {
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: m.MessageId})
		}
	}
	return response, nil
}

func (h Command) handle(ctx context.Context, m events.SQSMessage) (done bool) {
	in, err := message.ParseInbox([]byte(m.Body), m.MessageId, SentAt(m, h.Control.Clock.Now()))
	log := h.Log.With("route", in.Route, "action", in.Action, "message_id", m.MessageId)
	if err != nil {
		return h.deadLetter(ctx, log, m, err)
	}
	receipt, err := h.Control.Deliver(ctx, in)
	switch {
	case errors.As(err, new(control.Refusal)):
		return h.deadLetter(ctx, log, m, err)
	case err != nil:
		log.Error("the message goes back to the inbox, to be tried again", "cause", err.Error())
		return false
	case receipt.Ignored != "":
		log.Info("the message was passed over", "cause", receipt.Ignored)
	case in.Wake == nil:
		log.Info("the message was acted on")
	}
	return true
}

func (h Command) deadLetter(ctx context.Context, log *slog.Logger, m events.SQSMessage, cause error) bool {
	if err := h.DeadLetters.Send(ctx, message.Outgoing{Body: []byte(m.Body)}); err != nil {
		log.Error("the message was refused, and goes back to the inbox", "cause", errors.Join(cause, err).Error())
		return false
	}
	log.Error("the message was refused, and is kept in the inbox's dead-letter queue", "cause", cause.Error())
	return true
}

// SentAt returns when SQS took a message, or fallback if the event does not say.
func SentAt(m events.SQSMessage, fallback time.Time) time.Time {
	ms, err := strconv.ParseInt(m.Attributes["SentTimestamp"], 10, 64)
	if err != nil {
		return fallback
	}
	// The stamp is cut to the millisecond. Its end is taken, so that no pass looks later than it was.
	return time.UnixMilli(ms).UTC().Add(time.Millisecond - time.Nanosecond)
}
