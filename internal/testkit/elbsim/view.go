package elbsim

import (
	"maps"
	"slices"
	"time"
)

// View reads the true state as it stands when a method is called. What it returns is a copy.
type View struct {
	sim *Sim
	lag time.Duration
}

// API returns the state that describe calls report.
func (s *Sim) API() View { return View{sim: s} }

// Live returns the state that the data plane routes by: edits as of Delay ago, with today's health.
func (s *Sim) Live() View { return View{sim: s, lag: s.opts.Delay} }

func (v View) time() time.Time { return v.sim.clock.Now().Add(-v.lag) }

// LoadBalancers lists the load balancers.
func (v View) LoadBalancers() []LoadBalancer {
	v.sim.mu.Lock()
	defer v.sim.mu.Unlock()
	var all []LoadBalancer
	for _, b := range v.sim.balancers.all {
		spec := b.LoadBalancer
		spec.Zones, spec.Tags = slices.Clone(spec.Zones), v.sim.tagsAt(v.time(), b.ARN)
		all = append(all, spec)
	}
	return all
}

// Listeners lists the listeners of all load balancers.
func (v View) Listeners() []Listener {
	v.sim.mu.Lock()
	defer v.sim.mu.Unlock()
	var all []Listener
	for _, l := range v.sim.listeners.all {
		all = append(all, l.Listener)
	}
	return all
}

// Rules lists a listener's rules by priority, with the default rule last.
func (v View) Rules(listenerARN string) []Rule {
	v.sim.mu.Lock()
	defer v.sim.mu.Unlock()
	var all []Rule
	if l := v.sim.listeners.byARN[listenerARN]; l != nil {
		for _, spec := range l.rulesAt(v.time()) {
			all = append(all, v.rule(spec))
		}
	}
	return all
}

// Rule returns a rule, or a listener's default rule. Its ARN is empty if there is none.
func (v View) Rule(arn string) Rule {
	v.sim.mu.Lock()
	defer v.sim.mu.Unlock()
	_, spec, err := v.sim.rule(v.time(), v.sim.ruleARN(arn))
	if err != nil {
		return Rule{}
	}
	return v.rule(spec)
}

func (v View) rule(spec *Rule) Rule {
	r := spec.clone()
	r.Tags = v.sim.tagsAt(v.time(), r.ARN)
	return r
}

// Groups lists the target groups in order of creation.
func (v View) Groups() []Group {
	v.sim.mu.Lock()
	defer v.sim.mu.Unlock()
	var all []Group
	for _, g := range v.sim.groups.all {
		if spec := v.group(g); spec.ARN != "" {
			all = append(all, spec)
		}
	}
	return all
}

// Group returns the target group with an ARN or name. Its ARN is empty if there is none.
func (v View) Group(arnOrName string) Group {
	v.sim.mu.Lock()
	defer v.sim.mu.Unlock()
	if g := v.sim.groups.byARN[arnOrName]; g != nil {
		return v.group(g)
	}
	return v.group(v.sim.groupNamed(v.time(), arnOrName))
}

func (v View) group(g *group) Group {
	t := v.time()
	if g == nil || g.spec.at(t) == nil {
		return Group{}
	}
	spec := *g.spec.at(t)
	spec.Attributes, spec.Tags = maps.Clone(spec.Attributes), v.sim.tagsAt(t, g.arn)
	spec.Targets = v.sim.targetsAt(g, t, t.Add(v.lag))
	if b := g.balancer.at(t); b != nil {
		spec.LoadBalancer = b.ARN
	}
	return spec
}

// Tags returns any resource's tags.
func (v View) Tags(arn string) map[string]string {
	v.sim.mu.Lock()
	defer v.sim.mu.Unlock()
	return v.sim.tagsAt(v.time(), arn)
}
