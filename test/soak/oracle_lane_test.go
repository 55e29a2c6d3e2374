package soak

import (
	"maps"
	"slices"
	"strings"
	"time"

	"canarysync/internal/testkit/elbsim"
)

// echoes is how long the product allows for a stale read.
const echoes = 15 * time.Second

// lane is what the oracle knows of one load balancer.
type lane struct {
	name     string
	sim      *elbsim.Sim
	now      func() time.Time
	listener string
	// weightless is true for a target_group, whose rule is somebody else's.
	weightless bool
	// namedRule and named, the side of each group, are what the routes file gives by ARN.
	namedRule   string
	named       map[string]string
	bystanders  []string
	foreignTags map[string]string

	past        []pastRule
	lastWritten *forward
	lostAt      map[string]time.Time
	served      map[string]bool
	// pinned are the groups that the route has given weight since they joined the forward action.
	pinned map[string]bool
	// failedTo is the side that the route's last shift moved everything to because the other was dead.
	failedTo string
	// failedAt is when that was a failover, until a command, a release or a hand edit has a say.
	failedAt time.Time
	// ours is the rule as the route last wrote or found it, and edited whether a hand has been at it.
	ours   *forward
	edited bool

	// What the running pass has been told, and whether any of its calls here failed or was stale.
	toldRule         *forward
	toldGroups       map[string]members
	troubled, cutOff bool
	// outdated are the groups whose answer still showed a healthy target that the route had removed.
	outdated map[string]bool
	// known are the route's writes that the pass has no excuse to overlook. fresh of them are not
	// yet followed by a stored state, and are forgotten if the pass ends without one.
	known []knownWrite
	fresh int
}

type pastRule struct {
	since time.Time
	ours  bool
	forward
}

// knownWrite is a write to the rule, or with a group the removal of a target.
type knownWrite struct {
	at            time.Time
	group, target string
}

func (l *lane) side(arn string) string {
	if side := l.named[arn]; side != "" {
		return side
	}
	for _, side := range sides {
		if strings.Contains(arn, "/web-"+side+"-") {
			return side
		}
	}
	return ""
}

func (l *lane) share(f forward, side string) int {
	return f.share(func(arn string) bool { return l.side(arn) == side })
}

func (l *lane) names(f forward, side string) bool {
	for arn := range f.weights {
		if l.side(arn) == side {
			return true
		}
	}
	return false
}

// pins reports whether sticky cookies can still take clients to a side.
func (l *lane) pins(f forward, side string) bool {
	for arn := range f.weights {
		if l.side(arn) == side && l.pinned[arn] {
			return true
		}
	}
	return false
}

// rule reads the route's rule from the simulator.
func (l *lane) rule() forward {
	for _, r := range l.sim.API().Rules(l.listener) {
		if r.Default || slices.Contains(l.bystanders, r.ARN) {
			continue
		}
		f := forward{arn: r.ARN, weights: r.Weights()}
		for _, c := range r.Conditions {
			f.parked = f.parked || c.Field == "host-header" && strings.HasSuffix(c.Values[0], ".invalid")
		}
		for _, a := range r.Actions {
			if a.Type != "forward" {
				f.actions = append(f.actions, a.Type)
			}
		}
		return f
	}
	return forward{}
}

// groups reads the route's groups from the simulator.
func (l *lane) groups() map[string]members {
	all := map[string]members{}
	for _, g := range l.sim.API().Groups() {
		if l.side(g.ARN) == "" {
			continue
		}
		all[g.ARN] = members{}
		for _, t := range g.Targets {
			if t.State != elbsim.Draining {
				all[g.ARN][t.Addr()] = t.State
			}
		}
	}
	return all
}

// noteRule follows a change to the rule. acknowledged is true for a write that the pass heard succeed.
func (l *lane) noteRule(acknowledged bool) {
	f := l.rule()
	l.past = append(l.past, pastRule{l.now(), acknowledged, f})
	maps.DeleteFunc(l.pinned, func(arn string, _ bool) bool { _, named := f.weights[arn]; return !named })
	if acknowledged {
		l.lastWritten = &f
		l.toldRule, l.known, l.fresh = &f, append(l.known, knownWrite{at: l.now()}), l.fresh+1
	}
}

func (l *lane) removed(arn string, targets []string, call elbsim.Call) {
	for _, target := range targets {
		if call.Error == "" {
			delete(l.toldGroups[arn], target)
			l.known, l.fresh = append(l.known, knownWrite{l.now(), arn, target}), l.fresh+1
		}
	}
}

// readRule notes that the pass was shown the rule as it was at a time.
func (l *lane) readRule(asOf time.Time) {
	for _, w := range l.known {
		if w.group == "" && w.at.After(asOf) {
			asOf = w.at
		}
	}
	l.toldRule = &forward{}
	for _, p := range l.past {
		if !p.since.After(asOf) {
			l.toldRule = &p.forward
		}
	}
	// A hand edit that puts back what the route has just replaced cannot be told from a stale answer.
	for i, p := range l.past {
		if p.ours && l.now().Sub(p.since) < echoes && maps.Equal(l.past[i-1].weights, l.toldRule.weights) && l.edited {
			l.toldRule = l.lastWritten
		}
	}
}

// readGroup notes that the pass was shown a group's targets as they were at a time.
func (l *lane) readGroup(arn string, shown members, asOf time.Time) {
	l.outdated[arn] = false
	for _, w := range l.known {
		if w.group == arn && w.at.After(asOf) && shown[w.target] != "" {
			l.outdated[arn] = l.outdated[arn] || shown[w.target] == elbsim.Healthy
			delete(shown, w.target)
		}
	}
	l.toldGroups[arn] = shown
}

func (l *lane) beginPass() {
	l.known = slices.DeleteFunc(l.known[:len(l.known)-l.fresh], func(w knownWrite) bool { return l.now().Sub(w.at) > maxStale })
	l.outdated = map[string]bool{}
	l.toldRule, l.toldGroups, l.troubled, l.cutOff, l.fresh = nil, map[string]members{}, false, false, 0
}
