package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"canarysync/internal/core/event"
)

// run is one version's time on one route.
type run struct {
	share, peak int
	// exposed is when it first had traffic, whole when it had all, and emptied when it had none again.
	exposed, whole, emptied time.Time
	// The rest is what the route has said of it.
	started, promoted, aborted time.Time
}

type runKey struct{ route, version string }

type oracle struct {
	w *world
	// versions are by target.
	versions map[string]string
	runs     map[runKey]*run
	heard    map[string]bool
	said     []event.Event
	// frozen has the routes that are, with "" for the stack.
	frozen map[string]bool
	found  []string
}

func newOracle(w *world) *oracle {
	return &oracle{w: w, versions: map[string]string{}, runs: map[runKey]*run{}, heard: map[string]bool{}, frozen: map[string]bool{}}
}

func (o *oracle) breach(promise, format string, args ...any) {
	o.found = append(o.found, "broke "+promise+": "+fmt.Sprintf(format, args...))
}

func (o *oracle) of(s *service, version string) *run {
	key := runKey{s.name, version}
	if o.runs[key] == nil {
		o.runs[key] = &run{}
	}
	return o.runs[key]
}

// shares are the percentages that a route's rule gives each version.
func (o *oracle) shares(s *service) map[string]int {
	shares, api := map[string]int{}, o.w.AWS.API()
	for _, rule := range api.Rules(s.listener) {
		for arn, weight := range rule.Weights() {
			if addrs := api.Group(arn).Addrs(); weight > 0 && len(addrs) > 0 {
				shares[o.versions[addrs[len(addrs)-1]]] += weight
			}
		}
	}
	return shares
}

// look takes in the weights after a write.
func (o *oracle) look() {
	s, now := o.w.pass.service, o.w.now()
	shares := o.shares(s)
	for version := range s.instances {
		r, share := o.of(s, version), shares[version]
		if share == r.share {
			continue
		}
		o.w.logf("  %s: %s goes from %d%% to %d%%", s.name, version, r.share, share)
		// A version that has had all the traffic only gets more by an abort or a failover of the next.
		if share > r.share && r.whole.IsZero() && version != "v1" {
			o.judgeRise(s, version, share)
		}
		switch r.share, r.peak = share, max(r.peak, share); {
		case share == 0:
			r.emptied = now
		case share == 100 && r.whole.IsZero():
			r.whole = now
		}
		if r.exposed.IsZero() {
			r.exposed = now
		}
	}
}

func (o *oracle) judgeRise(s *service, version string, share int) {
	o.w.tally["rises"]++
	now := o.w.now()
	if o.frozen[""] || o.frozen[s.name] {
		o.breach("the freeze", "%s raised %s to %d%%", s.name, version, share)
	}
	if s.leader != nil && o.of(s, version).exposed.IsZero() {
		o.w.tally["waves"]++
		ahead := o.of(s.leader, version)
		soaked := ahead.whole.Add(waveSoak)
		if ahead.whole.IsZero() || now.Before(soaked) || ahead.share == 0 && ahead.emptied.Before(soaked) {
			o.breach("the wave", "%s began %s before %s had served it for %s", s.name, version, s.leader.name, waveSoak)
		}
	}
	for _, other := range o.running(s, version, now) {
		o.w.tally["rises in company"]++
		for _, step := range other.steps {
			if peak := o.of(other, version).peak; step < share && peak < step {
				o.breach("the group", "%s raised %s to %d%% before %s had had %d%%", s.name, version, share, other.name, step)
			}
		}
	}
}

// running returns the other members that had said that they were releasing a version at some time.
func (o *oracle) running(s *service, version string, at time.Time) (members []*service) {
	for _, other := range o.w.services {
		r := o.of(other, version)
		ended := !r.aborted.IsZero() && r.aborted.Before(at) || !r.promoted.IsZero() && r.promoted.Before(at)
		if other != s && s.grouped && other.grouped && !r.started.IsZero() && r.started.Before(at) && !ended {
			members = append(members, other)
		}
	}
	return members
}

// hear takes in an event as it reaches the history.
func (o *oracle) hear(e event.Event) {
	if o.heard[e.Route+e.ID] {
		return
	}
	o.heard[e.Route+e.ID], o.said = true, append(o.said, e)
	o.w.logf("  %s said at %s, %s: %s", e.Route, e.At.Format(time.TimeOnly), e.Kind, e.Summary)
	s := o.w.pass.service
	switch r := o.of(s, e.Version); {
	case e.Version == "":
	case e.Kind == event.Started && r.started.IsZero():
		r.started = e.At
	case e.Kind == event.Aborted || e.Kind == event.Rollback:
		if r.aborted.IsZero() {
			r.aborted = e.At
		}
		if strings.HasPrefix(e.By, "group ") && e.Kind == event.Aborted {
			o.w.tally["aborts by the group"]++
		} else if e.By == "rollout.after" {
			o.w.tally["aborts by a leader"]++
		}
	case e.Kind == event.Promoted:
		r.promoted = e.At
		for _, other := range o.running(s, e.Version, e.At) {
			o.w.tally["promotions in company"]++
			if whole := o.of(other, e.Version).whole; whole.IsZero() || whole.After(e.At) {
				o.breach("the group", "%s promoted %s before %s had given it all traffic", s.name, e.Version, other.name)
			}
		}
	}
}

// atRest judges how a version has ended, once nothing moves any more.
func (o *oracle) atRest(version string) {
	for _, s := range o.w.services {
		r := o.of(s, version)
		switch {
		case r.share%100 != 0:
			o.breach("the end", "%s is left with %s at %d%%", s.name, version, r.share)
		case r.share == 0:
		case s.leader != nil && !o.of(s.leader, version).aborted.IsZero():
			o.breach("the wave", "%s serves %s, which %s aborted", s.name, version, s.leader.name)
		case s.grouped:
			o.judgeSplit(s, version)
		}
	}
}

// judgeSplit allows a member to serve what another has aborted only if their releases never met, and that was said.
func (o *oracle) judgeSplit(s *service, version string) {
	r := o.of(s, version)
	for _, other := range o.w.services {
		fallen := o.of(other, version)
		if !other.grouped || other == s || fallen.aborted.IsZero() || fallen.share > 0 {
			continue
		}
		met := !fallen.started.IsZero() && fallen.started.Before(r.promoted) && r.started.Before(fallen.aborted) && (fallen.promoted.IsZero() || r.started.Before(fallen.promoted))
		told := slices.ContainsFunc(o.said, func(e event.Event) bool {
			names := func(one, another *service) bool {
				return e.Route == one.name && (strings.Contains(e.Summary, " of "+another.name) || strings.Contains(e.Summary, "could not be read"))
			}
			return e.Kind.Notifies() && strings.Contains(e.Summary, "; in group shop, ") && strings.Contains(e.Summary, version) && (names(s, other) || names(other, s))
		})
		if o.w.tally["splits"]++; met || !told {
			o.breach("the group", "%s serves %s, which %s rolled back (together: %t, said: %t)", s.name, version, other.name, met, told)
		}
	}
}
