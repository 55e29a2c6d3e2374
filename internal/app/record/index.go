package record

import (
	"context"
	"encoding/json"
	"errors"

	"canarysync/internal/route"
)

// Index lists the routes that have something in common, so that a pass need not read every intent. It may list
// some that no longer do: a route is added before its intent is stored.
type Index struct {
	Header
	Name   IndexName
	Routes []string
}

// IndexName says what an index's routes have in common.
type IndexName string

// Members names the index of a group's routes.
func Members(group string) IndexName { return IndexName("group#" + group) }

// Followers names the index of the routes that come after one.
func Followers(leader string) IndexName { return IndexName("after#" + leader) }

// IndexesOf names the indexes that have to list a route.
func IndexesOf(def route.Route) (names []IndexName) {
	if def.Group() != "" {
		names = append(names, Members(def.Group()))
	}
	for _, leader := range def.Leaders() {
		names = append(names, Followers(leader))
	}
	return names
}

type storedIndex struct {
	storedHeader
	Routes []string `json:"routes,omitempty"`
}

// Index reads an index, which is empty until it is first saved.
func (r Records) Index(ctx context.Context, name IndexName) (Index, error) {
	index, err := get(ctx, r.Table, Key{Partition: fleet, Name: string(name)}, func(header Header, body []byte) (Index, error) {
		var s storedIndex
		err := json.Unmarshal(body, &s)
		return Index{Header: header, Routes: s.Routes}, err
	})
	if index.Name = name; errors.Is(err, ErrNotFound) {
		return index, nil
	}
	return index, err
}

// SaveIndex writes an index if nobody else has since it was read.
func (r Records) SaveIndex(ctx context.Context, index *Index) error {
	return put(ctx, r.Table, Key{Partition: fleet, Name: string(index.Name)}, &index.Header, storedIndex{current, index.Routes})
}
