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

	"canarysync/internal/testkit/tools"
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
	form                         url.Values
	json                         struct {
		TableName, QueueURL, SecretID        string
		Key, Item, ExpressionAttributeValues map[string]struct{ S string }
		Entries                              []struct{ EventBusName string }
	}
}

var (
	credential = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)
	// actedOn matches the parameters that name the resource of a load balancer write.
	actedOn = regexp.MustCompile(`^(TargetGroupArn|ListenerArn|RuleArn|ResourceArns\.member\.\d+|RulePriorities\.member\.\d+\.RuleArn)$`)
)

func parseRequest(r *http.Request, body []byte) (request, bool) {
	scope := credential.FindStringSubmatch(r.Header.Get("Authorization"))
	if scope == nil {
		return request{}, false
	}
	req := request{key: scope[1], region: scope[2], service: strings.Replace(scope[3], "monitoring", "cloudwatch", 1)}
	// A body that does not parse names no resource, which no policy here grants.
	if _, action, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		req.action = action
		_ = json.Unmarshal(body, &req.json)
	} else if _, action, ok := strings.Cut(r.URL.Path, "/operation/"); ok {
		req.action = action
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

// arn completes a name in the stack's account, unless it is an ARN already.
func (r request) arn(prefix, name, suffix string) string {
	if strings.HasPrefix(name, "arn:") {
		return name
	}
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s%s%s", r.service, r.region, tools.Account, prefix, name, suffix)
}

func (s *Sandbox) needs(r request) []Need {
	need := Need{Action: r.iamAction(), Resource: "*"}
	switch r.service {
	case "dynamodb":
		need.Resource = r.arn("table/", r.json.TableName, "")
		need.Context = map[string]string{"dynamodb:LeadingKeys": cmp.Or(r.json.Key["pk"].S, r.json.Item["pk"].S, r.json.ExpressionAttributeValues[":pk"].S)}
	case "sqs":
		need.Resource = r.arn("", path.Base(r.json.QueueURL), "")
	case "secretsmanager":
		need.Resource = r.arn("secret:", r.json.SecretID, "-AbCdEf")
	case "sns":
		need.Resource = r.form.Get("TopicArn")
	case "cloudformation":
		if r.form.Get("StackName") == StackName {
			need.Resource = s.deployment.StackID
		}
	case "sts":
		if r.action == "GetCallerIdentity" {
			return nil
		}
		need.Resource = r.form.Get("RoleArn")
	case "events":
		if len(r.json.Entries) > 0 {
			need.Resource = r.arn("event-bus/", cmp.Or(r.json.Entries[0].EventBusName, "default"), "")
		}
	case "elasticloadbalancing":
		if !strings.HasPrefix(r.action, "Describe") {
			return s.writeNeeds(r)
		}
	}
	return []Need{need}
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
