package sandbox

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type statement struct {
	Effect             string
	Actions, Resources []string
	Conditions         []condition
}

type condition struct {
	Operator, Key string
	Values        []string
}

// CheckRights returns an error that lists every call since the start which the template does not
// grant to its caller. With no callers given it checks the four functions; Operator is checked
// against the operator policy. The sandbox itself lets every call through.
func (s *Sandbox) CheckRights(callers ...string) error {
	if len(callers) == 0 {
		callers = []string{Webhook, Schedule, Command, Reconcile}
	}
	s.calls.mu.Lock()
	defer s.calls.mu.Unlock()
	granted := map[string]bool{}
	for _, call := range s.calls.calls {
		if !slices.Contains(callers, call.Caller) {
			continue
		}
		for _, need := range call.Needs {
			line := fmt.Sprintf("%s: %s on %s with %v", call.Caller, need.Action, need.Resource, need.Context)
			if _, checked := granted[line]; !checked {
				granted[line] = s.Grants(call.Caller, need)
			}
		}
	}
	maps.DeleteFunc(granted, func(_ string, ok bool) bool { return ok })
	if len(granted) == 0 {
		return nil
	}
	return fmt.Errorf("template.yaml does not grant:\n%s", strings.Join(slices.Sorted(maps.Keys(granted)), "\n"))
}

// Grants evaluates a caller's policy. It knows only the part of IAM's language that the template
// uses, and an operator that it does not know never holds.
func (s *Sandbox) Grants(caller string, need Need) bool {
	allowed := false
	for _, st := range s.deployment.Policies[caller] {
		if like(st.Actions, need.Action) && like(st.Resources, need.Resource) &&
			!slices.ContainsFunc(st.Conditions, func(c condition) bool { return !c.holds(need.Context) }) {
			if st.Effect != "Allow" {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

// Granted returns the actions of some services that a caller's policy names.
func (s *Sandbox) Granted(caller string, services ...string) []string {
	var actions []string
	for _, st := range s.deployment.Policies[caller] {
		for _, action := range st.Actions {
			if service, _, _ := strings.Cut(action, ":"); st.Effect == "Allow" && slices.Contains(services, service) {
				actions = append(actions, action)
			}
		}
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}

func (c condition) holds(context map[string]string) bool {
	value, present := context[c.Key]
	switch c.Operator {
	case "StringEquals":
		return present && slices.Contains(c.Values, value)
	case "StringEqualsIfExists", "ForAllValues:StringEquals":
		return !present || slices.Contains(c.Values, value)
	case "ForAllValues:StringLike":
		return !present || like(c.Values, value)
	case "Null":
		return slices.Contains(c.Values, strconv.FormatBool(!present))
	}
	return false
}

func like(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(value)
	})
}
