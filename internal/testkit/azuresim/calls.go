package azuresim

import (
	"slices"
	"time"
)

// Action is a kind of call.
type Action string

// The calls that a Sim answers.
const (
	GetWebIdentityToken Action = "GetWebIdentityToken"
	DiscoverTenant      Action = "DiscoverTenant"
	SignIn              Action = "SignIn"
	GetLoadBalancer     Action = "GetLoadBalancer"
	UpdateTags          Action = "UpdateTags"
	GetPool             Action = "GetPool"
	PutPool             Action = "PutPool"
	GetOperation        Action = "GetOperation"
	AskHealth           Action = "AskHealth"
	GetHealth           Action = "GetHealth"
)

// Call is one request. Status is 0 until it has been answered.
type Call struct {
	Action  Action
	IfMatch string
	Status  int
}

// Write reports whether the call is one that changes a load balancer.
func (c Call) Write() bool { return c.Action == PutPool || c.Action == UpdateTags }

// Outcome is how the operation behind a PutPool ends.
type Outcome int

// The ends of an operation.
const (
	Succeeds Outcome = iota
	// Fails puts the pool back as it was.
	Fails
	// FailsAndSticks leaves the new entries listed, in a Failed pool, and the traffic as it was.
	FailsAndSticks
	// Superseded is cancelled by someone else's operation.
	Superseded
	// Vanishes reports success, and changes nothing.
	Vanishes
)

// Fault is what goes wrong with a call. The zero value is nothing.
type Fault struct {
	// Status refuses the call, with Code and Message.
	Status        int
	Code, Message string
	// LoseResponse carries the call out, and then breaks the connection.
	LoseResponse bool
	// Takes is how long the operation behind a PutPool or an AskHealth runs.
	Takes   time.Duration
	Outcome Outcome
}

// Refusals that any write may meet.
var (
	Throttled        = Fault{Status: 429, Code: "TooManyRequests", Message: "The subscription has made too many calls."}
	Locked           = Fault{Status: 429, Code: "RetryableErrorDueToAnotherOperation", Message: "Another operation holds the resource."}
	AnotherOperation = Fault{Status: 409, Code: "AnotherOperationInProgress", Message: "Another operation is running on the resource."}
)

// Before sets a hook that sees each call before it is carried out. The hook may use the Sim.
func (s *Sim) Before(hook func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = hook
}

// Calls returns the calls so far: those of the given actions, or all.
func (s *Sim) Calls(actions ...Action) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool { return len(actions) > 0 && !slices.Contains(actions, c.Action) })
}

// Writes returns the attempts to change a load balancer.
func (s *Sim) Writes() []Call { return s.Calls(PutPool, UpdateTags) }

// ResetCalls empties the log.
func (s *Sim) ResetCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
}
