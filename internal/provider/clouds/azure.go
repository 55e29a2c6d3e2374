//go:build azure

package clouds

import (
	"github.com/aws/aws-sdk-go-v2/aws"

	"canarysync/internal/provider/azure"
)

func init() {
	optional["azure"] = func(cfg aws.Config) Adapter { return azure.New(cfg, azure.Options{}) }
}
