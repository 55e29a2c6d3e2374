package record_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/testkit/memory"
)

// open stores a record's text as it is, and reads it back through Records.
func open(t *testing.T, kind string, body []byte) (any, error) {
	ctx, records := context.Background(), record.Records{Table: memory.NewTable()}
	partition := map[string]string{"history": "history#web"}[kind]
	if partition == "" {
		partition = kind
	}
	require.NoError(t, records.Table.Set(ctx, record.Item{Key: record.Key{Partition: partition, Name: "web"}, Body: body}))
	switch kind {
	case "intent":
		return records.Intent(ctx, "web")
	case "state":
		return records.State(ctx, "web")
	case "seen":
		return records.Seen(ctx, "web")
	case "probe":
		return records.Probe(ctx, "web")
	}
	entries, err := records.History(ctx, "web", 1)
	if err != nil {
		return nil, err
	}
	return entries[0], nil
}

// The samples were written by the build that introduced their format, and are never edited. A change
// that stops one from opening whole needs a new format and a migration.
func TestEveryStoredSampleOpensWhole(t *testing.T) {
	for _, kind := range []string{"intent", "state", "history", "seen", "probe"} {
		samples, err := filepath.Glob("testdata/format-1/" + kind + "*.json")
		require.NoError(t, err)
		require.NotEmpty(t, samples, kind)
		for _, path := range samples {
			body, err := os.ReadFile(path)
			require.NoError(t, err)
			opened, err := open(t, kind, body)
			require.NoError(t, err, path)
			again, err := json.Marshal(opened)
			require.NoError(t, err)
			require.JSONEq(t, string(body), string(again), path)

			_, err = open(t, kind, []byte(strings.Replace(string(body), `"format": 1`, `"format": 2`, 1)))
			require.ErrorContains(t, err, "has format 2, and this build reads up to 1; upgrade canarysync")
			_, err = open(t, kind, body[:len(body)/2])
			require.ErrorContains(t, err, "is damaged")
		}
	}
}
