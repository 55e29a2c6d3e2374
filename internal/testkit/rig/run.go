package rig

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"canarysync/internal/app/message"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/memory"
)

// visibility is how long a message whose handling failed stays away.
const visibility = 90 * time.Second

// Run moves the clock on second by second, with the schedule, the queues and the traffic.
func (r *Rig) Run(d time.Duration) { r.RunUntil(d, func() bool { return false }) }

// RunUntil is Run, but stops early once done, and reports whether it did.
func (r *Rig) RunUntil(limit time.Duration, done func() bool) bool {
	r.Drain()
	for end := r.Clock.Now().Add(limit); r.Clock.Now().Before(end); {
		if done() {
			return true
		}
		r.Clock.Advance(time.Second)
		if r.Scheduled && r.Clock.Now().Second() == 0 {
			_ = r.Schedule.Handle(context.Background()) // a failed sweep is the next one's to make up for
		}
		r.Drain()
		if r.Rate > 0 {
			r.traffic.Add(r.Client.Send(r.Rate))
		}
	}
	return done()
}

// Drain hands every due message to its function, as Lambda's pollers do.
func (r *Rig) Drain() {
	for Deliver(context.Background(), r.Inbox, r.CommandFunc.Handle) || Deliver(context.Background(), r.Work, r.WorkFunc.Handle) {
	}
}

// Deliver hands a queue's next due message to a function, and reports whether there was one.
func Deliver(ctx context.Context, q *memory.Queue, handle func(context.Context, events.SQSEvent) (events.SQSEventResponse, error)) bool {
	d, ok := q.Receive()
	if !ok {
		return false
	}
	response, err := handle(ctx, events.SQSEvent{Records: []events.SQSMessage{{
		MessageId: d.MessageID, Body: string(d.Body),
		Attributes: map[string]string{"SentTimestamp": strconv.FormatInt(d.Sent.UnixMilli(), 10)},
	}}})
	if err != nil || len(response.BatchItemFailures) > 0 {
		q.Return(d, visibility)
	}
	return true
}

// Hook calls a route's webhook, and returns the status.
func (r *Rig) Hook(name string) int {
	req := events.LambdaFunctionURLRequest{RawPath: "/v1/routes/" + name + "/sync", Headers: map[string]string{"authorization": "Bearer " + Token}}
	req.RequestContext.HTTP.Method = http.MethodPost
	return must(r.Webhook.Handle(context.Background(), req)).StatusCode
}

// Send puts a message in the inbox.
func (r *Rig) Send(body string) {
	must(0, r.Inbox.Send(context.Background(), message.Outgoing{Body: []byte(body)}))
}

// Take returns what became of Run's requests since the last Take.
func (r *Rig) Take() app.Result {
	taken := r.traffic
	r.traffic = app.Result{}
	return taken
}
