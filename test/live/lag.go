package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

const (
	// lagWrites is how many writes of each kind are timed.
	lagWrites = 10
	// freshRun is how many reads in a row must show a write. One is not enough, as the next may
	// reach a server that is further behind.
	freshRun = 10
)

// change is a kind of write that can be made with a new value each time, and read back.
type change struct {
	name  string
	write func(n int) error
	shows func(n int) (bool, error)
}

func (a account) readLag(ctx context.Context, s scratch) (string, error) {
	var parts []string
	for _, c := range []change{a.weightChange(ctx, s), a.tagChange(ctx, s), a.targetChange(ctx, s)} {
		text, err := a.timeReads(ctx, c)
		if err != nil {
			return "", fmt.Errorf("%s: %w", c.name, err)
		}
		parts = append(parts, c.name+": "+text)
	}
	return fmt.Sprintf("%s (%d writes of each, read every %s)", strings.Join(parts, "; "), lagWrites, a.lagPoll), nil
}

// timeReads finds the longest time from a write's answer to the start of a read that missed it.
func (a account) timeReads(ctx context.Context, c change) (string, error) {
	a.poll = a.lagPoll
	var reads, stale int
	var longest time.Duration
	for n := 1; n <= lagWrites; n++ {
		if err := c.write(n); err != nil {
			return "", err
		}
		written, fresh := a.clock.Now(), 0
		if err := a.expect(ctx, "reads to show a write", func() (bool, error) {
			age := a.clock.Now().Sub(written)
			shown, err := c.shows(n)
			reads, fresh = reads+1, fresh+1
			if !shown {
				stale, fresh, longest = stale+1, 0, max(longest, age)
			}
			return fresh == freshRun, err
		}); err != nil {
			return "", err
		}
	}
	if stale == 0 {
		return fmt.Sprintf("none of %d reads was stale", reads), nil
	}
	return fmt.Sprintf("%d of %d reads were stale, the latest %s after its write", stale, reads, longest.Round(time.Millisecond)), nil
}

func (a account) weightChange(ctx context.Context, s scratch) change {
	return change{
		name:  "weights",
		write: func(n int) error { return a.setRuleWeights(ctx, s, 100+n, 0) },
		shows: func(n int) (bool, error) {
			out, err := a.elb.DescribeRules(ctx, &elbv2.DescribeRulesInput{RuleArns: []string{s.rule}})
			return err == nil && len(out.Rules) == 1 && weightsOf(out.Rules[0].Actions)[s.busy] == 100+n, err
		},
	}
}

func (a account) tagChange(ctx context.Context, s scratch) change {
	const key = "write"
	return change{
		name: "tags",
		write: func(n int) error {
			_, err := a.elb.AddTags(ctx, &elbv2.AddTagsInput{ResourceArns: []string{s.busy}, Tags: []types.Tag{{Key: new(key), Value: new(strconv.Itoa(n))}}})
			return err
		},
		shows: func(n int) (bool, error) {
			out, err := a.elb.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: []string{s.busy}})
			return err == nil && len(out.TagDescriptions) == 1 && slices.ContainsFunc(out.TagDescriptions[0].Tags, func(tag types.Tag) bool {
				return aws.ToString(tag.Key) == key && aws.ToString(tag.Value) == strconv.Itoa(n)
			}), err
		},
	}
}

// targetChange registers further ports of the server in the spare group, where nothing probes them.
func (a account) targetChange(ctx context.Context, s scratch) change {
	port := func(n int) uint16 { return uint16((int(a.target.Port())+n-1)%65535 + 1) }
	return change{
		name:  "targets",
		write: func(n int) error { return a.registerTarget(ctx, s.spare, port(n)) },
		shows: func(n int) (bool, error) {
			state, err := a.health(ctx, s.spare, port(n))
			return state != absent, err
		},
	}
}
