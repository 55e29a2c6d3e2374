package wire

import (
	"errors"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/checks"
	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/provider/aws/queue"
	"canarysync/internal/provider/aws/secrets"
	"canarysync/internal/provider/aws/store"
	"canarysync/internal/provider/elb"
	"canarysync/internal/provider/metrics"
	"canarysync/internal/provider/notify"
	"canarysync/internal/route"
)

// hostLog notes where each request is addressed, and sends none.
type hostLog chan string

func (h hostLog) Do(req *http.Request) (*http.Response, error) {
	h <- req.URL.Host
	return nil, errors.New("not sent")
}

// hostsCalled makes a call through each adapter with the functions' configuration.
func hostsCalled(t *testing.T, fips string) []string {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_REGION": "us-east-1",
		"AWS_ENDPOINT_URL": "", "AWS_USE_FIPS_ENDPOINT": fips,
	} {
		t.Setenv(name, value)
	}
	cfg, err := awsConfig()
	require.NoError(t, err)
	log, ctx := make(hostLog, 100), t.Context()
	cfg.HTTPClient, cfg.Retryer = log, func() aws.Retryer { return aws.NopRetryer{} }

	_, _ = record.Records{Table: store.NewDynamo(cfg, "table")}.Intent(ctx, "web")
	_ = queue.NewSQS(cfg, "https://sqs.us-east-1.amazonaws.com/123456789012/work").Send(ctx, message.Work{Route: "web"}.Message())
	_, _ = secrets.New(cfg, clock.Real{}).Get(ctx, "token")
	for _, place := range []checks.Place{{Region: "us-west-2"}, {RoleARN: "arn:aws:iam::222222222222:role/other"}} {
		_, _ = metrics.NewCloudWatch(cfg).Alarms(ctx, place, []string{"errors"})
	}
	sinks := []route.Notify{{Type: route.NotifySNS, TopicARN: "arn:aws:sns:us-west-2:123456789012:releases"}}
	for _, destination := range message.Destinations(sinks, event.Promoted) {
		_ = notify.New(cfg, "", nil, nil, clock.Real{}).Send(ctx, sinks, destination, event.Event{Route: "web"})
	}
	balancer := route.NewLoadBalancer(route.ALB{AWSListener: route.AWSListener{ListenerARN: "arn:aws:elasticloadbalancing:us-west-2:123456789012:listener/app/main/1/2"}})
	_, _ = elb.New(cfg).Open(route.Route{Name: "web"}, balancer, lb.Owner{}, nil).Read(ctx, lb.Request{})

	close(log)
	var hosts []string
	for host := range log {
		hosts = append(hosts, host)
	}
	return hosts
}

func TestEveryClientUsesFIPSEndpointsWhenAskedTo(t *testing.T) {
	hosts := hostsCalled(t, "True")
	for _, host := range hosts {
		assert.Contains(t, host, "-fips.")
	}
	assert.Subset(t, hosts, []string{
		"dynamodb-fips.us-east-1.amazonaws.com", "sqs-fips.us-east-1.amazonaws.com", "secretsmanager-fips.us-east-1.amazonaws.com",
		"monitoring-fips.us-west-2.amazonaws.com", "sts-fips.us-east-1.amazonaws.com", "events-fips.us-east-1.amazonaws.com",
		"sns-fips.us-west-2.amazonaws.com", "elasticloadbalancing-fips.us-west-2.amazonaws.com",
	})
}

func TestOrdinaryEndpointsAreTheDefault(t *testing.T) {
	for _, value := range []string{"", "false"} {
		hosts := hostsCalled(t, value)
		require.NotEmpty(t, hosts)
		for _, host := range hosts {
			assert.NotContains(t, host, "fips")
		}
	}
}

func TestAnUnclearFIPSSettingIsNotTakenForNo(t *testing.T) {
	t.Setenv("AWS_USE_FIPS_ENDPOINT", "yes")
	_, err := awsConfig()
	assert.ErrorContains(t, err, `AWS_USE_FIPS_ENDPOINT is "yes"; set it to true or false`)
}
