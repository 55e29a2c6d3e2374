package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/words"
)

// oldSide is the side that a release beginning now would take the traffic from.
func (m *machine) oldSide() lb.Side {
	if m.askedForOtherSide() {
		return m.Serving()
	}
	return cmp.Or(m.idleSide(), m.Serving().Other()).Other()
}

// askedForOtherSide reports whether the release is of the version on the side that is not serving. Whatever
// weight that has been given, it has yet to be judged.
func (m *machine) askedForOtherSide() bool {
	return m.Release.Version != "" && m.Release.Version == m.Sides.Of(m.Serving().Other()).Version
}

// whyNotBegin says what a pending release waits for, or is empty.
func (m *machine) whyNotBegin() string {
	for _, b := range m.facts.Balancers {
		if given := m.Balancers[b.Key].Weight; given == nil || !b.Reached(*given) {
			return b.Label + " could not be read, or does not have the route's weight"
		}
	}
	consul, asked := m.facts.Consul, m.Release.Version
	switch version := m.Sides.Of(m.oldSide().Other()).Version; {
	case m.GoingBack() || consul.Promoting:
		return "an abort, a failover or a retag is still under way"
	case m.route.Consul.VersionMeta == "":
	case !consul.Known():
		return consul.WhyUnknown
	case asked != "" && asked == m.Sides.Of(m.oldSide()).Version:
		return m.Name(m.oldSide()) + " is the serving version, but is not fit or does not have all the traffic"
	case asked != "" && asked != version && slices.Contains(*consul.Versions.Of(m.oldSide().Other()), asked):
		return fmt.Sprintf("%s holds more instances of another version than of %s; take out all but %[2]s", m.oldSide().Other(), asked)
	case !consul.Has(version) || asked != "" && asked != version:
		return fmt.Sprintf("no instance of a new version is registered with meta %q", m.route.Consul.VersionMeta)
	}
	return ""
}

func (m *machine) canBegin() bool { return m.whyNotBegin() == "" }

func (m *machine) begin() {
	r, from := m.Release, m.oldSide()
	r.To, r.Version, r.OldVersion = from.Other(), m.Sides.Of(from.Other()).Version, m.Sides.Of(from).Version
	m.store(nil)
	m.serve(from, Candidate)
	m.trackBaselines()
	m.retire(r.Version, Previous)
	if r.Skipping {
		m.enterStep(len(r.Steps) - 1)
	} else {
		m.enterStep(0)
	}
	m.tellRelease(event.Started, r.By, "started, from %s to %s in %s", m.Name(from), m.Name(r.To), words.Count(len(r.Steps), "step"))
}

// alreadyServes reports whether the version that was asked for is as a promotion would leave it.
func (m *machine) alreadyServes() bool {
	side, version := m.Serving(), m.Release.Version
	if version == "" || version != m.Sides.Of(side).Version || m.WasAborted(version) {
		return false
	}
	return m.idleSide() == side.Other() && m.quiet(side.Other()) && m.isFit(side)
}

func (m *machine) promoteAsItIs() {
	r := m.Release
	r.To, r.Reason = m.Serving(), "that version already serves"
	m.tellRelease(event.Promoted, "canarysync", "is promoted: %s", r.Reason)
}
