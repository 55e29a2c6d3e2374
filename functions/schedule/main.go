// The schedule function wakes, every minute, the routes whose turn it is.
package main

import (
	"errors"
	"os"
	"strconv"

	"github.com/aws/aws-lambda-go/lambda"

	"canarysync/internal/lambda/handler"
	"canarysync/internal/lambda/wire"
)

func main() {
	f := wire.New()
	rate, err := strconv.ParseFloat(wire.Need("CANARYSYNC_DESCRIBE_RATE"), 64)
	if err != nil || rate <= 0 {
		wire.Fatal(errors.New("CANARYSYNC_DESCRIBE_RATE is not a number above 0; correct the stack's DescribeRate parameter"))
	}
	lambda.Start(handler.Schedule{Control: f.Control, DescribeRate: rate, Stack: f.Stack, Log: f.Log, Metrics: os.Stdout}.Handle)
}
