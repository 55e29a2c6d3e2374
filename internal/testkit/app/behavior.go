package app

import (
	"net/http"
	"slices"
	"strings"
)

// Behavior is what a broken App does to every request but a health check. The zero value is a sound App.
type Behavior string

// The behaviors.
const (
	Hang     Behavior = "hang"
	NotFound Behavior = "404"
	Empty    Behavior = "empty"
	Reset    Behavior = "reset"
)

// Behaviors lists them.
var Behaviors = []Behavior{Hang, NotFound, Empty, Reset}

// SetBehavior breaks the App, or with "" mends it.
func (a *App) SetBehavior(b Behavior) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.behavior = b
}

func isHealthCheck(r *http.Request) bool {
	agent := r.UserAgent()
	return slices.Contains([]string{"/health", "/healthz"}, r.URL.Path) || strings.HasPrefix(agent, "ELB-HealthChecker") || agent == "Consul Health Check"
}

// withholdAnswer hangs or resets, if that is the behavior. With no server around it, a handler cannot be
// waited for on a fake clock, so a hang panics with http.ErrHandlerTimeout, which the simulator understands.
func (b Behavior) withholdAnswer(r *http.Request) {
	switch {
	case b == Hang && r.Context().Value(http.ServerContextKey) == nil:
		panic(http.ErrHandlerTimeout)
	case b == Hang:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case b == Reset:
		panic(http.ErrAbortHandler)
	}
}
