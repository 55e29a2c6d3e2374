package checks

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"canarysync/internal/core/judge"
)

// alarms judges alarms given by name or ARN, with one read for each region and account.
func (c *Checker) alarms(ctx context.Context, given []string, sources []Source) judge.AlarmStates {
	byPlace := map[Place][]int{}
	names := make([]string, len(given))
	for i, reference := range given {
		var place Place
		place, names[i] = locate(reference, sources)
		byPlace[place] = append(byPlace[place], i)
	}
	parts := make([]judge.Result, len(given))
	var unread atomic.Bool
	var wait sync.WaitGroup
	for place, indexes := range byPlace {
		wait.Go(func() {
			var wanted []string
			for _, i := range indexes {
				wanted = append(wanted, names[i])
			}
			slices.Sort(wanted)
			found, err := c.CloudWatch.Alarms(ctx, place, slices.Compact(wanted))
			for _, i := range indexes {
				var read bool
				if parts[i], read = judgeAlarm(given[i], found, err); !read {
					unread.Store(true)
				}
			}
		})
	}
	wait.Wait()
	parts = slices.CompactFunc(parts, func(a, b judge.Result) bool { return a.Detail == b.Detail })
	return judge.AlarmStates{Result: judge.Worst(parts), Unread: unread.Load()}
}

// judgeAlarm matches an ARN in full, so that a namesake in the wrong account cannot answer for it.
func judgeAlarm(reference string, found []Alarm, err error) (result judge.Result, read bool) {
	for _, alarm := range found {
		if reference == alarm.Name || reference == alarm.ARN {
			return judge.Alarm(reference, alarm.State, alarm.Reason), true
		}
	}
	if err != nil {
		return judge.Unread(err), false
	}
	return judge.Alarm(reference, "", ""), false
}

// locate says where to ask for an alarm, and by what name. A name is looked up beside the first AWS
// load balancer. An ARN is looked up in its region, with the role of a load balancer in its account.
func locate(reference string, sources []Source) (Place, string) {
	alarm, byARN := parseARN(reference)
	name := reference
	if byARN {
		name = strings.TrimPrefix(alarm.resource, "alarm:")
	}
	for _, source := range sources {
		balancer, onAWS := parseARN(source.LoadBalancer.Key())
		switch {
		case !onAWS:
		case !byARN:
			return Place{Region: balancer.region, RoleARN: source.LoadBalancer.AWS().RoleARN}, name
		case balancer.account == alarm.account:
			return Place{Region: alarm.region, RoleARN: source.LoadBalancer.AWS().RoleARN}, name
		}
	}
	return Place{Region: alarm.region}, name
}

type arn struct{ region, account, resource string }

// parseARN reads arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE, whose last part may hold colons.
func parseARN(text string) (arn, bool) {
	parts := strings.SplitN(text, ":", 6)
	if len(parts) < 6 || parts[0] != "arn" {
		return arn{}, false
	}
	return arn{region: parts[3], account: parts[4], resource: parts[5]}, true
}
