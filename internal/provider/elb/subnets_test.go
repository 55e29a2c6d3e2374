package elb

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEC2EndpointFollowsThePartition(t *testing.T) {
	for region, want := range map[string]string{
		"eu-west-1":     "https://ec2.eu-west-1.amazonaws.com",
		"cn-north-1":    "https://ec2.cn-north-1.amazonaws.com.cn",
		"us-gov-west-1": "https://ec2.us-gov-west-1.amazonaws.com",
	} {
		got, err := newSubnets(aws.Config{Region: region}, elbv2.Options{}).endpoint(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
