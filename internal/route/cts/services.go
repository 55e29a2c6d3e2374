package cts

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"canarysync/internal/route"
)

// watched lists the task's services, each as a monitor with one Name.
func (c *conversion) watched() (services []monitor, err error) {
	for _, id := range c.task.Services {
		s, described := c.config.services[id]
		if !described {
			s.Name = id
		}
		services = append(services, s)
	}
	for _, block := range slices.Concat(c.task.Condition, c.task.ModuleInput, c.task.SourceInput) {
		for _, label := range slices.Sorted(maps.Keys(block)) {
			if label != "services" {
				c.note("its %q block was not carried over; a route syncs when its services change, and on a schedule", label)
				continue
			}
			for _, m := range block[label] {
				names, err := namesIn(m)
				if err != nil {
					return nil, err
				}
				for _, m.Name = range names {
					services = append(services, m)
				}
			}
		}
	}
	if len(services) == 0 {
		return nil, errors.New(`it names no service; list them in condition "services"`)
	}
	return services, nil
}

// fixedNames matches a regular expression that is only a list: ^web$ or ^(web|gateway)$.
var fixedNames = regexp.MustCompile(`^\^(?:([\w-]+)|\((?:\?:)?([\w-]+(?:\|[\w-]+)*)\))\$$`)

func namesIn(m monitor) ([]text, error) {
	if m.Regexp == "" {
		return m.Names, nil
	}
	match := fixedNames.FindStringSubmatch(string(m.Regexp))
	if match == nil {
		return nil, fmt.Errorf("it picks services by the pattern %q, and a route follows one service; replace regexp with names", m.Regexp)
	}
	var names []text
	for name := range strings.SplitSeq(match[1]+match[2], "|") {
		names = append(names, text(name))
	}
	return names, nil
}

func (m monitor) meta() map[string]text {
	all := map[string]text{}
	for _, part := range m.Meta {
		maps.Copy(all, part)
	}
	return all
}

// consul returns the route's consul block and the application's monitor.
func (c *conversion) consul(kind string) (route.Consul, monitor, error) {
	services, err := c.watched()
	if err != nil {
		return route.Consul{}, monitor{}, err
	}
	out := route.Consul{Address: "node_name", AllowWarning: new(false), ServiceKind: kind}
	app := services[0]
	switch {
	case kind == "" && len(services) > 1:
		return out, app, fmt.Errorf("it watches %d services with no service_kind, and a route follows one; list only the application, or set service_kind", len(services))
	case kind != "" && len(services) != 2:
		return out, app, fmt.Errorf("service_kind needs one application and one gateway, and it watches %d services; list just those two", len(services))
	case kind != "":
		i, known := c.gatewayAmong(services, kind)
		if !known {
			return out, app, fmt.Errorf("nothing says whether %s or %s is the gateway; give --state, or put cts_user_defined_meta.host on the application's service block alone",
				services[0].Name, services[1].Name)
		}
		app = services[1-i]
		if out.Gateway, err = c.gateway(services[i], app, kind); err != nil {
			return out, app, err
		}
	}
	out.Service, out.Namespace, out.Filter = string(app.Name), string(app.Namespace), string(app.Filter)
	if app.Datacenter != "" {
		out.Datacenters = []string{string(app.Datacenter)}
	}
	if app.Tag != "" {
		out.Green = &route.Selector{Tags: []string{string(app.Tag)}}
	}
	return out, app, nil
}

// gatewayAmong picks the gateway of two services. The module asked Consul for their kinds; here,
// the first sign that holds for exactly one of them decides.
func (c *conversion) gatewayAmong(services []monitor, kind string) (int, bool) {
	for _, sign := range []func(monitor) bool{
		func(m monitor) bool { return strings.EqualFold(string(m.Name), kind) },
		c.groupIsNamedAfter,
		func(m monitor) bool { return m.meta()["host"] == "" },
		func(m monitor) bool { return strings.Contains(strings.ToLower(string(m.Name)), "gateway") },
	} {
		if sign(services[0]) != sign(services[1]) {
			return slices.IndexFunc(services, sign), true
		}
	}
	return 0, false
}

// groupIsNamedAfter relies on the module's name for its group: the targets' service and datacenter.
func (c *conversion) groupIsNamedAfter(m monitor) bool {
	return c.live != nil && slices.ContainsFunc(c.live.groups, func(g liveGroup) bool {
		return strings.HasPrefix(g.Name, string(m.Name+"-"+m.Datacenter))
	})
}

// gateway returns the value of consul.gateway.
func (c *conversion) gateway(gateway, app monitor, kind string) (string, error) {
	if gateway.Datacenter != app.Datacenter || cmp.Or(gateway.Namespace, "default") != cmp.Or(app.Namespace, "default") {
		return "", fmt.Errorf("%s and %s differ in datacenter or namespace, and a route reads both in the same; give both service blocks the same", app.Name, gateway.Name)
	}
	if gateway.Filter != "" || gateway.Tag != "" {
		c.note("the filter or tag no longer narrows %s, so all of its passing instances become targets; check the plan", gateway.Name)
	}
	c.note("%s was taken to be the gateway and %s the application", gateway.Name, app.Name)
	if string(gateway.Name) == kind {
		return "", nil
	}
	return string(gateway.Name), nil
}
