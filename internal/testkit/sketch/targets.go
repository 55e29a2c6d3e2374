package sketch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
)

const canary = "canary"

// target is what Consul and the load balancer say of one address. Each is empty where it does not list it.
type target struct {
	status catalog.Status
	health lb.Health
}

// targetWords are the words for targets. "gone/unhealthy" replaces the load balancer's half, and
// "critical/out" is not registered. "ok@v2" and "ok@dc2" give a version or a datacenter. "ok*3" is three.
var targetWords = map[string]target{
	"ok":       {catalog.Passing, lb.Healthy},
	"starting": {catalog.Passing, lb.Initial},
	"sick":     {catalog.Passing, lb.Unhealthy},
	"new":      {catalog.Passing, ""},
	"refused":  {catalog.Passing, ""}, // the load balancer will not take it
	"noroom":   {catalog.Passing, ""}, // nor this one, for a quota
	"skipped":  {catalog.Passing, ""}, // it has no usable address
	"critical": {catalog.Critical, lb.Healthy},
	"dead":     {catalog.Critical, lb.Unhealthy},
	"maint":    {catalog.Maintenance, lb.Healthy},
	"gone":     {"", lb.Healthy},
	"-":        {}, // keeps the numbers of those after it
}

// fleets are the first letters of targets' names, in the order in which they were registered.
const fleets = "bgn"

func (w *world) address(name string) lb.Target {
	return lb.Target{ID: fmt.Sprintf("10.0.%d.%d", strings.IndexByte(fleets, name[0]), 100+w.number(name[1:])), Port: 80}
}

func (w *world) nameOf(t lb.Target) string {
	octets := strings.Split(t.ID, ".")
	return fmt.Sprintf("%c%d", fleets[w.number(octets[2])], w.number(octets[3])-100)
}

func (w *world) expand(words []string) (all []string) {
	for _, word := range words {
		count := 1
		if one, times, repeated := strings.Cut(word, "*"); repeated {
			word, count = one, w.number(times)
		}
		all = append(all, slices.Repeat([]string{word}, count)...)
	}
	return all
}

// setTargets replaces the blue, green or next fleet in Consul, and in its side's group on some load balancers.
func (w *world) setTargets(on []*balancer, fleet, version string, words []string) {
	maps.DeleteFunc(w.instances, func(name string, _ catalog.Instance) bool { return name[0] == fleet[0] })
	for i, word := range w.expand(words) {
		w.register(fmt.Sprintf("%c%d", fleet[0], i+1), version, word)
	}
	for _, b := range on {
		w.setMembers(w.group(b, strings.Replace(fleet, "next", "green", 1)), fleet[0], words)
	}
}

// parseTarget splits a word such as "gone/unhealthy@dc2".
func (w *world) parseTarget(word string) (kind string, t target, at string) {
	word, at, _ = strings.Cut(word, "@")
	kind, health, hasHealth := strings.Cut(word, "/")
	t, known := targetWords[kind]
	require.True(w.t, known, "%q is no word for a target", kind)
	if hasHealth {
		t.health = w.health(health)
	}
	return kind, t, at
}

func (w *world) health(word string) lb.Health {
	if word == "out" {
		return ""
	}
	require.Contains(w.t, []lb.Health{lb.Healthy, lb.Unchecked, lb.Initial, lb.Unhealthy, lb.Unused, lb.Draining}, lb.Health(word))
	return lb.Health(word)
}

func (w *world) register(name, version, word string) {
	kind, t, at := w.parseTarget(word)
	if t.status == "" {
		return
	}
	i := catalog.Instance{
		Datacenter: "dc1", Node: name, ID: "web", Status: t.status, Address: w.address(name).ID, Port: 80,
		Meta: map[string]string{"version": version}, Created: uint64(strings.IndexByte(fleets, name[0])),
	}
	switch {
	case strings.HasPrefix(at, "dc"):
		i.Datacenter = at
	case at != "":
		i.Meta["version"] = at
	}
	if name[0] != 'b' {
		i.Tags = []string{canary}
	}
	if kind == "skipped" {
		i.Address = "web.example.com"
	}
	w.instances[name] = i
}

func (w *world) setMembers(g *lb.Group, fleet byte, words []string) {
	g.Members = slices.DeleteFunc(g.Members, func(m lb.Member) bool { return w.nameOf(m.Target)[0] == fleet })
	g.Refused = slices.DeleteFunc(g.Refused, func(r lb.Rejection) bool { return w.nameOf(r.Target)[0] == fleet })
	for i, word := range w.expand(words) {
		kind, t, _ := w.parseTarget(word)
		address := w.address(fmt.Sprintf("%c%d", fleet, i+1))
		setHealth(g, address, t.health)
		if kind == "refused" || kind == "noroom" {
			g.Refused = append(g.Refused, lb.Rejection{Target: address, Why: kind, NoRoom: kind == "noroom"})
		}
	}
}

// setHealth makes a target a member, or with no health takes it out.
func setHealth(g *lb.Group, t lb.Target, health lb.Health) {
	g.Members = slices.DeleteFunc(g.Members, func(m lb.Member) bool { return m.Target == t })
	if health != "" {
		g.Members = append(g.Members, lb.Member{Target: t, Health: health})
	}
}
