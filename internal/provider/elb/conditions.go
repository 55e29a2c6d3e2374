package elb

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

const (
	fieldHost   = "host-header"
	fieldPath   = "path-pattern"
	fieldHeader = "http-header"

	maxConditionValues = 5
)

// conditions are what a rule matches.
type conditions []types.RuleCondition

func hostCondition(hosts ...string) types.RuleCondition {
	return types.RuleCondition{Field: new(fieldHost), HostHeaderConfig: &types.HostHeaderConditionConfig{Values: hosts}}
}

func headerCondition(name string, values ...string) types.RuleCondition {
	return types.RuleCondition{
		Field:            new(fieldHeader),
		HttpHeaderConfig: &types.HttpHeaderConditionConfig{HttpHeaderName: &name, Values: values},
	}
}

// conditions returns what a created rule matches once it is no longer parked.
func (sp spec) conditions() conditions {
	b := sp.entry
	var all conditions
	if len(b.Hosts) > 0 {
		all = append(all, hostCondition(b.Hosts...))
	}
	if len(b.Paths) > 0 {
		all = append(all, types.RuleCondition{Field: new(fieldPath), PathPatternConfig: &types.PathPatternConditionConfig{Values: b.Paths}})
	}
	for _, name := range slices.Sorted(maps.Keys(b.Headers)) {
		all = append(all, headerCondition(name, b.Headers[name]...))
	}
	return all
}

func (sp spec) parkedConditions() conditions { return conditions{hostCondition(sp.parkedHost())} }

// writable drops the short form of the values, which AWS returns beside the typed one but refuses
// to take with it.
func (all conditions) writable() conditions {
	out := slices.Clone(all)
	for i, c := range out {
		if c.HostHeaderConfig != nil || c.PathPatternConfig != nil || c.HttpHeaderConfig != nil ||
			c.HttpRequestMethodConfig != nil || c.SourceIpConfig != nil || c.QueryStringConfig != nil {
			out[i].Values, out[i].RegexValues = nil, nil
		}
	}
	return out
}

// String is for people and for comparing: it is the same for conditions that differ only in order,
// or in the letter case of a host or a header's name.
func (all conditions) String() string {
	var parts []string
	for _, c := range all {
		subject, values := matchOf(c)
		parts = append(parts, subject+" "+strings.Join(slices.Compact(slices.Sorted(slices.Values(values))), " or "))
	}
	slices.Sort(parts)
	return strings.Join(parts, " and ")
}

func (all conditions) valueCount() int {
	n := 0
	for _, c := range all {
		_, values := matchOf(c)
		n += len(values)
	}
	return n
}

// matchOf returns what a condition looks at, and the values of which one must match.
func matchOf(c types.RuleCondition) (subject string, values []string) {
	field := aws.ToString(c.Field)
	subject = cmp.Or(map[string]string{fieldHost: "host", fieldPath: "path"}[field], field)
	plain, patterns := c.Values, c.RegexValues
	switch {
	case c.HostHeaderConfig != nil:
		plain, patterns = c.HostHeaderConfig.Values, c.HostHeaderConfig.RegexValues
	case c.PathPatternConfig != nil:
		plain, patterns = c.PathPatternConfig.Values, c.PathPatternConfig.RegexValues
	case c.HttpHeaderConfig != nil:
		subject = "header " + strings.ToLower(aws.ToString(c.HttpHeaderConfig.HttpHeaderName))
		plain, patterns = c.HttpHeaderConfig.Values, c.HttpHeaderConfig.RegexValues
	case c.HttpRequestMethodConfig != nil:
		plain = c.HttpRequestMethodConfig.Values
	case c.SourceIpConfig != nil:
		plain = c.SourceIpConfig.Values
	case c.QueryStringConfig != nil:
		for _, pair := range c.QueryStringConfig.Values {
			values = append(values, aws.ToString(pair.Key)+"="+aws.ToString(pair.Value))
		}
	}
	for _, value := range plain {
		if field == fieldHost {
			value = strings.ToLower(value)
		}
		values = append(values, value)
	}
	for _, pattern := range patterns {
		values = append(values, "regex "+pattern)
	}
	return subject, values
}
