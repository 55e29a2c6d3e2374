// The command function records the inbox's messages as intent, and wakes their routes.
package main

import (
	"github.com/aws/aws-lambda-go/lambda"

	"canarysync/internal/lambda/handler"
	"canarysync/internal/lambda/wire"
	"canarysync/internal/provider/aws/queue"
)

func main() {
	f := wire.New()
	deadLetters := queue.NewSQS(f.AWS, wire.Need("CANARYSYNC_INBOX_DEAD_LETTER_URL"))
	lambda.Start(handler.Command{Control: f.Control, DeadLetters: deadLetters, Log: f.Log}.Handle)
}
