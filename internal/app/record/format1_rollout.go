package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/rollout"
)

type format1Rollout struct {
	Stored *format1Weight `json:"stored"`
	// Epoch counts the decisions about the weight.
	Epoch int `json:"epoch"`
	// Base is where an abort goes. After a promotion that is still the old side. Empty is blue.
	Base lb.Side `json:"base"`
	// Untried holds something new or aborted. Emptied has been seen idle and without instances.
	Untried       lb.Side   `json:"untried"`
	Emptied       lb.Side   `json:"emptied"`
	PromotedSince time.Time `json:"promoted_since"`
	Suspended     bool      `json:"suspended"`
	// Release also has "from", which is the other side than "to".
	Release    *storedRelease       `json:"release"`
	VersionKey string               `json:"version_key"`
	Versions   map[lb.Side]string   `json:"versions"`
	Past       []format1PastVersion `json:"past"`
}

type format1Weight struct {
	Percent int `json:"percent"`
	// By is all that tells the cause of a weight that is not an abort's.
	By         string `json:"by"`
	Abort      bool   `json:"abort"`
	ByOperator bool   `json:"by_operator"`
	// Stranded is true once it has been told that the abort has no way back.
	Stranded bool `json:"stranded"`
}

type format1PastVersion struct {
	Name      string    `json:"name"`
	Aborted   bool      `json:"aborted"`
	GoneSince time.Time `json:"gone_since"`
}

func (old format1State) rollout() rollout.State {
	r := old.Rollout
	s := rollout.State{
		Release: r.release(), Suspended: r.Suspended, VersionKey: r.VersionKey, Promotion: rollout.Promotion{Since: r.PromotedSince},
		Past: each(r.Past, format1PastVersion.load), Balancers: map[string]rollout.Balancer{},
	}
	for key, b := range old.Balancers {
		if b.Memory.Seen {
			s.Balancers[key] = rollout.Balancer{Weight: b.Memory.Weight, Failover: b.Memory.failover(r.Epoch)}
		}
	}
	if s.Stored = r.weight(s.Release); s.Stored != nil && s.Stored.Cause == rollout.ByPromotion {
		s.Promotion.Release, s.Promotion.Side, s.Promotion.Replaced = s.Release.Number, s.Release.To, s.Release.OldVersion
	}
	s.Abort = old.abort(s)
	s.Sides = old.sides(s)
	return s
}

func (p format1PastVersion) load() rollout.PastVersion {
	past := rollout.PastVersion{Name: p.Name, Role: rollout.Previous, GoneSince: p.GoneSince}
	if p.Aborted {
		past.Role = rollout.Aborted
	}
	return past
}

func (r format1Rollout) aborting() bool { return r.Stored != nil && r.Stored.Abort }

func (r format1Rollout) release() *rollout.Release {
	release := r.Release.load()
	switch {
	case release == nil:
	case release.Begun():
		// It began without rule 11, and nobody counted its baseline. Under the rule, its weight could fall.
		release.Forced = true
	case release.Phase == rollout.RollingBack && !r.aborting():
		release.Phase = rollout.Superseded
	case r.VersionKey == "" && r.Emptied != "":
		// Without versions this was never unset. What was called off has left since.
		release.CalledOff = false
	}
	return release
}

func (r format1Rollout) weight(release *rollout.Release) *rollout.Stored {
	if r.Stored == nil {
		return nil
	}
	w := &rollout.Stored{Percent: r.Stored.Percent, By: r.Stored.By, Cause: rollout.ByCommand}
	switch {
	case r.Stored.Abort:
		w.Cause = rollout.ByAbort
	case release.Begun():
		w.Cause = rollout.ByRelease
	case strings.HasPrefix(w.By, "promotion: "):
		w.Cause = rollout.ByRetag
	case strings.HasPrefix(w.By, "failover from "):
		w.Cause = rollout.ByFailover
	case release != nil && release.Phase == rollout.Promoted && w.By == fmt.Sprintf("%s, step %d", release.Name(), release.Step+1):
		w.Cause = rollout.ByPromotion
	}
	return w
}

func (old format1State) abort(s rollout.State) *rollout.Rollback {
	if !old.Rollout.aborting() {
		return nil
	}
	w := old.Rollout.Stored
	a := &rollout.Rollback{From: lb.Majority(w.Percent).Other(), Reason: strings.TrimPrefix(w.By, "abort: "), ByOperator: w.ByOperator}
	a.By, a.Version = abortedBy(a.Reason), old.Rollout.abortedVersion(s, a.From)
	r := s.Release
	rollingBack := r != nil && r.Phase == rollout.RollingBack
	if rollingBack || r != nil && r.Phase == rollout.RolledBack && r.To == a.From && r.Reason == a.Reason {
		a.Release, a.Version = r.Number, r.Version
	}
	for _, key := range slices.Sorted(maps.Keys(old.Balancers)) {
		if old.Balancers[key].Memory.Reached == old.Rollout.Epoch {
			a.LandedOn = append(a.LandedOn, key)
		}
	}
	switch {
	case w.Stranded:
		a.Progress, a.Obstacle = rollout.Stranded, fmt.Sprintf("%s is not fit", a.From.Other())
	case rollingBack || len(a.LandedOn) < len(old.Balancers):
		a.Progress = rollout.Returning
	default:
		a.Progress = rollout.Landed
	}
	return a
}

// abortedBy reads from an abort's reason who or what decided on it.
func abortedBy(reason string) string {
	if operator, found := strings.CutPrefix(reason, "aborted by "); found {
		return operator
	}
	if strings.Contains(reason, " within the deadline of ") {
		return "deadline"
	}
	check, _, _ := strings.Cut(reason, " failed: ")
	return "check " + check
}

// abortedVersion is a side's version, unless a new one has come there since the abort.
func (r format1Rollout) abortedVersion(s rollout.State, from lb.Side) string {
	if version := r.Versions[from]; version == "" || s.WasAborted(version) {
		return version
	}
	for _, p := range slices.Backward(r.Past) {
		if p.Aborted {
			return p.Name
		}
	}
	return ""
}

// failover returns the one that holds, or is on its way. Any later decision about the weight has ended it.
func (m format1Memory) failover(epoch int) *rollout.Failover {
	if w := m.Writing; w != nil && w.Cause == "failover" && w.Epoch == epoch {
		_, symptoms, _ := strings.Cut(w.Detail, " had ")
		return &rollout.Failover{To: lb.Majority(w.Percent), Symptoms: cmp.Or(symptoms, "died")}
	}
	if f := m.Failover; f != nil && f.Epoch == epoch {
		return &rollout.Failover{To: f.To, Symptoms: "died", Landed: true}
	}
	return nil
}
