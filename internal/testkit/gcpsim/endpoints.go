package gcpsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxEndpoints is the most that one call attaches, detaches or lists.
const maxEndpoints = 500

type endpoint struct {
	IP       string `json:"ipAddress"`
	Port     int    `json:"port,omitempty"`
	Instance string `json:"instance,omitempty"`
	attached time.Time
}

func (e endpoint) target() string { return fmt.Sprintf("%s:%d", e.IP, e.Port) }

// AddEndpoints puts targets such as "10.0.0.1:80" in a group, unchecked, as if they had always been
// there. A link to an instance group takes them too.
func (s *Sim) AddEndpoints(group string, targets ...string) {
	defer s.enter()()
	for _, target := range targets {
		at := netip.MustParseAddrPort(target)
		s.endpoints[group] = append(slices.Clip(s.endpoints[group]), endpoint{IP: at.Addr().String(), Port: int(at.Port())})
	}
	s.publish(s.clock.Now())
}

// Endpoints lists the targets in some groups, sorted.
func (s *Sim) Endpoints(groups ...string) (targets []string) {
	defer s.enter()()
	for _, group := range groups {
		for _, e := range s.endpoints[group] {
			targets = append(targets, e.target())
		}
	}
	slices.Sort(targets)
	return targets
}

func (s *Sim) changeEndpoints(link string, body document, attach bool) (effect, *refusal) {
	given, group := body.list("networkEndpoints"), s.resources[link]
	if len(given) == 0 || len(given) > maxEndpoints {
		return nil, invalid("Between 1 and %d endpoints must be given", maxEndpoints)
	}
	after, zone := slices.Clone(s.endpoints[link]), strings.Split(link, "/")[1]
	for _, d := range given {
		e := endpoint{IP: d.text("ipAddress"), Port: cmp.Or(d.number("port"), group.number("defaultPort")), Instance: d.text("instance")}
		i := slices.IndexFunc(after, func(o endpoint) bool { return o.IP == e.IP && o.Port == e.Port && o.Instance == e.Instance })
		ip, err := netip.ParseAddr(e.IP)
		switch kind := group.text("networkEndpointType"); {
		case !attach && i < 0:
			return nil, invalid("Endpoint %s is not in the group", e.target())
		case !attach:
			after = slices.Delete(after, i, i+1)
		case i >= 0:
			return nil, invalid("Endpoint %s is already in the group", e.target())
		case err != nil || !ip.Is4():
			return nil, invalid("Invalid value for field 'ipAddress': %s", e.IP)
		case kind == Hybrid && e.Instance != "":
			return nil, invalid("A hybrid endpoint takes no instance")
		case kind == VMs && s.vms[zone+"/"+path.Base(e.Instance)] != e.IP:
			return nil, invalid("Specified IP address %s doesn't belong to an instance '%s' in %s", e.IP, e.Instance, zone)
		default:
			after = append(after, e)
		}
	}
	return func(at time.Time) {
		for i := len(s.endpoints[link]); i < len(after); i++ {
			after[i].attached = at
		}
		s.endpoints[link] = after
	}, nil
}

// checkers lists the backend services that report health for a group: those in use that it stands
// behind, unless their Envoys check hybrid endpoints for themselves.
func (s *Sim) checkers(group string) (services []string) {
	for _, link := range slices.Sorted(maps.Keys(s.resources)) {
		d := s.resources[link]
		silent := s.resources[group].text("networkEndpointType") == Hybrid && strings.HasPrefix(d.text("loadBalancingScheme"), "INTERNAL")
		if slices.ContainsFunc(d.list("backends"), func(b document) bool { return short(b.text("group")) == group }) && !silent && len(s.users(link)) > 0 {
			services = append(services, link)
		}
	}
	return services
}

// health is empty until an endpoint's first check.
func (s *Sim) health(e endpoint) string {
	checked := s.clock.Now().Add(-HealthLag)
	switch {
	case e.attached.After(checked):
		return ""
	case s.backends[e.target()].upAt(checked):
		return "HEALTHY"
	}
	return "UNHEALTHY"
}

func (s *Sim) listEndpoints(c Call) (any, *refusal) {
	var ask struct{ HealthStatus string }
	all := s.endpoints[c.Resource]
	from, err := strconv.Atoi(cmp.Or(c.Query.Get("pageToken"), "0"))
	if json.Unmarshal(c.Body, &ask) != nil || err != nil || from < 0 || from > len(all) {
		return nil, invalid("The body or the page token is not valid")
	}
	to, checkers := min(from+s.opts.PageSize, len(all)), s.checkers(c.Resource)
	var items []document
	for _, e := range all[from:to] {
		item := document{"networkEndpoint": e}
		var healths []document
		for _, service := range checkers {
			healths = append(healths, document{"backendService": document{"backendService": root + service}, "healthState": s.health(e)})
		}
		if ask.HealthStatus == "SHOW" && healths != nil && s.health(e) != "" {
			item["healths"] = healths
		}
		items = append(items, item)
	}
	page := document{"kind": "compute#networkEndpointGroupsListNetworkEndpoints"}
	if items != nil {
		page["items"] = items
	}
	if to < len(all) {
		page["nextPageToken"] = strconv.Itoa(to)
	}
	return page, nil
}

func (s *Sim) groupHealth(c Call) (any, *refusal) {
	var ask struct{ Group string }
	if json.Unmarshal(c.Body, &ask) != nil || !slices.ContainsFunc(s.resources[c.Resource].list("backends"), func(b document) bool { return short(b.text("group")) == short(ask.Group) }) {
		return nil, invalid("The group is not a backend of the service")
	}
	statuses := []document{}
	for _, e := range s.endpoints[short(ask.Group)] {
		statuses = append(statuses, document{"ipAddress": e.IP, "port": e.Port, "healthState": cmp.Or(s.health(e), "UNHEALTHY")})
	}
	return document{"healthStatus": statuses}, nil
}
