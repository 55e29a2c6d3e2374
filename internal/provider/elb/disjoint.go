package elb

import (
	"slices"

	"canarysync/internal/route"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// disjoint reports whether it is certain that no request matches both. Only hosts and paths can tell:
// a request may carry one header with two values.
func (all conditions) disjoint(other conditions) bool {
	for _, a := range all {
		if slices.ContainsFunc(other, func(b types.RuleCondition) bool { return excludes(a, b) }) {
			return true
		}
	}
	return false
}

func excludes(a, b types.RuleCondition) bool {
	field, one, other := aws.ToString(a.Field), matchOf(a), matchOf(b)
	if one.subject != other.subject || field != fieldHost && field != fieldPath || len(one.regexes)+len(other.regexes) > 0 {
		return false
	}
	for _, pattern := range one.texts() {
		if slices.ContainsFunc(other.texts(), func(p string) bool { return route.GlobsMayMeet(pattern, p) }) {
			return false
		}
	}
	return true
}

// cases splits the conditions of a routes file into all the ways of matching them, with one value for each.
func (all conditions) cases() []conditions {
	cases := []conditions{nil}
	for _, c := range all {
		var longer []conditions
		for _, value := range matchOf(c).plain {
			one := types.RuleCondition{Field: c.Field, Values: []string{value}}
			if c.HttpHeaderConfig != nil {
				one = headerCondition(aws.ToString(c.HttpHeaderConfig.HttpHeaderName), value)
			}
			for _, earlier := range cases {
				longer = append(longer, slices.Concat(earlier, conditions{one}))
			}
		}
		cases = longer
	}
	return cases
}
