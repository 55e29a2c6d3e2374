// Package deploy_test checks what is deployed: the templates, and the binaries that sam builds.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"canarysync/internal/testkit/tools"
)

type template struct {
	Parameters map[string]yaml.Node `yaml:"Parameters"`
	Rules      map[string]yaml.Node `yaml:"Rules"`
	Outputs    map[string]yaml.Node `yaml:"Outputs"`
	Resources  map[string]struct {
		Type       string        `yaml:"Type"`
		Metadata   buildMetadata `yaml:"Metadata"`
		Properties struct {
			CodeURI string `yaml:"CodeUri"`
		} `yaml:"Properties"`
	} `yaml:"Resources"`
}

func stackTemplate(t *testing.T) (parsed template) {
	source, err := os.ReadFile("../template.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(source, &parsed))
	return parsed
}

func TestTemplatesPassCfnLint(t *testing.T) {
	examples, err := filepath.Glob("load-balancers/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, examples)
	args := append([]string{"-c", "from cfnlint.runner import main; main()", "../template.yaml", "other-account-role.yaml"}, examples...)
	cmd := exec.CommandContext(t.Context(), tools.Need(t, tools.SAMPython), args...)
	cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	out, err := cmd.CombinedOutput()
	assert.NoError(t, err)
	assert.Empty(t, string(out))
}

func TestTheGuideCoversEveryParameterAndOutput(t *testing.T) {
	guide, err := os.ReadFile("../docs/deployment.md")
	require.NoError(t, err)
	parsed := stackTemplate(t)
	for _, section := range []map[string]yaml.Node{parsed.Parameters, parsed.Outputs} {
		require.NotEmpty(t, section)
		for name := range section {
			assert.Contains(t, string(guide), "`"+name+"`")
		}
	}
}
