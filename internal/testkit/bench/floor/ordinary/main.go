// The ordinary function is the yardstick for cold starts: it makes one AWS call, set up the usual way.
package main

import (
	"context"
	"log"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"

	"canarysync/internal/testkit/bench/floor"
)

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(floor.Handler(cfg))
}
