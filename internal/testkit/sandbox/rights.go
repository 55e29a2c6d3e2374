package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"canarysync/internal/testkit/tools"
)

// The callers of AWS. Each one's access key is its name. A key that is none of these, and that no
// assumed role has, is treated as Admin.
const (
	Webhook   = "webhook"
	Schedule  = "schedule"
	Command   = "command"
	Reconcile = "reconcile"
	// Operator holds the policy in the OperatorPolicyArn output, and Reader that in ReadOnlyPolicyArn.
	Operator = "operator"
	Reader   = "reader"
	// Developer is an Operator who may also write to load balancers, as `sync` does, and to the inbox.
	Developer = "developer"
	// Admin may do anything in the stack's account.
	Admin = "admin"
)

// assumedKeyPrefix, with an account's id, is the access key that the simulator's STS hands out.
const assumedKeyPrefix = "ASIASIM0"

// RoleIn names the caller that has assumed the role of deploy/other-account-role.yaml in an account.
func RoleIn(account string) string { return assumedKeyPrefix + account }

// otherRole is deploy/other-account-role.yaml, deployed under one of the AssumableRoleArns.
type otherRole struct {
	ARN     string
	Trusted []string
	Policy  policy
}

// rights is the accounts' IAM.
type rights struct {
	// principals holds the ARN of each function's role.
	principals map[string]string
	roles      []otherRole

	mu       sync.Mutex
	policies map[string]policy
}

func newRights(d deployment, inboxARN string) (*rights, error) {
	r := &rights{principals: map[string]string{}, roles: d.OtherRoles, policies: d.Policies}
	for name, spec := range d.Functions {
		r.principals[name] = spec.RoleARN
	}
	for _, role := range d.OtherRoles {
		parsed, err := arn.Parse(role.ARN)
		if err != nil {
			return nil, fmt.Errorf("AssumableRoleArns has %q: %w", role.ARN, err)
		}
		caller := RoleIn(parsed.AccountID)
		r.principals[caller], r.policies[caller] = role.ARN, role.Policy
	}
	r.policies[Developer] = append(slices.Clone(r.policies[Operator]),
		statement{Effect: "Allow", Actions: []string{"elasticloadbalancing:*", "ec2:Describe*", describeUserPoolClient}, Resources: []string{"*"}},
		statement{Effect: "Allow", Actions: []string{"sqs:SendMessage"}, Resources: []string{inboxARN}})
	for caller, p := range r.policies {
		if err := p.check(); err != nil {
			return nil, fmt.Errorf("the policy of %s: %w", caller, err)
		}
	}
	// Lambda refuses to create a queue's trigger unless the function's role can poll that queue.
	for _, m := range d.Mappings {
		for _, action := range []string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"} {
			if !r.allows(m.Function, Need{Action: action, Resource: m.QueueARN}) {
				return nil, fmt.Errorf("the role of %s lacks %s on %s, which its trigger needs; grant it in template.yaml", m.Function, action, m.QueueARN)
			}
		}
	}
	return r, nil
}

func (r *rights) principal(caller string) string {
	if role, ok := r.principals[caller]; ok {
		return role
	}
	return "arn:aws:iam::" + accountOf(caller) + ":user/" + caller
}

func accountOf(caller string) string {
	if account, assumed := strings.CutPrefix(caller, assumedKeyPrefix); assumed {
		return account
	}
	return tools.Account
}

func (r *rights) allows(caller string, need Need) bool {
	if need.Action == "sts:AssumeRole" && !r.trusts(need.Resource, caller) {
		return false
	}
	r.mu.Lock()
	p, limited := r.policies[caller]
	r.mu.Unlock()
	if !limited {
		return !strings.HasPrefix(caller, assumedKeyPrefix)
	}
	return p.allows(need)
}

func (r *rights) trusts(roleARN, caller string) bool {
	return slices.ContainsFunc(r.roles, func(role otherRole) bool {
		return role.ARN == roleARN && slices.Contains(role.Trusted, r.principal(caller))
	})
}

// refused returns the first of a call's needs that is not allowed, or nil.
func (r *rights) refused(caller string, needs []Need) *Need {
	for _, need := range needs {
		if !r.allows(caller, need) {
			return &need
		}
	}
	return nil
}

// Grants reports whether IAM would allow a caller something.
func (s *Sandbox) Grants(caller string, need Need) bool { return s.rights.allows(caller, need) }

// Granted returns the actions of some services that a caller's policy names.
func (s *Sandbox) Granted(caller string, services ...string) []string {
	s.rights.mu.Lock()
	defer s.rights.mu.Unlock()
	var actions []string
	for _, st := range s.rights.policies[caller] {
		for _, action := range st.Actions {
			if service, _, _ := strings.Cut(action, ":"); st.Effect == "Allow" && slices.Contains(services, service) {
				actions = append(actions, action)
			}
		}
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}

// Revoke strikes an action from a caller's policy until restore is called.
func (s *Sandbox) Revoke(caller, action string) (restore func()) {
	r := s.rights
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.policies[caller]
	r.policies[caller] = before.without(action)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.policies[caller] = before
	}
}

// CheckRights returns an error that lists every call since the start which was denied to the given
// callers, except those that TakeDenials has returned. With no callers given it looks at the four
// functions and the roles that they assume.
func (s *Sandbox) CheckRights(callers ...string) error {
	if len(callers) == 0 {
		for caller := range s.rights.principals {
			callers = append(callers, caller)
		}
	}
	s.calls.mu.Lock()
	defer s.calls.mu.Unlock()
	var lines []string
	for _, call := range s.calls.denied {
		if slices.Contains(callers, call.Caller) {
			lines = append(lines, fmt.Sprintf("%s: %s on %s with %v", call.Caller, call.Denied.Action, call.Denied.Resource, call.Denied.Context))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	slices.Sort(lines)
	return fmt.Errorf("the templates do not grant:\n%s", strings.Join(slices.Compact(lines), "\n"))
}

// TakeDenials returns the distinct actions that a caller was denied, for a test that expects them.
// CheckRights then no longer counts those calls.
func (s *Sandbox) TakeDenials(caller string) []string {
	s.calls.mu.Lock()
	defer s.calls.mu.Unlock()
	var actions []string
	s.calls.denied = slices.DeleteFunc(s.calls.denied, func(call *Call) bool {
		if call.Caller == caller {
			actions = append(actions, call.Denied.Action)
		}
		return call.Caller == caller
	})
	slices.Sort(actions)
	return slices.Compact(actions)
}
