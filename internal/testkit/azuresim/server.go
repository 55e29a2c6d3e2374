package azuresim

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// URL stands for all three services when calls go through HTTPClient.
const URL = "https://azure.invalid"

const (
	apiVersion = "2025-03-01"
	operations = subscription + "/providers/Microsoft.Network/locations/westeurope/"
)

// request is a call with what its path names.
type request struct {
	*http.Request
	fault Fault
	// names are the path's variable parts, in lower case.
	names []string
}

// reply has a body that is sent as JSON, or as XML if it is a string.
type reply struct {
	status int
	header map[string]string
	body   any
}

type endpoint struct {
	action       Action
	method, path string
	serve        func(*Sim, request) reply
}

var endpoints = []endpoint{
	{GetWebIdentityToken, http.MethodPost, "/", (*Sim).webIdentityToken},
	{DiscoverTenant, http.MethodGet, "/*/v2.0/.well-known/openid-configuration", (*Sim).discoverTenant},
	{SignIn, http.MethodPost, "/*/oauth2/v2.0/token", (*Sim).signIn},
	{GetLoadBalancer, http.MethodGet, providers + "loadBalancers/*", onBalancer((*Sim).getBalancer)},
	{UpdateTags, http.MethodPatch, providers + "loadBalancers/*", onBalancer((*Sim).updateTags)},
	{GetPool, http.MethodGet, providers + "loadBalancers/*/backendAddressPools/*", onBalancer((*Sim).getPool)},
	{PutPool, http.MethodPut, providers + "loadBalancers/*/backendAddressPools/*", onBalancer((*Sim).putPool)},
	{AskHealth, http.MethodPost, providers + "loadBalancers/*/loadBalancingRules/*/health", onBalancer((*Sim).askHealth)},
	{GetOperation, http.MethodGet, operations + "operations/*", (*Sim).getOperation},
	{GetHealth, http.MethodGet, operations + "operationResults/*", (*Sim).getHealth},
}

// match ignores case, as Resource Manager does and http.ServeMux does not.
func (e endpoint) match(r *http.Request) (names []string, ok bool) {
	want, got := strings.Split(strings.ToLower(e.path), "/"), strings.Split(strings.ToLower(r.URL.Path), "/")
	if r.Method != e.method || len(want) != len(got) {
		return nil, false
	}
	for i := range want {
		if want[i] == "*" {
			names = append(names, got[i])
		} else if want[i] != got[i] {
			return nil, false
		}
	}
	return names, true
}

// ServeHTTP answers as all three services. Azure's clients need it behind TLS.
func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.serve(w, r) {
		panic(http.ErrAbortHandler)
	}
}

// serve reports false where the response is to be lost.
func (s *Sim) serve(w http.ResponseWriter, r *http.Request) bool {
	for _, e := range endpoints {
		names, ok := e.match(r)
		if !ok {
			continue
		}
		req, call := request{Request: r, names: names}, Call{Action: e.action, IfMatch: r.Header.Get("If-Match")}
		s.mu.Lock()
		hook := s.before
		s.mu.Unlock()
		if hook != nil {
			req.fault = hook(call)
		}
		answer := s.perform(e, req, call)
		if req.fault.LoseResponse {
			return false
		}
		answer.write(w)
		return true
	}
	armError(http.StatusNotFound, "ResourceGroupNotFound", "Nothing answers %s %s.", r.Method, r.URL.Path).write(w)
	return true
}

func (s *Sim) perform(e endpoint, r request, call Call) (answer reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	managed := strings.HasPrefix(e.path, subscription)
	switch f := r.fault; {
	case f.Status != 0 && e.action == GetWebIdentityToken:
		answer = stsError(f.Status, f.Code, f.Message)
	case f.Status != 0 && !managed:
		answer = entraError(f.Status, f.Code, f.Message)
	case f.Status != 0:
		answer = armError(f.Status, f.Code, "%s", f.Message)
	case managed && s.issued[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")] != accessToken:
		answer = armError(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is not valid.")
	case managed && r.URL.Query().Get("api-version") != apiVersion:
		answer = armError(http.StatusBadRequest, "InvalidApiVersionParameter", "Only %s is known.", apiVersion)
	case r.Method == http.MethodGet && call.IfMatch != "":
		answer = stale
	default:
		answer = e.serve(s, r)
	}
	call.Status = answer.status
	s.calls = append(s.calls, call)
	return answer
}

func (r reply) write(w http.ResponseWriter) {
	for name, v := range r.header {
		w.Header().Set(name, v)
	}
	if r.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "30")
	}
	if text, isXML := r.body.(string); isXML {
		w.Header().Set("Content-Type", "text/xml")
		w.WriteHeader(r.status)
		fmt.Fprint(w, text)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	if r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body) // a client that has gone needs no answer
	}
}

// HTTPClient reaches the Sim without a socket.
func (s *Sim) HTTPClient() *http.Client { return &http.Client{Transport: transport{s}} }

type transport struct{ sim *Sim }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	served := r.Clone(r.Context())
	if served.Host = r.URL.Host; r.Body == nil {
		served.Body = http.NoBody
	}
	defer served.Body.Close()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	if !t.sim.serve(recorder, served) {
		return nil, io.ErrUnexpectedEOF
	}
	response := recorder.Result()
	response.Request = r
	return response, nil
}

// AWSConfig reaches the Sim's STS without a socket, and retries nothing.
func (s *Sim) AWSConfig() aws.Config {
	return aws.Config{
		Region: "us-west-2", BaseEndpoint: new(URL), HTTPClient: s.HTTPClient(), RetryMaxAttempts: 1,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "made-up", SecretAccessKey: "made-up"}, nil
		}),
	}
}
