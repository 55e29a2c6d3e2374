// Package app holds sample backends and a traffic driver, for tests and the demo.
//
//	v2 := app.New("web", "v2")          // an http.Handler
//	v2.SetErrorShare(0.1)               // exactly every tenth answer is a 500
//	v2.SetCapacity(clk, 20)             // and beyond 20 requests a second, a 503
//	v2.SetBehavior(app.Hang)            // or no answer at all
//	sim.SetHandler("10.0.1.5:8080", v2) // or app.Serve(v2), and sim.SetBackend with its Addr
//
//	driver := app.Driver{Handler: sim.Handler(listener), Host: "web.example.com"}
//	got := driver.Send(100) // got.Versions["v2"], got.Failed, got.AppFailed, got.Dropped()
//
//	stream := driver.Start(5 * time.Millisecond)
//	got = stream.Stop()
//
// ServeTCP and DialTCP do the same for a Network Load Balancer.
package app

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"canarysync/internal/clock"
)

// Every answer of an App carries these headers, so a failure without them is somebody else's.
const (
	NameHeader    = "X-App-Name"
	VersionHeader = "X-App-Version"
)

const million = 1_000_000

// App answers any request with its name and version. It is safe for concurrent use.
type App struct {
	name, version string

	mu         sync.Mutex
	errorShare int // in millionths
	owed       int
	clock      clock.Clock
	latency    time.Duration
	served     int
	capacity   capacity
	behavior   Behavior
}

// capacity is how many requests an App can answer in a second, and how many it has been sent in this one.
type capacity struct {
	clock     clock.Clock
	perSecond int
	second    int64
	taken     int
}

// exceeded counts a request, and reports whether it is one too many.
func (c *capacity) exceeded() bool {
	if c.perSecond == 0 {
		return false
	}
	if second := c.clock.Now().Unix(); second != c.second {
		c.second, c.taken = second, 0
	}
	c.taken++
	return c.taken > c.perSecond
}

// New returns an App that answers 200 at once.
func New(name, version string) *App { return &App{name: name, version: version} }

// SetErrorShare makes a share of the answers, from 0 to 1, a 500. They are evenly spaced.
func (a *App) SetErrorShare(share float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.errorShare, a.owed = int(math.Round(min(max(share, 0), 1)*million)), 0
}

// SetLatency makes each answer wait on a clock. The load balancer simulator measures latency on its
// own clock, so give the same one; a fake clock then moves on by d with every request.
func (a *App) SetLatency(clk clock.Clock, d time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.clock, a.latency = clk, d
}

// SetCapacity makes the App answer 503 to the requests beyond perSecond in each second of a clock.
// Zero, the default, is no limit.
func (a *App) SetCapacity(clk clock.Clock, perSecond int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.capacity = capacity{clock: clk, perSecond: perSecond}
}

// Served returns how many requests the App has taken.
func (a *App) Served() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.served
}

func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	a.served++
	status := http.StatusOK
	if a.owed += a.errorShare; a.owed >= million {
		a.owed -= million
		status = http.StatusInternalServerError
	}
	if a.capacity.exceeded() {
		status = http.StatusServiceUnavailable
	}
	clk, latency, behavior := a.clock, a.latency, a.behavior
	a.mu.Unlock()

	if isHealthCheck(r) {
		behavior = ""
	}
	if behavior.withholdAnswer(r); behavior == NotFound {
		status = http.StatusNotFound
	}
	if latency > 0 && clk.Sleep(r.Context(), latency) != nil {
		return
	}
	w.Header().Set(NameHeader, a.name)
	w.Header().Set(VersionHeader, a.version)
	w.Header().Set("Content-Type", "text/plain")
	w.WriteHeader(status)
	if behavior != Empty {
		fmt.Fprintln(w, a.name, a.version)
	}
}

// Server is an HTTP server on a free loopback port.
type Server struct {
	Addr   string // 127.0.0.1:PORT
	server *http.Server
}

// Serve serves a handler, such as an App or a simulated listener, until Close.
func Serve(handler http.Handler) (*Server, error) {
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: listener.Addr().String(), server: &http.Server{Handler: handler, ReadHeaderTimeout: timeout}}
	go func() { _ = s.server.Serve(listener) }() // it ends with Close
	return s, nil
}

// URL returns the server's base URL.
func (s *Server) URL() string { return "http://" + s.Addr }

// Close stops the server as a crash would, breaking its open connections.
func (s *Server) Close() { _ = s.server.Close() }

func listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	return listener, nil
}
