package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	bridgetypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"

	"canarysync/internal/core/event"
)

// detailTypes are what users' EventBridge rules match on, so they never change.
var detailTypes = map[event.Kind]string{
	event.Started:   "Release Started",
	event.Stepped:   "Release Step",
	event.Approval:  "Release Waiting For Approval",
	event.Promoted:  "Release Promoted",
	event.Rollback:  "Release Rolled Back",
	event.Failover:  "Route Failover",
	event.Stuck:     "Route Stuck",
	event.Degraded:  "Route Degraded",
	event.Recovered: "Route Recovered",
}

func (s *Sender) toEventBridge(ctx context.Context, e event.Event) error {
	detail, err := json.Marshal(e)
	if err != nil {
		return fmt.Errorf("encode the event: %w", err)
	}
	bus := cmp.Or(s.bus, "default")
	out, err := s.eventBridge().PutEvents(ctx, &eventbridge.PutEventsInput{Entries: []bridgetypes.PutEventsRequestEntry{{
		EventBusName: &bus,
		Source:       aws.String("canarysync"),
		DetailType:   aws.String(cmp.Or(detailTypes[e.Kind], string(e.Kind))),
		Detail:       aws.String(string(detail)),
		Time:         &e.At,
	}}})
	if err != nil {
		return fmt.Errorf("event bus %s: %w; check that the function can reach EventBridge and has events:PutEvents", bus, err)
	}
	// A refused entry comes back inside a successful answer.
	if out.FailedEntryCount > 0 {
		cause := "no cause given"
		for _, entry := range out.Entries {
			cause = aws.ToString(entry.ErrorCode) + ": " + aws.ToString(entry.ErrorMessage)
		}
		return fmt.Errorf("event bus %s refused the event (%s); if this lasts, check the bus's policy and quota", bus, cause)
	}
	return nil
}

// snsMessage gives programs the event as JSON, and people text.
type snsMessage struct {
	Default string `json:"default"`
	Email   string `json:"email"`
	SMS     string `json:"sms"`
}

func (s *Sender) toSNS(ctx context.Context, topic string, e event.Event) error {
	parsed, err := arn.Parse(topic)
	if err != nil {
		return fmt.Errorf("topic_arn %q: %w; correct it in the routes file", topic, err)
	}
	detail, err := json.Marshal(e)
	if err != nil {
		return fmt.Errorf("encode the event: %w", err)
	}
	message, err := json.Marshal(snsMessage{Default: string(detail), Email: describe(e), SMS: subject(e)})
	if err != nil {
		return fmt.Errorf("encode the event: %w", err)
	}
	in := &sns.PublishInput{
		TopicArn:         &topic,
		Subject:          aws.String(subject(e)),
		Message:          aws.String(string(message)),
		MessageStructure: aws.String("json"),
		MessageAttributes: map[string]snstypes.MessageAttributeValue{
			"route": {DataType: aws.String("String"), StringValue: &e.Route},
			"kind":  {DataType: aws.String("String"), StringValue: aws.String(string(e.Kind))},
		},
	}
	if strings.HasSuffix(topic, ".fifo") {
		in.MessageGroupId, in.MessageDeduplicationId = &e.Route, aws.String(deliveryID(e))
	}
	if _, err := s.sns().Publish(ctx, in, func(o *sns.Options) { o.Region = parsed.Region }); err != nil {
		return fmt.Errorf("topic %s: %w; check that it exists and that the function has sns:Publish on it", topic, err)
	}
	return nil
}

// subject is one line of under 100 characters, or SNS would refuse the message. It holds no free
// text: a route's name is ASCII.
func subject(e event.Event) string { return fmt.Sprintf("%.99s", "canarysync "+title(e)) }
