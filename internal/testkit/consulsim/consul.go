// Package consulsim is a Consul in memory that serves the part of the HTTP API that canarysync
// reads. It passes the same contract tests as the real one, and can fail on demand.
package consulsim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"canarysync/internal/core/catalog"
)

// Datacenter is the agent's own. Address is one to give a client that uses HTTPClient.
const (
	Datacenter = "dc1"
	Address    = "http://consul.invalid"
)

// Fault is a way for Consul to fail.
type Fault string

// The faults.
const (
	None Fault = ""
	// Down refuses connections.
	Down Fault = "down"
	// ServerError answers 500.
	ServerError Fault = "server error"
	// Leaderless answers 200 with an empty list and no known leader.
	Leaderless Fault = "leaderless"
	// ACLFiltered treats the token as having no rights: 200, an empty list and no header to say so.
	ACLFiltered Fault = "ACL-filtered"
	// Stall answers nothing until the request's context ends or the fault is cleared.
	Stall Fault = "stall"
)

type registration struct{ datacenter, node, id string }

type service struct{ datacenter, name string }

type entry struct {
	service string
	catalog.Instance
}

// Consul is the simulator. It is safe for concurrent use.
type Consul struct {
	mu        sync.Mutex
	index     uint64
	instances map[registration]entry
	indexes   map[service]uint64
	keys      map[string]string
	keyIndex  map[string]uint64
	// faults has a key for every datacenter.
	faults   map[string]Fault
	fault    Fault
	changed  chan struct{}
	requests int
}

// New returns a healthy, empty Consul without ACLs.
func New() *Consul {
	return &Consul{
		index:     1,
		instances: map[registration]entry{},
		indexes:   map[service]uint64{},
		keys:      map[string]string{},
		keyIndex:  map[string]uint64{},
		faults:    map[string]Fault{Datacenter: None},
		changed:   make(chan struct{}),
	}
}

// change runs an edit at the next index and wakes blocked queries.
func (c *Consul) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.index++
	edit()
	close(c.changed)
	c.changed = make(chan struct{})
}

// Register adds or replaces instances of a service. Fields left empty default to dc1, an ID of the
// service's name and the address, a node named after the ID, and passing.
func (c *Consul) Register(name string, instances ...catalog.Instance) {
	for _, i := range instances {
		c.change(func() {
			i.Datacenter = cmp.Or(i.Datacenter, Datacenter)
			i.ID = cmp.Or(i.ID, name+"-"+i.Address)
			i.Node = cmp.Or(i.Node, "node-"+i.ID)
			i.NodeAddress = cmp.Or(i.NodeAddress, i.Address)
			i.Status = cmp.Or(i.Status, catalog.Passing)
			i.Tags, i.Meta, i.NodeMeta, i.Tagged = slices.Clone(i.Tags), maps.Clone(i.Meta), maps.Clone(i.NodeMeta), maps.Clone(i.Tagged)
			key := registration{i.Datacenter, i.Node, i.ID}
			i.Created = c.index
			if old, ok := c.instances[key]; ok {
				i.Created = old.Created
				c.touch(old)
			}
			c.instances[key] = entry{name, i}
			c.touch(c.instances[key])
			c.addDatacenter(i.Datacenter)
		})
	}
}

// Deregister removes the instances with these IDs, on whatever node.
func (c *Consul) Deregister(ids ...string) {
	c.change(func() {
		for key, e := range c.instances {
			if slices.Contains(ids, e.ID) {
				delete(c.instances, key)
				c.touch(e)
			}
		}
	})
}

// SetStatus changes the health of the instances with this ID.
func (c *Consul) SetStatus(id string, status catalog.Status) {
	c.change(func() {
		for key, e := range c.instances {
			if e.ID == id {
				e.Status = status
				c.instances[key] = e
				c.touch(e)
			}
		}
	})
}

// Instances returns what is registered for a service in every datacenter, whatever the faults.
func (c *Consul) Instances(name string) []catalog.Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.list(name)
}

func (c *Consul) list(name string) []catalog.Instance {
	var found []catalog.Instance
	for _, e := range c.instances {
		if strings.EqualFold(e.service, name) {
			found = append(found, e.Instance)
		}
	}
	slices.SortFunc(found, func(a, b catalog.Instance) int {
		return cmp.Or(cmp.Compare(a.Datacenter, b.Datacenter), cmp.Compare(a.Node, b.Node), cmp.Compare(a.ID, b.ID))
	})
	return found
}

// SetKey stores a value.
func (c *Consul) SetKey(key, value string) {
	c.change(func() { c.keys[key], c.keyIndex[key] = value, c.index })
}

// DeleteKey removes a value.
func (c *Consul) DeleteKey(key string) {
	c.change(func() {
		delete(c.keys, key)
		c.keyIndex[key] = c.index
	})
}

// AddDatacenter makes an empty datacenter known. Register does so too.
func (c *Consul) AddDatacenter(name string) { c.change(func() { c.addDatacenter(name) }) }

func (c *Consul) addDatacenter(name string) {
	if _, known := c.faults[name]; !known {
		c.faults[name] = None
	}
}

// SetFault makes every request fail in this way, until it is set to None.
func (c *Consul) SetFault(f Fault) { c.change(func() { c.fault = f }) }

// SetDatacenterFault is SetFault for the requests to one datacenter.
func (c *Consul) SetDatacenterFault(name string, f Fault) { c.change(func() { c.faults[name] = f }) }

// Requests counts the requests so far.
func (c *Consul) Requests() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

func (c *Consul) touch(e entry) {
	c.indexes[service{e.Datacenter, strings.ToLower(e.service)}] = c.index
}
