package elbsim

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// Services, as IAM names them.
const (
	ELB        = "elasticloadbalancing"
	EC2        = "ec2"
	STS        = "sts"
	CloudWatch = "cloudwatch"
)

// Call is one request to the control plane. Each of an SDK's retries is its own.
type Call struct {
	Service string
	Action  string
	Time    time.Time
	Write   bool
	// Resources are the ARNs that the request names, the one it acts on first, and then any it created.
	Resources []string
	Targets   int      // how many targets it names
	Tagged    bool     // it carries tags, for which a create also needs the right to AddTags
	TagKeys   []string // the keys of the tags that it carries
	Caller    string   // the account whose credentials signed it
	Applied   bool     // it is a write that took effect, whatever was reported
	Error     string   // the code that was reported, if any
}

// Fault is what a Before hook does to a call. The zero Fault lets it pass.
type Fault struct {
	Code   string // fail with this code, such as Throttling or AccessDenied
	Status int    // and this HTTP status; default 400. Alone, it fails with InternalFailure
	Drop   bool   // fail by breaking the connection, with no answer
	// Apply carries the call out before reporting the failure.
	Apply bool
	// Stale answers an ELB read from the state this long ago, up to an hour. Writes ignore it.
	Stale time.Duration
}

// Dropped is the Error of a Call whose connection a Fault broke.
const Dropped = "ConnectionDropped"

func (f Fault) err() error {
	switch {
	case f.Drop:
		return &Error{Code: Dropped}
	case f.Code == "" && f.Status == 0:
		return nil
	}
	return &Error{Code: cmp.Or(f.Code, "InternalFailure"), Message: "Simulated fault", status: f.Status}
}

// Before sets the hook that decides the fate of each call; nil removes it. The hook may use the
// Sim and move the clock, and runs on the caller's goroutine.
func (s *Sim) Before(hook func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = hook
}

// AfterWrite sets the hook that runs after each write call that took effect, before its answer is
// sent; nil removes it. The hook may use the Sim.
func (s *Sim) AfterWrite(hook func(Call)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.afterWrite = hook
}

// Calls returns the calls since ResetCalls, to the given services or else to all.
func (s *Sim) Calls(services ...string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool {
		return len(services) > 0 && !slices.Contains(services, c.Service)
	})
}

// Writes returns the write calls since ResetCalls, failed ones too.
func (s *Sim) Writes() []Call {
	return slices.DeleteFunc(s.Calls(), func(c Call) bool { return !c.Write })
}

// ResetCalls empties the call log.
func (s *Sim) ResetCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
}

// Actions returns the action of each call, for a readable assertion.
func Actions(calls []Call) []string {
	var actions []string
	for _, c := range calls {
		actions = append(actions, c.Action)
	}
	return actions
}

type rateLimits struct{ account, describe, register, modify *rate.Limiter }

// Throttle turns AWS's ELB rate limits on, with full buckets, or off. As burst and refill a second
// they are: describe 40 and 10, register and deregister 20 and 4, other writes 20 and 3, and all
// calls together 40 and 10.
func (s *Sim) Throttle(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limits = nil
	if on {
		s.limits = &rateLimits{rate.NewLimiter(10, 40), rate.NewLimiter(10, 40), rate.NewLimiter(4, 20), rate.NewLimiter(3, 20)}
	}
}

func (l *rateLimits) admit(c Call) error {
	if l == nil || c.Service != ELB {
		return nil
	}
	bucket := l.modify
	if !c.Write {
		bucket = l.describe
	} else if strings.HasSuffix(c.Action, "Targets") {
		bucket = l.register
	}
	if bucket.TokensAt(c.Time) < 1 || !l.account.AllowN(c.Time, 1) || !bucket.AllowN(c.Time, 1) {
		return refuse("Throttling", "Rate exceeded")
	}
	return nil
}

// perform takes a call through the hooks, the rate limits and the log. run holds the lock.
func (s *Sim) perform(c Call, run func(moment, *Call) error) *Error {
	s.mu.Lock()
	before, after := s.before, s.afterWrite
	s.mu.Unlock()
	var fault Fault
	if c.Time = s.clock.Now(); before != nil {
		fault = before(c)
	}
	failure := s.runLogged(&c, fault, run)
	if c.Applied && after != nil {
		after(c)
	}
	return failure
}

func (s *Sim) runLogged(c *Call, fault Fault, run func(moment, *Call) error) *Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.edit()
	c.Time = m.now
	if !c.Write {
		m.now = m.now.Add(-fault.Stale)
	}
	err := s.limits.admit(*c)
	if err == nil && (fault.err() == nil || fault.Apply) {
		err = run(m, c)
		c.Applied = c.Write && err == nil
	}
	var failure *Error
	if err = cmp.Or(fault.err(), err); err != nil {
		if !errors.As(err, &failure) {
			failure = &Error{Code: "ValidationError", Message: err.Error()}
		}
		failure.status = cmp.Or(failure.status, http.StatusBadRequest)
		c.Error = failure.Code
	}
	s.calls = append(s.calls, *c)
	return failure
}
