package upgrade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/testkit/rig"
	"canarysync/internal/testkit/tools"
)

// previousCommit is the last release that wrote format 1.
const previousCommit = "c393fc8"

// checkout is where it is built.
var checkout string

func TestMain(m *testing.M) {
	var err error
	if checkout, err = os.MkdirTemp("", "canarysync-upgrade-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(checkout)
	m.Run()
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w\n%s", program, args, err, out)
	}
	return nil
}

var unpack = sync.OnceValue(func() error {
	archive := filepath.Join(checkout, "source.tar")
	if err := run(tools.Root(), "git", "archive", "--output", archive, previousCommit); err != nil {
		return fmt.Errorf("this checkout lacks the previous release; run `git fetch --unshallow`: %w", err)
	}
	return run(checkout, "tar", "-xf", archive)
})

var build = sync.OnceValue(func() error {
	if err := os.CopyFS(filepath.Join(checkout, "cmd", "previous"), os.DirFS("testdata/previous")); err != nil {
		return err
	}
	return run(checkout, "go", "build", "-buildvcs=false", "-ldflags", "-s -w", "-o", "previous", "./cmd/previous")
})

// previous is the previous release, running on a rig's simulators, table and queues.
type previous struct {
	rig     *rig.Rig
	client  *rpc.Client
	storage *storage
}

func startPrevious(t *testing.T, r *rig.Rig) *previous {
	tools.Need(t, "git")
	tools.Need(t, "tar")
	tools.Require(t, unpack())
	require.NoError(t, build())

	p, server := &previous{rig: r, storage: &storage{rig: r}}, rpc.NewServer()
	require.NoError(t, server.RegisterName("Storage", p.storage))
	aws, consul, stored := httptest.NewServer(r.Regions), httptest.NewServer(r.Consul), httptest.NewServer(server)
	cmd := exec.Command(filepath.Join(checkout, "previous"), aws.URL, consul.URL, stored.Listener.Addr().String())
	cmd.Env, cmd.Stderr = []string{}, os.Stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	p.client = rpc.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{out, in})
	t.Cleanup(func() {
		require.NoError(t, errors.Join(p.client.Close(), cmd.Wait()))
		aws.Close()
		consul.Close()
		stored.Close()
	})
	return p
}

// call is Call in testdata/previous.
type call struct {
	Now    time.Time
	What   string
	Routes string
	Weight int
	Batch  events.SQSEvent
}

func (p *previous) do(c call) (response events.SQSEventResponse, err error) {
	c.Now = p.rig.Clock.Now()
	err = p.client.Call("Stack.Do", c, &response)
	return response, err
}

// drain hands every due message to its function.
func (p *previous) drain() {
	function := func(name string) func(context.Context, events.SQSEvent) (events.SQSEventResponse, error) {
		return func(_ context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
			return p.do(call{What: name, Batch: batch})
		}
	}
	for ctx := context.Background(); rig.Deliver(ctx, p.rig.Inbox, function("inbox")) || rig.Deliver(ctx, p.rig.Work, function("work")); {
	}
}

// storage serves a rig's table and queues.
type storage struct {
	rig *rig.Rig
	// lost is set once no write reaches the table, as if the function had been killed.
	lost atomic.Bool
}

func (s *storage) table() record.Table { return s.rig.Control.Records.Table }

func (s *storage) Get(key record.Key, item *record.Item) (err error) {
	*item, err = s.table().Get(context.Background(), key)
	return err
}

func (s *storage) List(partition string, items *[]record.Item) (err error) {
	*items, err = s.table().List(context.Background(), partition, 0)
	return err
}

func (s *storage) Put(item record.Item, rev *int64) (err error) {
	if s.lost.Load() {
		return errors.New("the function was killed")
	}
	*rev, err = s.table().Put(context.Background(), item)
	return err
}

func (s *storage) Set(item record.Item, _ *bool) error {
	return s.table().Set(context.Background(), item)
}

func (s *storage) Delete(item record.Item, _ *bool) error {
	return s.table().Delete(context.Background(), item.Key, item.Rev)
}

func (s *storage) Work(messages []message.Outgoing, _ *bool) error {
	return s.rig.Work.Send(context.Background(), messages...)
}

func (s *storage) Inbox(messages []message.Outgoing, _ *bool) error {
	return s.rig.Inbox.Send(context.Background(), messages...)
}
