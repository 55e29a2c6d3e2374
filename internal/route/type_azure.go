package route

import (
	"path"
	"strings"
)

// TypeAzure is a backend pool of an Azure Standard Load Balancer.
const TypeAzure = "azure"

// maxAzureTags is Azure's 50, less the two that mark a pool's owner and its lb_tags.
const maxAzureTags = 48

const (
	guidPattern  = `[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`
	azureName    = `[[:alnum:]]([\w.-]{0,78}\w)?`
	azureNetwork = `(?i)/subscriptions/` + guidPattern + `/resourceGroups/[\pL\pN_().-]*[\pL\pN_()-]/providers/Microsoft\.Network/`
	azureScope   = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/"
)

var (
	azureBalancerForm = newForm(azureNetwork+`loadBalancers/`+azureName, 300, "a load balancer's resource ID, "+azureScope+"loadBalancers/NAME")
	azureNetworkForm  = newForm(azureNetwork+`virtualNetworks/`+azureName, 300, "a virtual network's resource ID, "+azureScope+"virtualNetworks/NAME")
	azurePoolForm     = newForm(azureName, 80, "the pool's name alone: letters and digits, with -, _ and . between them")
	azureGUIDForm     = newForm(guidPattern, 36, "a GUID, such as 11111111-2222-3333-4444-555555555555")
	azureTagNameForm  = newForm(`[^\pC<>%&\\?/]+`, 512, `printable characters other than < > % & \ ? /`)
	azureTagValueForm = newForm(`\PC+`, 256, "printable characters")
)

// Azure is the settings of type azure.
type Azure struct {
	LBTags           map[string]string `json:"lb_tags,omitempty"`
	LoadBalancerID   string            `json:"load_balancer_id,omitempty"`
	BackendPool      string            `json:"backend_pool,omitempty"`
	VirtualNetworkID string            `json:"virtual_network_id,omitempty"`
	TenantID         string            `json:"tenant_id,omitempty"`
	ClientID         string            `json:"client_id,omitempty"`
}

func (Azure) describe() balancerType { return azureType }

var azureType = balancerType{
	name: TypeAzure, identity: "backend_pool", required: []string{"load_balancer_id", "backend_pool", "tenant_id", "client_id"},
}

// key is the pool's resource ID. Azure ignores its letter case.
func (b Azure) key() string {
	if b.LoadBalancerID == "" || b.BackendPool == "" {
		return ""
	}
	return strings.ToLower(b.LoadBalancerID + "/backendAddressPools/" + b.BackendPool)
}

func (b Azure) cloudName() string { return path.Base(b.LoadBalancerID) + "/" + b.BackendPool }

func (Azure) weighted() bool  { return false }
func (Azure) namesBlue() bool { return false }

func (b Azure) claims(at place, _ Route) []claim {
	return []claim{{at: at.key("backend_pool"), id: b.key(), what: "this backend pool", remedy: "use another pool, or merge the routes"}}
}

func (b Azure) check(at place, _ Route) {
	at.key("load_balancer_id").matches(b.LoadBalancerID, azureBalancerForm)
	at.key("backend_pool").matches(b.BackendPool, azurePoolForm)
	at.key("virtual_network_id").matches(b.VirtualNetworkID, azureNetworkForm)
	at.key("tenant_id").matches(b.TenantID, azureGUIDForm)
	at.key("client_id").matches(b.ClientID, azureGUIDForm)
	checkAzureTags(at.key("lb_tags"), b.LBTags)
}

func checkAzureTags(at place, tags map[string]string) {
	spelled := map[string]string{}
	for _, name := range sortedKeys(tags) {
		entry, folded := at.entry(name), strings.ToLower(name)
		entry.required(name, "the tag's name")
		entry.matches(name, azureTagNameForm)
		entry.matches(tags[name], azureTagValueForm)
		if strings.HasPrefix(folded, "canarysync:") {
			entry.fail("the prefix canarysync: is reserved; use another name")
		}
		if first, taken := spelled[folded]; taken {
			entry.fail("is the same tag as %s, because Azure ignores the case of a tag's name; keep one", shown(first))
		}
		spelled[folded] = name
	}
	if len(tags) > maxAzureTags {
		at.fail("has %d tags, and Azure's limit leaves room for %d beside canarysync's own; remove some", len(tags), maxAzureTags)
	}
}
