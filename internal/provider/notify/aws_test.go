package notify_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	bridgetypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/clock"
	"canarysync/internal/core/event"
	"canarysync/internal/provider/notify"
	"canarysync/internal/route"
	"canarysync/internal/testkit/tools"
)

var notified = []event.Kind{event.Started, event.Stepped, event.Approval, event.Promoted, event.Rollback, event.Failover, event.Stuck, event.Degraded, event.Recovered}

func fifo(name, attribute string) map[string]string {
	if strings.HasSuffix(name, ".fifo") {
		return map[string]string{attribute: "true"}
	}
	return nil
}

// subscriber makes a queue, and returns its ARN and a way to read what it has received.
func subscriber(t *testing.T, config aws.Config, name string) (*string, func() []string) {
	client := sqs.NewFromConfig(config)
	queue, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: fifo(name, "FifoQueue")})
	require.NoError(t, err)
	return new(fmt.Sprintf("arn:aws:sqs:%s:%s:%s", config.Region, tools.Account, name)), func() (bodies []string) {
		out, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: queue.QueueUrl, MaxNumberOfMessages: 10})
		require.NoError(t, err)
		for _, message := range out.Messages {
			bodies = append(bodies, *message.Body)
		}
		return bodies
	}
}

func TestOnMoto(t *testing.T) {
	config := tools.RunMoto(t).Config()
	sender := notify.New(config, "deploys", nil, nil, clock.Real{})

	t.Run("every kind reaches EventBridge under its documented detail type", func(t *testing.T) {
		client := eventbridge.NewFromConfig(config)
		bus, rule := new("deploys"), new("all")
		queue, received := subscriber(t, config, "events")
		_, err := client.CreateEventBus(t.Context(), &eventbridge.CreateEventBusInput{Name: bus})
		require.NoError(t, err)
		pattern := regexp.MustCompile("(?s)## EventBridge.*?```json\n(.*?)```").FindStringSubmatch(manual(t))[1]
		_, err = client.PutRule(t.Context(), &eventbridge.PutRuleInput{Name: rule, EventBusName: bus, EventPattern: &pattern})
		require.NoError(t, err)
		_, err = client.PutTargets(t.Context(), &eventbridge.PutTargetsInput{Rule: rule, EventBusName: bus, Targets: []bridgetypes.Target{{Id: rule, Arn: queue}}})
		require.NoError(t, err)

		for _, kind := range notified {
			e := rollback
			e.Kind = kind
			require.NoError(t, sender.Send(t.Context(), nil, message.EventBridge, e))
			bodies := received()
			require.Len(t, bodies, 1)
			var got struct {
				Type   string `json:"detail-type"`
				Detail event.Event
			}
			require.NoError(t, json.Unmarshal([]byte(bodies[0]), &got))
			assert.Equal(t, e, got.Detail)
			assert.Contains(t, manual(t), fmt.Sprintf("| `%s` | `%s` |", kind, got.Type))
		}
	})

	for _, name := range []string{"deploys", "deploys.fifo"} {
		t.Run("a topic in another region gets the event: "+name, func(t *testing.T) {
			abroad := config.Copy()
			abroad.Region = "eu-west-1"
			client := sns.NewFromConfig(abroad)
			queue, received := subscriber(t, abroad, name)
			topic, err := client.CreateTopic(t.Context(), &sns.CreateTopicInput{Name: &name, Attributes: fifo(name, "FifoTopic")})
			require.NoError(t, err)
			_, err = client.Subscribe(t.Context(), &sns.SubscribeInput{
				TopicArn: topic.TopicArn, Protocol: new("sqs"), Endpoint: queue, Attributes: map[string]string{"FilterPolicy": `{"kind": ["waiting_for_approval"]}`},
			})
			require.NoError(t, err)

			e := rollback
			e.Route, e.Kind, e.Summary = strings.Repeat("r", 64), event.Approval, "Zwei\nZeilen für dich"
			require.NoError(t, send(t, sender, route.Notify{Type: route.NotifySNS, TopicARN: *topic.TopicArn}, e))
			bodies := received()
			require.Len(t, bodies, 1)
			var got struct{ Subject, Message string }
			require.NoError(t, json.Unmarshal([]byte(bodies[0]), &got))
			assert.Regexp(t, `^canarysync r[ -~]{1,87}$`, got.Subject)
			want, _ := json.Marshal(e)
			assert.JSONEq(t, string(want), got.Message)
		})
	}

	t.Run("a missing topic is an error", func(t *testing.T) {
		err := send(t, sender, route.Notify{Type: route.NotifySNS, TopicARN: "arn:aws:sns:us-east-1:123456789012:missing"}, rollback)
		assert.ErrorContains(t, err, "check that it exists")
	})
}

func TestAnEntryRefusedInsideASuccessIsAnError(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"FailedEntryCount": 1, "Entries": [{"ErrorCode": "ThrottlingException", "ErrorMessage": "Rate exceeded"}]}`)
	}))
	defer server.Close()
	err := notify.New(tools.AWSConfig(server.URL, "test"), "", nil, nil, clock.Real{}).Send(t.Context(), nil, message.EventBridge, rollback)
	assert.ErrorContains(t, err, "event bus default refused the event (ThrottlingException: Rate exceeded)")
}

func TestAWSIsTriedOnce(t *testing.T) {
	url, got := receiver(t, 503)
	assert.Error(t, notify.New(tools.AWSConfig(url, "test"), "", nil, nil, clock.Real{}).Send(t.Context(), nil, message.EventBridge, rollback))
	assert.Len(t, got, 1)
}
