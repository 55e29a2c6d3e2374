package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
)

// PastVersion is a version that has served or been tried, and so is not released unasked.
type PastVersion struct {
	Name string
	// Role is Aborted or Previous.
	Role Role
	// GoneSince is when its last instance was seen to have left Consul.
	GoneSince time.Time
}

const (
	// forgetAfter is how long a superseded version must be gone before its return is a deployment
	// rather than a Consul agent coming back. An aborted one is never forgotten that way.
	forgetAfter = 10 * time.Minute
	maxPast     = 100
)

func (s State) isNew(version string) bool {
	return version != "" && !slices.ContainsFunc(s.Past, func(p PastVersion) bool { return p.Name == version })
}

// WasAborted reports whether a version was aborted, and has not been released since.
func (s State) WasAborted(version string) bool {
	return slices.ContainsFunc(s.Past, func(p PastVersion) bool { return p.Name == version && p.Role == Aborted })
}

// retire notes that a version is no longer new.
func (m *machine) retire(version string, role Role) {
	if version == "" {
		return
	}
	m.Past = append(slices.DeleteFunc(m.Past, func(p PastVersion) bool { return p.Name == version }), PastVersion{Name: version, Role: role})
	m.Past = m.Past[max(len(m.Past)-maxPast, 0):]
}

// forgetVersions drops superseded versions that have been gone for a while.
func (m *machine) forgetVersions() {
	serving := m.Sides.Of(m.Serving()).Version
	if m.isNew(serving) {
		m.retire(serving, Previous)
	}
	for i := range m.Past {
		switch p := &m.Past[i]; {
		case p.Name == serving || m.facts.Consul.Has(p.Name):
			p.GoneSince = time.Time{}
		case p.GoneSince.IsZero():
			p.GoneSince = m.now
		}
	}
	m.Past = slices.DeleteFunc(m.Past, func(p PastVersion) bool {
		return p.Role != Aborted && !p.GoneSince.IsZero() && m.now.Sub(p.GoneSince) >= forgetAfter
	})
}

// assignVersions keeps each side that has traffic on its version, and gives a free side the next one.
func (m *machine) assignVersions() {
	if m.Versions() == (catalog.Versions{}) {
		m.adoptVersions()
		return
	}
	m.forgetVersions()
	free := m.freeSide()
	if free == "" {
		return
	}
	held, next := m.Sides.Of(free), m.nextVersion(free)
	if next == "" || next == held.Version && (held.Role == Candidate || !m.isNew(next)) {
		return
	}
	if m.Abort != nil && m.wanted().gives(free) {
		// The abort had nothing to go back to, and must not hand all traffic to an untried version.
		m.store(&Stored{Percent: free.Share(0), By: "version_meta", Cause: ByCommand})
	}
	held.Version = next
	m.serve(free.Other(), Candidate)
	m.tell(event.Command, "version_meta", "version %s fills %s", next, free).Version = next
}

// freeSide returns the side that may be given another version, or "".
func (m *machine) freeSide() lb.Side {
	if m.Release.Begun() || m.GoingBack() {
		return ""
	}
	for _, side := range lb.Sides {
		if m.Sides.Of(side).Version == "" {
			return side
		}
	}
	if m.Stranded() && m.soleSide() == m.Abort.From && m.givesUpWayBack() {
		return m.Abort.From.Other()
	}
	return m.idleSide()
}

// givesUpWayBack reports whether an abort with nothing to go back to gives way to a release, so that a fix can
// ship. Unasked, it waits for old instances that may yet recover, for as long as the aborted version works.
func (m *machine) givesUpWayBack() bool {
	consul, from := m.facts.Consul, m.Abort.From
	old := m.Sides.Of(from.Other()).Version
	if slices.ContainsFunc(consul.Census, func(v catalog.Version) bool { return v.Name == old && v.Eligible }) {
		return false
	}
	return m.Release.Active() || m.rollout().StartsUnasked() && (!consul.Has(old) || m.facts.Any(func(b *observe.Balancer) bool { return b.Side(from).Down }))
}

// waitingNotices name the versions that wait for a side, and what keeps it.
func (m *machine) waitingNotices() []notice.Notice {
	var names []string
	for _, v := range m.waiting() {
		names = append(names, v.Name)
	}
	switch {
	case len(names) == 0 || !m.route.Consul.SidesByVersion():
		return nil
	case m.Stranded() && m.soleSide() == m.Abort.From:
		return []notice.Notice{notice.New(notice.Warning, notice.Queued, "version %s waits, because its side is kept for going back to %s; once that has no passing instance, %s frees it",
			listVersions(names), m.Name(m.Abort.From.Other()), m.command("rollout start"))}
	}
	return []notice.Notice{notice.New(notice.Warning, notice.Queued, "waiting for the idle side to be free: version %s", listVersions(names))}
}

// nextVersion returns the version that a free side should follow, or "". One that is there keeps its place.
func (m *machine) nextVersion(free lb.Side) string {
	held, other := m.Sides.Of(free).Version, m.Sides.Of(free.Other()).Version
	if r := m.Release; r.Active() && r.Version != "" {
		if r.Version == other {
			return ""
		}
		return r.Version
	}
	fresh := slices.DeleteFunc(slices.Clone(m.facts.Consul.Census), func(v catalog.Version) bool { return v.Name == other || !m.isNew(v.Name) })
	if slices.ContainsFunc(fresh, func(v catalog.Version) bool { return v.Eligible && v.Name == held }) {
		return held
	}
	if i := slices.IndexFunc(fresh, func(v catalog.Version) bool { return v.Eligible }); i >= 0 {
		return fresh[i].Name
	}
	if m.Release.Active() && len(fresh) > 0 {
		return fresh[0].Name // a start means the new version, even if its instances are not passing yet
	}
	return ""
}

// waiting lists the new versions that are registered and on neither side.
func (m *machine) waiting() (versions []catalog.Version) {
	for _, v := range m.facts.Consul.Census {
		if m.isNew(v.Name) && v.Name != m.Sides.Blue.Version && v.Name != m.Sides.Green.Version {
			versions = append(versions, v)
		}
	}
	return versions
}

// firstNew returns the oldest waiting version that has a passing instance, or "".
func (m *machine) firstNew() string {
	waiting := m.waiting()
	if i := slices.IndexFunc(waiting, func(v catalog.Version) bool { return v.Eligible }); i >= 0 {
		return waiting[i].Name
	}
	return ""
}

// adoptVersions finds the versions where there is no record: those in the groups, else the oldest.
func (m *machine) adoptVersions() {
	// What an unreadable load balancer holds is not known.
	if !m.facts.AllRead() {
		return
	}
	side, census := m.firstServing(), m.facts.Consul.Census
	version, other := m.heldVersions(side)
	if i := slices.IndexFunc(census, func(v catalog.Version) bool { return v.Eligible }); version == "" && i >= 0 {
		version = census[i].Name
	}
	if version == "" {
		return
	}
	m.Sides.Of(side).Version = version
	if other == "" || other == version {
		m.serve(side, Empty)
	} else {
		// What is found on the other side may have been aborted before, so it waits for a start.
		m.Sides.Of(side.Other()).Version = other
		m.retire(other, Previous)
		if m.Role(lb.Green) == Empty {
			m.Sides.Green.Role = Candidate
		}
	}
	for _, v := range census {
		if m.retire(v.Name, Previous); v.Name == version {
			break
		}
	}
}

// firstServing returns the side that has all the traffic, or is about to, or else blue.
func (m *machine) firstServing() lb.Side {
	allGreen := func(b *observe.Balancer) bool {
		if b.Weight == nil {
			return !m.wanted().gives(lb.Blue) && !m.wanted().Keep
		}
		return *b.Weight == 100
	}
	if m.facts.All(allGreen) {
		return lb.Green
	}
	return lb.Blue
}

func (m *machine) heldVersions(side lb.Side) (own, other string) {
	for _, b := range m.facts.Balancers {
		if b.Weighted() {
			own, other = cmp.Or(own, *b.Held.Of(side)), cmp.Or(other, *b.Held.Of(side.Other()))
		} else {
			own = cmp.Or(own, b.Held.Green) // the one group is the serving side's
		}
	}
	return own, other
}

// listVersions writes out a side's versions.
func listVersions(versions []string) string {
	names := make([]string, len(versions))
	for i, version := range versions {
		names[i] = cmp.Or(version, "one with no name")
	}
	return fmt.Sprintf("%.200s", strings.Join(names, ", "))
}

// alsoHolds names what a side that a selector fills holds beside its own version, to follow its name.
func (m *machine) alsoHolds(side lb.Side) string {
	others := slices.DeleteFunc(slices.Clone(*m.facts.Consul.Versions.Of(side)), func(v string) bool { return v == m.Sides.Of(side).Version })
	if len(others) == 0 {
		return ""
	}
	return ", which also holds " + listVersions(others)
}
