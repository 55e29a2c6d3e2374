package app

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"sync"
	"syscall"
	"time"
)

const timeout = 10 * time.Second

// dialer reaches nothing but loopback, whatever a name resolves to.
var dialer = net.Dialer{Timeout: timeout, Control: func(_, address string, _ syscall.RawConn) error {
	if addr, err := netip.ParseAddrPort(address); err != nil || !addr.Addr().IsLoopback() {
		return fmt.Errorf("%s is not a loopback address", address)
	}
	return nil
}}

var transport = &http.Transport{DialContext: dialer.DialContext, ResponseHeaderTimeout: timeout, IdleConnTimeout: timeout}

// Driver sends GET requests one after another. It follows no redirect and retries nothing.
type Driver struct {
	Handler http.Handler // called in-process; or else
	URL     string       // a loopback server's base URL
	Host    string
	Path    string // default /
	Header  http.Header
	Jar     http.CookieJar // makes all requests one client's; see net/http/cookiejar
}

// Result counts what became of some requests.
type Result struct {
	Sent      int
	Versions  map[string]int // an App's answers by its version, failures too
	Statuses  map[int]int    // 0 stands for no answer
	Failed    int            // requests that did not get a 2xx, or got an App's with no body
	AppFailed int            // those of Failed that an App answered itself
	LastError error          // why the last request with no answer had none
}

// Add counts more requests in.
func (r *Result) Add(more Result) {
	if r.Versions == nil {
		r.Versions, r.Statuses = map[string]int{}, map[int]int{}
	}
	r.Sent, r.Failed, r.AppFailed = r.Sent+more.Sent, r.Failed+more.Failed, r.AppFailed+more.AppFailed
	for version, n := range more.Versions {
		r.Versions[version] += n
	}
	for status, n := range more.Statuses {
		r.Statuses[status] += n
	}
}

// Dropped returns the failures that no App answered: those of the load balancer or the network.
func (r Result) Dropped() int { return r.Failed - r.AppFailed }

// Percent returns the share of the requests that a version answered, from 0 to 100.
func (r Result) Percent(version string) float64 {
	return 100 * float64(r.Versions[version]) / float64(max(r.Sent, 1))
}

func newResult() Result { return Result{Versions: map[string]int{}, Statuses: map[int]int{}} }

// outcome is what became of one request.
type outcome struct {
	status  int
	version string
	empty   bool
	err     error
}

func (r *Result) count(o outcome) {
	r.Sent++
	r.Statuses[o.status]++
	r.LastError = cmp.Or(o.err, r.LastError)
	if o.version != "" {
		r.Versions[o.version]++
	}
	if o.status/100 != 2 || o.empty && o.version != "" {
		r.Failed++
		if o.version != "" {
			r.AppFailed++
		}
	}
}

// Send sends n requests.
func (d Driver) Send(n int) Result {
	result := newResult()
	for range n {
		result.count(d.send())
	}
	return result
}

func (d Driver) send() outcome {
	req, err := http.NewRequest(http.MethodGet, cmp.Or(d.URL, "http://localhost")+cmp.Or(d.Path, "/"), http.NoBody)
	if err != nil {
		return outcome{err: err}
	}
	req.Host = cmp.Or(d.Host, req.Host)
	for name, values := range d.Header {
		for _, value := range values {
			req.Header.Add(name, value)
		}
	}
	site := &url.URL{Scheme: "http", Host: req.Host, Path: req.URL.Path}
	if d.Jar != nil {
		for _, cookie := range d.Jar.Cookies(site) {
			req.AddCookie(cookie)
		}
	}
	response, err := d.roundTrip(req)
	if err != nil {
		return outcome{err: err}
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if err != nil {
		return outcome{err: err}
	}
	if d.Jar != nil {
		d.Jar.SetCookies(site, response.Cookies())
	}
	return outcome{status: response.StatusCode, version: response.Header.Get(VersionHeader), empty: size == 0}
}

func (d Driver) roundTrip(req *http.Request) (*http.Response, error) {
	if d.Handler == nil {
		return transport.RoundTrip(req)
	}
	req.RemoteAddr = "127.0.0.1:1024"
	w := httptest.NewRecorder()
	d.Handler.ServeHTTP(w, req)
	return w.Result(), nil
}

// Stream is traffic in the background.
type Stream struct {
	stop func()
	done chan struct{}

	mu     sync.Mutex
	result Result
}

// Start sends a request at once and then at most one every interval of real time, which is at least
// a millisecond. Only one is in flight at a time.
func (d Driver) Start(interval time.Duration) *Stream {
	stopped := make(chan struct{})
	s := &Stream{stop: sync.OnceFunc(func() { close(stopped) }), done: make(chan struct{}), result: newResult()}
	go func() {
		defer close(s.done)
		ticker := time.NewTicker(max(interval, time.Millisecond))
		defer ticker.Stop()
		for {
			o := d.send()
			s.mu.Lock()
			s.result.count(o)
			s.mu.Unlock()
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
		}
	}()
	return s
}

// Result returns the counts so far.
func (s *Stream) Result() Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.result
	r.Versions, r.Statuses = maps.Clone(r.Versions), maps.Clone(r.Statuses)
	return r
}

// Take returns the counts so far and starts them afresh, to measure one stage at a time.
func (s *Stream) Take() Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.result
	s.result = newResult()
	return r
}

// Stop waits for the request in flight and returns the counts. It may be called again.
func (s *Stream) Stop() Result {
	s.stop()
	<-s.done
	return s.Result()
}
