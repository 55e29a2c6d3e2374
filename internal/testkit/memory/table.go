// Package memory has a table and a queue in memory, which behave as DynamoDB and SQS do.
package memory

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"

	"canarysync/internal/app/record"
)

// Table is a table in memory, with Dynamo's methods. Like DynamoDB, which drops expired items
// only days later, it leaves it to readers to look at Expires.
type Table struct {
	mu sync.Mutex
	// items are by partition and then by name.
	items map[string]map[string]record.Item
}

// NewTable returns an empty table.
func NewTable() *Table { return &Table{items: map[string]map[string]record.Item{}} }

// Get returns an item, or ErrNotFound.
func (m *Table) Get(ctx context.Context, key record.Key) (record.Item, error) {
	if err := ctx.Err(); err != nil {
		return record.Item{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	item, ok := m.items[key.Partition][key.Name]
	if !ok {
		return record.Item{}, record.ErrNotFound
	}
	return clone(item), nil
}

// Put stores an item if its Rev is the stored one, and returns the new Rev.
func (m *Table) Put(ctx context.Context, item record.Item) (int64, error) {
	if err := m.write(ctx, item, true); err != nil {
		return 0, err
	}
	return item.Rev + 1, nil
}

// Set stores an item whatever is there, at the revision after its Rev.
func (m *Table) Set(ctx context.Context, item record.Item) error { return m.write(ctx, item, false) }

func (m *Table) write(ctx context.Context, item record.Item, conditional bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := item.CheckSize(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if conditional && m.items[item.Partition][item.Name].Rev != item.Rev {
		return record.ErrConflict
	}
	item.Rev++
	if m.items[item.Partition] == nil {
		m.items[item.Partition] = map[string]record.Item{}
	}
	m.items[item.Partition][item.Name] = clone(item)
	return nil
}

// Delete removes an item that is still at rev. An absent one is success.
func (m *Table) Delete(ctx context.Context, key record.Key, rev int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if item, ok := m.items[key.Partition][key.Name]; ok && item.Rev != rev {
		return record.ErrConflict
	}
	delete(m.items[key.Partition], key.Name)
	return nil
}

// List returns a partition in ascending order of name or, with newest above 0, that many of its
// last items in descending order.
func (m *Table) List(ctx context.Context, partition string, newest int) ([]record.Item, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var items []record.Item
	for _, item := range m.items[partition] {
		items = append(items, clone(item))
	}
	slices.SortFunc(items, func(a, b record.Item) int { return strings.Compare(a.Name, b.Name) })
	if newest > 0 {
		slices.Reverse(items)
		items = items[:min(newest, len(items))]
	}
	return items, nil
}

func clone(i record.Item) record.Item {
	i.Body = bytes.Clone(i.Body)
	return i
}
