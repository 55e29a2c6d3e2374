package record

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/rollout"
)

type storedRollout struct {
	Weight      *storedWeight            `json:"stored,omitempty"`
	Blue        storedSide               `json:"blue,omitzero"`
	Green       storedSide               `json:"green,omitzero"`
	Release     *storedRelease           `json:"release,omitempty"`
	Abort       *storedAbort             `json:"abort,omitempty"`
	Suspended   bool                     `json:"suspended,omitempty"`
	Freeze      storedFreeze             `json:"freeze,omitzero"`
	GroupAborts []storedGroupAbort       `json:"group_aborts,omitempty"`
	Tenures     []storedTenure           `json:"tenures,omitempty"`
	VersionKey  string                   `json:"version_key,omitempty"`
	Past        []storedPastVersion      `json:"past,omitempty"`
	Promotion   storedPromotion          `json:"promotion,omitzero"`
	DegradedAt  time.Time                `json:"degraded_at,omitzero"`
	Balancers   map[string]storedDecided `json:"load_balancers,omitempty"`
}

type storedWeight struct {
	Percent int           `json:"percent,omitempty"`
	By      string        `json:"by,omitempty"`
	Cause   rollout.Cause `json:"cause"`
}

type storedPromotion struct {
	Release   int       `json:"release,omitempty"`
	Side      lb.Side   `json:"side,omitempty"`
	Replaced  string    `json:"replaced,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	At        time.Time `json:"at,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	Waved     bool      `json:"waved,omitempty"`
}

type storedFreeze struct {
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until,omitzero"`
}

type storedGroupAbort struct {
	Group    string    `json:"group"`
	Release  int       `json:"release"`
	Reason   string    `json:"reason,omitempty"`
	Began    time.Time `json:"began"`
	Ended    time.Time `json:"ended"`
	At       time.Time `json:"at"`
	Followed bool      `json:"followed,omitempty"`
}

type storedTenure struct {
	Version string    `json:"version"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"`
}

type storedSide struct {
	Role      rollout.Role `json:"role,omitempty"`
	Version   string       `json:"version,omitempty"`
	Instances storedRoster `json:"instances,omitempty"`
	Outgoing  storedRoster `json:"outgoing,omitempty"`
	Rejected  bool         `json:"rejected,omitempty"`
}

type storedAbort struct {
	From       lb.Side          `json:"from"`
	Version    string           `json:"version,omitempty"`
	Release    int              `json:"release,omitempty"`
	Reason     string           `json:"reason,omitempty"`
	By         string           `json:"by,omitempty"`
	ByOperator bool             `json:"by_operator,omitempty"`
	Progress   rollout.Progress `json:"progress"`
	Obstacle   string           `json:"obstacle,omitempty"`
	LandedOn   []string         `json:"landed_on,omitempty"`
	At         time.Time        `json:"at,omitzero"`
	Restore    string           `json:"restore,omitempty"`
}

type storedPastVersion struct {
	Name      string       `json:"name"`
	Role      rollout.Role `json:"role"`
	GoneSince time.Time    `json:"gone_since,omitzero"`
}

// storedDecided is what has been decided for one load balancer.
type storedDecided struct {
	Weight   *int            `json:"weight,omitempty"`
	Drift    string          `json:"drift,omitempty"`
	Failover *storedFailover `json:"failover,omitempty"`
	Baseline int             `json:"baseline,omitempty"`
	Degraded string          `json:"degraded,omitempty"`
}

type storedFailover struct {
	To       lb.Side `json:"to"`
	Symptoms string  `json:"symptoms,omitempty"`
	Landed   bool    `json:"landed,omitempty"`
}

func storeRollout(s rollout.State) storedRollout {
	return storedRollout{
		Weight: (*storedWeight)(s.Stored), Blue: storeSide(s.Sides.Blue), Green: storeSide(s.Sides.Green),
		Release: storeRelease(s.Release), Abort: (*storedAbort)(s.Abort), Suspended: s.Suspended,
		VersionKey: s.VersionKey, Promotion: storedPromotion(s.Promotion), DegradedAt: s.DegradedAt,
		Freeze: storedFreeze(s.Freeze), Tenures: each(s.Tenures, func(t rollout.Tenure) storedTenure { return storedTenure(t) }),
		GroupAborts: each(s.GroupAborts, func(a rollout.GroupAbort) storedGroupAbort { return storedGroupAbort(a) }),
		Past:        each(s.Past, func(p rollout.PastVersion) storedPastVersion { return storedPastVersion(p) }),
		Balancers: eachValue(s.Balancers, func(b rollout.Balancer) storedDecided {
			return storedDecided{Weight: b.Weight, Drift: b.Drift, Failover: (*storedFailover)(b.Failover), Baseline: b.Baseline, Degraded: b.Degraded}
		}),
	}
}

func (s storedRollout) load() rollout.State {
	return rollout.State{
		Stored: (*rollout.Stored)(s.Weight), Sides: lb.BySide[rollout.Side]{Blue: s.Blue.load(), Green: s.Green.load()},
		Release: s.Release.load(), Abort: (*rollout.Rollback)(s.Abort), Suspended: s.Suspended,
		VersionKey: s.VersionKey, Promotion: rollout.Promotion(s.Promotion), DegradedAt: s.DegradedAt,
		Freeze: rollout.Freeze(s.Freeze), Tenures: each(s.Tenures, func(t storedTenure) rollout.Tenure { return rollout.Tenure(t) }),
		GroupAborts: each(s.GroupAborts, func(a storedGroupAbort) rollout.GroupAbort { return rollout.GroupAbort(a) }),
		Past:        each(s.Past, func(p storedPastVersion) rollout.PastVersion { return rollout.PastVersion(p) }),
		Balancers: eachValue(s.Balancers, func(b storedDecided) rollout.Balancer {
			return rollout.Balancer{Weight: b.Weight, Drift: b.Drift, Failover: (*rollout.Failover)(b.Failover), Baseline: b.Baseline, Degraded: b.Degraded}
		}),
	}
}

func storeSide(s rollout.Side) storedSide {
	return storedSide{Role: s.Role, Version: s.Version, Instances: storedRoster(s.Instances), Outgoing: storedRoster(s.Outgoing), Rejected: s.Rejected}
}

func (s storedSide) load() rollout.Side {
	return rollout.Side{Role: s.Role, Version: s.Version, Instances: catalog.Roster(s.Instances), Outgoing: catalog.Roster(s.Outgoing), Rejected: s.Rejected}
}

// storedRoster is written as one base64 string, with identityBytes for each instance.
type storedRoster []catalog.Identity

const identityBytes = 8

func (r storedRoster) MarshalText() ([]byte, error) {
	packed := make([]byte, 0, identityBytes*len(r))
	for _, id := range r {
		packed = binary.BigEndian.AppendUint64(packed, uint64(id))
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

func (r *storedRoster) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(packed)%identityBytes != 0 {
		return fmt.Errorf("%.40q is not a list of instances", text)
	}
	for id := range slices.Chunk(packed, identityBytes) {
		*r = append(*r, catalog.Identity(binary.BigEndian.Uint64(id)))
	}
	return nil
}
