package store_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/provider/aws/store"
	"canarysync/internal/testkit/memory"
	"canarysync/internal/testkit/tools"
)

type table interface {
	Get(context.Context, record.Key) (record.Item, error)
	Put(context.Context, record.Item) (int64, error)
	Set(context.Context, record.Item) error
	Delete(context.Context, record.Key, int64) error
	List(context.Context, string, int) ([]record.Item, error)
}

func item(partition, name string, rev int64, body string) record.Item {
	return record.Item{Key: record.Key{Partition: partition, Name: name}, Rev: rev, Body: []byte(body)}
}

func TestMemory(t *testing.T) { contract(t, memory.NewTable()) }

func TestDynamo(t *testing.T) {
	cfg := tools.RunMoto(t).Config()
	_, err := dynamodb.NewFromConfig(cfg).CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: aws.String("records"), BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String("pk"), AttributeType: "S"}, {AttributeName: aws.String("sk"), AttributeType: "S"}},
		KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String("pk"), KeyType: "HASH"}, {AttributeName: aws.String("sk"), KeyType: "RANGE"}},
	})
	require.NoError(t, err)
	contract(t, store.NewDynamo(cfg, "records"))

	t.Run("a write whose answer was lost is no conflict", func(t *testing.T) {
		for rev := range int64(2) {
			lossy := &losesFirstAnswer{}
			cfg := cfg.Copy()
			cfg.HTTPClient = lossy
			got, err := store.NewDynamo(cfg, "records").Put(t.Context(), item("state", "lost", rev, "{}"))
			require.NoError(t, err)
			assert.Equal(t, rev+1, got)
			assert.Equal(t, 2, lossy.calls)
		}
	})
	t.Run("a missing table is not a missing record", func(t *testing.T) {
		_, err := store.NewDynamo(cfg, "absent").Get(t.Context(), record.Key{Partition: "a", Name: "b"})
		assert.NotErrorIs(t, err, record.ErrNotFound)
		assert.ErrorContains(t, err, "check the stack's name")
	})
}

type losesFirstAnswer struct{ calls int }

func (l *losesFirstAnswer) Do(r *http.Request) (*http.Response, error) {
	resp, err := http.DefaultClient.Do(r)
	if l.calls++; l.calls == 1 && err == nil {
		return nil, errors.Join(errors.New("connection reset"), resp.Body.Close())
	}
	return resp, err
}

func contract(t *testing.T, db table) {
	ctx := t.Context()
	t.Run("a write needs the stored revision", func(t *testing.T) {
		key := record.Key{Partition: "intent", Name: "web"}
		_, err := db.Get(ctx, key)
		require.ErrorIs(t, err, record.ErrNotFound)
		for _, step := range []struct {
			rev, want int64
			err       error
		}{{1, 0, record.ErrConflict}, {0, 1, nil}, {0, 0, record.ErrConflict}, {1, 2, nil}, {1, 0, record.ErrConflict}} {
			rev, err := db.Put(ctx, item("intent", "web", step.rev, fmt.Sprintf(`"é%d"`, step.want)))
			require.ErrorIs(t, err, step.err)
			require.Equal(t, step.want, rev)
		}
		got, err := db.Get(ctx, key)
		require.NoError(t, err)
		assert.Equal(t, item("intent", "web", 2, `"é2"`), got)

		require.ErrorIs(t, db.Delete(ctx, key, 1), record.ErrConflict)
		require.NoError(t, db.Delete(ctx, key, 2))
		require.NoError(t, db.Delete(ctx, key, 2))
		_, err = db.Get(ctx, key)
		assert.ErrorIs(t, err, record.ErrNotFound)
	})
	t.Run("set overwrites, and a body past the limit changes nothing", func(t *testing.T) {
		want := item("seen", "web", 0, "2")
		want.Expires = 1_900_000_000
		require.NoError(t, db.Set(ctx, item("seen", "web", 0, "1")))
		require.NoError(t, db.Set(ctx, want))
		require.ErrorIs(t, db.Set(ctx, item("seen", "web", 0, strings.Repeat("x", record.MaxBody+1))), record.ErrTooLarge)
		got, err := db.Get(ctx, want.Key)
		require.NoError(t, err)
		want.Rev = 1
		assert.Equal(t, want, got)
	})
	t.Run("a list is ordered and spans pages", func(t *testing.T) {
		for _, name := range []string{"c", "a", "e", "b", "d"} {
			require.NoError(t, db.Set(ctx, item("history#web", name, 0, strings.Repeat("x", record.MaxBody))))
		}
		require.NoError(t, db.Set(ctx, item("history#web2", "z", 0, "{}")))
		for newest, want := range map[int]string{0: "abcde", 1: "e", 4: "edcb", 9: "edcba"} {
			items, err := db.List(ctx, "history#web", newest)
			require.NoError(t, err)
			var names string
			for _, i := range items {
				names += i.Name
			}
			assert.Equal(t, want, names)
		}
	})
}
