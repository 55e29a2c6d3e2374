package sandbox

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"canarysync/internal/provider/aws/secrets"
	"canarysync/internal/provider/aws/stack"
	"canarysync/internal/testkit/tools"
)

// The SAM translator exists only in Python.
//
//go:embed deploy.py
var deployScript string

// deployment is what the translated template says about the parts that moto does not run.
type deployment struct {
	StackID    string
	Functions  map[string]functionSpec
	Policies   map[string]policy
	OtherRoles []otherRole
	Mappings   []mapping
}

type functionSpec struct {
	Timeout, MemorySize int
	RoleARN             string
	Environment         map[string]string
}

type mapping struct {
	Function, QueueURL, QueueARN string
	BatchSize                    int32
	ReportsFailures              bool
}

// Translation is what CloudFormation would create from template.yaml. References to what only a
// deployment can name are left as they are written.
type Translation struct {
	Resources map[string]struct {
		Type       string
		Properties json.RawMessage
	}
	Outputs map[string]json.RawMessage
}

// Translate runs the SAM translator, and then CloudFormation's checks of parameters and its rules and
// conditions, for a stack in a region. It needs no sandbox and calls nothing.
func Translate(ctx context.Context, name, region string, parameters map[string]string) (Translation, error) {
	var t Translation
	env := append(tools.AWSEnv("", Admin), "AWS_REGION="+region, "AWS_DEFAULT_REGION="+region)
	err := runScript(ctx, env, &t, name, parameters)
	return t, err
}

// runScript runs deploy.py, and decodes what it prints into result.
func runScript(ctx context.Context, env []string, result any, name string, parameters map[string]string, args ...string) error {
	python, err := tools.Find(tools.SAMPython)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(parameters)
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, python, append([]string{"-c", deployScript, tools.Root(), name, string(encoded)}, args...)...)
	cmd.Env, cmd.Stderr = Environ(env), &stderr
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, &stderr)
	}
	return json.Unmarshal(out, result)
}

func (s *Sandbox) deploy(ctx context.Context, webhookURL string) error {
	parameters, err := s.consulParameters(ctx)
	if err != nil {
		return err
	}
	parameters["EnableDashboard"] = "false"
	maps.Copy(parameters, s.opts.Parameters)
	if err := runScript(ctx, tools.AWSEnv(s.Moto.URL, Admin), &s.deployment, StackName, parameters, webhookURL); err != nil {
		return fmt.Errorf("deploying template.yaml on moto: %w", err)
	}
	if s.Outputs, err = stack.Lookup(ctx, s.Moto.Config(), StackName); err != nil {
		return err
	}
	if s.rights, err = newRights(s.deployment, s.Outputs.InboxQueueARN); err != nil {
		return err
	}
	if s.Outputs.WebhookSecretARN != "" {
		s.WebhookSecret, err = secrets.New(s.Moto.Config(), s.opts.Clock).Get(ctx, s.Outputs.WebhookSecretARN)
	}
	return err
}

// consulParameters points the stack at Consul. With ACLs the token has the policy that users are
// given, and no more.
func (s *Sandbox) consulParameters(ctx context.Context) (map[string]string, error) {
	parameters := map[string]string{"ConsulAddress": s.Consul.URL}
	if s.opts.Consul.ACLs {
		rules, err := os.ReadFile(filepath.Join(tools.Root(), "deploy", "consul", "policy.hcl"))
		if err != nil {
			return nil, err
		}
		if s.ConsulToken, err = s.Consul.NewToken(string(rules)); err != nil {
			return nil, err
		}
		if parameters["ConsulTokenSecretArn"], err = s.CreateSecret(ctx, ConsulTokenSecret, s.ConsulToken); err != nil {
			return nil, err
		}
	}
	if s.opts.Consul.TLS {
		fields := map[string]string{"server_name": s.Consul.ServerName}
		for field, file := range map[string]string{"ca_pem": s.Consul.CAFile, "cert_pem": s.Consul.CertFile, "key_pem": s.Consul.KeyFile} {
			pem, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			fields[field] = string(pem)
		}
		value, err := json.Marshal(fields)
		if err != nil {
			return nil, err
		}
		parameters["ConsulAddress"] = s.Consul.TLSURL
		if parameters["ConsulTlsSecretArn"], err = s.CreateSecret(ctx, "consul-tls", string(value)); err != nil {
			return nil, err
		}
	}
	return parameters, nil
}

// CreateSecret stores a secret and returns its ARN. Routes may use those named canarysync/....
func (s *Sandbox) CreateSecret(ctx context.Context, name, value string) (string, error) {
	out, err := secretsmanager.NewFromConfig(s.Moto.Config()).CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: &name, SecretString: &value})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.ARN), nil
}
