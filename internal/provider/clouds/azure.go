//go:build azure

package clouds

import (
	"github.com/aws/aws-sdk-go-v2/aws"

	"canarysync/internal/clock"
	"canarysync/internal/provider/azure"
)

func init() {
	optional["azure"] = func(cfg aws.Config, clk clock.Clock) Adapter { return azure.New(cfg, azure.Options{Clock: clk}) }
}
