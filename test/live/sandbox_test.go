package main

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

// The sandbox is the stack that the stand-in for sam would have deployed. All else is as in `make live`.
func TestTheWholeRunGoesThroughTheSandboxsStackAndRole(t *testing.T) {
	tools.Need(t, "make")
	// Go's test cache knows only the files that this process touches, and others build and deploy these.
	for _, name := range []string{"functions", "internal", "template.yaml"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(tools.Root(), name), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	s := sandbox.Run(t, sandbox.Options{Sim: sandbox.Quick})
	server, err := s.StartApp(sandbox.InstanceSpec{})
	require.NoError(t, err)
	nlbListener, _ := addNLB(s.Sim)
	groups := len(s.Sim.API().Groups())
	samCalls := standInSAM(t, "")
	setEnv(t, append(s.Env(), "AWS_ACCESS_KEY_ID=admin",
		awsPrefix+"LISTENER_ARN="+s.ListenerARN, awsPrefix+"NLB_LISTENER_ARN="+nlbListener,
		awsPrefix+"TARGET="+server.Target, awsPrefix+"PARAMETERS=ConsulAddress="+s.Consul.URL)...)

	var out strings.Builder
	trial, err := newTrial(t.Context(), &out)
	require.NoError(t, err)
	require.NoError(t, trial.deployer.Delete(t.Context(), trial.stack), "a stack that was never created needs no deleting")

	// The operator may write to no load balancer, so the route's writes can only be the role's.
	trial.stack, trial.cli.AWS = sandbox.StackName, new(s.Config())
	trial.pace = pace{poll: 50 * time.Millisecond, lagPoll: time.Millisecond, patience: 3 * time.Minute, drain: 3 * time.Second, settle: 2 * time.Second}
	// The stack's functions stop before its table goes.
	trial.deployer = stopping{trial.deployer, s}
	err = trial.run(t.Context())
	t.Log(out.String())
	require.NoError(t, err)

	for _, want := range []string{"green at 10%", "green at 60%", "green at 0%", askMixedTags + "\n    yes", askIdleALB + "\n    yes", askIdleNLB + "\n    yes", askDraining + "\n    yes", askLag + "\n    weights: "} {
		assert.Contains(t, out.String(), want)
	}
	var byRole []string
	for _, call := range s.Calls(sandbox.Reconcile) {
		byRole = append(byRole, strings.TrimPrefix(call.Action, "elasticloadbalancing:"))
	}
	assert.Subset(t, byRole, []string{"CreateTargetGroup", "RegisterTargets", "CreateRule", "ModifyRule", "DeleteRule", "DeleteTargetGroup"})

	require.Len(t, samCalls(), 3)
	assert.Regexp(t, `\[version = 0.1\] delete --config-file \S+ --stack-name canarysync --region us-east-1 --no-prompts$`, samCalls()[2])
	tables, err := dynamodb.NewFromConfig(s.Moto.Config()).ListTables(t.Context(), &dynamodb.ListTablesInput{})
	require.NoError(t, err)
	assert.Empty(t, tables.TableNames)
	assert.Len(t, s.Sim.API().Groups(), groups)
	assert.Len(t, s.Sim.API().Rules(s.ListenerARN), 1)
	node, _, err := s.Consul.Client.Catalog().Node(trial.service(), nil)
	require.NoError(t, err)
	assert.Nil(t, node)
}

// stopping is a deployer whose Delete also stops the sandbox's functions.
type stopping struct {
	deployer
	sandbox *sandbox.Sandbox
}

func (s stopping) Delete(ctx context.Context, stack string) error {
	s.sandbox.Pause()
	return s.deployer.Delete(ctx, stack)
}
