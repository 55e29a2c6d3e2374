// Package floor is the least that a function can do: the one call with which reconcile begins.
package floor

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Handler reads one item.
func Handler(cfg aws.Config) func(context.Context) error {
	client := dynamodb.NewFromConfig(cfg)
	return func(ctx context.Context) error {
		_, err := client.GetItem(ctx, &dynamodb.GetItemInput{TableName: new("table"), Key: map[string]types.AttributeValue{"pk": &types.AttributeValueMemberS{Value: "web"}}})
		return err
	}
}
