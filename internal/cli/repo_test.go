package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/core/plan"
)

// listing is a route's entry in a file: three lines, and then its other keys on a fourth.
func (w *world) listing(name string, priority int, keys string) string {
	return fmt.Sprintf(`  - name: %s
    consul: {service: web, version_meta: version}
    load_balancers: [{type: alb, listener_arn: %q, hosts: [%[1]s.example.com], listener_rule_priority: %[3]d}]
    %s
`, name, w.Listener, priority, keys)
}

// ownedBy is a routes file whose first route begins on line 4. The owner may be empty.
func ownedBy(owner string, listings ...string) string {
	if len(listings) == 0 {
		listings = []string{"  []\n"}
	}
	return fmt.Sprintf("version: 1\nowner: %q\nroutes:\n%s", owner, strings.Join(listings, ""))
}

func (w *world) owned(owner string, listings ...string) string {
	return w.file(ownedBy(owner, listings...))
}

// folder holds the texts as 0.yaml, 1.yaml and so on.
func (w *world) folder(texts ...string) string {
	dir := w.t.TempDir()
	for i, text := range texts {
		require.NoError(w.t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), []byte(text), 0o600))
	}
	return dir
}

const judged = "rollout: {steps: [{weight: 100, hold: 1h}], checks: [{type: error_rate}]}"

func comesAfter(leader string) string {
	return strings.TrimSuffix(judged, "}") + ", after: {routes: [" + leader + "]}}"
}

// staying gives the owner of each stored route that is not being deleted.
func (w *world) staying() map[string]string {
	intents, err := w.Control.Records.Intents(w.ctx)
	require.NoError(w.t, err)
	owners := map[string]string{}
	for _, intent := range intents {
		if intent.Leave == plan.Stay {
			owners[intent.Route.Name] = intent.Route.Owner
		}
	}
	return owners
}

// spiedTable is the table as the command line has it. The stack's functions do not go through it.
type spiedTable struct {
	record.Table
	mu            sync.Mutex
	reads, writes int
	// beforePut may fail a write, or get another in ahead of it.
	beforePut func(record.Item) error
}

func (w *world) spyOnTable() *spiedTable {
	table := &spiedTable{Table: w.Control.Records.Table, beforePut: func(record.Item) error { return nil }}
	c := *w.Control
	c.Records.Table, w.stack.Control = table, &c
	return table
}

func (s *spiedTable) count(counter *int, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*counter += n
}

func (s *spiedTable) Get(ctx context.Context, key record.Key) (record.Item, error) {
	s.count(&s.reads, 1)
	return s.Table.Get(ctx, key)
}

func (s *spiedTable) List(ctx context.Context, partition string, newest int) ([]record.Item, error) {
	items, err := s.Table.List(ctx, partition, newest)
	s.count(&s.reads, len(items))
	return items, err
}

func (s *spiedTable) Put(ctx context.Context, item record.Item) (int64, error) {
	s.count(&s.writes, 1)
	if err := s.beforePut(item); err != nil {
		return 0, err
	}
	return s.Table.Put(ctx, item)
}

// aheadOf runs f once, just before the command line first writes a route's intent.
func (s *spiedTable) aheadOf(name string, f func()) {
	s.beforePut = func(item record.Item) error {
		if item.Name == name {
			s.beforePut = func(record.Item) error { return nil }
			f()
		}
		return nil
	}
}
