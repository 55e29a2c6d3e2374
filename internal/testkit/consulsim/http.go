package consulsim

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"canarysync/internal/core/catalog"
)

var errDown = errors.New("connection refused")

// reply is an answer: JSON with status 200, and text otherwise.
type reply struct {
	status int
	text   string
	value  any
	index  uint64
}

// HTTPClient reaches the simulator without a socket.
func (c *Consul) HTTPClient() *http.Client { return &http.Client{Transport: c} }

// RoundTrip serves a request in the caller's goroutine.
func (c *Consul) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	w := httptest.NewRecorder()
	if err := c.serve(w, r); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

// ServeHTTP serves a request from a socket. Being down drops the connection.
func (c *Consul) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if c.serve(w, r) != nil {
		panic(http.ErrAbortHandler)
	}
}

func (c *Consul) serve(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	datacenter := cmp.Or(query.Get("dc"), Datacenter)
	after, _ := strconv.ParseUint(query.Get("index"), 10, 64)
	var timeout <-chan time.Time
	if wait, err := time.ParseDuration(query.Get("wait")); err == nil {
		timeout = time.After(wait)
	}
	c.mu.Lock()
	c.requests++
	c.mu.Unlock()
	for r.Context().Err() == nil {
		c.mu.Lock()
		fault, changed := cmp.Or(c.fault, c.faults[datacenter]), c.changed
		var out reply
		if fault != Stall {
			out = c.answer(r, datacenter, fault)
		}
		c.mu.Unlock()
		if fault == Down {
			return errDown
		}
		if fault != Stall && (out.index == 0 || out.index > after) {
			return out.write(w, fault)
		}
		select {
		case <-changed:
		case <-timeout:
			after = 0
		case <-r.Context().Done():
		}
	}
	return r.Context().Err()
}

func (out reply) write(w http.ResponseWriter, fault Fault) error {
	if out.index != 0 {
		w.Header().Set("X-Consul-Index", strconv.FormatUint(out.index, 10))
		w.Header().Set("X-Consul-KnownLeader", strconv.FormatBool(fault != Leaderless))
		w.Header().Set("X-Consul-LastContact", "0")
	}
	if out.status != 0 {
		http.Error(w, out.text, out.status)
		return nil
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(out.value)
}

func (c *Consul) answer(r *http.Request, datacenter string, fault Fault) reply {
	path := r.URL.Path
	if _, known := c.faults[datacenter]; !known {
		return reply{status: http.StatusInternalServerError, text: "No path to datacenter"}
	}
	switch {
	case fault == ServerError:
		return reply{status: http.StatusInternalServerError, text: "rpc error making call: EOF"}
	case r.URL.Query().Has("ns"):
		return reply{status: http.StatusBadRequest, text: "Namespaces need Consul Enterprise"}
	case path == "/v1/status/leader" && fault == Leaderless:
		return reply{value: ""}
	case path == "/v1/status/leader":
		return reply{value: "127.0.0.1:8300"}
	case path == "/v1/internal/acl/authorize" && fault == ACLFiltered:
		return denyAll(r)
	case fault == ACLFiltered && (path == "/v1/acl/token/self" || strings.HasPrefix(path, "/v1/kv/")):
		return reply{status: http.StatusForbidden, text: "Permission denied"}
	case path == "/v1/internal/acl/authorize", path == "/v1/acl/token/self":
		return reply{status: http.StatusUnauthorized, text: "ACL support disabled"}
	case path == "/v1/catalog/nodes":
		return c.nodes(datacenter, fault)
	}
	if name, ok := strings.CutPrefix(path, "/v1/health/service/"); ok {
		return c.health(name, datacenter, r.URL.Query().Get("filter"), fault)
	}
	if key, ok := strings.CutPrefix(path, "/v1/kv/"); ok {
		out := reply{index: max(c.keyIndex[key], 1), status: http.StatusNotFound}
		if value, found := c.keys[key]; found && fault == None {
			out.status, out.value = 0, []api.KVPair{{Key: key, Value: []byte(value), ModifyIndex: out.index}}
		}
		return out
	}
	return reply{status: http.StatusNotFound}
}

func denyAll(r *http.Request) reply {
	var asks []struct {
		Resource, Segment, Access string
		Allow                     bool
	}
	if err := json.NewDecoder(r.Body).Decode(&asks); err != nil {
		return reply{status: http.StatusBadRequest, text: err.Error()}
	}
	return reply{value: asks}
}

func (c *Consul) nodes(datacenter string, fault Fault) reply {
	nodes := []*api.Node{}
	if fault == None {
		nodes = append(nodes, &api.Node{Node: "server", Address: "127.0.0.1", Datacenter: datacenter})
		listed := map[string]bool{}
		for _, e := range c.instances {
			if e.Datacenter == datacenter && !listed[e.Node] {
				listed[e.Node] = true
				nodes = append(nodes, node(e.Instance))
			}
		}
	}
	return reply{value: nodes, index: c.index}
}

func (c *Consul) health(name, datacenter, filter string, fault Fault) reply {
	matches, err := parseFilter(filter)
	if err != nil {
		return reply{status: http.StatusInternalServerError, text: "Failed to create boolean expression evaluator: " + err.Error()}
	}
	entries := []api.ServiceEntry{}
	for _, i := range c.list(name) {
		if fault == None && i.Datacenter == datacenter && matches(i) {
			entries = append(entries, serviceEntry(name, i))
		}
	}
	return reply{value: entries, index: max(c.indexes[service{datacenter, strings.ToLower(name)}], 1)}
}

func node(i catalog.Instance) *api.Node {
	return &api.Node{Node: i.Node, Address: i.NodeAddress, Datacenter: i.Datacenter, Meta: i.NodeMeta}
}

func serviceEntry(name string, i catalog.Instance) api.ServiceEntry {
	check := &api.HealthCheck{Node: i.Node, CheckID: "service:" + i.ID, ServiceID: i.ID, Status: string(i.Status)}
	if i.Status == catalog.Maintenance {
		check.CheckID, check.Status = api.ServiceMaintPrefix+i.ID, api.HealthCritical
	}
	s := &api.AgentService{
		Kind: api.ServiceKind(i.Kind), ID: i.ID, Service: name, Address: i.Address, Port: i.Port,
		Tags: i.Tags, Meta: i.Meta, CreateIndex: i.Created, TaggedAddresses: map[string]api.ServiceAddress{},
	}
	for key, tagged := range i.Tagged {
		s.TaggedAddresses[key] = api.ServiceAddress{Address: tagged.Address, Port: tagged.Port}
	}
	return api.ServiceEntry{Node: node(i), Service: s, Checks: api.HealthChecks{check}}
}
