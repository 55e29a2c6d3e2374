package deploy_test

import (
	"cmp"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

type buildMetadata struct {
	BuildMethod          string `yaml:"BuildMethod"`
	ContextPath          string `yaml:"ContextPath"`
	ProjectRootDirectory string `yaml:"ProjectRootDirectory"`
	WorkingDirectory     string `yaml:"WorkingDirectory"`
}

// build is where SAM looks for a function's Makefile, and where it runs make.
type build struct{ makefile, dir string }

// samBuilds applies the rule of SAM CLI 1.164.0: the Makefile is in ContextPath if that is given, else
// in ProjectRootDirectory, else in CodeUri.
func samBuilds(t *testing.T) map[string]build {
	builds := map[string]build{}
	for id, resource := range stackTemplate(t).Resources {
		if resource.Type != "AWS::Serverless::Function" {
			continue
		}
		m := resource.Metadata
		require.Equal(t, "makefile", m.BuildMethod, id)
		require.NotEmpty(t, m.WorkingDirectory, "%s would be built in a copy of its folder, which has no go.mod", id)
		builds[id] = build{
			makefile: filepath.Join(tools.Root(), cmp.Or(m.ContextPath, m.ProjectRootDirectory, resource.Properties.CodeURI), "Makefile"),
			dir:      filepath.Join(tools.Root(), m.WorkingDirectory),
		}
	}
	require.Len(t, builds, 4)
	return builds
}

func TestSAMFindsEachFunctionsMakefile(t *testing.T) {
	for id, b := range samBuilds(t) {
		assert.FileExists(t, b.makefile, id)
	}
}

func TestEachFunctionBuildsAsSAMBuildsIt(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles the SDKs for another architecture")
	}
	for id, b := range samBuilds(t) {
		artifacts := filepath.Join(t.TempDir(), "with space")
		cmd := exec.CommandContext(t.Context(), tools.Need(t, "make"), "--makefile", b.makefile, "build-"+id)
		cmd.Dir, cmd.Env = b.dir, append(os.Environ(), "ARTIFACTS_DIR="+artifacts)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assertStaticArm64(t, filepath.Join(artifacts, "bootstrap"))
	}
}

func TestTheBuildTakesOnlyCloudsThatItKnows(t *testing.T) {
	b := samBuilds(t)["ReconcileFunction"]
	dryRun := func(clouds string) (string, error) {
		cmd := exec.CommandContext(t.Context(), tools.Need(t, "make"), "--dry-run", "--makefile", b.makefile, "build-ReconcileFunction")
		cmd.Dir, cmd.Env = b.dir, append(os.Environ(), "ARTIFACTS_DIR="+t.TempDir(), "CLOUDS="+clouds)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for clouds, tags := range map[string]string{"gcp": "gcp", "azure,gcp": "azure,gcp", "gcp, azure": "gcp,azure", "aws,gcp": "aws,gcp"} {
		out, err := dryRun(clouds)
		require.NoError(t, err, out)
		assert.Contains(t, out, "-tags 'lambda.norpc,"+tags+"'")
	}
	for clouds, unknown := range map[string]string{"gpc": "gpc", "gcp,Azure": "Azure"} {
		out, err := dryRun(clouds)
		require.Error(t, err, out)
		assert.Contains(t, out, "CLOUDS has "+unknown+", which is not a known cloud")
	}
}

func TestSAMItselfValidatesAndBuilds(t *testing.T) {
	sam, err := exec.LookPath("sam")
	if err != nil || testing.Short() {
		t.Skip("it needs the SAM CLI on PATH, and compiles the SDKs for another architecture")
	}
	built := t.TempDir()
	for _, args := range [][]string{{"validate", "--lint"}, {"build", "--build-dir", built}} {
		cmd := exec.CommandContext(t.Context(), sam, args...)
		cmd.Dir, cmd.Env = tools.Root(), sandbox.Environ(append(tools.AWSEnv("", "made-up"), "SAM_CLI_TELEMETRY=0"))
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "sam %v\n%s", args, out)
	}
	for id := range samBuilds(t) {
		assertStaticArm64(t, filepath.Join(built, id, "bootstrap"))
	}
}

func assertStaticArm64(t *testing.T, path string) {
	binary, err := elf.Open(path)
	require.NoError(t, err)
	defer binary.Close()
	assert.Equal(t, elf.EM_AARCH64, binary.Machine, path)
	assert.False(t, slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), "%s needs a dynamic linker", path)
}
