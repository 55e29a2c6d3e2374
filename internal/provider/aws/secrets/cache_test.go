package secrets_test

import (
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/clock"
	"canarysync/internal/provider/aws/secrets"
	"canarysync/internal/testkit/tools"
)

// fixture is one secret on moto, and a cache whose calls are counted and can be made to fail.
type fixture struct {
	*testing.T
	*secrets.Cache
	admin *secretsmanager.Client
	clock *clock.Fake
	arn   string
	calls int
	down  bool
}

func (f *fixture) Do(r *http.Request) (*http.Response, error) {
	if f.calls++; f.down {
		return nil, errors.New("unreachable")
	}
	return http.DefaultClient.Do(r)
}

// newFixture keeps the secret in another region than the cache's own.
func newFixture(t *testing.T, cfg aws.Config, name, value string) *fixture {
	f := &fixture{T: t, clock: clock.NewFake(), admin: secretsmanager.NewFromConfig(cfg, func(o *secretsmanager.Options) { o.Region = "eu-west-1" })}
	out, err := f.admin.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &name, SecretString: &value})
	require.NoError(t, err)
	cfg.HTTPClient, cfg.RetryMaxAttempts = f, 1
	f.arn, f.Cache = *out.ARN, secrets.New(cfg, f.clock)
	return f
}

func (f *fixture) put(value string, stages ...string) {
	_, err := f.admin.PutSecretValue(f.Context(), &secretsmanager.PutSecretValueInput{SecretId: &f.arn, SecretString: &value, VersionStages: stages})
	require.NoError(f, err)
}

func (f *fixture) get() string {
	value, err := f.Get(f.Context(), f.arn)
	require.NoError(f, err)
	return value
}

func (f *fixture) accepts(presented string) bool {
	ok, err := f.Accepts(f.Context(), f.arn, presented)
	require.NoError(f, err)
	return ok
}

func TestCache(t *testing.T) {
	cfg := tools.RunMoto(t).Config()
	t.Run("a value is trimmed, and kept five minutes or until forgotten", func(t *testing.T) {
		f := newFixture(t, cfg, "kept", "\ufeffone\r\n")
		assert.Equal(t, "one", f.get())
		f.put("two")
		f.clock.Advance(299 * time.Second)
		assert.Equal(t, "one", f.get())
		f.clock.Advance(time.Second)
		assert.Equal(t, "two", f.get())
		f.put("three")
		f.Forget(f.arn)
		assert.Equal(t, "three", f.get())
		assert.Equal(t, 3, f.calls)
	})
	t.Run("the current value outlives an outage, and the previous one does not", func(t *testing.T) {
		f := newFixture(t, cfg, "outage", "old")
		f.put("new")
		require.True(t, f.accepts("old"))
		f.down = true
		f.clock.Advance(time.Hour)
		assert.Equal(t, "new", f.get())
		assert.True(t, f.accepts("new"))
		ok, err := f.Accepts(t.Context(), f.arn, "old")
		assert.False(t, ok)
		assert.ErrorContains(t, err, "unreachable")
	})
	t.Run("rotation leaves no gap, and a revoked value ends with the cache", func(t *testing.T) {
		f := newFixture(t, cfg, "rotated", "one")
		require.True(t, f.accepts("one"))
		f.put("two")
		f.clock.Advance(10 * time.Second)
		assert.True(t, f.accepts("two"))
		assert.True(t, f.accepts("one"))
		f.put("three")
		f.clock.Advance(5 * time.Minute)
		assert.False(t, f.accepts("one"))
		f.put("four", "AWSPENDING")
		f.clock.Advance(10 * time.Second)
		assert.True(t, f.accepts("four"))
	})
	t.Run("a value that moves to another stage is never missed", func(t *testing.T) {
		f := newFixture(t, cfg, "moved", "one")
		require.True(t, f.accepts("one"))
		f.clock.Advance(5 * time.Second)
		require.False(t, f.accepts("a guess"), "which reads the other stages")
		f.put("two")
		f.clock.Advance(5 * time.Second)
		require.True(t, f.accepts("two"))
		assert.True(t, f.accepts("one"))
	})
	t.Run("wrong values cause one refresh in ten seconds, and nothing matches empty", func(t *testing.T) {
		f := newFixture(t, cfg, "guessed", "right")
		for i := range 100 {
			assert.False(t, f.accepts(strconv.Itoa(i)))
			f.clock.Advance(200 * time.Millisecond)
		}
		assert.Equal(t, 2*3, f.calls, "two refreshes of three stages")
		assert.False(t, f.accepts(""))
	})
	t.Run("a missing or blank secret says so", func(t *testing.T) {
		f := newFixture(t, cfg, "blank", " \n")
		_, err := f.Get(t.Context(), f.arn)
		assert.ErrorContains(t, err, "is empty")
		_, err = f.Get(t.Context(), "absent")
		assert.ErrorContains(t, err, "secret absent does not exist")
	})
}
