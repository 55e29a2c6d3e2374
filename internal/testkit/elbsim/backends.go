package elbsim

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// backend is what stands at a target's address, in whichever groups it is registered.
type backend struct {
	up      history[bool]
	initial time.Duration
	server  string
	handler http.Handler
}

var noBackend backend

func parseTarget(addr string) Target {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return Target{ID: addr}
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.String()
	}
	n, err := strconv.Atoi(port)
	if err != nil {
		return Target{ID: addr}
	}
	return Target{ID: host, Port: n}
}

func (s *Sim) editBackend(target string, edit func(*backend)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	addr := parseTarget(target).Addr()
	if s.backends[addr] == nil {
		s.backends[addr] = &backend{}
	}
	edit(s.backends[addr])
}

// setUp takes the first word on a backend as always true, so that set-up needs no wait.
func (b *backend) setUp(now time.Time, up bool) {
	if len(b.up) == 0 {
		b.up = b.up.with(always, up)
	} else if b.up.at(now) != up {
		b.up = b.up.with(now, up)
	}
}

// SetBackend brings a target up and sends its traffic to a server such as "127.0.0.1:41234" or
// "http://127.0.0.1:41234". It refuses anything but a loopback IP address.
func (s *Sim) SetBackend(target, loopbackAddr string) error {
	server, err := netip.ParseAddrPort(strings.TrimPrefix(loopbackAddr, "http://"))
	if err != nil || !server.Addr().IsLoopback() {
		return fmt.Errorf("backend %q for %s is not a loopback IP address and port, such as 127.0.0.1:8080", loopbackAddr, target)
	}
	s.editBackend(target, func(b *backend) {
		b.server, b.handler = server.String(), nil
		b.setUp(s.clock.Now(), true)
	})
	return nil
}

// SetHandler brings a target up and has a handler answer its HTTP requests, with no socket. The handler
// hangs up by a panic with http.ErrAbortHandler, and stays silent by one with http.ErrHandlerTimeout.
func (s *Sim) SetHandler(target string, handler http.Handler) {
	s.editBackend(target, func(b *backend) {
		b.server, b.handler = "", handler
		b.setUp(s.clock.Now(), true)
	})
}

// SetUp brings a target's backend up or takes it down, keeping its server or handler. One that is
// up with neither answers 200. Traffic feels a change at once and health checks after HealthLag,
// except that the first setting for a target counts as having always held.
func (s *Sim) SetUp(target string, up bool) {
	s.editBackend(target, func(b *backend) { b.setUp(s.clock.Now(), up) })
}

// IsUp reports whether a target's backend is up, whatever health checks have noticed.
func (s *Sim) IsUp(target string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.backends[parseTarget(target).Addr()]
	return b != nil && b.up.at(s.clock.Now())
}

// SetInitial sets how long one target is initial, in place of Options.Initial.
func (s *Sim) SetInitial(target string, d time.Duration) {
	if d == 0 {
		d = None
	}
	s.editBackend(target, func(b *backend) { b.initial = d })
}

// RefuseTarget makes registering an IP address or instance id fail with InvalidTarget, as for a
// stopped instance or another load balancer's address.
func (s *Sim) RefuseTarget(id string, refused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refused[id] = refused
}
