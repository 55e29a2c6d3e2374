package elbsim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

const maxPriority = 50000

type rule struct {
	listener *listener
	spec     history[*Rule] // nil once deleted; without tags
	wheel    wheel
}

func (s *Sim) rule(t time.Time, arn string) (*rule, *Rule, error) {
	if r := s.rules.byARN[arn]; r != nil && r.spec.at(t) != nil {
		return r, r.spec.at(t), nil
	}
	return nil, nil, s.missing(arn, "listener-rule", "listener rule", "RuleNotFound")
}

// rulesAt lists a listener's rules in the order in which they are tried.
func (l *listener) rulesAt(t time.Time) []*Rule {
	var rules []*Rule
	for _, r := range l.rules {
		if spec := r.spec.at(t); spec != nil {
			rules = append(rules, spec)
		}
	}
	slices.SortFunc(rules, func(a, b *Rule) int {
		return cmp.Or(a.Priority, maxPriority+1) - cmp.Or(b.Priority, maxPriority+1)
	})
	return rules
}

func (b *balancer) rulesAt(t time.Time) []*Rule {
	var rules []*Rule
	for _, l := range b.listeners {
		rules = append(rules, l.rulesAt(t)...)
	}
	return rules
}

func groupsOf(rules []*Rule) map[string]bool {
	groups := map[string]bool{}
	for _, r := range rules {
		for _, g := range r.Forward().Groups {
			groups[g.ARN] = true
		}
	}
	return groups
}

func (a Action) names(groupARN string) bool {
	return slices.ContainsFunc(a.Groups, func(g Weighted) bool { return g.ARN == groupARN })
}

func (s *Sim) createRule(m moment, l *listener, spec Rule) (string, error) {
	b := l.balancer
	if !spec.Default {
		if byFamily := matchesFamily(spec.Conditions); byFamily != (b.Type != ALB) || byFamily && (b.Type != NLB || !b.Dualstack) {
			return "", misconfigured("Rules with these conditions are not supported for load balancers of type '%s'", b.Type)
		}
		if quota := s.opts.Quotas.RulesPerALB; len(b.rulesAt(m.now))-len(b.listeners) >= quota {
			return "", refuse("TooManyRules", "The quota of %d rules per load balancer has been reached", quota)
		}
	}
	if err := checkTags(spec.Tags); err != nil {
		return "", err
	}
	spec.ARN = strings.Replace(l.ARN, ":listener/", ":listener-rule/", 1) + "/" + s.newID()
	spec.Listener = l.ARN
	r := &rule{listener: l}
	if err := s.putRule(m, r, spec); err != nil {
		return "", err
	}
	l.rules = append(l.rules, r)
	s.rules.add(spec.ARN, r)
	return spec.ARN, s.addTags(m, spec.ARN, spec.Tags)
}

// putRule checks a rule against its listener and load balancer, and stores it.
func (s *Sim) putRule(m moment, r *rule, spec Rule) error {
	spec = spec.clone()
	spec.Tags = nil
	slices.SortStableFunc(spec.Actions, func(a, b Action) int { return a.Order - b.Order })
	b := r.listener.balancer
	others := slices.DeleteFunc(b.rulesAt(m.now), func(other *Rule) bool { return other.ARN == spec.ARN })
	if err := cmp.Or(
		checkMatch(&spec, others),
		keepSecret(spec.Actions, r.spec.at(m.now)),
		s.checkActions(m.now, r.listener, spec.Actions),
	); err != nil {
		return err
	}
	groups := groupsOf(append(others, &spec))
	if quota := s.opts.Quotas.GroupsPerALB; b.Type == ALB && len(groups) > quota {
		return refuse("TooManyUniqueTargetGroupsPerLoadBalancer", "The quota of %d target groups per load balancer has been reached", quota)
	}
	if err := s.checkBalancerTargets(m.now, b, groups, 0); err != nil {
		return err
	}
	s.storeRule(m, r, &spec, groups)
	return nil
}

// storeRule records a rule, and which groups joined or left the load balancer with it. inUse is
// every group that the load balancer names afterwards.
func (s *Sim) storeRule(m moment, r *rule, next *Rule, inUse map[string]bool) {
	changed := slices.DeleteFunc([]*Rule{r.spec.at(m.now), next}, func(r *Rule) bool { return r == nil })
	for arn := range groupsOf(changed) {
		var b *balancer
		if inUse[arn] {
			b = r.listener.balancer
		}
		if g := s.groups.byARN[arn]; g.balancer.at(m.now) != b {
			g.balancer = g.balancer.with(m.from, b)
		}
	}
	r.spec = r.spec.with(m.from, next)
}

func (s *Sim) deleteRule(m moment, arn string) error {
	r, spec, err := s.rule(m.now, arn)
	if err != nil {
		return err
	}
	if spec.Default {
		return refuse("OperationNotPermitted", "Default rule '%s' cannot be deleted", arn)
	}
	others := slices.DeleteFunc(r.listener.balancer.rulesAt(m.now), func(other *Rule) bool { return other == spec })
	s.storeRule(m, r, nil, groupsOf(others))
	return nil
}

// setPriorities needs only the final order to be free of clashes.
func (s *Sim) setPriorities(m moment, priorities map[string]int) error {
	arns := slices.Sorted(maps.Keys(priorities))
	for _, arn := range arns {
		r, spec, err := s.rule(m.now, arn)
		if err != nil {
			return err
		}
		if spec.Default {
			return refuse("OperationNotPermitted", "Default rule '%s' cannot be given a priority", arn)
		}
		if err := inRange("Priority", priorities[arn], 1, maxPriority); err != nil {
			return err
		}
		for _, other := range r.listener.rulesAt(m.now) {
			if other != spec && cmp.Or(priorities[other.ARN], other.Priority) == priorities[arn] {
				return priorityInUse(priorities[arn])
			}
		}
	}
	for _, arn := range arns {
		r := s.rules.byARN[arn]
		next := *r.spec.at(m.now)
		next.Priority = priorities[arn]
		r.spec = r.spec.with(m.from, &next)
	}
	return nil
}

func priorityInUse(priority int) error {
	return refuse("PriorityInUse", "Priority '%d' is currently in use", priority)
}

// clone copies deeply enough that no caller can reach stored state.
func (r Rule) clone() Rule {
	r.Conditions = slices.Clone(r.Conditions)
	for i := range r.Conditions {
		c := &r.Conditions[i]
		c.Values, c.Regex, c.Query = slices.Clone(c.Values), slices.Clone(c.Regex), slices.Clone(c.Query)
	}
	r.Actions = slices.Clone(r.Actions)
	for i := range r.Actions {
		a := &r.Actions[i]
		a.Groups = slices.Clone(a.Groups)
		a.OIDC, a.Cognito, a.JWT = copyOf(a.OIDC), copyOf(a.Cognito), copyOf(a.JWT)
		a.Fixed, a.Redirect = copyOf(a.Fixed), copyOf(a.Redirect)
	}
	r.Transforms = slices.Clone(r.Transforms)
	for i := range r.Transforms {
		r.Transforms[i].Rewrites = slices.Clone(r.Transforms[i].Rewrites)
	}
	return r
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
