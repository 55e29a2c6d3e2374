package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Need is one question that IAM would be asked.
type Need struct {
	Action, Resource string
	// Context holds the condition keys, such as dynamodb:LeadingKeys for the partition.
	Context map[string]string
}

// request is what IAM would see of a call.
type request struct {
	key, region, service, action string
	protocol                     protocol
	form                         url.Values
	json                         struct {
		TableName, QueueURL, SecretID, KeyConditionExpression string
		Key, Item, ExpressionAttributeValues                  map[string]struct{ S string }
		Entries                                               []struct{ EventBusName string }
	}
}

var (
	credential = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)
	// actedOn matches the parameters that name the resource of a load balancer write.
	actedOn = regexp.MustCompile(`^(TargetGroupArn|ListenerArn|RuleArn|ResourceArns\.member\.\d+|RulePriorities\.member\.\d+\.RuleArn)$`)
	// userPool matches the parameters that name the user pool of a Cognito action.
	userPool = regexp.MustCompile(`\.AuthenticateCognitoConfig\.UserPoolArn$`)
	// queriedPartition finds the placeholder of the partition in a key condition.
	queriedPartition = regexp.MustCompile(`\bpk = (:\w+)`)
)

const describeUserPoolClient = "cognito-idp:DescribeUserPoolClient"

// alsoNeeded lists what Elastic Load Balancing calls with the caller's own rights, as its guide's
// "API permissions" page does.
var alsoNeeded = map[string][]string{
	"CreateTargetGroup": {"ec2:DescribeInternetGateways", "ec2:DescribeVpcs"},
	"RegisterTargets":   {"ec2:DescribeInstances", "ec2:DescribeInternetGateways", "ec2:DescribeSubnets", "ec2:DescribeVpcs"},
}

func parseRequest(r *http.Request, body []byte) (request, bool) {
	scope := credential.FindStringSubmatch(r.Header.Get("Authorization"))
	if scope == nil {
		return request{}, false
	}
	req := request{key: scope[1], region: scope[2], service: strings.Replace(scope[3], "monitoring", "cloudwatch", 1)}
	// A body that does not parse names no resource, which no policy here grants.
	if _, action, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		req.action, req.protocol = action, jsonProtocol
		_ = json.Unmarshal(body, &req.json)
	} else if _, action, ok := strings.Cut(r.URL.Path, "/operation/"); ok {
		req.action, req.protocol = action, cborProtocol
	} else if req.service == "lambda" {
		req.action, req.protocol = r.URL.Path, restJSONProtocol
		if path.Base(r.URL.Path) == "account-settings" {
			req.action = "GetAccountSettings"
		}
	} else {
		req.form, _ = url.ParseQuery(string(body))
		req.action = req.form.Get("Action")
	}
	return req, true
}

func (r request) iamAction() string {
	if r.service == "sqs" {
		return "sqs:" + strings.TrimSuffix(r.action, "Batch")
	}
	return r.service + ":" + r.action
}

// arn completes a name in the caller's account, unless it is an ARN already.
func (r request) arn(prefix, name, suffix string) string {
	if strings.HasPrefix(name, "arn:") {
		return name
	}
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s%s%s", r.service, r.region, accountOf(r.key), prefix, name, suffix)
}

func (s *Sandbox) needs(r request) []Need {
	need := Need{Action: r.iamAction(), Resource: "*"}
	switch r.service {
	case "dynamodb":
		need.Resource = r.arn("table/", r.json.TableName, "")
		need.Context = map[string]string{"dynamodb:LeadingKeys": r.partition()}
	case "sqs":
		need.Resource = r.arn("", path.Base(r.json.QueueURL), "")
	case "secretsmanager":
		need.Resource = r.arn("secret:", r.json.SecretID, "-AbCdEf")
	case "sns":
		need.Resource = r.form.Get("TopicArn")
	case "cloudformation":
		need.Resource = r.arn("stack/", r.form.Get("StackName"), "/*")
		if r.form.Get("StackName") == StackName {
			need.Resource = s.deployment.StackID
		}
	case "sts":
		switch r.action {
		case "GetCallerIdentity":
			return nil
		case "GetWebIdentityToken":
			need.Context = map[string]string{"sts:IdentityTokenAudience": r.form.Get("Audience.member.1")}
		default:
			need.Resource = r.form.Get("RoleArn")
		}
	case "events":
		var needs []Need
		for _, entry := range r.json.Entries {
			needs = append(needs, Need{Action: need.Action, Resource: r.arn("event-bus/", cmp.Or(entry.EventBusName, "default"), "")})
		}
		if needs != nil {
			return needs
		}
	case "elasticloadbalancing":
		if !strings.HasPrefix(r.action, "Describe") {
			return append(s.writeNeeds(r), r.indirectNeeds()...)
		}
	}
	return []Need{need}
}

// partition returns the key of the table's partition that a call reads or writes.
func (r request) partition() string {
	if found := queriedPartition.FindStringSubmatch(r.json.KeyConditionExpression); found != nil {
		return r.json.ExpressionAttributeValues[found[1]].S
	}
	return cmp.Or(r.json.Key["pk"].S, r.json.Item["pk"].S)
}

// indirectNeeds are the rights in other services that a load balancer write takes.
func (r request) indirectNeeds() []Need {
	var needs []Need
	for _, action := range alsoNeeded[r.action] {
		needs = append(needs, Need{Action: action, Resource: "*"})
	}
	for parameter := range r.form {
		if userPool.MatchString(parameter) {
			needs = append(needs, Need{Action: describeUserPoolClient, Resource: r.form.Get(parameter)})
		}
	}
	return needs
}

// writeNeeds reads the resources' tags as they are before the write.
func (s *Sandbox) writeNeeds(r request) []Need {
	requested := map[string]string{}
	for i := 1; r.form.Has(fmt.Sprintf("Tags.member.%d.Key", i)); i++ {
		requested["aws:RequestTag/"+r.form.Get(fmt.Sprintf("Tags.member.%d.Key", i))] = r.form.Get(fmt.Sprintf("Tags.member.%d.Value", i))
	}
	var needs []Need
	for _, parameter := range slices.Sorted(maps.Keys(r.form)) {
		if !actedOn.MatchString(parameter) {
			continue
		}
		need := Need{Action: r.iamAction(), Resource: r.form.Get(parameter), Context: maps.Clone(requested)}
		for _, sim := range s.Sims {
			for key, value := range sim.API().Tags(need.Resource) {
				need.Context["aws:ResourceTag/"+key] = value
			}
		}
		needs = append(needs, need)
	}
	var created string
	switch r.action {
	case "CreateTargetGroup":
		created = r.arn("targetgroup/", r.form.Get("Name"), "/*")
		needs = append(needs, Need{Action: r.iamAction(), Resource: created, Context: requested})
	case "CreateRule":
		created = strings.Replace(r.form.Get("ListenerArn"), ":listener/", ":listener-rule/", 1) + "/*"
	}
	if created != "" && len(requested) > 0 {
		needs = append(needs, Need{Action: "elasticloadbalancing:AddTags", Resource: created, Context: requested})
	}
	if needs == nil {
		return []Need{{Action: r.iamAction(), Resource: "*"}}
	}
	return needs
}
