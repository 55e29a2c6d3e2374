// The webhook function wakes a route when a Consul watch or the relay calls.
package main

import (
	"context"

	"github.com/aws/aws-lambda-go/lambda"

	"canarysync/internal/app/control"
	"canarysync/internal/lambda/handler"
	"canarysync/internal/lambda/wire"
	"canarysync/internal/provider/aws/secrets"
)

func main() {
	f := wire.New()
	cache, secret := secrets.New(f.AWS, f.Control.Clock), wire.Need("CANARYSYNC_WEBHOOK_SECRET")
	lambda.Start(handler.Webhook{
		Accepts: func(ctx context.Context, token string) (bool, error) { return cache.Accepts(ctx, secret, token) },
		Hooks:   &control.Hooks{Control: f.Control},
		Log:     f.Log,
	}.Handle)
}
