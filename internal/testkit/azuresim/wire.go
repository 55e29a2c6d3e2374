package azuresim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// The provisioning states.
const (
	succeeded = "Succeeded"
	updating  = "Updating"
	failed    = "Failed"
)

type reference struct {
	ID string `json:"id"`
}

// resource is the envelope of all that Resource Manager holds.
type resource[P any] struct {
	ID         string `json:"id,omitempty"`
	Name       string `json:"name"`
	Etag       string `json:"etag,omitempty"`
	Properties P      `json:"properties"`
}

type wireBalancer struct {
	resource[balancerProperties]
	SKU  map[string]string `json:"sku"`
	Tags map[string]string `json:"tags,omitempty"`
}

type balancerProperties struct {
	State     string                         `json:"provisioningState"`
	Frontends []resource[frontendProperties] `json:"frontendIPConfigurations"`
	Pools     []resource[poolProperties]     `json:"backendAddressPools"`
	Rules     []resource[ruleProperties]     `json:"loadBalancingRules"`
}

type frontendProperties struct {
	Subnet reference `json:"subnet,omitzero"`
}

type ruleProperties struct {
	BackendPort int       `json:"backendPort"`
	Pool        reference `json:"backendAddressPool"`
	Probe       reference `json:"probe,omitzero"`
}

type poolProperties struct {
	State        string                      `json:"provisioningState"`
	Network      reference                   `json:"virtualNetwork,omitzero"`
	SyncMode     string                      `json:"syncMode,omitempty"`
	DrainSeconds int                         `json:"drainPeriodInSeconds,omitempty"`
	Entries      []resource[entryProperties] `json:"loadBalancerBackendAddresses,omitempty"`
	Interfaces   []reference                 `json:"backendIPConfigurations,omitempty"`
}

type entryProperties struct {
	IP         string    `json:"ipAddress,omitempty"`
	Network    reference `json:"virtualNetwork,omitzero"`
	Subnet     reference `json:"subnet,omitzero"`
	AdminState string    `json:"adminState,omitempty"`
	Interface  reference `json:"networkInterfaceIPConfiguration,omitzero"`
}

type wireError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type wireStatus struct {
	Status string    `json:"status,omitempty"`
	Error  wireError `json:"error,omitzero"`
}

func armError(status int, code, format string, args ...any) reply {
	return reply{status: status, body: wireStatus{Error: wireError{code, fmt.Sprintf(format, args...)}}}
}

var stale = armError(http.StatusPreconditionFailed, "PreconditionFailed", "The etag is not the resource's.")

func (b *balancer) wire() wireBalancer {
	p := balancerProperties{State: succeeded, Frontends: []resource[frontendProperties]{{Name: "front"}}}
	if b.running != nil {
		p.State = updating
	}
	if !b.Public {
		p.Frontends[0].Properties.Subnet.ID = Network + "/subnets/front"
	}
	for _, given := range b.Pools {
		p.Pools = append(p.Pools, b.wirePool(b.pools[strings.ToLower(given.Name)]))
	}
	for _, r := range b.Rules {
		properties := ruleProperties{BackendPort: r.BackendPort, Pool: reference{b.id + "/backendAddressPools/" + r.Pool}}
		if !r.Unprobed {
			properties.Probe.ID = b.id + "/probes/" + r.Name
		}
		p.Rules = append(p.Rules, resource[ruleProperties]{Name: r.Name, Properties: properties})
	}
	return wireBalancer{resource[balancerProperties]{b.id, b.Name, b.etag(), p}, map[string]string{"name": b.SKU, "tier": b.Tier}, b.Tags}
}

func (b *balancer) wirePool(p *pool) resource[poolProperties] {
	properties := poolProperties{State: p.state, Network: reference{p.Network}, SyncMode: p.SyncMode, DrainSeconds: p.DrainSeconds}
	for _, e := range p.Entries {
		properties.Entries = append(properties.Entries, resource[entryProperties]{Name: e.Name, Properties: entryProperties{
			e.IP, reference{e.Network}, reference{e.Subnet}, e.AdminState, reference{e.Interface},
		}})
		if e.Interface != "" {
			properties.Interfaces = append(properties.Interfaces, reference{e.Interface})
		}
	}
	return resource[poolProperties]{b.id + "/backendAddressPools/" + p.Name, p.Name, b.etag(), properties}
}

// pool is what a PUT makes of a pool: whatever it leaves out is gone.
func (p poolProperties) pool(name string) Pool {
	out := Pool{Name: name, Network: p.Network.ID, SyncMode: p.SyncMode, DrainSeconds: p.DrainSeconds}
	for _, e := range p.Entries {
		w := e.Properties
		out.Entries = append(out.Entries, Entry{e.Name, w.IP, w.Network.ID, w.Subnet.ID, w.AdminState, w.Interface.ID})
	}
	return out
}

func (e Entry) network(p Pool) string {
	aboveSubnet, _, _ := strings.Cut(e.Subnet, "/subnets/")
	return cmp.Or(e.Network, aboveSubnet, p.Network)
}
