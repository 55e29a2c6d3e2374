package observe

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"canarysync/internal/core/lb"
)

// findDrift notices what someone else has changed since the last look. A resource that we have just
// written to is passed over, since the difference is more likely a read that lags.
func (r *reader) findDrift() {
	if r.Suspended || r.read.Leaving || !r.Writable() {
		return
	}
	r.findSettingsDrift()
	for _, g := range r.Groups {
		if r.catalog.Of(g.Side).Fed && !g.Retired {
			r.findMemberDrift(g)
		}
	}
}

func wroteTo(writes []Write, resource string) bool {
	return slices.ContainsFunc(writes, func(w Write) bool { return w.Resource == resource && w.Verb != lb.Shift })
}

// findSettingsDrift reports differences from a definition that the load balancer once matched.
func (r *reader) findSettingsDrift() {
	differing := slices.DeleteFunc(r.Managed(), func(res lb.Resource) bool { return res.Exists() && len(res.Tags)+len(res.Settings) == 0 })
	if len(differing) == 0 {
		if r.View.Full {
			r.Memory.Fingerprint = r.Fingerprint
		}
		return
	}
	onceMatched := r.Memory.Fingerprint == r.Fingerprint
	r.Memory.Fingerprint = ""
	for _, res := range differing {
		if onceMatched && !wroteTo(r.writes, res.Key) {
			r.Drift = append(r.Drift, describeDrift(res))
		}
	}
}

func describeDrift(res lb.Resource) string {
	if !res.Exists() {
		return res.Label + " had been deleted outside canarysync"
	}
	var keys []string
	for _, change := range slices.Concat(res.Tags, res.Settings) {
		keys = append(keys, change.Key)
	}
	return fmt.Sprintf("%s had been changed outside canarysync: %s", res.Label, strings.Join(keys, ", "))
}

// findMemberDrift compares a group's members with those of the last look, unless we have written since.
func (r *reader) findMemberDrift(g *Group) {
	now := digest(r.members[g.Key].members)
	switch {
	case !g.Confirmed || len(r.View.Running) > 0:
		now = 0
	case wroteTo(r.read.Memory.Writes, g.Key):
	case g.Digest != 0 && g.Digest != now:
		r.Drift = append(r.Drift, fmt.Sprintf("the targets of %s had been changed outside canarysync", g.Label))
	}
	g.Digest = now
}

// digest sums the members in any order. It is never 0.
func digest(members []member) uint32 {
	var sum uint32
	for _, m := range members {
		sum += crc32.ChecksumIEEE([]byte(m.String()))
	}
	return sum | 1<<31
}

// Managed lists the groups that the routes file asks for, and the rule once a shift has created it.
func (b *Balancer) Managed() []lb.Resource {
	var all []lb.Resource
	for _, g := range b.View.Groups {
		if !g.Retired {
			all = append(all, g.Resource)
		}
	}
	if rule := b.View.Rule; rule != nil && rule.Exists() {
		all = append(all, rule.Resource)
	}
	return all
}
