package elbsim

import (
	"net"
	"slices"
	"strconv"
)

// Load balancer types.
const (
	ALB  = "application"
	NLB  = "network"
	GWLB = "gateway"
)

// Target states.
const (
	Unused      = "unused"
	Initial     = "initial"
	Healthy     = "healthy"
	Unhealthy   = "unhealthy"
	Draining    = "draining"
	Unavailable = "unavailable" // health checks are off
	// UnhealthyDraining is a failed NLB target whose connections are kept for a while.
	UnhealthyDraining = "unhealthy.draining"
)

// LoadBalancer is a load balancer. Set-up needs only Name.
type LoadBalancer struct {
	ARN       string
	Name      string
	Type      string // default ALB
	VPC       string // default DefaultVPC
	Dualstack bool
	CrossZone bool     // an ALB has it on regardless
	Zones     []string // default: every zone in which the VPC has a subnet
	Tags      map[string]string
}

// Listener is a listener. Its default actions are those of its default rule.
type Listener struct {
	ARN          string
	LoadBalancer string
	Protocol     string
	Port         int
	DefaultRule  string
}

// Group is a target group. Set-up needs only Name. The zero Group stands for one that is absent.
type Group struct {
	ARN             string
	Name            string
	Protocol        string // default HTTP
	ProtocolVersion string // default HTTP1 for HTTP and HTTPS
	Port            int    // default 80, or 6081 for GENEVE
	VPC             string // default DefaultVPC
	TargetType      string // default ip
	IPAddressType   string // default ipv4
	HealthCheck     HealthCheck
	Attributes      map[string]string
	Tags            map[string]string

	// These two are only reported.
	LoadBalancer string   // the one whose rules name the group, if any
	Targets      []Target // in order of registration, draining ones too
}

// Addrs lists the targets in any of the given states; with none given, all that are not draining.
func (g Group) Addrs(states ...string) []string {
	var addrs []string
	for _, t := range g.Targets {
		if slices.Contains(states, t.State) || len(states) == 0 && t.State != Draining {
			addrs = append(addrs, t.Addr())
		}
	}
	slices.Sort(addrs)
	return addrs
}

// HealthCheck is a group's health check. In set-up a zero field has AWS's default.
type HealthCheck struct {
	Disabled           bool
	Protocol           string
	Port               string
	Path               string
	Interval, Timeout  int
	HealthyThreshold   int
	UnhealthyThreshold int
	HTTPCode, GRPCCode string
}

// Target is a member of a group.
type Target struct {
	ID     string
	Port   int
	Zone   string
	State  string
	Reason string
}

// Addr returns the name by which helpers know the target: ID:Port, or a function's ARN.
func (t Target) Addr() string {
	if t.Port == 0 {
		return t.ID
	}
	return net.JoinHostPort(t.ID, strconv.Itoa(t.Port))
}

// Rule is a listener rule. The zero Rule stands for one that is absent.
type Rule struct {
	ARN        string
	Listener   string
	Priority   int // 0 for the default rule
	Default    bool
	Conditions []Condition
	Actions    []Action
	Transforms []Transform
	Tags       map[string]string
}

// Forward returns the rule's forward action, or the zero Action.
func (r Rule) Forward() Action {
	for _, a := range r.Actions {
		if a.Type == "forward" {
			return a
		}
	}
	return Action{}
}

// Weights returns the weight of each group in the forward action, by ARN.
func (r Rule) Weights() map[string]int {
	weights := map[string]int{}
	for _, g := range r.Forward().Groups {
		weights[g.ARN] = g.Weight
	}
	return weights
}

// Weight returns a group's weight, which is 0 too if the rule does not name it.
func (r Rule) Weight(groupARN string) int { return r.Weights()[groupARN] }

// Condition is one condition of a rule, met by any one of its values.
type Condition struct {
	Field  string // host-header, path-pattern, http-header, http-request-method, query-string, source-ip
	Header string // for http-header
	Values []string
	Regex  []string
	Query  []QueryPair // for query-string
	Family string      // ipv4 or ipv6, for source-ip on a dualstack NLB
}

// QueryPair is a value of a query-string condition.
type QueryPair struct {
	Key   string `xml:",omitempty"`
	Value string
}

// Hosts returns a host-header condition.
func Hosts(values ...string) Condition { return Condition{Field: "host-header", Values: values} }

// Paths returns a path-pattern condition.
func Paths(values ...string) Condition { return Condition{Field: "path-pattern", Values: values} }

// FromFamily returns the only condition that an NLB takes: the source is "ipv4", or "ipv6".
func FromFamily(family string) Condition { return Condition{Field: "source-ip", Family: family} }

// Header returns an http-header condition.
func Header(name string, values ...string) Condition {
	return Condition{Field: "http-header", Header: name, Values: values}
}

// Action is one action of a rule. Only the fields of its Type are set.
type Action struct {
	Type  string
	Order int // helpers number the actions as they are listed

	Groups        []Weighted
	Sticky        bool
	StickySeconds int

	OIDC     *OIDCConfig
	Cognito  *CognitoConfig
	JWT      *JWTConfig
	Fixed    *FixedConfig
	Redirect *RedirectConfig
}

// Weighted is a group in a forward action.
type Weighted struct {
	ARN    string
	Weight int
}

// Forward returns a weighted forward action.
func Forward(groups ...Weighted) Action { return Action{Type: "forward", Groups: groups} }

// ForwardTo returns an action that forwards everything to one group.
func ForwardTo(groupARN string) Action { return Forward(Weighted{groupARN, 1}) }

// FixedResponse returns an action that answers with a status.
func FixedResponse(status int) Action {
	return Action{Type: "fixed-response", Fixed: &FixedConfig{StatusCode: strconv.Itoa(status), ContentType: "text/plain"}}
}

// OIDC returns a complete authenticate-oidc action. It needs an HTTPS listener.
func OIDC() Action {
	return Action{Type: "authenticate-oidc", OIDC: &OIDCConfig{
		Issuer:                "https://login.invalid",
		AuthorizationEndpoint: "https://login.invalid/authorize",
		TokenEndpoint:         "https://login.invalid/token",
		UserInfoEndpoint:      "https://login.invalid/userinfo",
		ClientID:              "example-client",
		ClientSecret:          "example-secret",
		Session:               exampleSession(),
	}}
}

// Cognito returns a complete authenticate-cognito action. It needs an HTTPS listener.
func Cognito() Action {
	return Action{Type: "authenticate-cognito", Cognito: &CognitoConfig{
		UserPoolARN:      "arn:aws:cognito-idp:us-east-1:123456789012:userpool/us-east-1_example",
		UserPoolClientID: "example-client",
		UserPoolDomain:   "example",
		Session:          exampleSession(),
	}}
}

// SessionCookie is the default name of the cookie that lets a request past an authenticate action.
const SessionCookie = "AWSELBAuthSessionCookie"

func exampleSession() Session {
	return Session{SessionCookieName: SessionCookie, Scope: "openid", SessionTimeout: 604800, OnUnauthenticatedRequest: "authenticate"}
}

// Session is what the two authenticate actions share.
type Session struct {
	SessionCookieName        string       `xml:",omitempty"`
	Scope                    string       `xml:",omitempty"`
	SessionTimeout           int          `xml:",omitempty"`
	OnUnauthenticatedRequest string       `xml:",omitempty"`
	ExtraParams              []ExtraParam `xml:"AuthenticationRequestExtraParams>entry"`
}

// ExtraParam is a query parameter for the identity provider.
type ExtraParam struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

// OIDCConfig is the setting of an authenticate-oidc action. A View shows its secret; the wire never does.
type OIDCConfig struct {
	Issuer                  string
	AuthorizationEndpoint   string
	TokenEndpoint           string
	UserInfoEndpoint        string
	ClientID                string `xml:"ClientId"`
	ClientSecret            string `xml:",omitempty"`
	UseExistingClientSecret bool   `xml:",omitempty"`
	Session
}

// CognitoConfig is the setting of an authenticate-cognito action.
type CognitoConfig struct {
	UserPoolARN      string `xml:"UserPoolArn"`
	UserPoolClientID string `xml:"UserPoolClientId"`
	UserPoolDomain   string
	Session
}

// JWTConfig is the setting of a jwt-validation action. Any bearer token passes it.
type JWTConfig struct {
	JwksEndpoint     string
	Issuer           string
	AdditionalClaims []Claim `xml:"AdditionalClaims>member"`
}

// Claim is a claim that a token must hold.
type Claim struct {
	Format string
	Name   string
	Values []string `xml:"Values>member"`
}

// FixedConfig is the setting of a fixed-response action.
type FixedConfig struct {
	StatusCode  string
	ContentType string `xml:",omitempty"`
	MessageBody string `xml:",omitempty"`
}

// RedirectConfig is the setting of a redirect action.
type RedirectConfig struct {
	StatusCode string
	Protocol   string `xml:",omitempty"`
	Host       string `xml:",omitempty"`
	Port       string `xml:",omitempty"`
	Path       string `xml:",omitempty"`
	Query      string `xml:",omitempty"`
}

// Transform is a rule's rewrite of the host or the URL.
type Transform struct {
	Type     string // host-header-rewrite or url-rewrite
	Rewrites []Rewrite
}

// Rewrite is one replacement of a Transform.
type Rewrite struct{ Regex, Replace string }
