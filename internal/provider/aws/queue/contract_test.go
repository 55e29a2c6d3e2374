package queue_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/clock"
	"canarysync/internal/provider/aws/queue"
	"canarysync/internal/testkit/memory"
	"canarysync/internal/testkit/tools"
)

type sender interface {
	Send(context.Context, ...message.Outgoing) error
}

// open returns an empty queue, and a function that takes the bodies that are due.
type open func(t *testing.T, fifo bool) (sender, func() []string)

func drain(q *memory.Queue) (bodies []string) {
	for d, ok := q.Receive(); ok; d, ok = q.Receive() {
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

func TestMemory(t *testing.T) {
	contract(t, func(*testing.T, bool) (sender, func() []string) {
		q := memory.NewQueue(clock.NewFake())
		return q, func() []string { return drain(q) }
	})
}

func TestSQS(t *testing.T) {
	cfg := tools.RunMoto(t).Config()
	client, made := sqs.NewFromConfig(cfg), 0
	contract(t, func(t *testing.T, fifo bool) (sender, func() []string) {
		made++
		name, attributes := "q"+strconv.Itoa(made), map[string]string{}
		if fifo {
			name, attributes["FifoQueue"] = name+".fifo", "true"
		}
		q, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
		require.NoError(t, err)
		return queue.NewSQS(cfg, *q.QueueUrl), func() (bodies []string) {
			for {
				out, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: q.QueueUrl, MaxNumberOfMessages: 10})
				require.NoError(t, err)
				if len(out.Messages) == 0 {
					return bodies
				}
				for _, m := range out.Messages {
					bodies = append(bodies, *m.Body)
					_, err := client.DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: q.QueueUrl, ReceiptHandle: m.ReceiptHandle})
					require.NoError(t, err)
				}
			}
		}
	})
}

func contract(t *testing.T, open open) {
	t.Run("a group keeps its order across batches", func(t *testing.T) {
		q, take := open(t, true)
		var messages []message.Outgoing
		var want []string
		for i := range 23 {
			want = append(want, strconv.Itoa(i))
			messages = append(messages, message.Outgoing{Body: []byte(want[i]), Group: "web"})
		}
		require.NoError(t, q.Send(t.Context(), messages...))
		assert.Equal(t, want, take())
	})
	t.Run("a repeated id is dropped, and a repeated body is not", func(t *testing.T) {
		q, take := open(t, true)
		for _, id := range []string{"same", "same", "", ""} {
			require.NoError(t, q.Send(t.Context(), message.Outgoing{Body: []byte("wake" + id), Group: "web", ID: id}))
		}
		assert.Equal(t, []string{"wakesame", "wake", "wake"}, take())
	})
	t.Run("a bad message stops only itself", func(t *testing.T) {
		q, take := open(t, true)
		body := []byte("bad")
		err := q.Send(t.Context(), message.Outgoing{Body: body, Group: "a b"}, message.Outgoing{Body: body, Group: "a", Delay: time.Second}, message.Outgoing{Body: []byte("good"), Group: "a"})
		assert.ErrorContains(t, err, "2 of 3 messages were not sent")
		assert.Equal(t, []string{"good"}, take())
	})
	t.Run("a delayed message holds up no other", func(t *testing.T) {
		q, take := open(t, false)
		require.NoError(t, q.Send(t.Context(), message.Outgoing{Body: []byte("later"), Delay: queue.MaxDelay}, message.Outgoing{Body: []byte("now")}))
		assert.Equal(t, []string{"now"}, take())
	})
}

func TestSQSReportsEntriesThatFailInsideASuccess(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"Failed": [{"Id": "0", "Code": "InternalError", "Message": "try again"}]}`)
	}))
	defer server.Close()
	err := queue.NewSQS(tools.AWSConfig(server.URL, "test"), server.URL+"/inbox").Send(t.Context(), message.Outgoing{Body: []byte("x")})
	assert.EqualError(t, err, "1 of 1 messages were not sent to queue inbox: InternalError: try again")
}

func TestMemoryRemembersAnIDForFiveMinutesAfterItsMessageIsGone(t *testing.T) {
	clk := clock.NewFake()
	q := memory.NewQueue(clk)
	for _, step := range []struct {
		after time.Duration
		want  int
	}{{0, 1}, {299 * time.Second, 0}, {time.Second, 1}} {
		clk.Advance(step.after)
		require.NoError(t, q.Send(t.Context(), message.Outgoing{Body: []byte("x"), Group: "web", ID: "same"}))
		assert.Len(t, drain(q), step.want)
	}
}

func TestMemoryHoldsAGroupBehindAReturnedMessage(t *testing.T) {
	clk := clock.NewFake()
	q, sent := memory.NewQueue(clk), clk.Now()
	require.NoError(t, q.Send(t.Context(), message.Outgoing{Body: []byte("a1"), Group: "a"}, message.Outgoing{Body: []byte("a2"), Group: "a"}, message.Outgoing{Body: []byte("b1"), Group: "b"}))
	first, _ := q.Receive()
	q.Return(first, time.Minute)
	assert.Equal(t, []string{"b1"}, drain(q))
	clk.Advance(time.Minute)
	again, _ := q.Receive()
	assert.Equal(t, memory.Delivery{Outgoing: first.Outgoing, MessageID: first.MessageID, Sent: sent, Receives: 2}, again)
	assert.Equal(t, []string{"a2"}, drain(q))
}
