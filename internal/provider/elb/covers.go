package elb

import (
	"net/netip"
	"slices"
	"strings"

	"canarysync/internal/route"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// covers reports whether every request that matches inner is certain to match these conditions too.
// It is false where that cannot be told, as between two different regular expressions.
func (all conditions) covers(inner conditions) bool {
	inner = slices.Concat(inner, trueOfEveryRequest)
	for _, outer := range all {
		if !slices.ContainsFunc(inner, func(c types.RuleCondition) bool { return implies(c, outer) }) {
			return false
		}
	}
	return true
}

var trueOfEveryRequest = conditions{
	{Field: new(fieldPath), Values: []string{"/*"}},
	{Field: new(fieldSource), Values: []string{"0.0.0.0/0", "::/0"}},
}

// implies reports whether each alternative of one condition lies within an alternative of another.
func implies(inner, outer types.RuleCondition) bool {
	in, out := matchOf(inner), matchOf(outer)
	if in.subject != out.subject || in.count() == 0 {
		return false
	}
	var within func(outer, inner string) bool
	switch aws.ToString(outer.Field) {
	case fieldPath:
		within = route.GlobCovers
	case fieldHost, fieldHeader:
		within = globCoversFold
	case fieldMethod:
		within = equal
	case fieldSource:
		within = rangeCovers
	case fieldQuery:
		return eachWithin(in.pairs, out.pairs, pairCovers)
	default:
		return false
	}
	return slices.Contains(out.plain, "*") || eachWithin(in.plain, out.plain, within) && eachWithin(in.regexes, out.regexes, equal)
}

func eachWithin[T any](inner, outer []T, within func(outer, inner T) bool) bool {
	for _, in := range inner {
		if !slices.ContainsFunc(outer, func(out T) bool { return within(out, in) }) {
			return false
		}
	}
	return true
}

func equal(a, b string) bool { return a == b }

func globCoversFold(outer, inner string) bool {
	// In a query string a backslash makes a wildcard plain text.
	if strings.Contains(outer+inner, `\`) {
		return outer == "*" || outer == inner
	}
	return route.GlobCovers(strings.ToLower(outer), strings.ToLower(inner))
}

func rangeCovers(outer, inner string) bool {
	out, outErr := netip.ParsePrefix(outer)
	in, inErr := netip.ParsePrefix(inner)
	return outErr == nil && inErr == nil && out.Bits() <= in.Bits() && out.Contains(in.Addr())
}

// pairCovers knows that a pair without a key matches under any key.
func pairCovers(outer, inner types.QueryStringKeyValuePair) bool {
	outKey, inKey := aws.ToString(outer.Key), aws.ToString(inner.Key)
	keyCovered := outKey == "" || inKey != "" && globCoversFold(outKey, inKey)
	return keyCovered && globCoversFold(aws.ToString(outer.Value), aws.ToString(inner.Value))
}
