package cli

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/tools"
)

func TestAWSAndConsulComeFromTheUsualVariables(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("green_weight: 10")
	aws, consul := httptest.NewServer(w.Regions), httptest.NewServer(w.Consul)
	defer aws.Close()
	defer consul.Close()
	for _, pair := range append(tools.AWSEnv(aws.URL, "made-up"), "CONSUL_HTTP_ADDR="+consul.URL) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	var stdout, stderr strings.Builder
	require.Zero(t, Run(t.Context(), []string{"sync", "-f", file}, Env{Stdout: &stdout, Stderr: &stderr, Clock: w}), "%s%s", &stderr, &stdout)
	assert.Equal(t, 10, w.greenWeight())
	assert.NotContains(t, stdout.String()+stderr.String(), "\x1b")
}
