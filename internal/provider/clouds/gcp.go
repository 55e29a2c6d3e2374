//go:build gcp

package clouds

import (
	"github.com/aws/aws-sdk-go-v2/aws"

	"canarysync/internal/clock"
	"canarysync/internal/provider/gcp"
)

func init() {
	optional["gcp"] = func(cfg aws.Config, clk clock.Clock) Adapter { return gcp.New(cfg, gcp.Options{Clock: clk}) }
}
