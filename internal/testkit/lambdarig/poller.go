package lambdarig

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"canarysync/internal/testkit/memory"
	"canarysync/internal/testkit/rig"
)

// poll hands a queue's messages to a function, oldest first, whenever it is below its concurrency.
func (s *Stack) poll(ctx context.Context, q *memory.Queue, f Function, m mapping) {
	slots := make(chan struct{}, m.concurrency)
	for {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		batch := nextBatch(ctx, q, m.batchSize)
		if len(batch) == 0 {
			return
		}
		s.busy.Add(1)
		s.running.Go(func() {
			s.deliver(q, f, m, batch)
			s.busy.Add(-1)
			<-slots
		})
	}
}

// nextBatch waits for a message, and adds those that are due too. It is empty once the context has ended.
func nextBatch(ctx context.Context, q *memory.Queue, size int) (batch []memory.Delivery) {
	for len(batch) < size && ctx.Err() == nil {
		switch d, ok := q.Take(); {
		case ok:
			batch = append(batch, d)
		case len(batch) > 0:
			return batch
		default:
			q.Await(ctx)
		}
	}
	return batch
}

func (s *Stack) deliver(q *memory.Queue, f Function, m mapping, batch []memory.Delivery) {
	visible := time.Now().Add(m.visibility)
	var event events.SQSEvent
	for _, d := range batch {
		event.Records = append(event.Records, events.SQSMessage{
			MessageId: d.MessageID, Body: string(d.Body),
			Attributes: map[string]string{"SentTimestamp": strconv.FormatInt(d.Sent.UnixMilli(), 10)},
		})
	}
	time.Sleep(DeliveryTime)
	var response events.SQSEventResponse
	succeeded := s.invoke(f, func(ctx context.Context, env *rig.Rig) (err error) {
		handle := env.WorkFunc.Handle
		if f == Command {
			handle = env.CommandFunc.Handle
		}
		response, err = handle(ctx, event)
		return err
	})
	for _, d := range batch {
		switch {
		case succeeded && !slices.Contains(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: d.MessageID}):
			q.Done(d)
		case d.Receives < m.maxReceives:
			q.Return(d, time.Until(visible))
		default:
			s.count(func(u *Usage) { u.DeadLetters++ })
			q.Done(d)
		}
	}
}
