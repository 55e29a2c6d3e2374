package tools

import (
	"cmp"

	"github.com/hashicorp/consul/api"

	"canarysync/internal/core/catalog"
)

// The client library's own registration has fields that older versions of Consul refuse.
type (
	registration struct {
		Node, Address string
		NodeMeta      map[string]string
		Service       registeredService
		Check         registeredCheck
	}
	registeredService struct {
		Kind, ID, Service, Address string
		Port                       int
		Tags                       []string
		Meta                       map[string]string
		TaggedAddresses            map[string]catalog.Endpoint
	}
	registeredCheck struct{ CheckID, Name, ServiceID, Status string }
)

// Register adds or replaces an instance in the catalog. It needs an ID, a Node and an address. Its
// check keeps the given status, passing by default, so Consul never dials it. Maintenance lasts
// until the instance is deregistered.
func (c *Consul) Register(service string, i catalog.Instance) error {
	check := registeredCheck{"service:" + i.ID, "health", i.ID, string(cmp.Or(i.Status, catalog.Passing))}
	if i.Status == catalog.Maintenance {
		check.CheckID, check.Status = api.ServiceMaintPrefix+i.ID, api.HealthCritical
	}
	_, err := c.Client.Raw().Write("/v1/catalog/register", registration{
		Node: i.Node, Address: cmp.Or(i.NodeAddress, i.Address), NodeMeta: i.NodeMeta, Check: check,
		Service: registeredService{i.Kind, i.ID, service, i.Address, i.Port, i.Tags, i.Meta, i.Tagged},
	}, nil, nil)
	return err
}

// Deregister removes a node from the catalog, with its instances.
func (c *Consul) Deregister(node string) error {
	_, err := c.Client.Catalog().Deregister(&api.CatalogDeregistration{Node: node}, nil)
	return err
}
