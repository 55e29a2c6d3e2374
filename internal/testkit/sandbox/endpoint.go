package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"
)

// Call is one request to AWS. Each of an SDK's retries is its own.
type Call struct {
	// Caller is a function's name, Operator, or the access key of an assumed role.
	Caller string
	// Action is as IAM names it, such as dynamodb:GetItem.
	Action string
	// Needs is what IAM would have to allow: one for each resource.
	Needs []Need
	// Denied is the need for which IAM refused the call, or nil.
	Denied *Need
	Start  time.Time
	// Took is the emulator's or the simulator's share of the time. It is 0 until the call ends.
	Took time.Duration
}

type callLog struct {
	mu    sync.Mutex
	calls []*Call
	// denied outlasts ResetCalls, for CheckRights.
	denied []*Call
}

// Calls returns the calls since ResetCalls by the given callers, or else by all, in order of start.
func (s *Sandbox) Calls(callers ...string) []Call {
	s.calls.mu.Lock()
	defer s.calls.mu.Unlock()
	var found []Call
	for _, c := range s.calls.calls {
		if len(callers) == 0 || slices.Contains(callers, c.Caller) {
			found = append(found, *c)
		}
	}
	return found
}

// ResetCalls starts Calls afresh.
func (s *Sandbox) ResetCalls() {
	s.calls.mu.Lock()
	defer s.calls.mu.Unlock()
	s.calls.calls = nil
}

// begin logs a call before it is answered, so that whoever saw the answer finds it there.
func (l *callLog) begin(c *Call) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.Start = time.Now()
	l.calls = append(l.calls, c)
	if c.Denied != nil {
		l.denied = append(l.denied, c)
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		c.Took = time.Since(c.Start)
	}
}

// awsHandler holds each request against its caller's policy, and then sends it to the simulator or to
// moto, by the service that it is signed for.
func (s *Sandbox) awsHandler() http.Handler {
	moto := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", strings.TrimPrefix(s.Moto.URL, "http://"), ""
		},
		ErrorLog: log.New(io.Discard, "", 0),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		req, signed := parseRequest(r, body)
		if err != nil || !signed {
			http.Error(w, "this is the sandbox's AWS endpoint, and takes only signed AWS requests", http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		call := &Call{Caller: req.key, Action: req.iamAction(), Needs: s.needs(req)}
		call.Denied = s.rights.refused(call.Caller, call.Needs)
		defer s.calls.begin(call)()
		if call.Denied != nil {
			deny(w, req, s.rights.principal(call.Caller), *call.Denied)
			return
		}
		switch req.service {
		case "elasticloadbalancing", "ec2", "sts", "cloudwatch":
			s.Sims.ServeHTTP(w, r)
		case "lambda":
			s.serveLambda(w, req)
		default:
			moto.ServeHTTP(w, r)
		}
		for _, p := range s.pollers {
			if req.iamAction() == "sqs:SendMessage" && req.json.QueueURL == p.QueueURL {
				p.nudge()
			}
		}
	})
}

// serveLambda answers the one call that the CLI makes to Lambda, which moto lacks.
func (s *Sandbox) serveLambda(w http.ResponseWriter, r request) {
	if r.action != "GetAccountSettings" {
		http.Error(w, "of Lambda's API the sandbox has only GetAccountSettings", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"AccountLimit": {"ConcurrentExecutions": %[1]d, "UnreservedConcurrentExecutions": %[1]d}}`, cmp.Or(s.opts.LambdaConcurrency, 1000))
}
