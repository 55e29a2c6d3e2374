// The byhand function is the stricter yardstick for cold starts: it makes one AWS call, and like the
// product's functions does without the SDK's configuration chain.
package main

import (
	"context"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"

	"canarysync/internal/testkit/bench/floor"
)

func main() {
	role := aws.Credentials{AccessKeyID: os.Getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: os.Getenv("AWS_SECRET_ACCESS_KEY"), SessionToken: os.Getenv("AWS_SESSION_TOKEN")}
	lambda.Start(floor.Handler(aws.Config{
		Region: os.Getenv("AWS_REGION"), BaseEndpoint: new(os.Getenv("AWS_ENDPOINT_URL")),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return role, nil }),
	}))
}
