package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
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

func TestRegionAndProfileOutrankTheVariables(t *testing.T) {
	signed := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		signed <- req.Header.Get("Authorization")
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	config := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(config, []byte("[profile shop]\naws_access_key_id = of-profile\naws_secret_access_key = made-up\n"), 0o600))
	for _, pair := range append(tools.AWSEnv(server.URL, "of-variable"), "AWS_CONFIG_FILE="+config) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	run := func(code int, args ...string) string {
		var out strings.Builder
		require.Equal(t, code, Run(t.Context(), args, Env{Stdout: &out, Stderr: &out}), "%s", &out)
		return out.String()
	}
	run(1, "status")
	assert.Regexp(t, `=of-variable/\d+/`+tools.Region, <-signed)
	run(1, "status", "--region", "eu-north-1", "--profile", "shop")
	assert.Regexp(t, `=of-profile/\d+/eu-north-1/`, <-signed)
	assert.Regexp(t, "shpo.*--profile", run(1, "status", "--profile", "shpo"))
	assert.Contains(t, run(2, "status", "--profile="), "give it a value")
}
