package elbsim

import (
	"cmp"
	"net/netip"
	"slices"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic("elbsim set-up: " + err.Error())
	}
}

// AddLoadBalancer adds a load balancer and returns its ARN.
func (s *Sim) AddLoadBalancer(spec LoadBalancer) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return must(s.createBalancer(s.setUp(), spec))
}

// AddListener adds a listener and returns its ARN. With no default actions it answers 404, which
// only an ALB can. A Gateway Load Balancer's takes the protocol "" and the port 0.
func (s *Sim) AddListener(balancerARN, protocol string, port int, defaultActions ...Action) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(defaultActions) == 0 {
		defaultActions = []Action{FixedResponse(404)}
	}
	return must(s.createListener(s.setUp(), balancerARN, protocol, port, numbered(defaultActions)))
}

// AddGroup adds a target group, with any attributes and tags in spec, and returns its ARN.
func (s *Sim) AddGroup(spec Group) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	spec.TargetType = cmp.Or(spec.TargetType, "ip")
	if spec.Protocol == "GENEVE" {
		spec.Port = cmp.Or(spec.Port, genevePort)
	}
	if spec.TargetType == "lambda" {
		spec.HealthCheck.Disabled = spec.HealthCheck.Disabled || spec.HealthCheck == HealthCheck{}
	} else {
		spec.Protocol, spec.Port, spec.VPC = cmp.Or(spec.Protocol, "HTTP"), cmp.Or(spec.Port, 80), cmp.Or(spec.VPC, DefaultVPC)
	}
	arn := must(s.createGroup(s.setUp(), spec)).arn
	check(s.setAttributes(s.setUp(), arn, spec.Attributes))
	return arn
}

// AddRule adds a rule, with any tags in spec, and returns its ARN.
func (s *Sim) AddRule(listenerARN string, spec Rule) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	spec.Default, spec.Actions = false, numbered(spec.Actions)
	return must(s.createRule(s.setUp(), must(s.listener(listenerARN)), spec))
}

// AddTargets adds targets that are past their first health check. Each is down until it is given a backend.
func (s *Sim) AddTargets(groupARN string, targets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	check(s.register(s.setUp(), groupARN, s.parseTargets(groupARN, targets)))
}

// AddTags adds or replaces tags on any resource.
func (s *Sim) AddTags(arn string, tags map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	check(s.addTags(s.setUp(), arn, tags))
}

// parseTargets gives zone "all" to the addresses that need it.
func (s *Sim) parseTargets(groupARN string, addrs []string) []Target {
	_, spec, err := s.group(s.clock.Now(), groupARN)
	if err != nil {
		return nil
	}
	targets := make([]Target, len(addrs))
	for i, addr := range addrs {
		targets[i] = parseTarget(addr)
		if ip, err := netip.ParseAddr(targets[i].ID); err == nil && s.zoneOf(spec.VPC, ip) == "" {
			targets[i].Zone = "all"
		}
	}
	return targets
}

func numbered(actions []Action) []Action {
	actions = slices.Clone(actions)
	for i := range actions {
		actions[i].Order = i + 1
	}
	return actions
}

func (s *Sim) byHand(edit func(moment) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return edit(s.edit())
}

// ruleARN lets a listener's ARN stand for its default rule.
func (s *Sim) ruleARN(arn string) string {
	if l := s.listeners.byARN[arn]; l != nil {
		return l.DefaultRule
	}
	return arn
}

// EditRule changes a rule's priority, conditions, actions or transforms by hand. Here and in the
// other rule edits, a listener's ARN means its default rule. edit must not call the Sim.
func (s *Sim) EditRule(arn string, edit func(*Rule)) error {
	return s.byHand(func(m moment) error {
		r, spec, err := s.rule(m.now, s.ruleARN(arn))
		if err != nil {
			return err
		}
		next := spec.clone()
		edit(&next)
		next.ARN, next.Listener, next.Default, next.Actions = spec.ARN, spec.Listener, spec.Default, numbered(next.Actions)
		return s.putRule(m, r, next)
	})
}

// SetWeights makes a rule forward to exactly these groups, keeping its stickiness and other actions.
func (s *Sim) SetWeights(arn string, groups ...Weighted) error {
	return s.EditRule(arn, func(r *Rule) {
		forward := r.Forward()
		forward.Type, forward.Groups = "forward", groups
		r.Actions[len(r.Actions)-1] = forward
	})
}

// InsertAction puts an action such as OIDC() or Cognito() first in a rule.
func (s *Sim) InsertAction(arn string, action Action) error {
	return s.EditRule(arn, func(r *Rule) { r.Actions = slices.Insert(r.Actions, 0, action) })
}

// DeleteRule deletes a rule by hand.
func (s *Sim) DeleteRule(arn string) error {
	return s.byHand(func(m moment) error { return s.deleteRule(m, arn) })
}

// DeleteGroup deletes a target group by hand.
func (s *Sim) DeleteGroup(arn string) error {
	return s.byHand(func(m moment) error { return s.deleteGroup(m, arn) })
}

// Register registers targets by hand. Unlike those of AddTargets, they start as initial.
func (s *Sim) Register(groupARN string, targets ...string) error {
	return s.byHand(func(m moment) error { return s.register(m, groupARN, s.parseTargets(groupARN, targets)) })
}

// Deregister deregisters targets by hand.
func (s *Sim) Deregister(groupARN string, targets ...string) error {
	return s.byHand(func(m moment) error { return s.deregister(m, groupARN, s.parseTargets(groupARN, targets)) })
}

// SetAttributes changes some of a group's attributes by hand.
func (s *Sim) SetAttributes(groupARN string, attributes map[string]string) error {
	return s.byHand(func(m moment) error { return s.setAttributes(m, groupARN, attributes) })
}

// EditHealthCheck changes a group's health check by hand. edit must not call the Sim.
func (s *Sim) EditHealthCheck(groupARN string, edit func(*HealthCheck)) error {
	return s.byHand(func(m moment) error { return s.editHealthCheck(m, groupARN, edit) })
}

// RemoveTags removes tags by hand.
func (s *Sim) RemoveTags(arn string, keys ...string) error {
	return s.byHand(func(m moment) error { return s.removeTags(m, arn, keys) })
}
