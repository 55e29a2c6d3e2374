package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"
)

const topicARN = "arn:aws:sns:us-east-1:123456789012:releases"

// subscribe returns two queues: one gets the stack's EventBridge events, and one the topic's messages.
func (s stack) subscribe() (bridge, topic string) {
	s.t.Helper()
	ctx, cfg := s.t.Context(), s.Moto.Config()
	create := func(name string) (string, *string) {
		out, err := sqs.NewFromConfig(cfg).CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name})
		require.NoError(s.t, err)
		return *out.QueueUrl, new("arn:aws:sqs:us-east-1:123456789012:" + name)
	}
	bridge, bridgeARN := create("bridge")
	topic, subscriberARN := create("subscriber")

	events, topics := eventbridge.NewFromConfig(cfg), sns.NewFromConfig(cfg)
	_, err := events.PutRule(ctx, &eventbridge.PutRuleInput{Name: new("releases"), EventPattern: new(`{"source": ["canarysync"]}`)})
	require.NoError(s.t, err)
	_, err = events.PutTargets(ctx, &eventbridge.PutTargetsInput{Rule: new("releases"), Targets: []types.Target{{Id: new("queue"), Arn: bridgeARN}}})
	require.NoError(s.t, err)
	_, err = topics.CreateTopic(ctx, &sns.CreateTopicInput{Name: new("releases")})
	require.NoError(s.t, err)
	_, err = topics.Subscribe(ctx, &sns.SubscribeInput{TopicArn: new(topicARN), Protocol: new("sqs"), Endpoint: subscriberARN, Attributes: map[string]string{"RawMessageDelivery": "true"}})
	require.NoError(s.t, err)
	return bridge, topic
}

// notified waits until a queue has had these events, each a kind and a version. A delivery that times
// out is repeated, so an event may come late or twice.
func (p *pipeline) notified(url string, want []string) {
	p.t.Helper()
	type event struct{ Kind, Version string }
	missing := slices.Clone(want)
	p.pass(fmt.Sprintf("%s has had %v", url, want), func() bool {
		for _, body := range p.receive(url) {
			var message struct {
				event
				Detail event
			}
			require.NoError(p.t, json.Unmarshal([]byte(body), &message))
			e := cmp.Or(message.Detail, message.event)
			missing = slices.DeleteFunc(missing, func(m string) bool { return m == e.Kind+" "+e.Version })
		}
		return len(missing) == 0
	})
}
