package consul

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/hashicorp/consul/api"

	"canarysync/internal/core/catalog"
)

// rights is what a token was shown to read. Consul hides the rest in a 200, and says so in a header
// only since 1.11 and never to the anonymous token.
type rights struct{ nodes, service bool }

func (r rights) lack(q catalog.Query) error {
	var names, rules []string
	if !r.nodes {
		names, rules = append(names, "node:read on every node"), append(rules, `node_prefix "" { policy = "read" }`)
	}
	switch {
	case r.service:
	case q.Peer != "":
		names, rules = append(names, "service:read on every service"), append(rules, `service_prefix "" { policy = "read" }`)
	default:
		names, rules = append(names, fmt.Sprintf("service:read on %q", q.Service)), append(rules, fmt.Sprintf(`service %q { policy = "read" }`, q.Service))
	}
	if names == nil {
		return nil
	}
	return &readError{rights: true, text: fmt.Sprintf("the Consul token is missing or is not shown to have %s, so instances may be hidden; use a token with %s",
		strings.Join(names, " and "), strings.Join(rules, " and "))}
}

type authorization struct {
	Resource, Segment, Access string
	Namespace, Partition      string `json:",omitempty"`
	Allow                     bool   `json:",omitempty"`
}

func (c *Client) rights(q catalog.Query, opts *api.QueryOptions) (rights, error) {
	partition := cmp.Or(q.Partition, c.settings.Partition)
	// Only a rule for the empty prefix, or a default of allow, covers the empty name.
	asks := []authorization{
		{Resource: "node", Access: "read", Partition: partition},
		{Resource: "service", Segment: q.Service, Access: "read", Namespace: cmp.Or(q.Namespace, c.settings.Namespace), Partition: partition},
	}
	if q.Peer != "" {
		asks[1].Segment = ""
	}
	answers, err := c.authorize(asks, opts)
	refusal := refusalOf(err)
	switch {
	case err == nil && len(answers) == len(asks):
		return rights{nodes: answers[0].Allow, service: answers[1].Allow}, nil
	case aclsDisabled(err):
		return rights{nodes: true, service: true}, nil
	case err != nil && refusal.Code == 0, refusal.Code >= http.StatusInternalServerError, strings.Contains(refusal.Body, "ACL not found"):
		return rights{}, err
	}
	return c.rightsByLooking(q, opts)
}

func aclsDisabled(err error) bool {
	return strings.Contains(refusalOf(err).Body, "ACL support disabled")
}

// authorize asks Consul what the token may do. The client library has no call for this endpoint,
// which Consul's own UI uses.
func (c *Client) authorize(asks []authorization, opts *api.QueryOptions) ([]authorization, error) {
	body, err := json.Marshal(asks)
	if err != nil {
		return nil, err
	}
	target := url.URL{Scheme: c.settings.Scheme, Host: c.settings.Address, Path: c.settings.PathPrefix + "/v1/internal/acl/authorize"}
	if opts.Datacenter != "" {
		target.RawQuery = url.Values{"dc": {opts.Datacenter}}.Encode()
	}
	req, err := http.NewRequestWithContext(opts.Context(), http.MethodPost, "", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// Set apart from parsing, as the host of a Unix socket is a path.
	req.URL, req.Host = &target, target.Host
	req.Header.Set("Content-Type", "application/json")
	// The call changes nothing. This lets the transport repeat it on a connection that went stale
	// while the function was frozen.
	req.Header["Idempotency-Key"] = nil
	if token := cmp.Or(opts.Token, c.settings.Token); token != "" {
		req.Header.Set("X-Consul-Token", token)
	}
	if auth := c.settings.HttpAuth; auth != nil {
		req.SetBasicAuth(auth.Username, auth.Password)
	}
	resp, err := c.settings.HttpClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(resp.Body, 1<<16)); err != nil {
		return nil, err
	}
	var answers []authorization
	if resp.StatusCode != http.StatusOK || json.Unmarshal(body, &answers) != nil {
		return nil, api.StatusError{Code: resp.StatusCode, Body: strings.TrimSpace(string(body))}
	}
	return answers, nil
}

// rightsByLooking serves where a proxy keeps the endpoint out of reach. It cannot vouch for a
// service that has no instance at all.
func (c *Client) rightsByLooking(q catalog.Query, opts *api.QueryOptions) (rights, error) {
	if _, _, err := c.api.ACL().TokenReadSelf(opts); aclsDisabled(err) {
		return rights{nodes: true, service: true}, nil
	}
	nodes, _, err := c.api.Catalog().Nodes(opts)
	if err != nil {
		return rights{}, err
	}
	services, _, err := c.api.Catalog().Services(opts)
	if err != nil {
		return rights{}, err
	}
	_, listed := services[q.Service]
	return rights{nodes: len(nodes) > 0, service: listed}, nil
}

// confirmEmpty returns nil when a service that listed no instance really has none.
func (c *Client) confirmEmpty(q catalog.Query, opts *api.QueryOptions) error {
	after, err := c.rights(q, opts)
	if err := cmp.Or(err, after.lack(q)); err != nil {
		return err
	}
	nodes, meta, err := c.api.Catalog().Nodes(opts)
	switch {
	case err != nil:
		return err
	case !meta.KnownLeader:
		return errLeaderless
	case len(nodes) > 0:
		return checkScope(q, nodes[0])
	case q.Peer != "":
		return &readError{text: fmt.Sprintf("Consul has imported no node from peer %q; check `consul peering list` and what the peer exports", q.Peer)}
	}
	return &readError{text: "Consul's catalog lists no node, as just after a restart; if this lasts, check `consul catalog nodes` with the same token"}
}
