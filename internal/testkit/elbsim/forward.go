package elbsim

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"syscall"
)

// How a request to a target can end without an answer.
var (
	errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	errReset   = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	errSilent  = &net.OpError{Op: "read", Net: "tcp", Err: os.ErrDeadlineExceeded}
)

// forward counts what AWS counts by target group: the request, and then the target's answer or a connection
// that could not be made. A target that hangs up or stays silent leaves only the request.
func (s *Sim) forward(l *listener, pick Pick, to endpoint, w http.ResponseWriter, r *http.Request) {
	count := func(counts Counts) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.record(seriesOf(l.LoadBalancer, pick.Group), s.clock.Now(), counts)
	}
	count(Counts{Requests: 1})
	started, reply := s.clock.Now(), &statusWriter{ResponseWriter: w, status: http.StatusOK}
	switch s.ask(pick.Target, to, reply, r) {
	case nil:
		count(answer(reply.status, s.clock.Now().Sub(started)))
	case errSilent:
		http.Error(w, "504 Gateway Time-out", http.StatusGatewayTimeout)
	case errRefused:
		count(Counts{ConnectionErrors: 1})
		fallthrough
	default:
		http.Error(w, "502 Bad Gateway", http.StatusBadGateway)
	}
}

// ask hands a request to what stands at a target's address.
func (s *Sim) ask(target string, to endpoint, w http.ResponseWriter, r *http.Request) *net.OpError {
	switch {
	case !to.running:
		return errRefused
	case to.handler != nil:
		return askHandler(to.handler, w, r)
	case to.server != "":
		return s.askServer(to.server, w, r)
	}
	fmt.Fprintln(w, target)
	return nil
}

func askHandler(handler http.Handler, w http.ResponseWriter, r *http.Request) (failure *net.OpError) {
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case http.ErrAbortHandler:
			failure = errReset
		case http.ErrHandlerTimeout:
			failure = errSilent
		default:
			panic(cause)
		}
	}()
	handler.ServeHTTP(w, r)
	return nil
}

func (s *Sim) askServer(server string, w http.ResponseWriter, r *http.Request) (failure *net.OpError) {
	proxy := httputil.ReverseProxy{
		Transport: s.upstream,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "http", server
			p.SetXForwarded()
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			failure = errReset
			if errors.Is(err, syscall.ECONNREFUSED) {
				failure = errRefused
			} else if os.IsTimeout(err) {
				failure = errSilent
			}
		},
	}
	proxy.ServeHTTP(w, r)
	return failure
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Network is the VPC as a function in it sees it. A request goes to the backend at its URL's address, past
// every load balancer and its metrics. No address is dialled, and one with no backend refuses.
type Network struct{ Sim *Sim }

// RoundTrip implements http.RoundTripper.
func (n Network) RoundTrip(r *http.Request) (*http.Response, error) {
	s, target := n.Sim, parseTarget(r.URL.Host).Addr()
	s.mu.Lock()
	to := s.endpoint(target, s.clock.Now())
	s.mu.Unlock()
	w := httptest.NewRecorder()
	if failure := s.ask(target, to, w, r); failure != nil {
		return nil, failure
	}
	return w.Result(), nil
}

// ServeHTTP makes the network an HTTP proxy. It hangs up where there is no answer, and opens no tunnel.
func (n Network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		http.Error(w, "the simulated network has no TLS", http.StatusForbidden)
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: n, Rewrite: func(*httputil.ProxyRequest) {},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if errors.Is(err, errSilent) {
				<-r.Context().Done()
			}
			panic(http.ErrAbortHandler)
		},
	}
	proxy.ServeHTTP(w, r)
}
