package checks

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"canarysync/internal/core/judge"
	"canarysync/internal/provider/metrics"
)

// alarms judges alarms given by name or ARN, with one read for each region and account.
func (c *Checker) alarms(ctx context.Context, given []string, sources []Source) judge.Result {
	byPlace := map[metrics.Place][]int{}
	names := make([]string, len(given))
	for i, reference := range given {
		var place metrics.Place
		place, names[i] = locate(reference, sources)
		byPlace[place] = append(byPlace[place], i)
	}
	parts := make([]judge.Result, len(given))
	var wait sync.WaitGroup
	for place, indexes := range byPlace {
		wait.Go(func() {
			var wanted []string
			for _, i := range indexes {
				wanted = append(wanted, names[i])
			}
			slices.Sort(wanted)
			found, err := c.cloudWatch.Alarms(ctx, place, slices.Compact(wanted))
			for _, i := range indexes {
				parts[i] = judgeAlarm(given[i], found, err)
			}
		})
	}
	wait.Wait()
	return judge.Worst(slices.Compact(parts))
}

// judgeAlarm matches an ARN in full, so that a namesake in the wrong account cannot answer for it.
func judgeAlarm(reference string, found []metrics.Alarm, err error) judge.Result {
	for _, alarm := range found {
		if reference == alarm.Name || reference == alarm.ARN {
			return judge.Alarm(reference, alarm.State, alarm.Reason)
		}
	}
	if err != nil {
		return judge.Unread(err)
	}
	return judge.Alarm(reference, "", "")
}

// locate says where to ask for an alarm, and by what name. A name is looked up beside the first AWS
// load balancer. An ARN is looked up in its region, with the role of a load balancer in its account.
func locate(reference string, sources []Source) (metrics.Place, string) {
	alarm, err := arn.Parse(reference)
	byName := err != nil
	for _, source := range sources {
		balancer, err := arn.Parse(source.LoadBalancer.Key())
		if err != nil {
			continue
		}
		if byName {
			return metrics.Place{Region: balancer.Region, RoleARN: source.LoadBalancer.RoleARN}, reference
		}
		if balancer.AccountID == alarm.AccountID {
			return metrics.Place{Region: alarm.Region, RoleARN: source.LoadBalancer.RoleARN}, strings.TrimPrefix(alarm.Resource, "alarm:")
		}
	}
	if byName {
		return metrics.Place{}, reference
	}
	return metrics.Place{Region: alarm.Region}, strings.TrimPrefix(alarm.Resource, "alarm:")
}
