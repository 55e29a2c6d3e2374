package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

// setEnv replaces every variable that could lead to a real account or cluster.
func setEnv(t *testing.T, variables ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); sandbox.IsOverridden(variable) {
			t.Setenv(name, "")
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func TestWhatIsMissingIsNamedBeforeAnythingIsTouched(t *testing.T) {
	const listener = "arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/spare/1/2"
	for name, c := range map[string]struct {
		variables []string
		code      int
		want      []string
	}{
		"no account":                        {nil, 2, []string{"No account is named", "docs/testing.md"}},
		"only another cloud":                {[]string{livePrefix + "GCP_PROJECT=spare"}, 0, []string{"AWS is left out"}},
		"a misspelt cloud":                  {[]string{livePrefix + "GPC_PROJECT=spare"}, 2, []string{"No account is named"}},
		"half of Google Cloud":              {[]string{livePrefix + "GCP_TARGET=10.0.0.1:80"}, 2, []string{"GCP_PROJECT is not set", "docs/gcp.md"}},
		"half of Azure beside Google Cloud": {[]string{livePrefix + "GCP_PROJECT=spare", livePrefix + "AZURE_BACKEND_POOL=spare"}, 2, []string{"AZURE_LOAD_BALANCER_ID is not set"}},
		"only the listener": {[]string{awsPrefix + "LISTENER_ARN=" + listener}, 2, []string{
			"AWS_TARGET is not set", "AWS_PARAMETERS is not set", "CONSUL_HTTP_ADDR is not set", "sam is not on PATH", "make is not on PATH", "Nothing was changed",
		}},
		"wrong values": {[]string{
			awsPrefix + "LISTENER_ARN=spare", awsPrefix + "NLB_LISTENER_ARN=" + listener, awsPrefix + "TARGET=web:80", awsPrefix + "PRIORITY=0", awsPrefix + "PARAMETERS=SubnetIds=a",
		}, 2, []string{"AWS_LISTENER_ARN cannot", "AWS_NLB_LISTENER_ARN cannot", "AWS_TARGET cannot", "AWS_PRIORITY cannot", "ConsulAddress among them"}},
	} {
		t.Run(name, func(t *testing.T) {
			setEnv(t, append(c.variables, "PATH="+t.TempDir())...)
			var out strings.Builder
			assert.Equal(t, c.code, run(t.Context(), &out))
			for _, want := range c.want {
				assert.Contains(t, out.String(), want)
			}
		})
	}
}

// A skipped smoke test prints PASS, which would be the last word of a run that tested nothing.
func TestMakeLiveRunsTheSmokeTestsOfNamedCloudsOnly(t *testing.T) {
	commands := func(variables ...string) string {
		setEnv(t, variables...)
		out, err := exec.CommandContext(t.Context(), tools.Need(t, "make"), "-C", tools.Root(), "--dry-run", "live").CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	assert.NotContains(t, commands(), "go test")
	assert.Contains(t, commands(livePrefix+"GCP_PROJECT=spare"), "-v ./internal/provider/gcp &&")
	assert.Contains(t, commands(livePrefix+"AZURE_LOAD_BALANCER_ID=spare"), "-v ./internal/provider/azure &&")
}
