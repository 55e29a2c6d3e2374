package rollout

import (
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
)

// PastVersion is a version that has served or been tried, and so is not released unasked.
type PastVersion struct {
	Name    string `json:"name"`
	Aborted bool   `json:"aborted,omitempty"`
	// GoneSince is when its last instance was seen to have left Consul.
	GoneSince time.Time `json:"gone_since,omitzero"`
}

const (
	// forgetAfter is how long a superseded version must be gone before its return is a deployment
	// rather than a Consul agent coming back. An aborted one is never forgotten that way.
	forgetAfter = 10 * time.Minute
	maxPast     = 100
)

func (o Observation) has(version string) bool {
	return slices.ContainsFunc(o.Census, func(v catalog.Version) bool { return v.Name == version })
}

func (c *change) isNew(version string) bool {
	return version != "" && !slices.ContainsFunc(c.Past, func(p PastVersion) bool { return p.Name == version })
}

// retire notes that a version is no longer new.
func (c *change) retire(version string, aborted bool) {
	if version == "" {
		return
	}
	c.Past = append(slices.DeleteFunc(c.Past, func(p PastVersion) bool { return p.Name == version }), PastVersion{Name: version, Aborted: aborted})
	c.Past = c.Past[max(len(c.Past)-maxPast, 0):]
}

// assignVersions keeps the serving side on its version and gives the idle side the next one.
func (c *change) assignVersions(seen Observation) bool {
	if key := c.route.Consul.VersionMeta; key != c.VersionKey {
		c.VersionKey, c.Versions, c.Past = key, catalog.Versions{}, nil
		return true
	}
	if c.VersionKey == "" || !seen.CensusKnown {
		return false
	}
	serving, alone := c.serving(seen)
	if live := seen.any(func(o plan.Outcome) bool { return o.GreenWeight != nil || o.Of(serving) == nil }); *c.Versions.Of(serving) == "" {
		if !live || *c.Versions.Of(serving.Other()) == "" {
			return c.adopt(seen, serving)
		}
		// A hand edit has sent the traffic to a side without a version. It must not take the other's.
		serving, alone = serving.Other(), false
	}
	c.forget(seen, *c.Versions.Of(serving))

	idle := c.Versions.Of(serving.Other())
	// An abort with nothing left to go back to gives way to a release, so that a fix can ship.
	fixing := c.Stored != nil && c.Stored.Stranded && serving != c.base() && !seen.has(*idle) && (c.Release.Active() || c.rollout().Auto && !seen.Manual)
	if c.Release.Active() && c.Release.Phase != Pending || !alone && !fixing && *idle != "" {
		return false
	}
	next := c.next(seen, *c.Versions.Of(serving), *idle)
	if r := c.Release; r != nil && r.CalledOff && (next == "" || next == *idle) {
		// Left new, the version would be released again at once by rollout.auto.
		if r.CalledOff = false; c.isNew(next) {
			c.retire(next, true)
			return true
		}
	}
	if next == "" || next == *idle {
		return false
	}
	*idle = next
	if c.Stored != nil && c.Stored.Abort && serving.Share(c.Stored.Percent) == 0 {
		// The abort had nothing to go back to, and must not hand all traffic to an untried version.
		if c.Stored.Stranded {
			c.tell(event.Recovered, "version_meta", "the abort had no way back, and gives way to version %s", next)
		}
		c.store(&Stored{Percent: serving.Share(100), By: "version_meta"})
	}
	c.distrust(serving.Other())
	c.tell(event.Command, "version_meta", "version %s fills %s", next, serving.Other()).Version = next
	return true
}

// adopt finds the versions where there is no record: those in the groups, else the oldest.
func (c *change) adopt(seen Observation, serving lb.Side) bool {
	for _, o := range seen.Balancers {
		if o.Of(serving) == nil {
			return false // what an unreadable load balancer holds is not known
		}
	}
	version, other := *seen.Held.Of(serving), *seen.Held.Of(serving.Other())
	for _, v := range seen.Census {
		if version == "" && v.Eligible {
			version = v.Name
		}
	}
	if version == "" {
		return false
	}
	*c.Versions.Of(serving) = version
	if other == version {
		other = ""
	}
	if *c.Versions.Of(serving.Other()) = other; other == "" {
		c.Base = serving
	}
	// What is found on the idle side may have been aborted before.
	c.retire(other, false)
	for _, v := range seen.Census {
		if c.retire(v.Name, false); v.Name == version {
			break
		}
	}
	return true
}

// next returns the version that the idle side should follow. One that is waiting keeps its turn.
func (c *change) next(seen Observation, serving, idle string) string {
	pending := c.Release.Active()
	if pending && c.Release.Version != "" {
		if c.Release.Version == serving {
			return idle
		}
		return c.Release.Version
	}
	next := ""
	for _, v := range seen.Census {
		switch {
		case v.Name == serving || !c.isNew(v.Name):
		case v.Eligible && v.Name == idle:
			return idle
		case v.Eligible && next == "":
			next = v.Name
		}
	}
	if i := slices.IndexFunc(seen.Census, func(v catalog.Version) bool { return v.Name != serving && c.isNew(v.Name) }); next == "" && pending && i >= 0 {
		// A start means the new version, even if its instances are not passing yet.
		return seen.Census[i].Name
	}
	return next
}

// forget drops superseded versions that have been gone for a while.
func (c *change) forget(seen Observation, serving string) {
	if c.isNew(serving) {
		c.retire(serving, false)
	}
	for i := range c.Past {
		switch p := &c.Past[i]; {
		case p.Name == serving || seen.has(p.Name):
			p.GoneSince = time.Time{}
		case p.GoneSince.IsZero():
			p.GoneSince = c.now
		}
	}
	c.Past = slices.DeleteFunc(c.Past, func(p PastVersion) bool {
		return !p.Aborted && !p.GoneSince.IsZero() && c.now.Sub(p.GoneSince) >= forgetAfter
	})
}

// Waiting lists the new versions that are registered and on neither side.
func (s State) Waiting(census []catalog.Version) []string {
	c := change{State: s}
	var names []string
	for _, v := range census {
		if c.isNew(v.Name) && v.Name != s.Versions.Blue && v.Name != s.Versions.Green {
			names = append(names, v.Name)
		}
	}
	return names
}
