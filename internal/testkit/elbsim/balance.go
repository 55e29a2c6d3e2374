package elbsim

import (
	"slices"
	"time"
)

// wheel is smooth weighted round robin: over a whole turn each group gets exactly its share.
type wheel struct {
	groups []Weighted
	credit []int
}

func (w *wheel) next(groups []Weighted) string {
	if !slices.Equal(w.groups, groups) {
		w.groups, w.credit = groups, make([]int, len(groups))
	}
	best, total := 0, 0
	for i, g := range groups {
		w.credit[i] += g.Weight
		total += g.Weight
		if w.credit[i] > w.credit[best] {
			best = i
		}
	}
	w.credit[best] -= total
	return groups[best].ARN
}

// routable lists the targets that new traffic may reach. With too few healthy ones the group fails
// open, but never to a target that has not finished its first check.
func (s *Sim) routable(g *group, now time.Time) []Target {
	configured := now.Add(-s.opts.Delay)
	spec := g.spec.at(configured)
	if spec == nil {
		return nil
	}
	var healthy, checked []Target
	for _, t := range s.targetsAt(g, configured, now) {
		switch t.State {
		case Healthy, Unavailable:
			healthy, checked = append(healthy, t), append(checked, t)
		case Unhealthy, UnhealthyDraining:
			checked = append(checked, t)
		}
	}
	if len(healthy) < max(1, spec.number(attrFailOpenCount)) || 100*len(healthy) < spec.number(attrFailOpenPercent)*len(checked) {
		return checked
	}
	return healthy
}

// nextTarget takes the group's targets in turn. It returns "" if there is none.
func (s *Sim) nextTarget(g *group, now time.Time) string {
	targets := s.routable(g, now)
	if len(targets) == 0 {
		return ""
	}
	return g.takeTurn(targets)
}

func (g *group) takeTurn(targets []Target) string {
	g.turn++
	return targets[g.turn%len(targets)].Addr()
}

// endpoint is how a target can be reached at one moment.
type endpoint struct {
	backend
	running bool
}

func (s *Sim) endpoint(target string, now time.Time) endpoint {
	b := s.backends[target]
	if b == nil {
		return endpoint{}
	}
	return endpoint{*b, b.up.at(now)}
}
