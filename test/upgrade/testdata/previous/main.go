// Command previous is the previous release's handlers, on a test's simulators, table and queues. It is built
// inside a checkout of that release, and takes calls on its standard input.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/rpc"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"canarysync/internal/checks"
	"canarysync/internal/clock"
	"canarysync/internal/clouds"
	"canarysync/internal/consul"
	"canarysync/internal/control"
	"canarysync/internal/event"
	"canarysync/internal/handler"
	"canarysync/internal/handler/work"
	"canarysync/internal/message"
	"canarysync/internal/metrics"
	"canarysync/internal/queue"
	"canarysync/internal/reconcile"
	"canarysync/internal/record"
	"canarysync/internal/rollout"
	"canarysync/internal/route"
	"canarysync/internal/store"
	"canarysync/internal/telemetry"
)

const (
	stack    = "canarysync"
	name     = "web"
	operator = "operator"
)

func main() {
	awsURL, consulURL, storageAddress := os.Args[1], os.Args[2], os.Args[3]
	storage, err := rpc.DialHTTP("tcp", storageAddress)
	if err != nil {
		log.Fatal(err)
	}
	catalog, err := consul.New(consul.Config{Address: consulURL, HTTPClient: &http.Client{}})
	if err != nil {
		log.Fatal(err)
	}
	cfg := aws.Config{
		Region: "us-east-1", BaseEndpoint: &awsURL, Credentials: credentials.NewStaticCredentialsProvider("made-up", "made-up", ""),
		Retryer: func() aws.Retryer { return aws.NopRetryer{} },
	}
	clk, logger := clock.NewFake(), telemetry.Logger(io.Discard)
	c := &control.Control{Records: record.Records{Table: table{storage}}, Work: sender{storage, "Storage.Work"}, Inbox: sender{storage, "Storage.Inbox"}, Clock: clk}
	reconciler := &reconcile.Reconciler{Consul: catalog, Clouds: clouds.New(cfg), Clock: clk, Checks: checks.New(metrics.NewCloudWatch(cfg), nil)}
	worker := &reconcile.Worker{Reconciler: reconciler, Records: c.Records, Work: c.Work, Inbox: c.Inbox, Stack: stack}
	err = rpc.Register(&Stack{
		clock: clk, control: c,
		schedule: handler.Schedule{Control: c, DescribeRate: 5, Stack: stack, Log: logger, Metrics: io.Discard},
		inbox:    handler.Command{Control: c, DeadLetters: queue.NewMemory(clk), Log: logger},
		work:     work.Handler{Worker: worker, Sender: silence{}, Log: logger, Metrics: io.Discard},
	})
	if err != nil {
		log.Fatal(err)
	}
	rpc.ServeConn(struct {
		io.ReadCloser
		io.Writer
	}{os.Stdin, os.Stdout})
}

// Stack is what the test calls.
type Stack struct {
	clock    *clock.Fake
	control  *control.Control
	schedule handler.Schedule
	inbox    handler.Command
	work     work.Handler
}

// Call is one thing to do, at the test's time.
type Call struct {
	Now time.Time
	// What is apply, delete, wake, schedule, inbox, work, or a command's action.
	What   string
	Routes string
	Weight int
	Batch  events.SQSEvent
}

// Do carries out a call.
func (s *Stack) Do(call Call, response *events.SQSEventResponse) (err error) {
	ctx := context.Background()
	s.clock.Advance(call.Now.Sub(s.clock.Now()))
	switch call.What {
	case "apply":
		var file route.File
		if file, err = route.Parse("routes.yaml", []byte(call.Routes)); err == nil {
			_, err = s.control.Apply(ctx, file.Routes[0], operator)
		}
	case "delete":
		err = s.control.Delete(ctx, name, false, operator)
	case "wake":
		err = s.control.Wake(ctx, message.Work{Route: name, Cause: "webhook"})
	case "schedule":
		err = s.schedule.Handle(ctx)
	case "inbox":
		*response, err = s.inbox.Handle(ctx, call.Batch)
	case "work":
		*response, err = s.work.Handle(ctx, call.Batch)
	default:
		_, err = s.control.Command(ctx, name, "", rollout.Command{Action: rollout.Action(call.What), Weight: call.Weight, By: operator})
	}
	return err
}

type silence struct{}

func (silence) Send(context.Context, []route.Notify, string, event.Event) error { return nil }

type sender struct {
	storage *rpc.Client
	method  string
}

func (s sender) Send(_ context.Context, messages ...queue.Message) error {
	return s.storage.Call(s.method, messages, new(bool))
}

type table struct{ storage *rpc.Client }

// call gives the errors that callers branch on their identity back.
func (t table) call(method string, args, reply any) error {
	err := t.storage.Call("Storage."+method, args, reply)
	for _, known := range []error{store.ErrNotFound, store.ErrConflict} {
		if errors.Is(err, rpc.ServerError(known.Error())) {
			return known
		}
	}
	return err
}

func (t table) Get(_ context.Context, key store.Key) (item store.Item, err error) {
	err = t.call("Get", key, &item)
	return item, err
}

func (t table) List(_ context.Context, partition string, _ int) (items []store.Item, err error) {
	err = t.call("List", partition, &items)
	return items, err
}

func (t table) Put(_ context.Context, item store.Item) (rev int64, err error) {
	err = t.call("Put", item, &rev)
	return rev, err
}

func (t table) Set(_ context.Context, item store.Item) error { return t.call("Set", item, new(bool)) }

func (t table) Delete(_ context.Context, key store.Key, rev int64) error {
	return t.call("Delete", store.Item{Key: key, Rev: rev}, new(bool))
}
