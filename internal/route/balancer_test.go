package route_test

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/route"
)

// The file holds each type with every key, as the first release stored it. Adapters hash this text.
func TestAStoredLoadBalancerIsWrittenBackByteForByte(t *testing.T) {
	stored, err := os.ReadFile("testdata/stored_balancers.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, stored)
	for line := range strings.Lines(string(stored)) {
		var b route.LoadBalancer
		require.NoError(t, json.Unmarshal([]byte(line), &b))
		assert.Equal(t, b.Type, route.NewLoadBalancer(b.Settings).Type)
		written, err := json.Marshal(b)
		require.NoError(t, err)
		assert.Equal(t, strings.TrimSpace(line), string(written))
	}
}

func TestAStoredLoadBalancerOfAnUnknownTypeOpens(t *testing.T) {
	var b route.LoadBalancer
	require.NoError(t, json.Unmarshal([]byte(`{"type": "f5", "pool": "web"}`), &b))
	assert.Equal(t, "f5", b.Label())
	assert.False(t, b.OnAWS() || b.Weighted() || b.NamesBlue())
}

// The AWS types copy their keys into route.AWS by hand, and the adapter never sees one that is left out.
func TestTheAWSAdapterSeesEveryKeyOfItsTypes(t *testing.T) {
	stored, err := os.ReadFile("testdata/stored_balancers.jsonl")
	require.NoError(t, err)
	for line := range strings.Lines(string(stored)) {
		var b route.LoadBalancer
		require.NoError(t, json.Unmarshal([]byte(line), &b))
		if !b.OnAWS() {
			assert.Equal(t, route.AWS{LoadBalancer: b}, b.AWS())
			continue
		}
		seen := reflect.ValueOf(b.AWS())
		for f, want := range reflect.ValueOf(b.Settings).Fields() {
			require.False(t, want.IsZero(), "give %s.%s a value in stored_balancers.jsonl", b.Type, f.Name)
			assert.Equal(t, want.Interface(), seen.FieldByName(f.Name).Interface(), "%s.%s", b.Type, f.Name)
		}
	}
}

func TestAnotherTypesKeyWithNoValueCountsAsLeftOut(t *testing.T) {
	assert.Equal(t, mustParse(t, scenario{balancers: nlb}.file()), mustParse(t, scenario{balancers: nlb + ", hosts: [], url_map: '', preview: null"}.file()))
}
