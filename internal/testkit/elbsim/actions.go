package elbsim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const maxGroupsPerAction = 5

func badAction(format string, args ...any) error {
	return refuse("InvalidLoadBalancerAction", format, args...)
}

func (a Action) routes() bool {
	return a.Type == "forward" || a.Type == "fixed-response" || a.Type == "redirect"
}

// keepSecret resolves UseExistingClientSecret against the rule as it was, which is nil for a new one.
func keepSecret(actions []Action, old *Rule) error {
	existing := ""
	if old != nil {
		for _, a := range old.Actions {
			if a.OIDC != nil {
				existing = a.OIDC.ClientSecret
			}
		}
	}
	for _, a := range actions {
		switch c := a.OIDC; {
		case c == nil:
		case c.UseExistingClientSecret == (c.ClientSecret != ""):
			return badAction("You must either specify a client secret or set UseExistingClientSecret to true")
		case c.UseExistingClientSecret && existing == "":
			return badAction("You must specify a client secret, because the rule has none to use")
		case c.UseExistingClientSecret:
			c.ClientSecret, c.UseExistingClientSecret = existing, false
		}
	}
	return nil
}

// checkActions takes the actions sorted by order.
func (s *Sim) checkActions(now time.Time, l *listener, actions []Action) error {
	if len(actions) == 0 {
		return invalid("An action must be specified")
	}
	for i, a := range actions {
		if len(actions) > 1 && (a.Order == 0 || i > 0 && a.Order == actions[i-1].Order) {
			return invalid("Each action must have its own order when there are several")
		}
		if err := cmp.Or(inRange("Order", a.Order, 0, maxPriority), checkActionConfig(l, a)); err != nil {
			return err
		}
		if a.routes() != (i == len(actions)-1) {
			return badAction("A rule must have exactly one forward, redirect or fixed-response action, and it must be last")
		}
	}
	if last := actions[len(actions)-1]; last.Type == "forward" {
		return cmp.Or(checkWeights(last), checkGroupStickiness(l, last), s.checkForwardGroups(now, l, last))
	}
	return nil
}

func checkActionConfig(l *listener, a Action) error {
	complete := map[string]bool{
		"forward":              len(a.Groups) > 0,
		"fixed-response":       a.Fixed != nil && between(200, 599)(a.Fixed.StatusCode),
		"redirect":             a.Redirect != nil && oneOf("HTTP_301", "HTTP_302")(a.Redirect.StatusCode),
		"authenticate-oidc":    a.OIDC != nil && a.OIDC.Issuer != "" && a.OIDC.ClientID != "",
		"authenticate-cognito": a.Cognito != nil && a.Cognito.UserPoolARN != "",
		"jwt-validation":       a.JWT != nil && a.JWT.Issuer != "",
	}
	switch {
	case !complete[a.Type]:
		return invalid("An action of type '%s' must have a valid configuration of that type", a.Type)
	case l.balancer.Type != ALB && a.Type != "forward":
		return badAction("The action type '%s' is not valid with %s load balancers", a.Type, l.balancer.Type)
	case !a.routes() && l.Protocol != "HTTPS":
		return badAction("Actions of type '%s' are supported only on HTTPS listeners", a.Type)
	}
	return nil
}

func checkWeights(a Action) error {
	if len(a.Groups) > maxGroupsPerAction {
		return invalid("A forward action can have at most %d target groups", maxGroupsPerAction)
	}
	total := 0
	for i, g := range a.Groups {
		if err := inRange("Weight", g.Weight, 0, 999); err != nil {
			return err
		}
		if Forward(a.Groups[:i]...).names(g.ARN) {
			return invalid("Target group '%s' is in the forward action more than once", g.ARN)
		}
		total += g.Weight
	}
	if total == 0 {
		return invalid("At least one target group must have a weight above 0")
	}
	return nil
}

func checkGroupStickiness(l *listener, a Action) error {
	switch kind := l.balancer.Type; {
	case kind == GWLB && (len(a.Groups) > 1 || a.Sticky):
		return badAction("A gateway load balancer forwards to one target group, without group stickiness")
	case strings.HasSuffix(l.Protocol, "QUIC") && len(a.Groups) > 1:
		return badAction("A %s listener forwards to one target group", l.Protocol)
	case kind != ALB && a.StickySeconds != 0:
		return invalid("A target group stickiness duration is supported only for application load balancers")
	case a.Sticky && l.Protocol == "TLS":
		return misconfigured("Target group stickiness is not supported on TLS listeners")
	case kind == ALB && (a.Sticky || a.StickySeconds != 0):
		return inRange("Target group stickiness duration", a.StickySeconds, 1, 604800)
	}
	return nil
}

func (s *Sim) checkForwardGroups(now time.Time, l *listener, a Action) error {
	var first *Group
	for _, weighted := range a.Groups {
		g, spec, err := s.group(now, weighted.ARN)
		if err != nil {
			return err
		}
		if b := g.balancer.at(now); b != nil && b != l.balancer {
			return refuse("TargetGroupAssociationLimit", "The following target groups cannot be associated with more than one load balancer: %s", g.arn)
		}
		if err := checkGroupFits(l, spec); err != nil {
			return err
		}
		first = cmp.Or(first, spec)
		sticky := len(a.Groups) > 1 && spec.on(attrSticky)
		switch {
		case sticky && !a.Sticky:
			return badAction("You must enable group stickiness on a rule if a target group has target stickiness enabled")
		case sticky && spec.Attributes[attrStickyType] == "app_cookie":
			return badAction("Stickiness of type 'app_cookie' is not supported with weighted target groups")
		case l.balancer.Type == NLB && spec.IPAddressType != first.IPAddressType:
			return misconfigured("The target groups of a forward action must have the same IP address type")
		case l.Protocol == "TLS" && spec.Protocol != first.Protocol:
			return refuse("IncompatibleProtocols", "A TLS listener cannot forward to both TCP and TLS target groups")
		}
	}
	return nil
}

func checkGroupFits(l *listener, g *Group) error {
	b := l.balancer
	switch {
	case !slices.Contains(groupProtocols[l.Protocol], cmp.Or(g.Protocol, "HTTP")):
		return refuse("IncompatibleProtocols", "The listener and target group '%s' have incompatible protocols", g.ARN)
	case g.VPC != "" && g.VPC != b.VPC:
		return misconfigured("Target group '%s' is in a different VPC than load balancer '%s'", g.ARN, b.ARN)
	case (g.ProtocolVersion == "HTTP2" || g.ProtocolVersion == "GRPC") && l.Protocol != "HTTPS":
		return badAction("Listener protocol '%s' is not supported with a target group with the protocol-version '%s'", l.Protocol, g.ProtocolVersion)
	case g.IPAddressType == "ipv6" && !b.Dualstack:
		return misconfigured("The IPv6 target group '%s' needs a dualstack load balancer", g.ARN)
	case b.Dualstack && carriesUDP(l.Protocol) && g.IPAddressType != "ipv6":
		return misconfigured("A UDP listener on a dualstack load balancer needs IPv6 target groups")
	}
	return nil
}
