package metrics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

const alarmsPerCall = 100

// Place is a region and an account. Empty fields mean the function's own.
type Place struct{ Region, RoleARN string }

// CloudWatch reads metrics and alarms in any place. It is safe for concurrent use.
type CloudWatch struct {
	config  aws.Config
	mu      sync.Mutex
	clients map[Place]*cloudwatch.Client
}

// NewCloudWatch builds no client until one is needed.
func NewCloudWatch(config aws.Config) *CloudWatch {
	return &CloudWatch{config: config, clients: map[Place]*cloudwatch.Client{}}
}

func (c *CloudWatch) client(place Place) *cloudwatch.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients[place] == nil {
		config := c.config.Copy()
		config.Region = cmp.Or(place.Region, config.Region)
		if place.RoleARN != "" {
			config.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), place.RoleARN,
				func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "canarysync" }))
		}
		c.clients[place] = cloudwatch.NewFromConfig(config)
	}
	return c.clients[place]
}

// explain puts the next step first, since an SDK's error is long and may be cut.
func (p Place) explain(action string, err error) error {
	return fmt.Errorf("cannot read CloudWatch; check that the function can reach it and that %s allows cloudwatch:%s: %w",
		cmp.Or(p.RoleARN, "its role"), action, err)
}

// Alarm is a metric or composite alarm. State is OK, ALARM or INSUFFICIENT_DATA.
type Alarm struct{ Name, ARN, State, Reason string }

// Alarms returns those of the named alarms that exist.
func (c *CloudWatch) Alarms(ctx context.Context, place Place, names []string) ([]Alarm, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var alarms []Alarm
	add := func(name, arn *string, state types.StateValue, reason *string) {
		alarms = append(alarms, Alarm{aws.ToString(name), aws.ToString(arn), string(state), aws.ToString(reason)})
	}
	for chunk := range slices.Chunk(names, alarmsPerCall) {
		pages := cloudwatch.NewDescribeAlarmsPaginator(c.client(place), &cloudwatch.DescribeAlarmsInput{
			AlarmNames: chunk,
			// Composite alarms are left out unless asked for.
			AlarmTypes: []types.AlarmType{types.AlarmTypeMetricAlarm, types.AlarmTypeCompositeAlarm},
		})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return alarms, place.explain("DescribeAlarms", err)
			}
			for _, a := range page.MetricAlarms {
				add(a.AlarmName, a.AlarmArn, a.StateValue, a.StateReason)
			}
			for _, a := range page.CompositeAlarms {
				add(a.AlarmName, a.AlarmArn, a.StateValue, a.StateReason)
			}
		}
	}
	return alarms, nil
}
