package main

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/elbsim"
)

func TestCtrlCAfterAnyWriteLeavesNothingBehind(t *testing.T) {
	whole := newWorld(t)
	require.NoError(t, whole.trial.run(t.Context()))
	whole.isAsFound()

	writes := elbsim.Actions(slices.DeleteFunc(whole.AWS.Writes(), func(call elbsim.Call) bool { return !call.Applied }))
	require.Contains(t, writes, "ModifyListener")
	for at, action := range writes {
		if at > 0 && action == writes[at-1] {
			continue // as with the first of its run
		}
		t.Run(action, func(t *testing.T) {
			w, seen := newWorld(t), 0
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			w.AWS.AfterWrite(func(elbsim.Call) {
				if seen++; seen > at {
					interrupt()
				}
			})
			assert.Error(t, w.trial.run(ctx))
			w.isAsFound()
		})
	}
}

func TestARoleThatMayNotShiftFailsTheRunWhichStillAnswersAndCleansUp(t *testing.T) {
	w := newWorld(t)
	w.AWS.Before(func(call elbsim.Call) elbsim.Fault {
		if w.deployed && call.Action == "ModifyRule" {
			return elbsim.Fault{Code: "AccessDenied", Status: 403}
		}
		return elbsim.Fault{}
	})
	assert.ErrorContains(t, w.trial.run(t.Context()), "`canarysync apply")
	assert.Contains(t, w.out.String(), "access denied to elasticloadbalancing:ModifyRule")
	assert.Contains(t, w.out.String(), askMixedTags+"\n    yes")
	w.isAsFound()
}

func TestAWeightThatAWSDoesNotShowFailsTheRun(t *testing.T) {
	w := newWorld(t)
	blue, green := w.AWS.AddGroup(elbsim.Group{Name: "blue"}), w.AWS.AddGroup(elbsim.Group{Name: "green"})
	rule := w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 49999, Conditions: []elbsim.Condition{elbsim.Hosts("a.example.com")}, Actions: []elbsim.Action{elbsim.ForwardTo(blue)}})
	require.NoError(t, w.AWS.SetWeights(rule, elbsim.Weighted{ARN: blue, Weight: 4}, elbsim.Weighted{ARN: green, Weight: 6}))
	assert.NoError(t, w.trial.expectShare(t.Context(), green, 60))
	assert.ErrorContains(t, w.trial.expectShare(t.Context(), green, 0), "in vain for the rule to give green 0%")
}

func TestAFailedDeploymentIsDeletedAndWhatCannotBeIsNamed(t *testing.T) {
	w := newWorld(t)
	w.deployErr, w.deleteErr = errors.New("rolled back"), errors.New("still in progress")
	err := w.trial.run(t.Context())
	assert.ErrorIs(t, err, w.deployErr)
	assert.ErrorContains(t, err, "left behind, to remove by hand: stack canarysync: still in progress")
	assert.NotContains(t, w.out.String(), "canarysync apply")
	w.isAsFound()
}

func TestATakenPriorityChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 49999, Conditions: []elbsim.Condition{elbsim.Hosts("a.example.com")}, Actions: []elbsim.Action{elbsim.FixedResponse(404)}})
	assert.ErrorContains(t, w.trial.run(t.Context()), "give CANARYSYNC_LIVE_AWS_PRIORITY a free one")
	assert.Empty(t, w.AWS.Writes())
	assert.Empty(t, w.Consul.Instances(w.trial.service()))
}
