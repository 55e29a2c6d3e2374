package relay

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"canarysync/internal/route"
)

// AgentConfig is a Consul agent's configuration file.
type AgentConfig struct {
	Watches []Watch `json:"watches"`
}

// Watch is one of a Consul agent's watches.
type Watch struct {
	Type        string  `json:"type"`
	Service     string  `json:"service,omitempty"`
	Key         string  `json:"key,omitempty"`
	Datacenter  string  `json:"datacenter,omitempty"`
	HandlerType string  `json:"handler_type"`
	Handler     Handler `json:"http_handler_config"`
}

// Handler is where a Watch posts.
type Handler struct {
	Path   string      `json:"path"`
	Method string      `json:"method"`
	Header http.Header `json:"header"`
}

// Watches returns the agent configuration that wakes the routes, and says which of them an agent's
// watch cannot follow.
func Watches(routes []route.Route, webhookURL, secret string) (config AgentConfig, skipped []string) {
	config.Watches = []Watch{}
	for _, r := range routes {
		c := r.Consul
		if cmp.Or(c.Namespace, "default") != "default" || cmp.Or(c.Partition, "default") != "default" || c.Peer != "" {
			skipped = append(skipped, fmt.Sprintf("route %q has no watch, because a watch takes no namespace, partition or peer; run `canarysync relay` for it", r.Name))
			continue
		}
		handler := Handler{Path: syncURL(webhookURL, r.Name), Method: http.MethodPost, Header: http.Header{"Authorization": {"Bearer " + secret}}}
		for _, s := range Sources(r) {
			w := Watch{Type: "service", Service: s.Service.Service, Datacenter: s.Service.Datacenter, HandlerType: "http", Handler: handler}
			if s.Key.Key != "" {
				w.Type, w.Key = "key", strings.TrimPrefix(s.Key.Key, "/")
			}
			config.Watches = append(config.Watches, w)
		}
	}
	return config, skipped
}
