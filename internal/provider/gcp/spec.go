package gcp

import (
	"path"
	"slices"
	"strings"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// link names a resource from projects/ onward, which is the part that all its spellings share.
type link string

// The collections that a route deals with.
const (
	urlMaps         = "urlMaps"
	backendServices = "backendServices"
	endpointGroups  = "networkEndpointGroups"
	instanceGroups  = "instanceGroups"
	forwardingRules = "forwardingRules"
)

var nouns = map[string]string{
	urlMaps: "URL map", backendServices: "backend service", endpointGroups: "endpoint group",
	instanceGroups: "instance group", forwardingRules: "forwarding rule", "addresses": "address",
}

func (l link) name() string       { return path.Base(string(l)) }
func (l link) collection() string { return path.Base(path.Dir(string(l))) }
func (l link) project() string    { return l.after("projects") }

// zone is empty for a global resource.
func (l link) zone() string { return l.after("zones") }

func (l link) after(word string) string {
	parts := strings.Split(string(l), "/")
	for i := 0; i+1 < len(parts); i += 2 {
		if parts[i] == word {
			return parts[i+1]
		}
	}
	return ""
}

func (l link) label() string {
	if noun, known := nouns[l.collection()]; known {
		return noun + " " + path.Join(l.zone(), l.name())
	}
	return string(l)
}

// balancer is an entry of load_balancers, with its settings at hand.
type balancer struct {
	route.LoadBalancer
	route.GCP
}

func balancerOf(b route.LoadBalancer) balancer {
	settings, _ := b.Settings.(route.GCP)
	return balancer{b, settings}
}

// spec is what the routes file asks of one load balancer.
type spec struct {
	route route.Route
	entry balancer
	owner lb.Owner
}

// link completes a name or a partial link. It is empty for an empty text.
func (sp spec) link(collection, text string) link { return link(sp.entry.GoogleLink(collection, text)) }

func (sp spec) urlMap() link { return sp.link(urlMaps, sp.entry.URLMap) }

func (sp spec) frontend() link {
	if sp.entry.ForwardingRule == nil {
		return ""
	}
	return sp.link(forwardingRules, sp.entry.ForwardingRule.Name)
}

// services lists the sides that the routes file names, as yet unread.
func (sp spec) services() []*service {
	var all []*service
	add := func(side lb.Side, name string, groups []string) {
		if name == "" {
			return
		}
		svc := &service{link: sp.link(backendServices, name), side: side}
		for _, text := range groups {
			svc.groups = append(svc.groups, &group{link: sp.link(endpointGroups, text)})
		}
		all = append(all, svc)
	}
	add(lb.Blue, sp.entry.BlueBackendService, sp.entry.BlueEndpointGroups)
	add(lb.Green, sp.entry.GreenBackendService, sp.entry.GreenEndpointGroups)
	return all
}

func (sp spec) names(l link) bool {
	return l == sp.frontend() || slices.ContainsFunc(sp.services(), func(s *service) bool { return s.link == l })
}

// passedOn reports whether another load balancer of the route names a resource, and so looks after it.
func (sp spec) passedOn(l link) bool {
	return slices.ContainsFunc(sp.route.LoadBalancers, func(b route.LoadBalancer) bool {
		return b.Type == route.TypeGCP && b.Key() != sp.entry.Key() && spec{entry: balancerOf(b)}.names(l)
	})
}

// dropped reports whether the routes file no longer lists this load balancer.
func (sp spec) dropped() bool {
	return !slices.ContainsFunc(sp.route.LoadBalancers, func(b route.LoadBalancer) bool { return b.Key() == sp.entry.Key() })
}
