package sandbox

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// policy is the statements that apply to one caller.
type policy []statement

type statement struct {
	Effect             string
	Actions, Resources []string
	Conditions         []condition
}

type condition struct {
	Operator, Key string
	Values        []string
}

// operators are the part of IAM's condition language that is simulated. present is false for a key
// that the request does not carry. No request here has several values under one key.
var operators = map[string]func(allowed []string, value string, present bool) bool{
	"StringEquals": func(allowed []string, value string, present bool) bool {
		return present && slices.Contains(allowed, value)
	},
	"StringEqualsIfExists":      absentOrEqual,
	"ForAllValues:StringEquals": absentOrEqual,
	"ForAllValues:StringLike": func(allowed []string, value string, present bool) bool {
		return !present || like(allowed, value)
	},
	"Null": func(allowed []string, _ string, present bool) bool {
		return slices.Contains(allowed, strconv.FormatBool(!present))
	},
}

func absentOrEqual(allowed []string, value string, present bool) bool {
	return !present || slices.Contains(allowed, value)
}

// check refuses a policy that could only be evaluated by guessing.
func (p policy) check() error {
	for _, st := range p {
		for _, c := range st.Conditions {
			if operators[c.Operator] == nil {
				return fmt.Errorf("the condition operator %s is not simulated; add it to the sandbox's operators", c.Operator)
			}
		}
	}
	return nil
}

// allows follows IAM: nothing is allowed unless a statement allows it, and a Deny outranks any Allow.
func (p policy) allows(need Need) bool {
	allowed := false
	for _, st := range p {
		if !st.covers(need) {
			continue
		}
		if st.Effect != "Allow" {
			return false
		}
		allowed = true
	}
	return allowed
}

func (st statement) covers(need Need) bool {
	if !like(st.Actions, need.Action) || !like(st.Resources, need.Resource) {
		return false
	}
	for _, c := range st.Conditions {
		value, present := need.Context[c.Key]
		if !operators[c.Operator](c.Values, value, present) {
			return false
		}
	}
	return true
}

// without returns the policy as it would be with an action struck from every statement.
func (p policy) without(action string) policy {
	rest := slices.Clone(p)
	for i, st := range rest {
		rest[i].Actions = slices.DeleteFunc(slices.Clone(st.Actions), func(a string) bool { return a == action })
	}
	return rest
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func like(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if !strings.ContainsAny(pattern, "*?") {
			return pattern == value
		}
		return pattern == "*" || regexp.MustCompile("^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$").MatchString(value)
	})
}
