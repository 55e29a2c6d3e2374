package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// standInSAM puts a sam on PATH that fails the named command, if any, and otherwise does nothing. The
// function returns its command lines, each after its working directory and what its configuration held.
func standInSAM(t *testing.T, failing string) (calls func() []string) {
	dir := t.TempDir()
	script := `#!/bin/sh
echo "$(pwd -P) [$(cat "$3")] $*" >> "$(dirname "$0")/calls"
if [ "$1" = "` + failing + `" ]; then echo "Error: as the test asked" >&2; exit 1; fi
`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "sam"), []byte(script), 0o700))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return func() []string {
		text, err := os.ReadFile(filepath.Join(dir, "calls"))
		require.NoError(t, err)
		return strings.Split(strings.TrimSpace(string(text)), "\n")
	}
}

func TestSAMDeploysWhatItBuiltWithoutAQuestionOrTheCheckoutsConfiguration(t *testing.T) {
	calls := standInSAM(t, "")
	checkout, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	s := sam{checkout: checkout, aws: aws.Config{Region: "eu-west-1"}, parameters: []string{"ConsulAddress=consul:8500", "SubnetIds=a,b"}}
	require.NoError(t, s.Deploy(t.Context(), "trial"))

	require.Len(t, calls(), 2)
	_, build, _ := strings.Cut(calls()[0], " --build-dir ")
	assert.NoDirExists(t, build)
	assert.True(t, strings.HasPrefix(calls()[0], checkout+" [version = 0.1] build --config-file "), calls()[0])
	assert.True(t, strings.HasPrefix(calls()[1], checkout+" [version = 0.1] deploy --config-file "), calls()[1])
	_, deploy, _ := strings.Cut(calls()[1], "samconfig.toml ")
	assert.Equal(t, "--template-file "+build+"/template.yaml --stack-name trial --region eu-west-1 --resolve-s3 --s3-prefix trial "+
		"--capabilities CAPABILITY_IAM --no-confirm-changeset --parameter-overrides ConsulAddress=consul:8500 SubnetIds=a,b", deploy)
}

func TestAFailedBuildShowsItsOutputAndDeploysNothing(t *testing.T) {
	calls := standInSAM(t, "build")
	var out strings.Builder
	assert.ErrorContains(t, sam{out: &out}.Deploy(t.Context(), "trial"), "`sam build` failed")
	assert.Contains(t, out.String(), "Error: as the test asked")
	assert.Len(t, calls(), 1)
}
