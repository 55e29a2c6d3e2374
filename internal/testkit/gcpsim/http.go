package gcpsim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
)

// Call is one request, and once it is in the log its answer.
type Call struct {
	// Method is the API's name for it, such as "urlMaps.update", or "token" or "generateAccessToken".
	Method string
	// Resource is a link from the zone or "global" onward.
	Resource string
	Write    bool

	Verb, Path  string
	Query       url.Values
	Body, Reply []byte
	Status      int
}

// Fault is what Before does to a call. The zero value does nothing.
type Fault struct {
	// Status and Reason refuse the call.
	Status          int
	Reason, Message string
	// Late moves that refusal inside a write's finished operation.
	Late bool
	// Takes is how long a write's operation runs, in place of Options.OperationTime.
	Takes time.Duration
	// Lose carries the call out and drops the connection.
	Lose bool
}

// Before has a function look at every call first. It may use the Sim.
func (s *Sim) Before(hook func(Call) Fault) {
	defer s.enter()()
	s.before = hook
}

// Calls returns the log: all of it, or the calls of some methods.
func (s *Sim) Calls(methods ...string) []Call {
	defer s.enter()()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool { return len(methods) > 0 && !slices.Contains(methods, c.Method) })
}

// Writes returns the method of every write in the log.
func (s *Sim) Writes() (methods []string) {
	for _, c := range s.Calls() {
		if c.Write {
			methods = append(methods, c.Method)
		}
	}
	return methods
}

// refusal is an error as Compute Engine gives it.
type refusal struct {
	status          int
	reason, message string
}

func refuse(status int, reason, format string, args ...any) *refusal {
	return &refusal{status, reason, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "invalid", format, args...)
}

func notFound(link string) *refusal {
	return refuse(http.StatusNotFound, "notFound", "The resource 'projects/%s/%s' was not found", Project, link)
}

func (r *refusal) body() document {
	return document{"error": document{"code": r.status, "message": r.message, "errors": []document{{"domain": "global", "reason": r.reason, "message": r.message}}}}
}

var reads = []string{"get", "wait", "getHealth", "listNetworkEndpoints"}

// identify names a request as the API does.
func identify(req *http.Request, body []byte) Call {
	c := Call{Verb: req.Method, Path: req.URL.Path, Query: req.URL.Query(), Body: body}
	rest, isCompute := strings.CutPrefix(c.Path, "/compute/v1/projects/"+Project+"/")
	if !isCompute {
		c.Method = c.Path[strings.LastIndexAny(c.Path, "/:")+1:]
		return c
	}
	parts, depth, scope := strings.Split(rest, "/"), 3, "global"
	if parts[0] == "zones" {
		depth, scope = 4, "zone"
	}
	method := map[string]string{http.MethodGet: "get", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}[c.Verb]
	switch c.Resource = rest; {
	case c.Verb == http.MethodPost && len(parts) == depth+1:
		c.Resource, method = path.Dir(rest), path.Base(rest)
	case c.Verb == http.MethodPost && len(parts) == depth-1:
		var named struct{ Name string }
		_ = json.Unmarshal(body, &named) // a bad body is refused later
		c.Resource, method = rest+"/"+named.Name, "insert"
	}
	kind := collection(c.Resource)
	if slices.Contains([]string{"operations", "forwardingRules", "addresses"}, kind) {
		kind = scope + strings.ToUpper(kind[:1]) + kind[1:]
	}
	c.Method, c.Write = kind+"."+method, !slices.Contains(reads, method)
	return c
}

// answer carries out a request and logs it.
func (s *Sim) answer(req *http.Request) (c Call, lost bool) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body) // a body cut short is refused as bad JSON
	}
	c = identify(req, body)
	s.mu.Lock()
	hook := s.before
	s.mu.Unlock()
	var fault Fault
	if hook != nil {
		fault = hook(c)
	}

	defer s.enter()()
	var reply any
	var no *refusal
	switch c.Status = http.StatusOK; {
	case c.Method == "token" && fault.Status == 0:
		c.Status, reply = s.exchange(c)
	case c.Method == "token":
		c.Status, reply = fault.Status, tokenError(fault.Reason, fault.Message)
	case fault.Status != 0 && !fault.Late:
		no = fault.refusal()
	case !s.tokens[strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")]:
		no = refuse(http.StatusUnauthorized, "authError", "Request had invalid authentication credentials")
	case c.Method == "generateAccessToken":
		reply, no = s.impersonate(c)
	case c.Write:
		reply, no = s.start(c, fault)
	default:
		reply, no = s.read(c)
	}
	if no != nil {
		c.Status, reply = no.status, no.body()
	}
	c.Reply = encode(reply)
	s.calls = append(s.calls, c)
	return c, fault.Lose
}

func (f Fault) refusal() *refusal {
	return &refusal{f.Status, f.Reason, cmp.Or(f.Message, http.StatusText(f.Status))}
}

func (s *Sim) read(c Call) (any, *refusal) {
	if collection(c.Resource) == "operations" {
		// A wait returns at once, which Google's may too.
		if op := s.operations[c.Resource]; op != nil {
			return op.document(), nil
		}
		return nil, notFound(c.Resource)
	}
	d := s.resources[c.Resource]
	switch {
	case d == nil:
		return nil, notFound(c.Resource)
	case c.Method == "networkEndpointGroups.listNetworkEndpoints":
		return s.listEndpoints(c)
	case c.Method == "backendServices.getHealth":
		return s.groupHealth(c)
	case c.Method == "backendServices.get":
		return s.withUsers(c.Resource), nil
	}
	return d, nil
}

// ServeHTTP serves the Compute, token and IAM credentials APIs.
func (s *Sim) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	c, lost := s.answer(req)
	if lost {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(c.Status)
	_, _ = w.Write(c.Reply) // the client may have gone
}

type roundTripper struct{ *Sim }

func (t roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	c, lost := t.answer(req)
	if lost {
		return nil, errors.New("connection reset by peer")
	}
	return &http.Response{
		StatusCode: c.Status, Request: req, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(c.Reply)),
	}, nil
}
