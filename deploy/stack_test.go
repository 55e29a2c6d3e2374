package deploy_test

import (
	"encoding/json"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

type parameters = map[string]string

func translate(t *testing.T, name, region string, given parameters) (sandbox.Translation, error) {
	tools.Need(t, tools.SAMPython)
	all := parameters{"ConsulAddress": "consul.example.com:8500"}
	maps.Copy(all, given)
	return sandbox.Translate(t.Context(), name, region, all)
}

func created(t *testing.T, name, region string, given parameters) sandbox.Translation {
	stack, err := translate(t, name, region, given)
	require.NoError(t, err)
	return stack
}

// properties are those that these tests read, of any resource.
type properties struct {
	Name, QueueName, TableName, FunctionName, RoleName, ManagedPolicyName, LogGroupName, AlarmName, DashboardName json.RawMessage

	RecursiveLoop                string
	BatchSize, VisibilityTimeout int
	ReservedConcurrentExecutions json.Number
	ScalingConfig                struct{ MaximumConcurrency json.Number }
	DashboardBody                string
	RedrivePolicy                struct{ MaxReceiveCount int }
}

func propertiesOf(t *testing.T, stack sandbox.Translation, id string) (p properties) {
	require.NoError(t, json.Unmarshal(stack.Resources[id].Properties, &p), id)
	return p
}

// givenNames lists the names that a stack gives its resources. CloudFormation makes up the rest.
func givenNames(t *testing.T, stack sandbox.Translation) (names []string) {
	for id, resource := range stack.Resources {
		p := propertiesOf(t, stack, id)
		for _, name := range []json.RawMessage{p.Name, p.QueueName, p.TableName, p.FunctionName, p.RoleName, p.ManagedPolicyName, p.LogGroupName, p.AlarmName, p.DashboardName} {
			if isText := strings.HasPrefix(string(name), `"`); isText {
				names = append(names, resource.Type+" "+string(name))
			}
		}
	}
	return names
}

func TestTwoStacksInOneRegionShareNoName(t *testing.T) {
	first, second := givenNames(t, created(t, "first", tools.Region, nil)), givenNames(t, created(t, "second", tools.Region, nil))
	require.Contains(t, first, `AWS::SQS::Queue "first-work.fifo"`)
	for _, name := range first {
		assert.False(t, slices.Contains(second, name), "both have %s", name)
	}
}

func TestARegionWithoutFunctionURLsTakesAStackWithoutTheWebhook(t *testing.T) {
	const region = "us-gov-west-1"
	_, err := translate(t, "canarysync", region, nil)
	require.Error(t, err)
	assert.Regexp(t, "no Lambda function URLs.*EnableWebhook=false", err.Error())

	stack := created(t, "canarysync", region, parameters{"EnableWebhook": "false"})
	for id, resource := range stack.Resources {
		assert.NotContains(t, id, "Webhook")
		assert.NotEqual(t, "AWS::Lambda::Url", resource.Type)
	}
	assert.NotContains(t, stack.Outputs, "WebhookUrl")
	assert.True(t, json.Valid([]byte(propertiesOf(t, stack, "Dashboard").DashboardBody)))
	assert.Contains(t, string(stack.Outputs["DashboardUrl"]), "https://console.amazonaws-us-gov.com/")
	assert.Empty(t, propertiesOf(t, stack, "ReconcileFunction").RecursiveLoop, "GovCloud has no such setting")

	forced := created(t, "canarysync", region, parameters{"EnableWebhook": "force"})
	assert.Contains(t, forced.Outputs, "WebhookUrl")
	assert.True(t, json.Valid([]byte(propertiesOf(t, forced, "Dashboard").DashboardBody)))
}

func TestTheTemplateRefusesEachRegionWhereCfnLintKnowsNoFunctionURLs(t *testing.T) {
	const script = `
from cfnlint.helpers import REGIONS
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER as schemas
print(*(r for r in REGIONS if "iso" not in r and "AWS::Lambda::Url" not in schemas.get_resource_types(r)))`
	out, err := exec.CommandContext(t.Context(), tools.Need(t, tools.SAMPython), "-c", script).Output()
	require.NoError(t, err)
	rule, err := yaml.Marshal(new(stackTemplate(t).Rules["WebhookNeedsFunctionUrls"]))
	require.NoError(t, err)
	regions := strings.Fields(string(out))
	require.NotEmpty(t, regions)
	for _, region := range regions {
		assert.Contains(t, string(rule), region)
	}
}

func TestLambdaHasNoCauseToThrottleOrDropAWake(t *testing.T) {
	usual := created(t, "canarysync", tools.Region, nil)
	reserved := created(t, "canarysync", tools.Region, parameters{"ReserveConcurrency": "true", "ReconcileConcurrency": "20"})
	for function, trigger := range map[string]string{"ReconcileFunction": "ReconcileFunctionWork", "CommandFunction": "CommandFunctionInbox"} {
		assert.Equal(t, "Allow", propertiesOf(t, usual, function).RecursiveLoop, function)
		assert.Empty(t, propertiesOf(t, usual, function).ReservedConcurrentExecutions, "a new account has none to reserve")
		assert.NotEmpty(t, propertiesOf(t, usual, trigger).ScalingConfig.MaximumConcurrency, trigger)
		assert.Equal(t, propertiesOf(t, reserved, trigger).ScalingConfig.MaximumConcurrency, propertiesOf(t, reserved, function).ReservedConcurrentExecutions,
			"%s must not be asked for more than it has", function)
	}
}

func TestAnInboxMessageIsTriedForEightHoursBeforeItIsSetAside(t *testing.T) {
	inbox := propertiesOf(t, created(t, "canarysync", tools.Region, nil), "InboxQueue")
	assert.GreaterOrEqual(t, inbox.VisibilityTimeout*inbox.RedrivePolicy.MaxReceiveCount, 8*60*60, "an abort must outlast an outage of the table")
}

func TestABadParameterIsRefusedWithWhatItShouldBe(t *testing.T) {
	for want, given := range map[string]parameters{
		"AssumableRoleArns .*ARNs of IAM roles":  {"AssumableRoleArns": "arn:aws:iam::111122223333:role/canarysync,canarysync"},
		"SubnetIds .*subnet IDs such as":         {"SubnetIds": "vpc-0a1b2c3d", "SecurityGroupIds": "sg-0a1b2c3d"},
		"SubnetIds needs SecurityGroupIds.*Give": {"SubnetIds": "subnet-0a1b2c3d, subnet-4e5f"},
		"ReconcileConcurrency .*from 2 to 1000":  {"ReconcileConcurrency": "1"},
	} {
		_, err := translate(t, "canarysync", tools.Region, given)
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
	}
}

// CloudFormation would otherwise show the user only the regular expression.
func TestEachPatternIsExplained(t *testing.T) {
	for name, node := range stackTemplate(t).Parameters {
		var parameter struct {
			Pattern     string `yaml:"AllowedPattern"`
			Description string `yaml:"ConstraintDescription"`
		}
		require.NoError(t, node.Decode(&parameter))
		assert.Equal(t, parameter.Pattern != "", parameter.Description != "", name)
	}
}

func TestTheDashboardsLinkLeadsToItsPartitionsConsole(t *testing.T) {
	for region, console := range map[string]string{
		"us-east-1": "console.aws.amazon.com", "cn-north-1": "console.amazonaws.cn", "eusc-de-east-1": "console.amazonaws-eusc.eu",
	} {
		stack := created(t, "canarysync", region, parameters{"EnableWebhook": "false"})
		assert.Contains(t, string(stack.Outputs["DashboardUrl"]), "https://"+console+"/cloudwatch/home?region="+region)
	}
}
