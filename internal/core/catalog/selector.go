package catalog

import (
	"cmp"
	"slices"
	"strings"

	"canarysync/internal/route"
)

// sorter puts one datacenter's application instances on their sides.
type sorter struct {
	c        route.Consul
	dc       string
	answers  Answers
	versions Versions
}

func (s sorter) sort() Sides {
	var sides Sides
	for _, service := range services(s.c) {
		s.sortService(&sides, service)
	}
	return sides
}

func (s sorter) sortService(sides *Sides, service string) {
	answer := s.answers[query(s.c, service, s.dc, s.c.Filter)]
	green, blue := s.matcher(s.c.Green, service, answer), s.matcher(s.c.Blue, service, answer)
	whyUnknown := cmp.Or(answer.WhyUnknown, green.whyUnknown, blue.whyUnknown)
	if green.applies {
		sides.Green.WhyUnknown = cmp.Or(sides.Green.WhyUnknown, whyUnknown)
	}
	if blue.applies {
		sides.Blue.WhyUnknown = cmp.Or(sides.Blue.WhyUnknown, whyUnknown)
	}
	for i := range answer.Instances {
		instance := &answer.Instances[i]
		pool := pick(sides, green, blue, instance)
		if s.c.SidesByVersion() {
			pool = s.byVersion(sides, instance)
		}
		if pool != nil {
			pool.Apps = append(pool.Apps, Candidate{Instance: instance, Standing: standing(s.c, instance)})
		}
	}
}

// pick returns an instance's side, or nil where it has none or a filter's answer is in doubt.
func pick(sides *Sides, green, blue matcher, i *Instance) *Pool {
	switch {
	case green.selects(i):
		return &sides.Green
	case green.whyUnknown != "":
		return nil
	case blue.selects(i):
		return &sides.Blue
	case blue.whyUnknown != "":
		return nil
	case green.takesRest():
		return &sides.Green
	case blue.takesRest():
		return &sides.Blue
	}
	return nil
}

func (s sorter) byVersion(sides *Sides, i *Instance) *Pool {
	switch versionOf(s.c, i) {
	case "":
		sides.Unversioned = append(sides.Unversioned, i.Name())
	case s.versions.Green:
		return &sides.Green
	case s.versions.Blue:
		return &sides.Blue
	}
	return nil
}

func versionOf(c route.Consul, i *Instance) string { return strings.TrimSpace(i.Meta[c.VersionMeta]) }

// matcher is a side's selector, held against the instances of one service.
type matcher struct {
	selector *route.Selector
	// applies is false where the side's instances belong to another service.
	applies bool
	// passed holds the instances that the selector's filter let through.
	passed     map[[2]string]bool
	whyUnknown string
}

func (s sorter) matcher(selector *route.Selector, service string, all Answer) matcher {
	m := matcher{selector: selector, applies: serviceOf(s.c, selector) == service}
	if !m.applies || selector == nil || selector.Filter == "" {
		return m
	}
	filtered := s.answers[query(s.c, service, s.dc, selector.Filter)]
	m.whyUnknown = filtered.WhyUnknown
	if m.whyUnknown == "" && filtered.Index != all.Index {
		m.whyUnknown = "the service kept changing while Consul was read; the next pass reads it again"
	}
	m.passed = make(map[[2]string]bool, len(filtered.Instances))
	for _, i := range filtered.Instances {
		m.passed[[2]string{i.Node, i.ID}] = true
	}
	return m
}

func (m matcher) takesRest() bool { return m.applies && !m.selector.Narrows() }

func (m matcher) selects(i *Instance) bool {
	if !m.applies || !m.selector.Narrows() {
		return false
	}
	for _, tag := range m.selector.Tags {
		if !slices.ContainsFunc(i.Tags, func(t string) bool { return strings.EqualFold(t, tag) }) {
			return false
		}
	}
	for key, want := range m.selector.Meta {
		if have, ok := i.Meta[key]; !ok || have != want {
			return false
		}
	}
	return m.passed == nil || m.passed[[2]string{i.Node, i.ID}]
}
