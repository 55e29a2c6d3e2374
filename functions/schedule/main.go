// The schedule function wakes, every minute, the routes whose turn it is.
package main

import (
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"canarysync/internal/lambda/handler"
	"canarysync/internal/lambda/wire"
)

func main() {
	f := wire.New()
	lambda.Start(handler.Schedule{Control: f.Control, DescribeRate: wire.DescribeRate(), Stack: f.Stack, Log: f.Log, Metrics: os.Stdout}.Handle)
}
