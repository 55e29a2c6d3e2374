package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"canarysync/internal/provider/aws/stack"
)

// sam deploys with the AWS SAM CLI, as the README does.
type sam struct {
	checkout   string
	aws        aws.Config
	parameters []string
	out        io.Writer
}

// Deploy builds the functions in a folder of its own, and creates the stack.
func (s sam) Deploy(ctx context.Context, name string) error {
	build, err := os.MkdirTemp("", "canarysync-live-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(build)
	if err := s.run(ctx, "build", "--build-dir", build); err != nil {
		return err
	}
	// Uploads are named by their content. Without a prefix, deleting this stack could take another's.
	return s.run(ctx, "deploy", append([]string{
		"--template-file", filepath.Join(build, "template.yaml"), "--stack-name", name, "--region", s.aws.Region,
		"--resolve-s3", "--s3-prefix", name, "--capabilities", "CAPABILITY_IAM", "--no-confirm-changeset", "--parameter-overrides",
	}, s.parameters...)...)
}

// Delete removes the stack, if there is one, and the table that the template retains.
func (s sam) Delete(ctx context.Context, name string) error {
	outputs, lookupErr := stack.Lookup(ctx, s.aws, name)
	if errors.Is(lookupErr, stack.ErrNotFound) {
		return nil
	}
	if err := s.run(ctx, "delete", "--stack-name", name, "--region", s.aws.Region, "--no-prompts"); err != nil {
		return fmt.Errorf("%w; delete it, and then the table whose name starts with %s", err, name)
	}
	if lookupErr != nil {
		return fmt.Errorf("its table, if there is one whose name starts with %s, since the stack did not name it: %w", name, lookupErr)
	}
	if _, err := dynamodb.NewFromConfig(s.aws).DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &outputs.TableName}); err != nil {
		return fmt.Errorf("its table %s: %w; delete it by hand", outputs.TableName, err)
	}
	return nil
}

// run gives sam an empty configuration. The checkout's samconfig.toml is for its owner's own stack,
// whose uploads `sam delete` would remove.
func (s sam) run(ctx context.Context, command string, args ...string) error {
	dir, err := os.MkdirTemp("", "canarysync-live-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	config := filepath.Join(dir, "samconfig.toml")
	if err := os.WriteFile(config, []byte("version = 0.1\n"), 0o600); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "sam", slices.Concat([]string{command, "--config-file", config}, args)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.checkout, s.out, s.out
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("`sam %s` failed (%w), and its output above says why", command, err)
	}
	return nil
}
