package main

import (
	"context"
	"testing"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/elbsim"
)

// answers asks the questions, and checks that asking left nothing behind.
func (w *world) answers() (map[string]string, error) {
	all, err := w.trial.ask(w.t.Context())
	w.AWS.Before(nil)
	w.isAsFound()
	byQuestion := map[string]string{}
	for _, a := range all {
		byQuestion[a.question] = a.text
	}
	return byQuestion, err
}

// editHealth changes what the trial is told of a group's targets, to act an AWS that the simulator is not.
func (w *world) editHealth(edit func(group string, out *elbv2.DescribeTargetHealthOutput)) {
	step := middleware.InitializeMiddlewareFunc("edit", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		if asked, ok := in.Parameters.(*elbv2.DescribeTargetHealthInput); ok && err == nil {
			edit(*asked.TargetGroupArn, out.Result.(*elbv2.DescribeTargetHealthOutput))
		}
		return out, metadata, err
	})
	w.trial.elb = elbv2.NewFromConfig(w.AWSConfig, elbv2.WithAPIOptions(func(stack *middleware.Stack) error { return stack.Initialize.Add(step, middleware.After) }))
}

func setStates(out *elbv2.DescribeTargetHealthOutput, state types.TargetHealthStateEnum) {
	for _, member := range out.TargetHealthDescriptions {
		member.TargetHealth.State = state
	}
}

// afterDeregistration tells the time since the trial deregistered a target, and is negative before.
func (w *world) afterDeregistration() func() time.Duration {
	at := w.Now().Add(24 * time.Hour)
	w.AWS.AfterWrite(func(call elbsim.Call) {
		if call.Action == "DeregisterTargets" {
			at = w.Now()
		}
	})
	return func() time.Duration { return w.Now().Sub(at) }
}

func TestEachAnswerFollowsWhatTheAccountDoes(t *testing.T) {
	failing := func(code string, when func(elbsim.Call) bool) func(elbsim.Call) elbsim.Fault {
		return func(call elbsim.Call) elbsim.Fault {
			if when(call) {
				return elbsim.Fault{Code: code}
			}
			return elbsim.Fault{}
		}
	}
	mixes := func(call elbsim.Call) bool { return call.Action == "DescribeTags" && len(call.Resources) > 1 }
	idleOn := func(w *world, listener string) {
		w.editHealth(func(group string, out *elbv2.DescribeTargetHealthOutput) {
			if weight, named := w.AWS.API().Rules(listener)[0].Weights()[group]; named && weight == 0 {
				setStates(out, types.TargetHealthStateEnumUnused)
			}
		})
	}
	drainsWhile := func(w *world, draining func(sinceDeregistration time.Duration) bool) {
		since := w.afterDeregistration()
		w.editHealth(func(_ string, out *elbv2.DescribeTargetHealthOutput) {
			if since() >= 0 && draining(since()) {
				setStates(out, types.TargetHealthStateEnumDraining)
			}
		})
	}
	for name, c := range map[string]struct {
		account   func(*world)
		want      map[string]string
		unsettled bool
	}{
		"as simulated": {account: func(*world) {}, want: map[string]string{
			askMixedTags: `^yes`, askIdleALB: `^yes: its target became healthy`, askIdleNLB: `^yes`, askDraining: `^yes: it stopped draining after 0s, and is healthy`,
			askLag: `^weights: none of 100 reads was stale; tags: none of 100 .*; targets: none of 100 `,
		}},
		"a server that is down is checked all the same": {
			account: func(w *world) { w.AWS.SetUp(w.trial.target.String(), false) },
			want:    map[string]string{askIdleALB: `^yes: its target became unhealthy`},
		},
		"mixed types are refused": {
			account: func(w *world) { w.AWS.Before(failing("ValidationError", mixes)) },
			want:    map[string]string{askMixedTags: `^no: ValidationError`},
		},
		"a throttled call is no answer": {
			account: func(w *world) { w.AWS.Before(failing("Throttling", mixes)) },
			want:    map[string]string{askMixedTags: `^not settled: .*Throttling`, askIdleALB: `^yes`}, unsettled: true,
		},
		"an ALB does not check at weight 0": {
			account: func(w *world) { idleOn(w, w.Listener) },
			want:    map[string]string{askIdleALB: `^no: its target was still unused after 5m0s, and became healthy at weight 1`, askIdleNLB: `^yes`},
		},
		"an NLB does not check at weight 0": {
			account: func(w *world) { idleOn(w, w.trial.nlbListener) },
			want:    map[string]string{askIdleALB: `^yes`, askIdleNLB: `^no: `},
		},
		"a target that is never checked is no answer": {
			account: func(w *world) {
				w.editHealth(func(_ string, out *elbv2.DescribeTargetHealthOutput) {
					setStates(out, types.TargetHealthStateEnumUnused)
				})
			},
			want: map[string]string{askIdleALB: `^not settled: .*zones`, askIdleNLB: `^not settled`, askDraining: `^not settled`}, unsettled: true,
		},
		"a draining target is refused": {
			account: func(w *world) {
				since := w.afterDeregistration()
				w.AWS.Before(failing("InvalidTarget", func(call elbsim.Call) bool {
					return call.Action == "RegisterTargets" && since() >= 0 && call.Resources[0] == w.AWS.API().Group("live-test-busy").ARN
				}))
			},
			want: map[string]string{askDraining: `^no: InvalidTarget`},
		},
		"a target drains to the end first": {
			account: func(w *world) { drainsWhile(w, func(since time.Duration) bool { return since < time.Minute }) },
			want:    map[string]string{askDraining: `^no: .* drained for 1m0s more, and is now healthy`},
		},
		"a drain that ends a moment early is still a whole drain": {
			account: func(w *world) { drainsWhile(w, func(since time.Duration) bool { return since < 59*time.Second }) },
			want:    map[string]string{askDraining: `^no: .* drained for 59s more`},
		},
		"one stale read does not end a drain": {
			account: func(w *world) {
				drainsWhile(w, func(since time.Duration) bool { return since < time.Minute && since != 2*time.Second })
			},
			want: map[string]string{askDraining: `^no: .* drained for 1m0s more`},
		},
		"a target that goes back to draining has not stopped": {
			account: func(w *world) {
				drainsWhile(w, func(since time.Duration) bool { return since != time.Second && since < 2*time.Minute })
			},
			want: map[string]string{askDraining: `^no: .* is still draining`},
		},
		"a registration that comes late in the drain is no answer": {
			account: func(w *world) {
				w.AWS.AfterWrite(func(call elbsim.Call) {
					if call.Action == "DeregisterTargets" {
						w.Clock.Advance(50 * time.Second)
					}
				})
			},
			want: map[string]string{askDraining: `^not settled: .*too late`}, unsettled: true,
		},
		"a target is dropped when its drain ends": {
			account: func(w *world) {
				since := w.afterDeregistration()
				w.editHealth(func(group string, out *elbv2.DescribeTargetHealthOutput) {
					if since() >= time.Minute && group == w.AWS.API().Group("live-test-busy").ARN {
						out.TargetHealthDescriptions = nil
					}
				})
			},
			want: map[string]string{askDraining: `^no: .* was gone once the drain had ended`},
		},
		"every third read is 3 s behind": {
			account: func(w *world) {
				reads := 0
				w.AWS.Before(func(call elbsim.Call) elbsim.Fault {
					if reads++; reads%3 == 0 {
						return elbsim.Fault{Stale: 3 * time.Second}
					}
					return elbsim.Fault{}
				})
			},
			want: map[string]string{askMixedTags: `^yes`, askLag: `^(\w+: \d+ of \d+ reads were stale, the latest 2\.[468]s after its write;? ){3}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.account(w)
			got, err := w.answers()
			assert.Equal(t, c.unsettled, err != nil, "%v: %v", err, got)
			for question, want := range c.want {
				assert.Regexp(t, want, got[question], question)
			}
		})
	}
}

func TestWithoutAnNLBItsQuestionSaysWhatToSet(t *testing.T) {
	w := newWorld(t)
	w.trial.nlbListener = ""
	answers, err := w.trial.ask(t.Context())
	require.NoError(t, err)
	assert.Contains(t, answers, answer{askIdleNLB, "not asked: CANARYSYNC_LIVE_AWS_NLB_LISTENER_ARN is not set"})
}
