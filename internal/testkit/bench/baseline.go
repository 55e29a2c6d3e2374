package bench

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/tools"
)

//go:embed baseline.tf
var baselineModule []byte

// baselineCaller is the access key by which the sandbox tells OpenTofu's calls.
const baselineCaller = "baseline"

// baseline is an OpenTofu workspace on a sandbox's load balancer.
type baseline struct {
	program, dir string
	env          []string
	variables    variables
}

type variables struct {
	Endpoint  string   `json:"endpoint"`
	VPC       string   `json:"vpc_id"`
	Listener  string   `json:"listener_arn"`
	BlueGroup string   `json:"blue_group_arn"`
	Addresses []string `json:"addresses"`
}

// installOpenTofu returns the folder that holds OpenTofu and its AWS provider.
func (s *session) installOpenTofu(ctx context.Context) (string, error) {
	prefix := filepath.Join(tools.Root(), ".tools", "bench")
	if _, err := os.Stat(filepath.Join(prefix, "plugins")); err == nil {
		return prefix, nil
	}
	for _, manager := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(manager); err != nil {
			continue
		}
		s.note("installing OpenTofu and its AWS provider, 1.4 GB, into .tools/bench")
		out, err := exec.CommandContext(ctx, manager, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", "opentofu", "terraform-provider-aws").CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("installing OpenTofu: %w\n%s", err, out)
		}
		return prefix, nil
	}
	return "", errors.New("the baseline needs conda-forge's opentofu and terraform-provider-aws in .tools/bench; install micromamba, and the next run gets them")
}

// newBaseline prepares a workspace that reaches nothing but the sandbox and the provider on disk.
func newBaseline(ctx context.Context, prefix string, box stack) (*baseline, error) {
	b := &baseline{program: filepath.Join(prefix, "bin", "tofu"), dir: filepath.Join(box.Dir(), "baseline"), variables: variables{
		Endpoint: box.Endpoint, VPC: elbsim.DefaultVPC, Listener: box.ListenerARN, BlueGroup: box.Sim.AddGroup(elbsim.Group{Name: "baseline-blue", Port: 8080}),
	}}
	settings := filepath.Join(b.dir, "tofurc")
	b.env = append(tools.AWSEnv(box.Endpoint, baselineCaller), "HOME="+b.dir, "TF_CLI_CONFIG_FILE="+settings, "CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1")
	mirror := fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", filepath.Join(prefix, "plugins"))
	if err := errors.Join(os.Mkdir(b.dir, 0o700), os.WriteFile(settings, mirror, 0o600), os.WriteFile(filepath.Join(b.dir, "main.tf"), baselineModule, 0o600)); err != nil {
		return nil, err
	}
	return b, b.run(ctx, "init")
}

// apply adds instances.
func (b *baseline) apply(ctx context.Context, addresses ...string) error {
	b.variables.Addresses = append(b.variables.Addresses, addresses...)
	encoded, err := json.Marshal(b.variables)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(b.dir, "terraform.tfvars.json"), encoded, 0o600); err != nil {
		return err
	}
	return b.run(ctx, "apply", "-auto-approve")
}

func (b *baseline) run(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, b.program, append(args, "-input=false", "-no-color")...)
	cmd.Dir, cmd.Env = b.dir, b.env
	// An interrupt lets it stop its provider.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("tofu %s: %w\n%s", args[0], err, out[max(0, len(out)-2000):])
	}
	return nil
}
