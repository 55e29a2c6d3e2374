// Package route is the routes file: its types, defaults, reader and validation.
//
// A value is stored as the file gave it. A key that was left out stays nil or empty, because
// "never given" and "given its default" differ for an existing target group; methods supply the
// defaults. The json tags name the keys in the file and in the stored record alike.
package route

import (
	"slices"
	"time"
)

// File is a routes file.
type File struct {
	Version int     `json:"version"`
	Owner   string  `json:"owner,omitempty"`
	Routes  []Route `json:"routes"`
}

// Route ties one Consul service to its load balancers.
type Route struct {
	Name          string            `json:"name"`
	Consul        Consul            `json:"consul"`
	GreenWeight   *int              `json:"green_weight,omitempty"`
	WeightFrom    *WeightFrom       `json:"weight_from,omitempty"`
	LoadBalancers []LoadBalancer    `json:"load_balancers"`
	Safety        Safety            `json:"safety,omitzero"`
	Tags          map[string]string `json:"tags,omitempty"`
	Rollout       *Rollout          `json:"rollout,omitempty"`
	Notify        []Notify          `json:"notify,omitempty"`
	// Owner is that of the file which the route came from.
	Owner string `json:"-"`
}

// Group is the name of the group that the route releases with, or "".
func (r Route) Group() string { return Or(r.Rollout, Rollout{}).Group }

// Leaders are the routes that have to serve a version before this one releases it.
func (r Route) Leaders() []string { return Or(Or(r.Rollout, Rollout{}).After, After{}).Routes }

// StartsUnasked reports whether the route has a rollout that needs no command to start a release.
func (r Route) StartsUnasked() bool { return Or(r.Rollout, Rollout{}).StartsUnasked() }

// LeavesRuleToBlue reports whether deleting the route sends to blue all the traffic of a rule that outlasts it.
func (r Route) LeavesRuleToBlue() bool {
	return r.HasBlue() && slices.ContainsFunc(r.LoadBalancers, LoadBalancer.WeightsExistingRule)
}

// FeedsBlue reports whether blue's members come from Consul.
func (r Route) FeedsBlue() bool { return r.Consul.Blue != nil || r.Consul.SidesByVersion() }

// HasBlue reports whether there are two sides. Without blue, a route only registers targets.
func (r Route) HasBlue() bool {
	if r.FeedsBlue() {
		return true
	}
	for _, b := range r.LoadBalancers {
		if b.NamesBlue() {
			return true
		}
	}
	return false
}

// Weighted reports whether every load balancer can split traffic. If not, the weight is 0 or 100.
func (r Route) Weighted() bool {
	for _, b := range r.LoadBalancers {
		if !b.Weighted() {
			return false
		}
	}
	return true
}

// Secrets lists the secrets that the route refers to, each once.
func (r Route) Secrets() []string {
	var ids []string
	for _, n := range r.Notify {
		ids = append(ids, n.URLSecret, n.SigningSecret, n.HeadersSecret)
	}
	rollout := Or(r.Rollout, Rollout{})
	for _, c := range rollout.Checks {
		for _, s := range c.secrets() {
			ids = append(ids, s.id)
		}
	}
	if n := rollout.Nomad; n != nil {
		ids = append(ids, n.TokenSecret, n.TLSSecret)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" })
}

// Consul says which instances a route follows.
type Consul struct {
	Service      string    `json:"service"`
	Datacenters  []string  `json:"datacenters,omitempty"`
	Namespace    string    `json:"namespace,omitempty"`
	Partition    string    `json:"partition,omitempty"`
	Peer         string    `json:"peer,omitempty"`
	Filter       string    `json:"filter,omitempty"`
	Green        *Selector `json:"green,omitempty"`
	Blue         *Selector `json:"blue,omitempty"`
	VersionMeta  string    `json:"version_meta,omitempty"`
	ServiceKind  string    `json:"service_kind,omitempty"`
	Gateway      string    `json:"gateway,omitempty"`
	Address      string    `json:"address,omitempty"`
	Port         *int      `json:"port,omitempty"`
	AllowWarning *bool     `json:"allow_warning,omitempty"`
}

// SidesByVersion reports whether an instance's version decides its side. Beside a selector that
// narrows, version_meta only names the version.
func (c Consul) SidesByVersion() bool {
	return c.VersionMeta != "" && !c.Green.Narrows() && !c.Blue.Narrows()
}

// Selector narrows a side. An instance must match every part that is given.
type Selector struct {
	Service string            `json:"service,omitempty"`
	Tags    []string          `json:"tags,omitempty"`
	Meta    map[string]string `json:"meta,omitempty"`
	Filter  string            `json:"filter,omitempty"`
}

// Narrows reports whether the selector picks instances itself, rather than taking those that the
// other side leaves.
func (s *Selector) Narrows() bool {
	return s != nil && (s.Service != "" || len(s.Tags) > 0 || len(s.Meta) > 0 || s.Filter != "")
}

// WeightFrom reads the weight from Consul. Exactly one field is set.
type WeightFrom struct {
	Meta string `json:"meta,omitempty"`
	KV   string `json:"kv,omitempty"`
}

// Safety tunes the safety rules.
type Safety struct {
	MinHealthy     *int      `json:"min_healthy,omitempty"`
	PanicThreshold *int      `json:"panic_threshold,omitempty"`
	Settle         *Duration `json:"settle,omitempty"`
	Failover       *bool     `json:"failover,omitempty"`
	MaxLoad        *float64  `json:"max_load,omitempty"`
}

// Limits is Safety with its defaults filled in.
type Limits struct {
	MinHealthy     int
	PanicThreshold int
	Settle         time.Duration
	Failover       bool
	// MaxLoad is the most load that a release gives a target, as a multiple of the serving side's
	// load before the release. 0 is no limit.
	MaxLoad float64
}

// Limits fills in the defaults.
func (s Safety) Limits() Limits {
	return Limits{
		MinHealthy:     Or(s.MinHealthy, 1),
		PanicThreshold: Or(s.PanicThreshold, 50),
		Settle:         Or(s.Settle, Duration(120*time.Second)).Std(),
		Failover:       Or(s.Failover, true),
		MaxLoad:        Or(s.MaxLoad, 4),
	}
}

// Or returns the value of a key, or its default where the file left it out.
func Or[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}
